//! Libraries that others open by name at run time, so that no header lists them.

use crate::backend::{self, Dlopened};
use crate::model::Os;
use crate::model::tree::file_name;

/// What `library_name` cannot work without, beyond what it links.
pub fn opened_at_run_time(os: Os, library_name: &str) -> Vec<String> {
    let required = of(os, library_name).filter(|library| library.optional_for.is_none());
    required.map(|library| library.name.to_owned()).collect()
}

pub(super) fn of(os: Os, library_name: &str) -> impl Iterator<Item = &'static Dlopened> + use<> {
    let name = file_name(library_name).to_lowercase();
    let all = backend::ALL.iter().flat_map(|it| it.libraries.dlopened);
    all.filter(move |library| library.os == os && name.starts_with(library.opener))
}
