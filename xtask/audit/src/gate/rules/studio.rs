//! A bundle that is sound, but that Studio could not use in full.

use super::{Bundle, Remark, Rule, backend};
use crate::gate::bundle::{Load, is_product_file};
use crate::loader::{Outcome, Provider};
use crate::model::tree::{file_name, folder_of, join};
use crate::model::{Os, Product, Severity};
use crate::studio;

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    if !bundle.promise.project.studio || bundle.promise.product != Product::Programs {
        return Vec::new();
    }
    let mut remarks = misplaced_programs(bundle);
    remarks.extend(shared_library(bundle));
    remarks.extend(longest_path(bundle));
    if studio::borrows_runtime(&bundle.promise) {
        remarks.extend(lent_runtime(bundle));
    }
    remarks
}

fn misplaced_programs(bundle: &Bundle<'_>) -> Vec<Remark> {
    let top_folder = bundle.contents.top_folder.as_deref().unwrap_or_default();
    let is_found = |name: &str| {
        let mut copies = bundle.products.iter().filter(|path| file_name(path) == name);
        copies.any(|path| studio::looks_for_programs_at(&join(top_folder, path)))
    };
    let misplaced = bundle.products.iter().filter(|path| !is_found(file_name(path)));
    let message = "lies where Studio does not look; move it to the top folder or its bin/";
    misplaced.map(|path| Rule::Archive.error(path, message)).collect()
}

/// Beyond Windows' limit, Studio cannot unpack a file, or a library cannot open its kernels.
fn longest_path(bundle: &Bundle<'_>) -> Option<Remark> {
    let top_folder = bundle.contents.top_folder.as_deref().unwrap_or_default();
    let paths = bundle.contents.tree.files().filter(|_| bundle.promise.os == Os::Windows);
    let (room, path) =
        paths.map(|(path, _)| (studio::room_for_user_name(&join(top_folder, path)), path)).min()?;
    let (severity, who) = match room {
        0 => (Severity::Error, "every user".to_owned()),
        1..studio::LONGEST_USER_NAME => {
            (bundle.error_if_ours(), format!("a user whose name is longer than {room}"))
        }
        _ => return None,
    };
    let message = format!(
        "is beyond Windows' {} characters in Studio's {} for {who}; shorten the top folder's name",
        studio::LONGEST_WINDOWS_PATH,
        studio::WINDOWS_FOLDER.replace("{}", "<name>")
    );
    Some(Rule::Archive.at(severity, path, message))
}

fn shared_library(bundle: &Bundle<'_>) -> Option<Remark> {
    let is_library = |path: &&str| is_product_file(&bundle.promise.project, Product::Library, path);
    let path = bundle.loaded().into_keys().find(is_library)?;
    // The newest Studio also searches a library that lies beside the program.
    let is_beside = bundle.products.iter().any(|program| folder_of(program) == folder_of(path));
    let who = if is_beside { "Studio up to 2026.10.9" } else { "Studio" };
    let message = format!(
        "is a shared library, so {who} cannot tell which models the programs support; build with \
         SD_BUILD_SHARED_LIBS=OFF"
    );
    Some(Rule::Archive.at(bundle.error_if_ours(), path, message))
}

/// Studio lends all of its CUDA runtime or none, and only to a bundle with a ggml-cuda library.
fn lent_runtime(bundle: &Bundle<'_>) -> Vec<Remark> {
    let shipped = bundle.binaries.keys().filter(|path| studio::lends(path));
    let message =
        "is left to the host by this leg, and Studio lends all of the runtime or none; remove it";
    let mut remarks: Vec<Remark> =
        shipped.map(|path| Rule::WrongCopy.error(path, message)).collect();

    for image in bundle.loads.iter().flat_map(Load::images) {
        let from_host =
            image.bindings.iter().filter(|it| it.outcome == Outcome::Host(Provider::GpuRuntime));
        for name in from_host.map(|it| it.name).filter(|name| !studio::lends(name)) {
            let message = format!(
                "needs {name}, but Studio lends only cudart, cuBLAS and cuBLASLt; build without it"
            );
            remarks.push(Rule::Resolve.error(image.path, message));
        }
    }
    let linked_in =
        backend::files(bundle).into_iter().find(|file| !backend::is_ggml_library(file.path));
    let message = "has the CUDA backend linked in, so Studio will not lend it the CUDA runtime; \
                   build a source that has plugins, or set runtime = \"bundled\"";
    remarks.extend(linked_in.map(|file| Rule::Backend.error(file.path, message)));
    remarks
}
