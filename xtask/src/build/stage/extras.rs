//! Files that a leg declares, because they are opened at run time and so are in no closure.

use anyhow::{Context, Result, ensure};

use super::{Built, Contents, StagedFile, closure};
use crate::binary::Binary;
use crate::host::files;
use crate::model::Gfx;

/// A library joins the others, with its own closure. Anything else keeps its path from the SDK.
pub(super) fn add(built: &Built<'_>, contents: &mut Contents) -> Result<()> {
    for pattern in &built.build.leg.extras {
        let sdk = built.build.tools.sdk.as_ref();
        let sdk = sdk.with_context(|| format!("the extra `{pattern}` has no SDK to come from"))?;
        let mut matches = files::matching(&sdk.root, pattern)?;
        // Legs share a configured SDK, to which each adds the kernels of its own targets.
        if sdk.is_configured {
            let is_served = |gfx| built.asset.promise.gfx.contains(&gfx);
            matches.retain(|file| Gfx::named_in(&files::slashed(file)).is_none_or(is_served));
        }
        ensure!(
            !matches.is_empty(),
            "the extra `{pattern}` matches nothing in {}",
            sdk.root.display()
        );
        for relative in matches {
            let from = sdk.root.join(&relative);
            let is_library = Binary::read(&from)?.is_some();
            let staged = StagedFile::vendors(from);
            if is_library {
                closure::add(built, contents, &files::name(&relative), staged)?;
            } else {
                contents.files.insert(files::slashed(&relative), staged);
            }
        }
    }
    Ok(())
}
