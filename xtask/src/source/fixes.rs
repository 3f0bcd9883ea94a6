//! Refuses a source that lacks a fix which a leg needs, before hours are spent compiling it.

use anyhow::{Result, ensure};

use super::{Source, search};
use crate::config::Config;
use crate::model::{Fix, Leg};

/// Fewer digits could match some other commit.
const SHORTEST_HASH: usize = 7;

impl Source {
    /// Fails if a required leg could not be built from this source. Returns warnings about other legs.
    pub(crate) fn check_for_release(&self, config: &Config) -> Result<Vec<String>> {
        let mut warnings =
            Vec::from_iter(self.local_only().iter().map(|reason| format!("local only: {reason}")));
        for leg in config.release_legs() {
            match self.require_fixes(leg) {
                // The leg's own build fails for the same reason, and the release goes on without that leg.
                Err(error) if !leg.required => warnings.push(format!("{error:#}")),
                verdict => verdict?,
            }
        }
        Ok(warnings)
    }

    pub fn require_fixes(&self, leg: &Leg) -> Result<()> {
        let mut missing = Vec::new();
        for fix in &leg.fixes {
            if self.needs(fix, leg)? {
                missing.extend(self.lack(fix)?.map(|lack| format!("\n  {}: {lack}", fix.reason)));
            }
        }
        ensure!(
            missing.is_empty(),
            "{} lacks what `{}` needs; use a newer source, or add a pin or a patch:{}",
            self.stamp.tag,
            leg.id,
            missing.concat()
        );
        Ok(())
    }

    fn needs(&self, fix: &Fix, leg: &Leg) -> Result<bool> {
        let is_for_leg =
            fix.gfx.is_empty() || fix.gfx.iter().any(|gfx| leg.promise.gfx.contains(gfx));
        Ok(is_for_leg && fix.when.as_ref().map_or(Ok(true), |bug| self.has(bug))?)
    }

    fn lack(&self, fix: &Fix) -> Result<Option<String>> {
        let Some((file, text)) = fix.file.as_ref().zip(fix.text.as_ref()) else {
            let commit = fix.commit.as_deref().unwrap_or_default();
            return Ok(self.lack_of_commit(&commit.trim().to_lowercase()));
        };
        if !self.tree.join(file).is_file() {
            return Ok(Some(format!("there is no file {}", file.display())));
        }
        let is_fixed = search::contains(&self.tree.join(file), text)?;
        Ok((!is_fixed).then(|| format!("{} does not contain {text:?}", file.display())))
    }

    fn lack_of_commit(&self, commit: &str) -> Option<String> {
        if commit.len() < SHORTEST_HASH {
            Some(format!("`{commit}` is too short to name a commit; give {SHORTEST_HASH} digits"))
        } else if self.ancestors.is_empty() {
            Some(format!(
                "this source has no history in which to find {commit}; describe the fix by \
                 `file` and `text`"
            ))
        } else if self.ancestors.iter().any(|ancestor| ancestor.starts_with(commit)) {
            None
        } else {
            Some(format!("{commit} is not among its {} commits", self.ancestors.len()))
        }
    }
}
