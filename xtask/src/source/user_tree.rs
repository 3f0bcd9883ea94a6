//! Says how a user's folder or archive differs from the configured source, in what would have to be
//! fetched: the submodules and the pins.

use std::path::Path;

use anyhow::Result;

use super::draft::Draft;
use super::pins_file;
use super::settings::Configured;
use super::submodules::Submodules;
use crate::host::files;

pub fn compare(configured: &Configured, root: &Path, draft: &mut Draft) -> Result<()> {
    configured.require_unbroken_links(root)?;
    Submodules(configured.config).compare(root, draft)?;
    let Some(entry) = configured.entry else { return Ok(()) };
    let facts = &mut draft.facts;
    let mut pins = entry.pins.clone();
    if let Some(file) = &entry.pins_file {
        let name = files::slashed(file);
        if root.join(file).is_file() {
            pins.extend(pins_file::parse(&name, &files::read_text(&root.join(file))?, None)?);
        } else {
            facts.differences.push(configured.missing(&name, "pins_file"));
        }
    }
    pins.retain(|pin| !facts.ancestors.contains(&pin.commit.to_lowercase()));
    let missing = pins.iter().map(|pin| {
        format!("it lacks the pinned commit {} of pull request #{}", pin.commit, pin.pr)
    });
    facts.differences.extend(missing);
    Ok(())
}
