//! The arguments that choose a source.

use anyhow::Result;

use crate::config::Config;
use crate::host::{Workspace, disk};
use crate::model::Tag;
use crate::source::{self, Source};
use crate::usage_error;

#[derive(clap::Args)]
pub struct SourceChoice {
    /// A name in [sources], a folder or an archive [default: `source` in [release]]
    #[arg(long, value_name = "NAME|DIR|ARCHIVE")]
    pub source: Option<String>,
    /// The branch, tag or commit of a git source, such as pull/12/head [default: its `ref`]
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// The release's tag [default: derived from the source]
    #[arg(long)]
    pub tag: Option<Tag>,
}

impl SourceChoice {
    /// Lays `--ref` over the configured source. An empty one, as a workflow passes, changes nothing.
    pub fn configure(&self, mut config: Config) -> Result<Config> {
        let reference = self.reference.as_deref().unwrap_or_default().trim();
        if reference.is_empty() {
            return Ok(config);
        }
        let name = self.source.as_ref().unwrap_or(&config.release.source);
        match config.sources.get_mut(name).filter(|source| source.git.is_some()) {
            Some(source) => source.reference = Some(reference.to_owned()),
            None => {
                return Err(usage_error!("--ref needs a source with `git`, and `{name}` is none"));
            }
        }
        Ok(config)
    }

    pub fn obtain(&self, config: &Config, workspace: &Workspace) -> Result<Source> {
        source::obtain(config, workspace, self.source.as_deref(), self.tag.as_ref())
            .map_err(|error| disk::explain(error, &workspace.folders()))
    }
}
