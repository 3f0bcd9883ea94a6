//! A Windows bundle that was signed only in part. Whether a signature is valid is not checked.

use super::{Bundle, Remark, Rule};
use crate::audit::loader::{self, Provider};
use crate::binary::{Binary, Kind};
use crate::model::Os;
use crate::model::tree::{file_name, library_stem};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let (signed, unsigned): (Vec<_>, Vec<_>) = (bundle.native())
        .filter(|(path, binary)| binary.os == Os::Windows && !is_redistributed(bundle, path))
        .partition(|(_, binary)| binary.windows.as_ref().is_some_and(|it| it.is_signed));
    if !signed.iter().any(|(path, binary)| is_built_here(bundle, path, binary)) {
        return Vec::new();
    }
    let message = "has no Authenticode signature although other files have one, so Smart App \
                   Control may block it; sign every program and DLL";
    unsigned.iter().map(|(path, _)| Rule::Signature.warning(path, message)).collect()
}

/// These ship as their vendor made them, signed or not.
fn is_redistributed(bundle: &Bundle<'_>, path: &str) -> bool {
    bundle.is_vendor(path)
        || loader::is_visual_cpp(path)
        || loader::provider(Os::Windows, file_name(path)) != Provider::Bundle
}

/// Any other library may have been signed by its maker, which says nothing about this release.
fn is_built_here(bundle: &Bundle<'_>, path: &str, binary: &Binary) -> bool {
    let stem = library_stem(path);
    binary.kind == Kind::Program
        || bundle.products.contains(&path)
        || stem.starts_with("ggml")
        || stem.eq_ignore_ascii_case(&bundle.promise.project.library)
}
