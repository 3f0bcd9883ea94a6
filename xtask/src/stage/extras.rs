//! Files that a leg declares, because they are opened at run time and so are in no closure.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use globset::GlobBuilder;

use super::{Built, Contents, Planned, closure};
use crate::binary::Binary;
use crate::host::files;

/// A library joins the others, with its own closure. Anything else keeps its path from the SDK.
pub(super) fn add(built: &Built<'_>, contents: &mut Contents) -> Result<()> {
    for pattern in &built.leg.extras {
        let sdk = built.tools.sdk.as_ref();
        let sdk = sdk.with_context(|| format!("the extra `{pattern}` has no SDK to come from"))?;
        let matches = matching(&sdk.root, pattern)?;
        ensure!(
            !matches.is_empty(),
            "the extra `{pattern}` matches nothing in {}",
            sdk.root.display()
        );
        for relative in matches {
            let from = sdk.root.join(&relative);
            let is_library = Binary::read(&from)?.is_some();
            let planned = Planned { vendor_library: Some(from.clone()), from };
            if is_library {
                closure::add(built, contents, &files::name(&relative), planned)?;
            } else {
                contents.files.insert(files::slashed(&relative), planned);
            }
        }
    }
    Ok(())
}

/// The files below `root` that match, relative to it.
pub(super) fn matching(root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let matcher = GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher();
    // An SDK may be all of /usr, so the walk covers only what the pattern can reach.
    let parts: Vec<&str> = pattern.split('/').collect();
    let fixed = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{'])).count();
    let depth = if pattern.contains("**") { usize::MAX } else { parts.len() - fixed };
    let walk = walkdir::WalkDir::new(root.join(parts[..fixed].join("/"))).max_depth(depth);
    let paths = walk.sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    let relative = paths
        .filter(|path| path.is_file())
        .filter_map(|path| Some(path.strip_prefix(root).ok()?.to_owned()));
    Ok(relative.filter(|path| matcher.is_match(path)).collect())
}
