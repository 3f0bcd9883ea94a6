//! Works out what another pipeline's bundle promises. Its name outranks its contents, so that a zip
//! labelled ROCm with no ROCm in it fails, instead of passing as a CPU build.

use regex_lite::Regex;

use super::Known;
use crate::backend::{self, Description, ShippedFile};
use crate::binary::{Binary, Kind, Machine};
use crate::bundle::{Contents, is_product_file, plugin_name};
use crate::loader::{self, Provider};
use crate::model::tree::file_name;
use crate::model::{
    Arch, Backend, CpuBaseline, Floor, Os, Product, Project, Promise, Runtime, Version,
};
use crate::studio;

/// Whether `name` is that of an asset for another system, processor or backend than `promise`.
pub fn name_contradicts(name: &str, promise: &Promise) -> bool {
    let Some(label) = label_in(name) else { return false };
    named(&label, OS_WORDS).is_some_and(|os| os != promise.os)
        || named(&label, ARCH_WORDS).is_some_and(|arch| arch != promise.arch)
        || named_backend(&label).is_some_and(|backend| backend != promise.backend)
}

/// The GPU targets are left empty. `None` if there is no binary to go by.
pub fn promise(contents: &Contents, backend: Option<Backend>, known: &Known) -> Option<Promise> {
    let label = label_in(&contents.name).unwrap_or_else(|| contents.name.to_lowercase());
    let binaries: Vec<(&str, &Binary)> = (contents.slices.iter())
        .filter_map(|(path, slices)| Some((path.as_str(), slices.first()?)))
        .collect();
    let (project, product) = project_of(contents, &binaries);
    let (_, main) = (binaries.iter()).min_by_key(|(path, binary)| {
        (!is_product_file(&project, product, path), binary.kind != Kind::Program)
    })?;
    let os = named(&label, OS_WORDS).unwrap_or(main.os);
    let arch = named(&label, ARCH_WORDS).unwrap_or(match main.machine {
        Machine::Supported(arch) => arch,
        Machine::Other(_) => Arch::X64,
    });
    let held =
        binaries.iter().filter_map(|(path, binary)| backend_in(&contents.file(path, binary)));
    let backend =
        backend.or_else(|| named_backend(&label)).or_else(|| held.max()).unwrap_or(Backend::Cpu);
    // A leg's string rules describe the project's source, so they hold for anyone's build of it.
    let is_alike = |other: &Promise| {
        (other.os, other.backend, &other.project.name) == (os, backend, &project.name)
    };
    let alike = known.assets.iter().map(|(_, promise)| promise).find(|promise| is_alike(promise));
    // A binding's package usually leaves the whole GPU runtime to the host.
    let has_runtime =
        binaries.iter().any(|(path, _)| loader::provider(os, path) == Provider::GpuRuntime);
    let is_binding = project.name.is_empty() && product == Product::Library;
    Some(Promise {
        os,
        arch,
        backend,
        product,
        gfx: Vec::new(),
        floor: floor(os, &label, known),
        runtime: if is_binding && !has_runtime { Runtime::Host } else { Runtime::Bundled },
        cpu_baseline: named(&label, &[("noavx", CpuBaseline::V2)]).unwrap_or_default(),
        size_budget_mib: None,
        strings: alike.map(|promise| promise.strings.clone()).unwrap_or_default(),
        weight_types: Vec::new(),
        project,
        signed: false,
        profile: None,
        not_understood: Vec::new(),
    })
}

