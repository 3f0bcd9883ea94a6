//! Recognises what this tool wrote into a user's folder, wherever `--out` pointed in any run.

use std::path::{Path, PathBuf};

use crate::formats::{
    BUILT_FILE, GateFailure, NOTES_FILE, PLAN_FILE, Receipt, assembled, metadata_kind,
};
use crate::host::{files, partial};
use crate::model::ASSET_ENDINGS;

/// Takes our results out of `listed`. With them, each build would change the source of the next.
pub fn leave_out(listed: &mut Vec<PathBuf>) {
    let assets = Vec::from_iter(listed.iter().filter_map(|file| asset_of(file)));
    let folders_with = |name: &str| {
        let marks = listed.iter().filter(|file| file.ends_with(name));
        Vec::from_iter(marks.map(|mark| mark.with_file_name("")))
    };
    let assembled_folders = folders_with(assembled::FILE_NAME);
    let planned_folders = folders_with(PLAN_FILE);
    listed.retain(|file| {
        let path = files::slashed(file);
        let name = files::name(file);
        let folder = file.with_file_name("");
        // An asset's receipt, its probe's record and their `.previous` all extend the asset's name.
        let mut endings = assets.iter().filter_map(|asset| path.strip_prefix(asset));
        let is_of_asset = endings.any(|ending| ending.is_empty() || ending.starts_with('.'));
        let is_source_archive = name.ends_with("-source.tar.gz")
            && (name.starts_with("sd-") || planned_folders.contains(&folder));
        let is_metadata = metadata_kind(&name).is_some()
            || [NOTES_FILE, BUILT_FILE, assembled::FILE_NAME].contains(&&*name);
        let is_ours = is_of_asset
            || is_source_archive
            || (is_metadata && assembled_folders.contains(&folder))
            || name == PLAN_FILE
            || partial::is_partial(&name);
        !is_ours
    });
}

/// The path of the asset whose receipt or failure record this file is.
fn asset_of(file: &Path) -> Option<String> {
    let path = files::slashed(file);
    let path = path.trim_end_matches(".previous");
    let suffixes = [Receipt::SUFFIX, GateFailure::SUFFIX];
    let asset = suffixes.iter().find_map(|suffix| path.strip_suffix(suffix)?.strip_suffix('.'))?;
    ASSET_ENDINGS.iter().any(|ending| asset.ends_with(ending)).then(|| asset.to_owned())
}
