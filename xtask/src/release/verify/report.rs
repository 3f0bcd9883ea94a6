//! What `verify` found, for people and for scripts.

use std::fmt;

use indicatif::HumanBytes;
use serde::Serialize;

use crate::audit::gate;
use crate::host::table::Table;
use crate::model::{Promise, Repository};

#[derive(Serialize)]
pub struct ReleaseReport {
    #[serde(rename = "repo")]
    pub repository: Repository,
    pub tag: String,
    /// The problems of the release as a whole.
    pub problems: Vec<String>,
    pub assets: Vec<AssetReport>,
    /// Pending files, a maintainer's own files, and assets that `--only` left out.
    pub skipped: Vec<String>,
    pub picks: Vec<Pick>,
}

#[derive(Default, Serialize)]
pub struct AssetReport {
    pub name: String,
    pub size: u64,
    /// Of what was downloaded. `None` if that failed.
    pub sha256: Option<String>,
    pub problems: Vec<String>,
    pub not_checked: Vec<String>,
    /// `None` for what is no bundle.
    pub gate: Option<gate::Report>,
}

/// The asset that one version of Studio installs on one kind of host.
#[derive(Serialize)]
pub struct Pick {
    pub studio: &'static str,
    pub host: String,
    pub asset: String,
    /// `None` if the gate has not said what the asset is for.
    pub suits: Option<bool>,
}

impl ReleaseReport {
    pub fn passed(&self) -> bool {
        self.problems.is_empty() && self.assets.iter().all(AssetReport::passed)
    }

    fn picks_table(&self) -> Table {
        let mut table = Table::new(&["host", "Studio", "picks", "suits the host"]);
        let is_same =
            |one: &Pick, next: &Pick| (&one.host, &one.asset) == (&next.host, &next.asset);
        for agreeing in self.picks.chunk_by(is_same) {
            let Pick { host, asset, suits, .. } = &agreeing[0];
            let versions: Vec<&str> = agreeing.iter().map(|pick| pick.studio).collect();
            let verdict = suits.map_or("not checked", |suits| if suits { "yes" } else { "no" });
            table.row([host, &versions.join(", "), asset, verdict]);
        }
        table
    }

    fn assets_table(&self) -> Table {
        let mut table = Table::new(&["asset", "size", "sha256", "verdict"]);
        for asset in &self.assets {
            let size = HumanBytes(asset.size).to_string();
            let sha256 = asset.sha256.as_deref();
            table.row([&asset.name, &size, sha256.unwrap_or("-"), verdict(asset.passed())]);
        }
        table
    }
}

impl AssetReport {
    pub fn passed(&self) -> bool {
        self.problems.is_empty() && self.gate.as_ref().is_none_or(gate::Report::passed)
    }

    pub(super) fn promise(&self) -> Option<&Promise> {
        self.gate.as_ref()?.promise.as_ref()
    }

    fn remarks(&self) -> Vec<String> {
        let not_checked = self.not_checked.iter().map(|check| format!("not checked: {check}"));
        let problems = self.problems.iter().map(|problem| format!("error: {problem}"));
        not_checked.chain(problems).chain(self.gate.iter().map(ToString::to_string)).collect()
    }
}

impl fmt::Display for ReleaseReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for asset in &self.assets {
            let remarks = asset.remarks().join("\n");
            if !remarks.is_empty() {
                writeln!(formatter, "{}\n  {}\n", asset.name, remarks.replace('\n', "\n  "))?;
            }
        }
        if !self.picks.is_empty() {
            writeln!(formatter, "{}\n", self.picks_table())?;
        }
        writeln!(formatter, "{}\n", self.assets_table())?;
        if !self.skipped.is_empty() {
            writeln!(formatter, "not checked: {}", self.skipped.join(", "))?;
        }
        for problem in &self.problems {
            writeln!(formatter, "error: {problem}")?;
        }
        write!(formatter, "{}: {} of {}", verdict(self.passed()), self.tag, self.repository)
    }
}

fn verdict(passed: bool) -> &'static str {
    if passed { "passed" } else { "failed" }
}
