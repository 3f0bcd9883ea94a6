//! Works out what a stranger's bundle promises. Its name outranks its contents, so that a zip
//! labelled ROCm with no ROCm in it fails, instead of passing as a CPU build.

use super::bundle::{is_product_file, plugin_name};
use super::contents::Contents;
use crate::audit::loader::{self, Provider};
use crate::backend::{self, Description, ShippedFile};
use crate::binary::{Binary, Kind, Machine};
use crate::model::{
    Arch, Backend, CpuBaseline, Floor, Leg, Os, Product, Promise, Runtime, Version,
};

/// The leg of which `name` is an asset, zipped or unpacked, under any tag.
pub fn leg_named<'a>(name: &str, legs: &'a [Leg]) -> Option<&'a Leg> {
    let (product, label) = split(name)?;
    legs.iter().find(|leg| leg.promise.product == product && leg.label.eq_ignore_ascii_case(label))
}

/// Whether `name` is that of an asset for another system, processor or backend than `promise`.
pub fn name_contradicts(name: &str, promise: &Promise) -> bool {
    let Some((_, label)) = split(name) else { return false };
    let label = label.to_lowercase();
    named(&label, OS_WORDS).is_some_and(|os| os != promise.os)
        || named(&label, ARCH_WORDS).is_some_and(|arch| arch != promise.arch)
        || named_backend(&label).is_some_and(|backend| backend != promise.backend)
}

/// The GPU targets are left empty. `None` if there is no binary to go by.
pub fn promise(contents: &Contents, backend: Option<Backend>, legs: &[Leg]) -> Option<Promise> {
    let label = split(&contents.name).map_or(&*contents.name, |(_, label)| label).to_lowercase();
    let binaries: Vec<(&str, &Binary)> = (contents.slices.iter())
        .filter_map(|(path, slices)| Some((path.as_str(), slices.first()?)))
        .collect();
    let has = |product| binaries.iter().any(|(path, _)| is_product_file(product, path));
    let product = match has(Product::Library) && !has(Product::Programs) {
        true => Product::Library,
        false => Product::Programs,
    };
    let (_, main) = (binaries.iter()).min_by_key(|(path, binary)| {
        (!is_product_file(product, path), binary.kind != Kind::Program)
    })?;
    let os = named(&label, OS_WORDS).unwrap_or(main.os);
    let arch = named(&label, ARCH_WORDS).unwrap_or(match main.machine {
        Machine::Supported(arch) => arch,
        Machine::Other(_) => Arch::X64,
    });
    let backend = (backend.or_else(|| named_backend(&label)))
        .or_else(|| {
            binaries
                .iter()
                .filter_map(|(path, binary)| backend_in(&contents.file(path, binary)))
                .max()
        })
        .unwrap_or(Backend::Cpu);
    // A string rule describes a backend's source, so it holds for anyone's build of that backend.
    let kin = legs.iter().find(|leg| (leg.promise.os, leg.promise.backend) == (os, backend));
    Some(Promise {
        os,
        arch,
        backend,
        product,
        gfx: Vec::new(),
        floor: floor(os, &label),
        runtime: Runtime::Bundled,
        cpu_baseline: named(&label, &[("noavx", CpuBaseline::V2)]).unwrap_or_default(),
        size_budget_mib: None,
        strings: kin.map(|leg| leg.promise.strings.clone()).unwrap_or_default(),
        weight_types: Vec::new(),
    })
}

/// The product and label of `sd-<tag>-bin-<label>.zip`.
fn split(name: &str) -> Option<(Product, &str)> {
    let stem = name.trim_end_matches(".zip").trim_end_matches(".sdlib");
    let kinds = [(Product::Programs, "-bin-"), (Product::Library, "-lib-")];
    kinds.into_iter().find_map(|(product, kind)| Some((product, stem.rsplit_once(kind)?.1)))
}

/// The meaning of the first of `words` that the label has, alone or before a version number.
fn named<T: Copy>(label: &str, words: &[(&str, T)]) -> Option<T> {
    let has = |word: &str| {
        let mut rests = label.split(['-', '.', ' ']).filter_map(|part| part.strip_prefix(word));
        rests.any(|rest| rest.chars().all(|digit| digit.is_ascii_digit()))
    };
    words.iter().find(|(word, _)| has(word)).map(|&(_, meaning)| meaning)
}

fn named_backend(label: &str) -> Option<Backend> {
    // A name with two backends is taken for the later one, which is the more specific.
    let words = backend::ALL
        .iter()
        .rev()
        .flat_map(|it| it.name_words.iter().map(|&word| (word, it.backend)));
    named(label, &words.collect::<Vec<_>>())
}

fn backend_in(file: &ShippedFile<'_>) -> Option<Backend> {
    let is_own = loader::provider(file.binary.os, file.path) == Provider::Bundle;
    let holds = |it: &&Description| {
        plugin_name(file.path) == Some(it.ggml.target) || (it.evidence.is_in)(file)
    };
    backend::gpu_backends().filter(|_| is_own).filter(holds).map(|it| it.backend).max()
}

fn floor(os: Os, label: &str) -> Floor {
    let version_after = |word| label.split_once(word)?.1.split('-').next()?.parse::<Version>().ok();
    match os {
        Os::Windows => Floor { windows: Some(Version::new(&[10])), ..Floor::default() },
        Os::Macos => Floor { macos: version_after("macos-"), ..Floor::default() },
        Os::Linux => {
            let release = UBUNTU.iter().find(|(release, _)| label.contains(release));
            let limits = release.map(|(_, limits)| limits.map(|limit| Some(Version::new(limit))));
            let [glibc, glibcxx, cxxabi, gcc] = limits.unwrap_or_default();
            Floor { glibc, glibcxx, cxxabi, gcc, ..Floor::default() }
        }
    }
}

const OS_WORDS: &[(&str, Os)] = &[
    ("linux", Os::Linux),
    ("ubuntu", Os::Linux),
    ("win", Os::Windows),
    ("windows", Os::Windows),
    ("darwin", Os::Macos),
    ("macos", Os::Macos),
];

const ARCH_WORDS: &[(&str, Arch)] = &[
    ("x86_64", Arch::X64),
    ("x64", Arch::X64),
    ("amd64", Arch::X64),
    ("arm64", Arch::Arm64),
    ("aarch64", Arch::Arm64),
];

/// The GLIBC, GLIBCXX, CXXABI and GCC versions of the releases that labels name.
const UBUNTU: &[(&str, [&[u32]; 4])] = &[
    ("ubuntu-20.04", [&[2, 31], &[3, 4, 28], &[1, 3, 12], &[7, 0, 0]]),
    ("ubuntu-22.04", [&[2, 35], &[3, 4, 30], &[1, 3, 13], &[12, 0, 0]]),
    ("ubuntu-24.04", [&[2, 39], &[3, 4, 33], &[1, 3, 15], &[14, 0, 0]]),
];
