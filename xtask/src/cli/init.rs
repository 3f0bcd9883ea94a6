//! `init`: writes a starter set-up.

use std::path::Path;

use anyhow::{Context, Result};

use crate::github::GitHub;
use crate::host::text::is_hex;
use crate::host::{console, files};
use crate::model::project::BUILT_IN;
use crate::model::{Repository, Tag};
use crate::starter::{self, Checkout, Request, Starter};
use crate::usage_error;

/// The repository and commit from which the tool's own release workflow built this program.
const OWN_ORIGIN: [Option<&str>; 2] =
    [option_env!("SD_XTASK_REPOSITORY"), option_env!("SD_XTASK_COMMIT")];

/// Set up the checkout in this folder for releases
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sd-xtask init
  sd-xtask init --legs 'linux-x64-cpu,*-vulkan'
  sd-xtask init --project llama.cpp --repo me/llama.cpp --tool-repo me/sd-xtask --tool-ref COMMIT")]
pub struct Args {
    /// What to build. Any name will do [default: that in CMakeLists.txt, or stable-diffusion.cpp]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Your repository, to build from and publish to [default: git's remote `origin`]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
    /// Only the legs that match one of these globs
    #[arg(long, value_name = "GLOB", default_value = "*")]
    legs: Vec<String>,
    /// The repository that holds this tool. A released copy of the tool knows its own
    #[arg(long, value_name = "OWNER/NAME", requires = "tool_ref", default_value = OWN_ORIGIN[0])]
    tool_repo: Option<Repository>,
    /// The commit of that repository to use. A tag or a short hash is looked up on GitHub
    #[arg(long, value_name = "COMMIT", default_value = OWN_ORIGIN[1])]
    tool_ref: Option<Tag>,
    /// Replace files that differ, and keep each as FILE.old
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<()> {
    let folder = std::env::current_dir()?;
    let checkout = Checkout::read(&folder)?;
    if checkout.exists && checkout.project.is_none() && args.project.is_none() {
        return Err(usage_error!("CMakeLists.txt spells out no project name; pass --project NAME"));
    }
    if !checkout.origin.is_empty() && checkout.repository.is_none() && args.repo.is_none() {
        return Err(usage_error!(
            "git's remote `origin` is not on github.com; pass --repo OWNER/NAME"
        ));
    }
    let tool = match (args.tool_repo, args.tool_ref) {
        (None, Some(_)) => return Err(usage_error!("--tool-ref needs --tool-repo OWNER/NAME")),
        (repository, reference) => repository.zip(reference).map(with_full_hash).transpose()?,
    };
    let Starter { files: mut starter, steps } = starter::derive(&Request {
        checkout: &checkout,
        project: args.project.as_deref().or(checkout.project.as_deref()).unwrap_or(BUILT_IN[0].0),
        repository: args.repo.as_ref().or(checkout.repository.as_ref()),
        legs: &args.legs.join(","),
        tool,
    })?;
    starter.retain(|(path, text)| files::read_text(&folder.join(path)).ok().as_ref() != Some(text));
    let taken: Vec<&str> =
        starter.iter().map(|(path, _)| *path).filter(|path| folder.join(path).exists()).collect();
    if !taken.is_empty() && !args.force {
        return Err(usage_error!(
            "nothing was written, since these exist: {}; --force replaces them, and keeps copies",
            taken.join(", ")
        ));
    }
    for path in taken {
        let mut copy = format!("{path}.old");
        while folder.join(&copy).exists() {
            copy += ".old";
        }
        files::move_file(&folder.join(path), &folder.join(&copy))?;
        console::result(format!("kept {path} as {copy}"))?;
    }
    for (path, text) in starter {
        files::write(&folder.join(path), text)?;
        console::result(format!("wrote {path}"))?;
    }
    ignore_outputs(&folder.join(".gitignore"))?;
    let steps = steps.iter().zip(1..).map(|(step, number)| format!("\n{number}. {step}"));
    console::result(format!("\nWhat remains:{}", steps.collect::<String>()))
}

fn ignore_outputs(path: &Path) -> Result<()> {
    const LINES: &str = "\n# sd-xtask's work folder and results\n/target/\n/dist/\n";
    let bytes = if path.exists() { std::fs::read(path)? } else { Vec::new() };
    if String::from_utf8_lossy(&bytes).contains("sd-xtask") {
        return Ok(());
    }
    files::write(path, [&bytes, LINES.as_bytes()].concat())?;
    console::result("added target/ and dist/ to .gitignore")
}

/// GitHub starts no workflow at a short hash, and no nested workflow at an annotated tag.
fn with_full_hash((repository, reference): (Repository, Tag)) -> Result<(Repository, String)> {
    if is_hex(reference.as_str(), 40) {
        return Ok((repository, reference.into()));
    }
    let remedy = "give --tool-ref all 40 digits of the commit";
    let commit = GitHub::from_env()?.commit(&repository, reference.as_str()).context(remedy)?;
    let commit = commit.ok_or_else(|| usage_error!("{repository} has no {reference}; {remedy}"))?;
    Ok((repository, commit))
}
