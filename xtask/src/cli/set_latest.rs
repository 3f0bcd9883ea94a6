//! `set-latest`: rolls back, by pointing GitHub's `latest` at another release.

use anyhow::{Context as _, Result, ensure};

use super::Context;
use super::publish::repository_or_configured;
use crate::github::{GitHub, ReleaseFields};
use crate::host::console;
use crate::model::{Repository, Tag};

/// Make an earlier release the latest one again
#[derive(clap::Args)]
#[command(after_help = "\
Needs a token with `contents: write` in GITHUB_TOKEN or GH_TOKEN. No release or asset is deleted.

Examples:
  sd-xtask set-latest master-982-0518b34-u9455ee1
  sd-xtask set-latest TAG --repo OWNER/NAME")]
pub struct Args {
    /// The tag of a public release
    tag: Tag,
    /// The repository [default: `repo` under [release] in targets.toml]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
}

pub fn run(context: &Context, Args { tag, repo }: Args) -> Result<()> {
    let repository = repository_or_configured(context, repo)?;
    let github = GitHub::with_token_from_env()?;
    let release = (github.published_release(&repository, tag.as_str())?)
        .with_context(|| format!("{repository} has no public release {tag}"))?;
    if context.rehearse {
        return console::result(format!("would make {tag} the latest release of {repository}"));
    }
    let make_latest = Some(true.to_string());
    let fields = ReleaseFields { make_latest, ..ReleaseFields::of(&release.tag) };
    let edit = || github.edit_release(&repository, &release, &fields);
    github.retry(format!("edit the release {tag}"), edit)?;
    ensure!(
        github.latest_release(&repository)?.is_some_and(|latest| latest.id == release.id),
        "GitHub took the request, but {tag} is not the latest release; a pre-release cannot be"
    );
    console::result(format!("{tag} is now the latest release of {repository}"))
}
