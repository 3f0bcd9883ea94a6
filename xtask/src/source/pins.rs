//! Reviewed pull-request commits, merged before upstream has merged them.

use anyhow::{Context, Result, ensure};

use super::clone::CachedClone;
use super::draft::Draft;
use super::git::Git;
use super::remote::Remote;
use crate::config::Pin;
use crate::github::GitHub;
use crate::host::console;
use crate::model::Repository;
use crate::usage_error;

#[derive(Default)]
pub struct Pins {
    accepted: Vec<AcceptedPin>,
    /// One for each pin that is not merged.
    pub warnings: Vec<String>,
    /// The optional pins whose changes the tree may lack.
    pub left_out: Vec<String>,
}

struct AcceptedPin {
    /// Such as `owner/name#12`.
    pull_request: String,
    commit: String,
    title: String,
}

impl Pins {
    /// Checks each pin against its pull request, and fetches those that are to be merged.
    pub fn fetch(clone: &CachedClone, upstream: &Remote, head: &str, pins: &[Pin]) -> Result<Self> {
        let mut fetched = Self::default();
        if pins.is_empty() {
            return Ok(fetched);
        }
        let github = GitHub::from_env()?;
        let ancestors = clone.git().ancestors(&[head])?;
        for pin in pins {
            let repository =
                pin.repo.as_ref().or(upstream.repository.as_ref()).ok_or_else(|| {
                    usage_error!(
                        "the source is not on GitHub, so the pin of #{} needs a `repo`",
                        pin.pr
                    )
                })?;
            if ancestors.contains(&pin.commit.to_lowercase()) {
                let name = format!("{repository}#{}", pin.pr);
                fetched.warnings.push(format!("{name} is already in the source; remove its pin"));
            } else {
                fetched.add(&github, clone, repository, pin)?;
            }
        }
        Ok(fetched)
    }

    fn add(
        &mut self,
        github: &GitHub,
        clone: &CachedClone,
        repository: &Repository,
        pin: &Pin,
    ) -> Result<()> {
        let name = format!("{repository}#{}", pin.pr);
        let commit = pin.commit.to_lowercase();
        let found = (github.pull_request(repository, pin.pr))
            .with_context(|| format!("cannot check the pin of {name}"))?;
        if found.state != "open" {
            let fate = if found.merged { "was merged" } else { "was closed without merging" };
            let news = format!("{name} ({:?}) {fate}", found.title);
            ensure!(!pin.required, "{news}; remove its pin, or make a patch of it");
            self.warnings.push(format!("{news}, so its optional pin is left out"));
            self.left_out.push(format!("{name} {fate}, so its optional pin is left out"));
            return Ok(());
        }
        // GitHub serves any fork's commit from any repository of the network, so that a commit
        // can be fetched says nothing about where it belongs.
        ensure!(
            found.commits.contains(&commit),
            "{commit} is not a commit of {name}; review what the pull request holds now, and pin that"
        );
        let refspec = format!("+refs/pull/{}/head:refs/pins/{commit}", pin.pr);
        clone.fetch(&Remote::on_github(repository.clone()), &refspec, &[])?;
        clone.require_within_limits(&commit)?;
        self.accepted.push(AcceptedPin { pull_request: name, commit, title: found.title });
        Ok(())
    }

    pub fn cache_key(&self) -> String {
        self.accepted.iter().map(|pin| pin.name() + "\n").collect()
    }

    pub fn commits(&self) -> Vec<&str> {
        self.accepted.iter().map(|pin| &*pin.commit).collect()
    }

    pub fn merge(&self, git: &Git, draft: &mut Draft) -> Result<()> {
        for pin in &self.accepted {
            let AcceptedPin { pull_request, commit, title } = pin;
            git.read(&["merge", "--no-ff", "--no-edit", "--quiet", commit]).with_context(|| {
                format!("{pull_request} does not merge; pin a commit that is rebased on the source")
            })?;
            console::note(format!("merged {pull_request} ({title:?})"));
            draft.add_change(&pin.name(), &format!("pin {commit}"));
        }
        Ok(())
    }
}

impl AcceptedPin {
    /// Leaves the title out: it can be edited, and the stamp must not change with it.
    fn name(&self) -> String {
        format!("{} at {}", self.pull_request, self.commit)
    }
}
