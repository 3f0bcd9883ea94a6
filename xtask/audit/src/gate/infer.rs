//! Works out what another pipeline's bundle promises. Its name outranks its contents, so that a zip
//! labelled ROCm with no ROCm in it fails, instead of passing as a CPU build.

use std::collections::BTreeSet;

use regex_lite::Regex;

use super::names::Label;
use super::parts::Part;
use super::{Expected, Known};
use crate::backend::{self, Description, GpuCode, ShippedFile};
use crate::binary::{Binary, Kind};
use crate::bundle::{Bundle, Contents, is_product_file, plugin_name};
use crate::loader::{self, Interpreter, Provider};
use crate::model::tree::file_name;
use crate::model::{
    Arch, Backend, CpuBaseline, Floor, Gfx, Os, Product, Project, Promise, Runtime, Severity,
    Version,
};
use crate::report::{Remark, Rule};
use crate::studio;

/// The GPU targets are left empty.
pub fn promise(
    contents: &Contents,
    part: &Part<'_>,
    (os, arch): (Os, Arch),
    expected: &Expected,
    known: &Known,
) -> Promise {
    let label = Label::of(&contents.name);
    let binaries = Vec::from_iter(part.iter().map(|(&path, &binary)| (path, binary)));
    let (project, product) = project_of(contents, &binaries);
    let asked = expected.gfx.iter().flatten().next().map(Gfx::backend);
    let held =
        binaries.iter().filter_map(|(path, binary)| backend_in(&contents.file(path, binary)));
    // A package for several systems may be named for a backend that only some of them have.
    let exists =
        |backend: &Backend| label.os().is_some() || backend.description().systems.contains(&os);
    let backend = asked
        .or_else(|| label.backend().filter(exists))
        .or_else(|| held.max())
        .unwrap_or(Backend::Cpu);
    // A leg's string rules describe the project's source, so they hold for anyone's build of it.
    let is_alike = |other: &Promise| {
        (other.os, other.backend, &other.project.name) == (os, backend, &project.name)
    };
    let alike = known.assets.iter().map(|(_, promise)| promise).find(|promise| is_alike(promise));
    // A binding's package usually leaves the whole GPU runtime to the host.
    let has_runtime =
        binaries.iter().any(|(path, _)| loader::provider(os, path) == Provider::GpuRuntime);
    let is_binding = project.name.is_empty()
        && (product == Product::Library || Interpreter::of(&contents.name, part).is_some());
    // Studio lends its CUDA runtime to a plugin that has none.
    let borrows =
        project.studio && binaries.iter().any(|(path, _)| plugin_name(path) == Some("ggml-cuda"));
    Promise {
        os,
        arch,
        backend,
        product,
        gfx: Vec::new(),
        floor: floor(os, arch, &label, known),
        runtime: if (is_binding || borrows) && !has_runtime {
            Runtime::Host
        } else {
            Runtime::Bundled
        },
        cpu_baseline: if label.has("noavx") { CpuBaseline::V2 } else { CpuBaseline::default() },
        size_budget_mib: None,
        strings: alike.map(|promise| promise.strings.clone()).unwrap_or_default(),
        weight_types: Vec::new(),
        project,
        signed: false,
        profile: None,
        not_understood: Vec::new(),
    }
}

/// Promises the targets that were built, and those that the name gives. Of a family that the name
/// gives, one member must be there, and the absence of others is only remarked.
pub fn targets(bundle: &mut Bundle<'_>, code: &GpuCode) -> Option<Remark> {
    let backend = bundle.promise.backend;
    let fit = backend.targets()?.fit;
    let label = Label::of(&bundle.contents.name);
    let is_absent = |gfx: &Gfx| gfx.backend() == backend && fit(code, gfx).is_none();
    let built = code.native.iter().filter_map(|name| name.parse().ok());
    let named = label.targets().into_iter().filter(is_absent);
    bundle.promise.gfx = Vec::from_iter(BTreeSet::from_iter(built.chain(named)));
    let family = label.families();
    let absent = Vec::from_iter(family.iter().filter(|gfx| is_absent(gfx)).cloned());
    let severity = if absent == family { Severity::Error } else { Severity::Warning };
    let message = format!(
        "has no code for {}, which the family in its name includes; build for them, or rename it",
        Gfx::join(&absent, ", ")
    );
    let is_known = !code.native.is_empty();
    (is_known && !absent.is_empty())
        .then(|| Rule::GpuTarget.at(severity, &bundle.contents.name, message))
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
fn floor(os: Os, arch: Arch, label: &Label, known: &Known) -> Floor {
    let aliases = [("manylinux1_", "2_5"), ("manylinux2010_", "2_12"), ("manylinux2014_", "2_17")];
    let mut label = label.text().to_owned();
    for (alias, glibc) in aliases {
        label = label.replace(alias, &format!("manylinux_{glibc}_"));
    }
    // pip installs a wheel with several tags wherever one of them fits.
    let oldest = |prefix: &str| {
        let pattern = Regex::new(&format!(r"{prefix}[-_](\d+(?:[._]\d+)*)")).expect("it is valid");
        let versions = pattern.captures_iter(&label).map(|found| found[1].replace('_', "."));
        versions.filter_map(|version| version.parse::<Version>().ok()).min()
    };
    match (os, arch) {
        (Os::Windows, _) => Floor { windows: Some(Version::new(&[10])), ..Floor::default() },
        (Os::Macos, Arch::X64) => Floor { macos: oldest("macosx?"), ..Floor::default() },
        // No Mac with Apple silicon has an older system, whatever the name says.
        (Os::Macos, Arch::Arm64) => {
            let macos = oldest("macosx?").map(|floor| floor.max(Version::new(&[11, 0])));
            Floor { macos, ..Floor::default() }
        }
        (Os::Linux, _) => {
            match known.floors.iter().find(|(name, _)| label.contains(&format!("{name}.04"))) {
                Some((_, ubuntu)) => ubuntu.clone(),
                None => oldest("manylinux").map(loader::manylinux_floor).unwrap_or_default(),
            }
        }
    }
}
