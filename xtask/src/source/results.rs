//! Recognises what this tool wrote into a user's folder, wherever `--out` pointed in any run.

use std::path::{Path, PathBuf};

use crate::formats::{NOTES_FILE, PLAN_FILE, Receipt, assembled, metadata_kind};
use crate::host::{files, partial};

const ASSET_ENDINGS: [&str; 3] = [".zip", ".sdlib", ".tar.gz"];

/// Takes our results out of `listed`. With them, each build would change the source of the next.
pub fn leave_out(listed: &mut Vec<PathBuf>) {
    let receipt = format!(".{}", Receipt::SUFFIX);
    // An asset's receipt, its probe's record and their `.previous` all extend the asset's name.
    let assets = Vec::from_iter(listed.iter().filter_map(|file| {
        let path = files::slashed(file);
        let asset = path.trim_end_matches(".previous").strip_suffix(&receipt)?;
        ASSET_ENDINGS.iter().any(|ending| asset.ends_with(ending)).then(|| asset.to_owned())
    }));
    let assembled =
        Vec::from_iter(listed.iter().filter(|file| file.ends_with(assembled::FILE_NAME)).cloned());
    let plans = Vec::from_iter(listed.iter().filter(|file| file.ends_with(PLAN_FILE)).cloned());
    let is_beside_plan = |file: &Path| plans.contains(&file.with_file_name(PLAN_FILE));
    listed.retain(|file| {
        let path = files::slashed(file);
        let name = files::name(file);
        let mut rests = assets.iter().filter_map(|asset| path.strip_prefix(asset));
        !(rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
            || (name.ends_with("-source.tar.gz")
                && (name.starts_with("sd-") || is_beside_plan(file)))
            || name == PLAN_FILE
            || partial::is_partial(&name)
            || assembled.iter().any(|mark| is_metadata_beside(mark, file)))
    });
}

fn is_metadata_beside(mark: &Path, file: &Path) -> bool {
    let name = files::name(file);
    let is_ours =
        metadata_kind(&name).is_some() || [NOTES_FILE, assembled::FILE_NAME].contains(&&*name);
    is_ours && mark.parent() == file.parent()
}
