//! Refuses a source that lacks a fix which a leg needs, before hours are spent compiling it.

use std::fs;

use anyhow::{Result, ensure};

use super::Source;
use crate::leg::{Fix, Leg};

/// Fewer digits could match some other commit.
const SHORTEST_HASH: usize = 7;

impl Source {
    pub fn require_fixes(&self, leg: &Leg) -> Result<()> {
        let is_needed = |fix: &&Fix| {
            fix.gfx.is_empty() || fix.gfx.iter().any(|gfx| leg.promise.gfx.contains(gfx))
        };
        let missing: Vec<String> = (leg.fixes.iter().filter(is_needed))
            .filter_map(|fix| Some(format!("\n  {}: {}", fix.reason, self.lack(fix)?)))
            .collect();
        ensure!(
            missing.is_empty(),
            "{} lacks what `{}` needs; use a newer source, or add a pin or a patch:{}",
            self.stamp.tag,
            leg.id,
            missing.concat()
        );
        Ok(())
    }

    fn lack(&self, fix: &Fix) -> Option<String> {
        if let Some(commit) = &fix.commit {
            return self.lack_of_commit(&commit.trim().to_lowercase());
        }
        let (file, text) = fix.file.as_ref().zip(fix.text.as_ref())?;
        let Ok(content) = fs::read(self.tree.join(file)) else {
            return Some(format!("there is no file {}", file.display()));
        };
        let content = String::from_utf8_lossy(&content).replace("\r\n", "\n");
        (!content.contains(&text.replace("\r\n", "\n")))
            .then(|| format!("{} does not contain {text:?}", file.display()))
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
