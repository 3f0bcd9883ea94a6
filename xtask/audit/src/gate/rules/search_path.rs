//! A search path that leaves the bundle, where the loader could load some other library.
//!
//! In our own files that is an error, because relinking cures it. A vendor's file ships byte for
//! byte, and the resolve rule shows that the bundle works without such entries. So there an entry
//! that a user's machine may well have is a warning, and one that leads just above the install
//! folder, as those of AMD's wheels do, is only noted.

use super::{Bundle, Remark, Rule};
use crate::host::text::some_of;
use crate::loader::{self, Destination};
use crate::model::tree::folder_of;
use crate::model::{Backend, Os};

/// Part of macOS, and protected from change.
const SWIFT_RUNTIME: &str = "/usr/lib/swift";

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let os = bundle.promise.os;
    let origin = if os == Os::Macos { "@loader_path" } else { "$ORIGIN" };
    let mut remarks = runpaths(bundle);
    let mut climbing_vendor_files = Vec::new();
    for (path, binary) in bundle.native() {
        let loaded_by =
            bundle.loads.iter().find(|load| load.images().iter().any(|image| image.path == path));
        let program_folder = folder_of(loaded_by.map_or(path, |load| load.program()));
        for entry in binary.runpath.as_ref().unwrap_or(&binary.rpath) {
            let problem = match loader::destination(os, entry, folder_of(path), program_folder) {
                Destination::Inside(_) => continue,
                Destination::Absolute if os == Os::Macos && entry == SWIFT_RUNTIME => continue,
                Destination::AboveBundle if bundle.is_vendor(path) => {
                    climbing_vendor_files.push(path);
                    continue;
                }
                Destination::AboveBundle => {
                    format!("the search path {entry}, which escapes the bundle")
                }
                Destination::Absolute => format!("the absolute search path {entry}"),
                Destination::WorkingDirectory if entry.is_empty() => {
                    "an empty search path entry, which means the working directory".to_owned()
                }
                Destination::WorkingDirectory => {
                    format!("the search path {entry}, which starts from the working directory")
                }
            };
            remarks.push(if bundle.is_vendor(path) {
                Rule::SearchPath.warning(
                    path,
                    format!("has {problem}; a library there could replace a bundled one"),
                )
            } else {
                Rule::SearchPath
                    .error(path, format!("has {problem}; link with paths below {origin} alone"))
            });
        }
    }
    climbing_vendor_files.dedup();
    if !climbing_vendor_files.is_empty() {
        let files = some_of(&climbing_vendor_files);
        remarks
            .push(Remark::Note(format!("vendor files also search just above the bundle: {files}")));
    }
    remarks
}

/// `LD_LIBRARY_PATH` is searched before DT_RUNPATH, and ROCm's installers put their folder there.
fn runpaths(bundle: &Bundle<'_>) -> Vec<Remark> {
    let has_runtime = bundle.loaded.keys().any(|path| bundle.is_vendor(path));
    if bundle.promise.backend != Backend::Rocm || !has_runtime {
        return Vec::new();
    }
    let message = "has a DT_RUNPATH, so a ROCm on LD_LIBRARY_PATH replaces the bundled one; link \
                   with -Wl,--disable-new-dtags, and give ROCm 10's clang --no-default-config";
    let files = bundle.own_files().filter(|file| file.binary.runpath.is_some());
    files.map(|file| Rule::SearchPath.at(bundle.error_if_ours(), file.path, message)).collect()
}
