//! `init`: writes a starter set-up.

use anyhow::{Context, Result};

use crate::config::starter;
use crate::github::GitHub;
use crate::host::{console, files};
use crate::model::project::BUILT_IN;
use crate::model::{Repository, Tag};
use crate::release::workflow::is_full_hash;
use crate::usage_error;

/// Write a starter set-up into this folder
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask init
  sd-xtask init --project llama.cpp
  sd-xtask init --repo me/stable-diffusion.cpp --tool-repo me/sd-xtask --tool-ref COMMIT")]
pub struct Args {
    /// What to build: stable-diffusion.cpp, llama.cpp or whisper.cpp
    #[arg(long, value_name = "NAME", default_value = BUILT_IN[0].0)]
    project: String,
    /// Your fork, to build from and publish to [default: build upstream]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
    /// The repository that holds this tool and its reusable workflow
    #[arg(long, value_name = "OWNER/NAME", requires = "tool_ref")]
    tool_repo: Option<Repository>,
    /// The commit of that repository to use. A tag or a short hash is looked up on GitHub
    #[arg(long, value_name = "COMMIT", requires = "tool_repo")]
    tool_ref: Option<Tag>,
    /// Replace files that exist and differ
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<()> {
    let folder = std::env::current_dir()?;
    let tool = args.tool_repo.zip(args.tool_ref).map(with_full_hash).transpose()?;
    let mut starter = starter::files(&args.project, args.repo.as_ref(), tool)?;
    starter.retain(|(path, text)| files::read_text(&folder.join(path)).ok().as_ref() != Some(text));
    let taken: Vec<&str> =
        starter.iter().map(|(path, _)| *path).filter(|path| folder.join(path).exists()).collect();
    if !taken.is_empty() && !args.force {
        return Err(usage_error!(
            "nothing was written, since these exist: {}; --force replaces them",
            taken.join(", ")
        ));
    }
    for (path, text) in starter {
        files::write(&folder.join(path), text)?;
        console::result(format!("wrote {path}"))?;
    }
    let program = super::program();
    console::result(format!(
        "Next: `{program} check`, then `{program} build-leg --source snapshot`.\n\
         Have git ignore target/ and dist/.\n\
         On GitHub, enable the workflow under Actions: a fork's schedules are off. Disable any other\n\
         workflow that makes releases, such as upstream's build.yml."
    ))
}

/// GitHub starts no workflow at a short hash, and no nested workflow at an annotated tag.
fn with_full_hash((repository, reference): (Repository, Tag)) -> Result<(Repository, Tag)> {
    if is_full_hash(reference.as_str()) {
        return Ok((repository, reference));
    }
    let remedy = "give --tool-ref all 40 digits of the commit";
    let commit = GitHub::from_env()?.commit(&repository, reference.as_str()).context(remedy)?;
    let commit = commit.and_then(|hash| hash.parse().ok());
    let commit = commit.ok_or_else(|| usage_error!("{repository} has no {reference}; {remedy}"))?;
    Ok((repository, commit))
}
