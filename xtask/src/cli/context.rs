//! The flags that every command takes.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::FalseyValueParser;

use crate::config::{self, Config};
use crate::host::console::Verbosity;
use crate::host::{Workspace, secrets};
use crate::plan::ReleasePlan;
use crate::usage_error;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Context {
    /// The targets.toml to use [default: the nearest one in this folder or above]
    #[arg(long, global = true, env = "SD_XTASK_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The sd-plan.json that `source` wrote, for the later steps of a release to follow
    #[arg(long, global = true, env = "SD_XTASK_PLAN", value_name = "FILE")]
    pub plan: Option<PathBuf>,
    /// For build trees and logs [default: target/sd beside targets.toml]
    #[arg(long, global = true, env = "SD_XTASK_WORK_DIR", value_name = "DIR")]
    work_dir: Option<PathBuf>,
    /// For downloads, toolchains and the compiler cache [default: cache in the work folder]
    #[arg(long, global = true, env = "SD_XTASK_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Go through the steps of a release, but sign nothing and publish nothing
    #[arg(long, global = true, env = "SD_XTASK_REHEARSE", value_parser = FalseyValueParser::new())]
    pub rehearse: bool,
    /// Print only results, warnings and errors
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// Print every command and its output
    #[arg(long, short, global = true)]
    verbose: bool,
}

impl Context {
    pub fn verbosity(&self) -> Verbosity {
        match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        }
    }

    pub fn config(&self) -> Result<Config> {
        self.optional_config()?.ok_or_else(|| {
            usage_error!("no {} here or above; pass --config, or run `init`", config::FILE_NAME)
        })
    }

    /// For commands that also work where there is no `targets.toml`.
    pub fn optional_config(&self) -> Result<Option<Config>> {
        let path = match &self.config {
            Some(folder) if folder.is_dir() => Some(folder.join(config::FILE_NAME)),
            Some(file) => Some(file.clone()),
            None => Config::find(&std::env::current_dir()?),
        };
        let Some(path) = path else { return Ok(None) };
        let mut config = Config::load(&path)?;
        let signers = config.legs.iter().flat_map(|leg| &leg.signer);
        secrets::withhold(signers.flat_map(|signer| &signer.secrets));
        if self.rehearse {
            config.rehearse();
        }
        Ok(Some(config))
    }

    pub fn stored_plan(&self, config: &Config) -> Result<Option<ReleasePlan>> {
        self.plan.as_ref().map(|path| ReleasePlan::read(path, config)).transpose()
    }

    pub fn required_plan(&self, config: &Config) -> Result<ReleasePlan> {
        let missing = || usage_error!("pass --plan with the sd-plan.json that `source` wrote");
        self.stored_plan(config)?.ok_or_else(missing)
    }

    pub fn workspace(&self, config: &Config) -> Result<Workspace> {
        let work = self.work_dir.clone().unwrap_or_else(|| config.root.join("target").join("sd"));
        let cache = self.cache_dir.clone().unwrap_or_else(|| work.join("cache"));
        Workspace::new(&work, &cache)
    }
}
