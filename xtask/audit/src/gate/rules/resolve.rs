//! A library that will not be found on a clean host.

use std::collections::BTreeSet;

use super::{Bundle, Remark, Rule};
use crate::binary::{Kind, Linkage};
use crate::bundle::Load;
use crate::host::text::some_of;
use crate::loader::{self, Binding, Image, Outcome, Provider};
use crate::model::tree::file_name;
use crate::model::{Os, Product, Runtime};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for load in &bundle.loads {
        for image in load.images() {
            let faults =
                image.bindings.iter().filter_map(|binding| fault(bundle, load, image, binding));
            remarks.extend(faults.map(|fault| Rule::Resolve.error(image.path, fault)));
        }
    }
    remarks.extend(supplied_by_host(bundle));
    remarks.extend(never_loaded(bundle));
    remarks
}

fn fault(
    bundle: &Bundle<'_>,
    load: &Load<'_>,
    image: &Image<'_>,
    binding: &Binding<'_>,
) -> Option<String> {
    let Binding { name, linkage, outcome } = binding;
    let verb = match linkage {
        Linkage::Weak => return None,
        Linkage::Ordinary | Linkage::Reexported => "needs",
        Linkage::Delayed => "delay-loads",
        Linkage::OpenedAtRunTime => "opens at run time",
    };
    let problem = match outcome {
        Outcome::Bundled(_) | Outcome::Host(Provider::System) => return None,
        Outcome::Host(Provider::Driver) => {
            // Without its driver a plugin is skipped, but a program does not start.
            let backend = loader::gpu_backend(name)?;
            // Another project's binding may choose among libraries for several backends.
            let is_optional = load.plugin.is_some()
                || (bundle.is_discovered() && load.process.images[0].binary.kind == Kind::Library);
            if is_optional || backend == bundle.promise.backend {
                return None;
            }
            format!("which only a host with a {backend} driver has; build without that backend")
        }
        Outcome::Host(_) if bundle.promise.runtime == Runtime::Host => {
            let libraries = &bundle.promise.backend.description().libraries;
            // Another pipeline may have built for the driver's copy.
            if !bundle.is_ours || !libraries.always_ships(bundle.promise.os, name) {
                return None;
            }
            "of which Windows takes the driver's copy or none; ship the SDK's beside the program"
                .to_owned()
        }
        Outcome::Unusable(path) => format!("but {path} is no loadable library; ship the real one"),
        Outcome::Host(_) | Outcome::Missing => why_not_found(bundle, image, name),
    };
    Some(format!("{verb} {name}, {problem}"))
}

fn why_not_found(bundle: &Bundle<'_>, image: &Image<'_>, name: &str) -> String {
    let os = bundle.promise.os;
    let mut paths = bundle.contents.tree.nodes().map(|(path, _)| path);
    let Some(copy) = paths.find(|path| file_name(path).eq_ignore_ascii_case(file_name(name)))
    else {
        let alternative = match loader::provider(os, name) {
            Provider::GpuRuntime => ", or set runtime = \"host\" on the leg",
            _ => ", or build without it",
        };
        return format!("which is neither in the bundle nor on a clean host; ship it{alternative}");
    };
    let remedy = match os {
        _ if bundle
            .binaries
            .get(copy)
            .is_some_and(|binary| !binary.runs_on(os, bundle.promise.arch)) =>
        {
            "that is for another machine"
        }
        Os::Windows if bundle.promise.product == Product::Library => {
            "put it beside the library and link the library to it, since Windows looks for a DLL \
             that is opened by name beside the running program"
        }
        Os::Windows => "move it beside the program",
        _ if file_name(copy) != file_name(name) => "match the case of its name",
        Os::Macos => "name it by @rpath, and add an LC_RPATH that leads there from @loader_path",
        Os::Linux if image.binary.runpath.is_some() => {
            "this file's DT_RUNPATH switches off every DT_RPATH, so it must lead there itself"
        }
        Os::Linux => {
            "give the program a DT_RPATH that leads there from $ORIGIN, since a DT_RUNPATH \
             serves only the file that has it"
        }
    };
    format!("and the loader will not find {copy}; {remedy}")
}

fn supplied_by_host(bundle: &Bundle<'_>) -> Vec<Remark> {
    let from = |provider| {
        let bindings = bundle.loads.iter().flat_map(Load::images).flat_map(|image| &image.bindings);
        let supplied = bindings.filter(|binding| binding.outcome == Outcome::Host(provider));
        let names: BTreeSet<&str> = supplied.map(|binding| binding.name).collect();
        (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
    };
    let mut notes =
        vec![from(Provider::Driver).map(|names| format!("the GPU driver must supply {names}"))];
    if bundle.promise.runtime == Runtime::Host {
        let runtime = from(Provider::GpuRuntime);
        notes.push(runtime.map(|names| format!("the host must supply the GPU runtime: {names}")));
    }
    notes.into_iter().flatten().map(Remark::Note).collect()
}

fn never_loaded(bundle: &Bundle<'_>) -> Option<Remark> {
    let loaded = &bundle.loaded;
    let paths = bundle.native().map(|(path, _)| path);
    let unused: Vec<&str> = paths.filter(|path| !loaded.contains_key(path)).collect();
    (!unused.is_empty()).then(|| {
        Remark::NotChecked(format!(
            "the needs of {}: no program or plugin loads it",
            some_of(&unused)
        ))
    })
}
