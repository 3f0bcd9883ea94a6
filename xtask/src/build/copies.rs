//! The leg's own copies of the source and of its downloads.
//!
//! Their paths stay the same from tag to tag, which the compiler cache needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use crate::host::files;

/// Makes `folder` hold exactly the `wanted` paths, each a copy of the file that is given for it.
pub fn make(wanted: &BTreeMap<PathBuf, PathBuf>, folder: &Path) -> Result<()> {
    files::recreate_folder(folder)?;
    wanted.par_iter().try_for_each(|(path, original)| files::copy(original, &folder.join(path)))
}
