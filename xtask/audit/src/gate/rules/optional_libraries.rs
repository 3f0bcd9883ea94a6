//! The features that come with libraries which a GPU runtime can do without.

use super::{Bundle, Remark};
use crate::backend::Dlopened;
use crate::model::Feature;
use crate::model::tree::join;

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let os = bundle.promise.os;
    let libraries = &bundle.promise.backend.description().libraries;
    let folder = (libraries.layout)(os).runtime.trim_end_matches('/');
    let is_shipped = |library: &&Dlopened| {
        library.os == os && bundle.binaries.contains_key(join(folder, library.name).as_str())
    };
    let names =
        libraries.dlopened.iter().filter(is_shipped).filter_map(|library| library.optional_for);
    let feature = |name: &str| Feature { name: name.into(), works_on: vec![], not_on: vec![] };
    names.map(feature).map(Remark::Feature).collect()
}
