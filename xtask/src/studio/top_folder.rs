//! Keeps a Windows bundle's paths short enough for the folder in which Studio unpacks it.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::host::{console, digest, files};
use crate::model::{Os, Product, Promise};
use crate::studio;

/// The folder of a domain's user may be `<name>.<domain>`, and a domain has up to 15 characters.
const LONGEST_USER_FOLDER: usize = studio::LONGEST_USER_NAME + 1 + 15;

/// Renames a staged bundle whose paths are too long, and returns its folder. Only that name is
/// ours to choose, since a vendor's libraries look for their files by the rest of the path.
pub fn shorten_if_needed(promise: &Promise, folder: PathBuf) -> Result<PathBuf> {
    if !promise.project.studio || (promise.os, promise.product) != (Os::Windows, Product::Programs)
    {
        return Ok(folder);
    }
    let name = files::name(&folder);
    // The hash keeps one release from being unpacked over another.
    let short = format!("sd-{}-{}", promise.backend, &digest::sha256(name.as_bytes())[..8]);
    let fits = |file: &PathBuf| {
        studio::room_for_user_name(&format!("{name}/{}", file.display())) >= LONGEST_USER_FOLDER
    };
    if name.len() <= short.len() || files::files_below(&folder)?.iter().all(fits) {
        return Ok(folder);
    }
    console::note(format!("the top folder is {short}, to keep the paths within Windows' limit"));
    let renamed = folder.with_file_name(short);
    fs::rename(&folder, &renamed)?;
    Ok(renamed)
}
