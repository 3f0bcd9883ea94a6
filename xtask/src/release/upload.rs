//! Gates one leg's assets again and sends them to GitHub, as soon as that leg is built.
//!
//! This only reads the bundles, so it may hold the token that the building job may not.

use std::path::Path;

use anyhow::Result;

use super::assemble::MOST_CHECKS_AT_ONCE;
use super::assemble::admission::{Candidate, Examined};
use super::publish::{Dist, LocalFile, Publisher};
use crate::formats::UploadRecord;
use crate::github::GitHub;
use crate::host::{files, parallel};
use crate::model::Repository;
use crate::plan::{PlannedLeg, ReleasePlan};

/// Returns why each refused asset was refused. Without a `destination`, nothing is sent.
pub fn leg(
    plan: &ReleasePlan,
    leg: &PlannedLeg,
    dist: &Path,
    destination: Option<(&GitHub, &Repository)>,
) -> Result<Vec<String>> {
    let open = |(github, repository)| {
        let dist = &Dist::unassembled(plan, Vec::new());
        anyhow::Ok((github, repository, Publisher { github, repository, dist }.open()?))
    };
    let destination = destination.map(open).transpose()?;
    let built = Vec::from_iter(leg.assets.iter().filter(|asset| dist.join(&asset.name).exists()));
    let refusals = parallel::map(MOST_CHECKS_AT_ONCE, &built, |&asset| {
        let candidate = Candidate { leg, asset, dist, public: None, previous: None };
        let path = candidate.path();
        files::remove(&UploadRecord::path_beside(&path))?;
        let examined = candidate.examine(&mut Vec::new())?;
        if let (Ok(Examined { receipt, .. }), Some((github, repository, release))) =
            (&examined, &destination)
        {
            let file = LocalFile {
                name: asset.name.clone(),
                path: Some(path.clone()),
                size: receipt.size,
                sha256: receipt.sha256.clone(),
            };
            let dist = &Dist::unassembled(plan, vec![file]);
            Publisher { github, repository, dist }.send_ahead(release)?;
        }
        let record = UploadRecord {
            sha256: candidate.receipt().map(|receipt| receipt.sha256).unwrap_or_default(),
            outcome: examined.map(|examined| examined.facts),
        };
        files::write_json(&UploadRecord::path_beside(&path), &record)?;
        Ok(record.outcome.err().map(|reason| format!("{}: {reason}", asset.title())))
    })?;
    Ok(refusals.into_iter().flatten().collect())
}
