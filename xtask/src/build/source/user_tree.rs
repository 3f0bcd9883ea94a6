//! Gives a user's folder or archive the same treatment as the configured source, as far as that
//! can be done without fetching, and says where the result still differs.

use std::path::Path;

use anyhow::Result;

use super::patches::{Patched, Patches};
use super::pins_file;
use super::submodules::Submodules;
use crate::config::Config;
use crate::formats::source_archive::TreeFacts;
use crate::host::files;

pub struct UserTree<'a> {
    config: &'a Config,
    patches: Patches<'a>,
}

impl<'a> UserTree<'a> {
    pub fn new(config: &'a Config) -> Result<Self> {
        Ok(Self { config, patches: Patches::read(config, config.release_repository())? })
    }

    pub fn cache_key(&self) -> String {
        let pins = self.config.release_repository().map(|it| (&it.pins, &it.pins_file));
        format!("{pins:?}{}{}", Submodules(self.config).cache_key(), self.patches.cache_key())
    }

    /// Adds the submodules and the pins that the tree at `root` lacks to its description.
    pub fn compare(&self, root: &Path, description: &mut TreeFacts) -> Result<()> {
        let submodules = Submodules(self.config);
        description.warnings.extend(submodules.warnings(root)?);
        description.differences.extend(submodules.differences(root)?);
        let Some(settings) = self.config.release_repository() else { return Ok(()) };
        let mut pins = settings.pins.clone();
        if let Some(file) = settings.pins_file.as_ref().filter(|file| root.join(file).is_file()) {
            let text = files::read_text(&root.join(file))?;
            pins.extend(pins_file::parse(&files::slashed(file), &text, None)?);
        }
        pins.retain(|pin| !description.ancestors.contains(&pin.commit.to_lowercase()));
        let missing = pins.iter().map(|pin| {
            format!("it lacks the pinned commit {} of pull request #{}", pin.commit, pin.pr)
        });
        description.differences.extend(missing);
        Ok(())
    }

    /// `copy` is our own copy of the tree.
    pub fn patch(&self, copy: &Path) -> Result<Patched> {
        self.patches.apply_to_copy(copy)
    }
}
