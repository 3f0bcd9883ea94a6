//! Windows files that are unsigned, or that changed after they were signed.

use super::{Bundle, Remark, Rule};
use crate::binary::{Authenticode, Binary, Kind};
use crate::loader::{self, Provider};
use crate::model::Os;
use crate::model::tree::{file_name, library_stem};

const UNSIGNED: &str = "has no Authenticode signature, so Smart App Control may block it; sign \
                        every program and DLL";
const ALTERED: &str = "was changed after it was signed, so Windows rejects its signature; sign \
                       it last of all, and ship a vendor's file byte for byte";

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let signatures = || {
        let files = bundle.native();
        files.filter_map(|(path, binary)| Some((path, binary, &binary.windows.as_ref()?.signature)))
    };
    let is_promised = bundle.promise.signed;
    let is_ours_signed = signatures().any(|(path, binary, signature)| {
        *signature != Authenticode::Absent && is_built_here(bundle, path, binary)
    });
    let remarks = signatures().filter_map(|(path, _, signature)| match signature {
        Authenticode::Intact => None,
        Authenticode::Altered => Some(Rule::Signature.error(path, ALTERED)),
        Authenticode::Absent if is_promised => Some(Rule::Signature.error(path, UNSIGNED)),
        Authenticode::Absent => (is_ours_signed && !is_redistributed(bundle, path))
            .then(|| Rule::Signature.warning(path, UNSIGNED)),
        Authenticode::Unreadable(cause) if is_promised => {
            let message = format!("has a signature that cannot be read ({cause}); sign it again");
            Some(Rule::Signature.error(path, message))
        }
        Authenticode::Unreadable(cause) => {
            Some(Remark::NotChecked(format!("the signature of {path}: {cause}")))
        }
    });
    let trust = "whether the signatures come from a certificate that Windows trusts";
    remarks.chain(is_ours_signed.then(|| Remark::NotChecked(trust.to_owned()))).collect()
}

/// Most projects ship these as their vendor made them, signed or not.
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
