//! A bundle that is sound, but that Studio could not use in full.

use super::{
    LONGEST_USER_NAME, LONGEST_WINDOWS_PATH, WINDOWS_FOLDER, borrows_runtime, lends,
    looks_for_programs_at, room_for_user_name,
};
use crate::bundle::{Bundle, Load, is_ggml_library};
use crate::loader::{Outcome, Provider};
use crate::model::tree::{Node, file_name, folder_of, join};
use crate::model::{Os, Product, Severity};
use crate::report::{Remark, Rule};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    if !bundle.promise.project.studio || bundle.promise.product != Product::Programs {
        return Vec::new();
    }
    let mut remarks = misplaced_programs(bundle);
    remarks.extend(misplaced_library(bundle));
    remarks.extend(symlinks(bundle));
    if bundle.promise.os == Os::Windows {
        remarks.extend(longest_path(bundle));
    }
    if borrows_runtime(&bundle.promise) {
        remarks.extend(lent_runtime(bundle));
    }
    remarks
}

/// How bad it is that a program is not executable. Studio sets the mode itself, but a user who
/// unpacks the bundle by hand is still affected.
pub fn severity_of_missing_mode(bundle: &Bundle<'_>) -> Severity {
    match (bundle.promise.project.studio, bundle.contents.archive_size) {
        (false, _) => Severity::Error,
        (true, Some(_)) => bundle.error_if_ours(),
        // A folder's modes may have been lost by whatever unpacked it.
        (true, None) => Severity::Warning,
    }
}

/// Studio takes only zips, so a folder that is meant for Studio must be fit to become one.
fn symlinks(bundle: &Bundle<'_>) -> Vec<Remark> {
    // The archive rule reports the symlinks of a zip.
    if bundle.contents.is_zip() {
        return Vec::new();
    }
    let nodes = bundle.contents.tree.nodes();
    let links = nodes.filter(|(_, node)| matches!(node, Node::Symlink { .. }));
    let message = "is a symlink, which Studio unpacks as a text file; ship the file itself";
    links.map(|(path, _)| Rule::Archive.error(path, message)).collect()
}

fn misplaced_programs(bundle: &Bundle<'_>) -> Vec<Remark> {
    let top_folder = bundle.contents.top_folder.as_deref().unwrap_or_default();
    let is_found = |name: &str| {
        let mut copies = bundle.products.iter().filter(|path| file_name(path) == name);
        copies.any(|path| looks_for_programs_at(&join(top_folder, path)))
    };
    let misplaced = bundle.products.iter().filter(|path| !is_found(file_name(path)));
    let message = "lies where Studio does not look; move it to the top folder or its bin/";
    misplaced.map(|path| Rule::Archive.error(path, message)).collect()
}

/// Beyond Windows' limit, Studio cannot unpack a file, or a library cannot open its kernels.
fn longest_path(bundle: &Bundle<'_>) -> Option<Remark> {
    let top_folder = bundle.contents.top_folder.as_deref().unwrap_or_default();
    let paths = bundle.contents.tree.files();
    let (room, path) =
        paths.map(|(path, _)| (room_for_user_name(&join(top_folder, path)), path)).min()?;
    let (severity, who) = match room {
        0 => (Severity::Error, "every user".to_owned()),
        1..LONGEST_USER_NAME => {
            (bundle.error_if_ours(), format!("a user whose name is longer than {room}"))
        }
        _ => return None,
    };
    let message = format!(
        "is beyond Windows' {} characters in Studio's {} for {who}; shorten the top folder's name",
        LONGEST_WINDOWS_PATH,
        WINDOWS_FOLDER.replace("{}", "<name>")
    );
    Some(Rule::Archive.at(severity, path, message))
}

/// Studio learns which models are supported from the bytes of a program and of the library beside it.
fn misplaced_library(bundle: &Bundle<'_>) -> Option<Remark> {
    let path = bundle.project_library()?;
    let is_beside = bundle.products.iter().any(|program| folder_of(program) == folder_of(path));
    let message = "is not beside the programs, so Studio cannot tell which models they support; \
                   move it there";
    (!is_beside).then(|| Rule::Archive.at(bundle.error_if_ours(), path, message))
}

/// Studio lends all of its CUDA runtime or none, and only to a bundle with a ggml-cuda library.
fn lent_runtime(bundle: &Bundle<'_>) -> Vec<Remark> {
    let shipped = bundle.binaries.keys().filter(|path| lends(path));
    let message =
        "is left to the host by this leg, and Studio lends all of the runtime or none; remove it";
    let mut remarks: Vec<Remark> =
        shipped.map(|path| Rule::WrongCopy.error(path, message)).collect();

    for image in bundle.loads.iter().flat_map(Load::images) {
        let from_host = image
            .bindings
            .iter()
            .filter(|binding| binding.outcome == Outcome::Host(Provider::GpuRuntime));
        for name in from_host.map(|binding| binding.name).filter(|name| !lends(name)) {
            let message = format!(
                "needs {name}, but Studio lends only cudart, cuBLAS and cuBLASLt; build without it"
            );
            remarks.push(Rule::Resolve.error(image.path, message));
        }
    }
    let linked_in = bundle.backend_files().into_iter().find(|file| !is_ggml_library(file.path));
    let message = "has the CUDA backend linked in, so Studio will not lend it the CUDA runtime; \
                   build a source that has plugins, or set runtime = \"bundled\"";
    remarks.extend(linked_in.map(|file| Rule::Backend.error(file.path, message)));
    remarks
}
