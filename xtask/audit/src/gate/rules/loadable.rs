//! A file that the loader refuses.

use std::collections::BTreeSet;

use super::{Bundle, Remark, Rule};
use crate::binary::{Binary, Defect, Kind};
use crate::bundle::{is_ggml_library, plugin_name};
use crate::model::{Arch, Os, Product, Promise, Severity};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for (path, binary) in bundle.binaries {
        let mut faults = faults(&bundle.promise, binary);
        faults.extend(wrong_kind(bundle, path, binary).map(str::to_owned));
        // A package may carry a launcher or a spare file for another machine, which nothing loads.
        let is_stray = !binary.runs_on(bundle.promise.os, bundle.promise.arch)
            && bundle.interpreter.is_some()
            && !bundle.products.is_empty()
            && !is_ggml_library(path);
        let severity = if is_stray { Severity::Warning } else { Severity::Error };
        remarks.extend(faults.into_iter().map(|fault| Rule::Loadable.at(severity, path, fault)));
    }
    for (path, _) in bundle.contents.tree.files() {
        // A damaged file has bytes and no slices, and is reported as damaged.
        let is_no_binary = bundle.contents.bytes(path).is_none()
            || bundle.contents.slices.get(path).is_some_and(Vec::is_empty);
        if plugin_name(path).is_some() && is_no_binary {
            let message =
                "has a plugin's name but is no library, so ggml skips it; ship the built one";
            remarks.push(Rule::Loadable.error(path, message));
        }
    }
    remarks
}

fn faults(promise: &Promise, binary: &Binary) -> Vec<String> {
    let Promise { os, arch, .. } = promise;
    if !binary.runs_on(*os, *arch) {
        return vec![format!(
            "is for the machine {} {}, but the bundle is for {os} {arch}; ship the right build",
            binary.os, binary.machine
        )];
    }
    let defects = binary.defects.iter().map(explain);
    (defects.chain(interpreter(*arch, binary)).chain(subsystem(promise, binary)))
        .chain(cannot_start(binary).map(str::to_owned))
        .chain(no_section_table(binary).map(str::to_owned))
        .chain(load_commands(binary))
        .collect()
}

fn wrong_kind(bundle: &Bundle<'_>, path: &str, binary: &Binary) -> Option<&'static str> {
    let is_product = !bundle.is_discovered() && bundle.products.contains(&path);
    let promised = is_product.then_some(bundle.promise.product);
    match binary.kind {
        // Nothing more is read of a file for another machine.
        _ if !binary.runs_on(bundle.promise.os, bundle.promise.arch) => None,
        Kind::Library if promised == Some(Product::Programs) || path.ends_with(".exe") => {
            Some("is a library under a program's name, and cannot be run; ship the built program")
        }
        Kind::Program if promised == Some(Product::Library) => Some(
            "is a program under a library's name, and cannot be loaded; ship the built library",
        ),
        _ => None,
    }
}

fn cannot_start(binary: &Binary) -> Option<&'static str> {
    if binary.kind != Kind::Program {
        None
    } else if !binary.has_entry_point {
        Some(
            "has no entry point in its code, so it cannot start; link it as a program, with a main",
        )
    } else if binary.os == Os::Linux && binary.interpreter.is_none() && !binary.needs.is_empty() {
        Some(
            "needs libraries but names no interpreter to load them; link it as an ordinary program",
        )
    } else {
        None
    }
}

/// Linux would load such a file, but a release must not hold a file that most rules cannot read.
fn no_section_table(binary: &Binary) -> Option<&'static str> {
    binary.symbols.is_none().then_some(
        "has no section table for its symbols, so its floor, imports and code cannot be checked; \
         strip it with plain `strip`, and do not pack it",
    )
}

/// Older versions of macOS let these faults pass, so the build machine may well run the file.
fn load_commands(binary: &Binary) -> Vec<String> {
    if binary.os != Os::Macos {
        return Vec::new();
    }
    let rpaths = repeated(binary.rpath.iter()).into_iter().map(|path| {
        format!(
            "has a duplicate LC_RPATH {path}, which current macOS refuses; pass each -rpath once"
        )
    });
    let libraries = repeated(binary.needs.iter().map(|need| &need.name)).into_iter().map(|name| {
        format!("links the duplicate dylib {name}, which current macOS refuses; link it once")
    });
    let uuid = "has no LC_UUID, which current macOS refuses; link without -no_uuid";
    rpaths.chain(libraries).chain(binary.lacks_uuid.then(|| uuid.to_owned())).collect()
}

fn repeated<'a>(names: impl Iterator<Item = &'a String>) -> BTreeSet<&'a String> {
    let mut seen = BTreeSet::new();
    names.filter(|name| !seen.insert(*name)).collect()
}

fn explain(defect: &Defect) -> String {
    match defect {
        Defect::ExecutableStack => "asks for an executable stack, which SELinux and dlopen since \
                                    glibc 2.41 refuse; link with -z noexecstack"
            .to_owned(),
        Defect::Segments(fault) => format!(
            "cannot be mapped: {fault}; ship the file as it was linked, since patchelf and a \
             broken copy both do this"
        ),
        Defect::Signature(fault) => {
            format!(
                "is killed by macOS: {fault}; run `codesign --force --sign -` on it last of all"
            )
        }
        Defect::Abi(number) => {
            format!(
                "is for the ELF system {number}, which Linux's loader refuses; build it for Linux"
            )
        }
        Defect::Platform(number) => {
            format!("is for Apple's platform {number}, not macOS; build with the macOS SDK")
        }
    }
}

fn interpreter(arch: Arch, binary: &Binary) -> Option<String> {
    let standard = match arch {
        Arch::X64 => "/lib64/ld-linux-x86-64.so.2",
        Arch::Arm64 => "/lib/ld-linux-aarch64.so.1",
    };
    let path = binary.interpreter.as_ref()?;
    (binary.kind == Kind::Program && path != standard).then(|| {
        format!(
            "is started by {path}, where hosts have {standard}; link against the system's glibc"
        )
    })
}

/// Windows checks the subsystem version of programs alone, and ignores the header's other versions.
fn subsystem(promise: &Promise, binary: &Binary) -> Option<String> {
    let (needed, floor) = (binary.minimum_os.as_ref()?, promise.floor.windows.as_ref()?);
    (binary.os == Os::Windows && binary.kind == Kind::Program && needed > floor).then(|| {
        format!(
            "asks for subsystem version {needed}, which Windows {floor} refuses; lower /SUBSYSTEM"
        )
    })
}