/// stable-diffusion.cpp is known by its files or its name. Any other project is left without a
/// name, and has the programs that the bundle holds.
fn project_of(contents: &Contents, binaries: &[(&str, &Binary)]) -> (Project, Product) {
    let known = Project::stable_diffusion();
    let has = |product| binaries.iter().any(|(path, _)| is_product_file(known, product, path));
    let is_named = Project::gives(&known.asset, &contents.name);
    // A fork may give the programs that share the library other names.
    let has_programs = binaries.iter().any(|(_, binary)| binary.kind == Kind::Program);
    let is_library = has(Product::Library) && !has_programs;
    if has(Product::Programs) || is_library || is_named {
        let product = if is_library { Product::Library } else { Product::Programs };
        return (Project { studio: studio::could_take(&contents.name), ..known.clone() }, product);
    }
    let programs = binaries.iter().filter(|(_, binary)| binary.kind == Kind::Program);
    let programs = programs.map(|(path, _)| file_name(path).trim_end_matches(".exe").to_owned());
    let project = Project { programs: programs.collect(), ..Project::default() };
    let product = if project.programs.is_empty() { Product::Library } else { Product::Programs };
    (project, product)
}

/// The label of a name like `sd-<tag>-bin-<label>.zip`, in lower case.
fn label_in(name: &str) -> Option<String> {
    let (_, label) = ["-bin-", "-lib-"].iter().find_map(|kind| name.rsplit_once(kind))?;
    Some(label.to_lowercase())
}

/// The meaning of the first of `words` that the label has.
fn named<T: Copy>(label: &str, words: &[(&str, T)]) -> Option<T> {
    words.iter().find(|(word, _)| has_word(label, word)).map(|&(_, meaning)| meaning)
}

/// Whether the label has the word, alone or before a version number.
fn has_word(label: &str, word: &str) -> bool {
    let label = label.replace("x86_64", "x64");
    let mut rests = label.split(['-', '.', '_', ' ']).filter_map(|part| part.strip_prefix(word));
    rests.any(|rest| rest.chars().all(|digit| digit.is_ascii_digit()))
}

pub fn named_arch(name: &str) -> Option<Arch> {
    named(&label_in(name).unwrap_or_else(|| name.to_lowercase()), ARCH_WORDS)
}

fn named_backend(label: &str) -> Option<Backend> {
    // A name with two backends is taken for the later one, which is the more specific.
    let is_named =
        |backend: &&&Description| backend.name_words.iter().any(|word| has_word(label, word));
    backend::ALL.iter().rfind(is_named).map(|description| description.backend)
}

fn backend_in(file: &ShippedFile<'_>) -> Option<Backend> {
    if loader::provider(file.binary.os, file.path) != Provider::Bundle {
        return None;
    }
    let is_in_file = |backend: &&Description| {
        plugin_name(file.path) == Some(backend.ggml.target) || (backend.evidence.is_in)(file)
    };
    backend::gpu_backends().filter(is_in_file).map(|description| description.backend).max()
}

/// What a name such as `Ubuntu-22.04`, `macOS-14.0`, `manylinux_2_28` or `macosx_11_0` promises.
fn floor(os: Os, label: &str, known: &Known) -> Floor {
    let oldest = |prefix: &str| {
        let pattern = Regex::new(&format!(r"{prefix}[-_](\d+(?:[._]\d+)*)")).expect("it is valid");
        let versions = pattern.captures_iter(label).map(|found| found[1].replace('_', "."));
        versions.filter_map(|version| version.parse::<Version>().ok()).min()
    };
    match os {
        Os::Windows => Floor { windows: Some(Version::new(&[10])), ..Floor::default() },
        Os::Macos => Floor { macos: oldest("macosx?"), ..Floor::default() },
        Os::Linux => {
            match known.floors.iter().find(|(name, _)| label.contains(&format!("{name}.04"))) {
                Some((_, ubuntu)) => ubuntu.clone(),
                None => Floor { glibc: oldest("manylinux"), ..Floor::default() },
            }
        }
    }
}

const OS_WORDS: &[(&str, Os)] = &[
    ("linux", Os::Linux),
    ("ubuntu", Os::Linux),
    ("manylinux", Os::Linux),
    ("win", Os::Windows),
    ("windows", Os::Windows),
    ("darwin", Os::Macos),
    ("macos", Os::Macos),
    ("macosx", Os::Macos),
];

const ARCH_WORDS: &[(&str, Arch)] =
    &[("x64", Arch::X64), ("amd64", Arch::X64), ("arm64", Arch::Arm64), ("aarch64", Arch::Arm64)];
