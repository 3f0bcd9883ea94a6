//! Our readers against the vendors' own, on real vendor binaries.
//!
//! `VENDOR_BINARIES` adds files to compare, as a list like `PATH`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::binary::{Binary, Mapped, cuda};
use xtask::model::Os;

use super::gpu_code;
use crate::cuda::toolkit;
use crate::harness::{Project, Run};

fn output(program: &str, flags: &[&str], file: &Path) -> String {
    Run::of(Command::new(program).args(flags).arg(file)).exits(0).stdout
}

/// What follows `start` in each line that has it, up to any of `ends`.
fn values(output: &str, start: &str, ends: &[char]) -> BTreeSet<String> {
    output
        .lines()
        .filter_map(|line| Some(line.split_once(start)?.1.split(ends).next()?.to_owned()))
        .collect()
}

/// Linux's cuobjdump sees no device code in a DLL, so objcopy cuts the section out for it.
fn list_cubins(file: &Path, os: Os) -> String {
    if os == Os::Linux {
        return output("cuobjdump", &["--list-elf"], file);
    }
    let scratch = Project::empty();
    let section = scratch.path("section.fatbin");
    let flags = ["--output-target=binary", "--only-section=.nv_fatb"];
    Run::of(Command::new("objcopy").args(flags).arg(file).arg(&section)).exits(0);
    output("cuobjdump", &["--list-elf"], &section)
}

fn compare(file: &Path) {
    let binary = Binary::read(file).unwrap().unwrap();
    let needs = BTreeSet::from_iter(binary.needs.iter().map(|need| need.name.clone()));
    let symbols = binary.symbols.as_ref().unwrap();
    assert_eq!(binary.defects, [], "{file:?}");
    if binary.os == Os::Linux {
        let dynamic = output("readelf", &["-dW"], file);
        assert_eq!(needs, values(&dynamic, "Shared library: [", &[']']), "{file:?}");
        let path = binary.runpath.as_ref().unwrap_or(&binary.rpath).join(":");
        assert_eq!(
            path,
            values(&dynamic, "path: [", &[']']).pop_first().unwrap_or_default(),
            "{file:?}"
        );
        let versions = output("readelf", &["-VW"], file);
        let needed =
            values(versions.split_once("Version needs").unwrap_or_default().1, "Name: ", &[' ']);
        assert_eq!(
            BTreeSet::from_iter(symbols.versions_needed.iter().map(|it| it.version.clone())),
            needed,
            "{file:?}"
        );
    } else {
        let imports = output("llvm-readobj", &["--coff-imports"], file);
        assert_eq!(needs, values(&imports, "  Name: ", &[]), "{file:?}");
        let named =
            symbols.imports.iter().map(|it| it.name.clone()).filter(|name| !name.starts_with('#'));
        let mut theirs = values(&imports, "Symbol: ", &[' ']);
        theirs.remove("");
        assert_eq!(BTreeSet::from_iter(named), theirs, "{file:?}");
    }
    if let Some(section) = binary.sections.cuda {
        let bytes = Mapped::open(file).unwrap();
        let ours = cuda::fat_binaries(&bytes[section]).flat_map(|it| it.unwrap().native);
        let theirs = values(&list_cubins(file, binary.os), ".sm_", &['.', 'a', 'f']);
        assert_eq!(BTreeSet::from_iter(ours.map(|it| it.replace("sm_", ""))), theirs, "{file:?}");
    }
}

#[test]
fn readelf_llvm_readobj_and_cuobjdump_see_the_same() {
    let kernels = gpu_code::cuda(&["sm_75", "compute_90", "sm_100", "sm_120a"]);
    let mingw = Run::of(
        Command::new("x86_64-w64-mingw32-g++-posix").arg("-print-file-name=libstdc++-6.dll"),
    );
    let mut files = vec![
        toolkit().join("lib/libcudart.so.13"),
        toolkit().join("bin/ptxas"),
        PathBuf::from(mingw.stdout.trim()),
        kernels.path("bundle/libggml-cuda.so"),
    ];
    files.extend(std::env::var_os("VENDOR_BINARIES").iter().flat_map(std::env::split_paths));
    files.iter().for_each(|file| compare(file));
}
