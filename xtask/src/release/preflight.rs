//! Tries, before anything is compiled, all that could fail a release hours later.

use std::num::NonZeroUsize;

use anyhow::Result;

use super::publish::{Dist, Publisher};
use crate::build::{self, sign};
use crate::config::Config;
use crate::github::GitHub;
use crate::host::package::Package;
use crate::host::{Workspace, parallel};
use crate::model::{Leg, Repository};
use crate::plan::ReleasePlan;
use crate::source::Source;
use crate::toolchain::{self, Store};

const REQUESTS_AT_ONCE: NonZeroUsize = NonZeroUsize::new(8).unwrap();

pub struct Fault<'a> {
    /// The legs that cannot be built. Empty for a fault of the whole release.
    pub legs: Vec<&'a Leg>,
    pub cause: String,
}

impl Fault<'_> {
    pub fn of_release(cause: String) -> Self {
        Self { legs: Vec::new(), cause }
    }

    pub fn stops_the_release(&self) -> bool {
        self.legs.is_empty() || self.legs.iter().any(|leg| leg.required)
    }
}

/// Every download that the lock lacks, that no hash vouches for, or that does not answer.
pub fn downloads<'a>(
    config: &Config,
    workspace: &Workspace,
    source: &Source,
    legs: &[&'a Leg],
) -> Result<Vec<Fault<'a>>> {
    let mut store = Store::open(config, workspace)?;
    store.needs_hashes = true;
    // Legs share packages, and each package is tried once.
    let mut needs: Vec<(Box<dyn Package>, Vec<&Leg>)> = Vec::new();
    for &leg in legs {
        let downloads = build::downloads_for(leg, source)?;
        let packages = toolchain::packages(config, leg, &downloads)?;
        for package in packages.into_iter().filter(|package| !package.is_optional()) {
            match needs.iter_mut().find(|(known, _)| known.parts() == package.parts()) {
                Some((_, users)) => users.push(leg),
                None => needs.push((package, vec![leg])),
            }
        }
    }
    let faults = parallel::map(REQUESTS_AT_ONCE, &needs, |(package, users)| {
        let error = store.require_available(&**package).err();
        Ok(error.map(|error| Fault { legs: users.clone(), cause: format!("{error:#}") }))
    })?;
    Ok(faults.into_iter().flatten().collect())
}

/// Every signer that lacks a secret, or cannot sign on this machine.
pub fn signers<'a>(config: &Config, workspace: &Workspace, legs: &[&'a Leg]) -> Vec<Fault<'a>> {
    let mut faults = Vec::new();
    let mut untried = legs.to_vec();
    while let Some(Leg { signer, .. }) = untried.first().copied() {
        let legs = Vec::from_iter(untried.extract_if(.., |leg| leg.signer == *signer));
        if let Some(signer) = signer
            && let Err(error) = sign::try_out(config, workspace, signer)
        {
            faults.push(Fault { legs, cause: format!("{error:#}") });
        }
    }
    faults
}

/// Also creates the draft, to which each leg's assets will go.
pub fn token(plan: &ReleasePlan, repository: &Repository) -> Option<Fault<'static>> {
    let dist = &Dist::unassembled(plan, Vec::new());
    let outcome = GitHub::with_token_from_env()
        .and_then(|github| Publisher { github: &github, repository, dist }.require_permission());
    outcome.err().map(|error| Fault::of_release(format!("{error:#}")))
}
