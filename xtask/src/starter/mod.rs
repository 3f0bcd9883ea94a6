//! What `init` writes: the part of this repository's own set-up that the chosen legs use, fitted
//! to the checkout.

mod checkout;
mod presets;
mod targets;

use anyhow::Result;
use toml_edit::DocumentMut;

pub use self::checkout::Checkout;
use crate::config::{self, Config, defaults};
use crate::model::project::BUILT_IN;
use crate::model::{Leg, Project, Repository, Tag};
use crate::release::matrix;
use crate::release::workflow::UNSET_TOOL;
use crate::studio;

const WORKFLOW_FILE: &str = ".github/workflows/prebuilts.yml";

pub struct Request<'a> {
    pub checkout: &'a Checkout,
    pub project: &'a str,
    pub repository: Option<&'a Repository>,
    pub legs: &'a str,
    /// The repository that holds this tool, and a commit of it.
    pub tool: Option<(Repository, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Builds upstream's repository, or a fork of it, every night.
    Follower,
    /// The repository for which the shipped `targets.toml` is written.
    Mirror,
    /// Releases its own tags.
    Author,
}

pub struct Starter {
    /// Each file's text, by its path.
    pub files: Vec<(&'static str, String)>,
    /// What is left for the maintainer to do.
    pub steps: Vec<String>,
}

pub fn derive(request: &Request<'_>) -> Result<Starter> {
    let shipped = defaults::config()?;
    let legs = matrix::select(&shipped, request.legs)?;
    let role = role(request, &shipped);
    let file = BUILT_IN.iter().find(|(name, _)| *name == request.project);
    let description: DocumentMut = file.map_or("", |(_, text)| text).parse()?;
    let other_project =
        (request.project != Project::stable_diffusion().name).then_some(&description);
    let signers = legs.iter().filter_map(|leg| leg.signer.as_ref());
    let secrets = signers.filter(|_| role == Role::Mirror).flat_map(|signer| &signer.secrets);
    let mut secrets = Vec::from_iter(secrets.map(String::as_str));
    secrets.sort_unstable();
    secrets.dedup();
    Ok(Starter {
        files: vec![
            (config::FILE_NAME, targets::derive(request, role, &legs, other_project)?),
            (defaults::PRESETS[0].0, presets::derive(&legs, other_project)?),
            (WORKFLOW_FILE, workflow(request, role, &secrets)?),
        ],
        steps: steps(request, role, &legs, &secrets),
    })
}

fn role(request: &Request<'_>, shipped: &Config) -> Role {
    let name = |repository: &Repository| repository.to_string().to_lowercase();
    if request.project == shipped.project.name {
        let is_mirror = request.repository.map(name) == shipped.release.repo.as_ref().map(name);
        return if is_mirror { Role::Mirror } else { Role::Follower };
    }
    let is_own_checkout = request.checkout.exists && request.repository.is_some();
    if is_own_checkout || !is_built_in(request.project) { Role::Author } else { Role::Follower }
}

fn is_built_in(project: &str) -> bool {
    BUILT_IN.iter().any(|(name, _)| *name == project)
}

/// A line of the template that ends in `# <role>` is only for that role.
fn workflow(request: &Request<'_>, role: Role, secrets: &[&str]) -> Result<String> {
    let (own, other) = match role {
        Role::Author => (" # author\n", " # follower\n"),
        Role::Follower | Role::Mirror => (" # follower\n", " # author\n"),
    };
    let lines = include_str!("prebuilts.yml").split_inclusive('\n');
    let text: String = lines.filter(|line| !line.ends_with(other)).collect();
    let tool = request.tool.as_ref().map_or(UNSET_TOOL.to_owned(), |(repository, commit)| {
        format!("{repository}/.github/workflows/release.yml@{commit}")
    });
    let secrets = secrets.iter().map(|name| format!("      {name}: ${{{{ secrets.{name} }}}}\n"));
    let name = toml::Table::from_iter([("name".to_owned(), request.project.into())]);
    let built_in = Project::configured(name)?;
    let prefix = if is_built_in(request.project) {
        built_in.release_prefix()
    } else {
        request.checkout.tag_prefix()
    };
    let text = text.replace(own, "\n").replace("@TOOL@", &tool).replace("@PREFIX@", prefix);
    Ok(text + &secrets.collect::<String>())
}

fn steps(request: &Request<'_>, role: Role, legs: &[&Leg], secrets: &[&str]) -> Vec<String> {
    let Request { checkout, project, .. } = request;
    let mut steps = Vec::new();
    if !is_built_in(project) {
        steps.push(format!(
            "Complete [project] in targets.toml, since `{project}` is not built in."
        ));
    }
    match (request.repository, role) {
        (None, Role::Author) => {
            steps.push("Replace OWNER/NAME in targets.toml by your repository.".into())
        }
        (None, _) => {
            steps.push("This builds upstream. To build your own repository, pass --repo.".into())
        }
        (Some(_), _) => {}
    }
    if request.tool.is_none() {
        steps.push(format!(
            "In {WORKFLOW_FILE}, name this tool's repository and commit after `uses:`."
        ));
    }
    for (folder, part) in &checkout.patches {
        steps.push(match part {
            Some(part) => {
                format!("Confirm `patch_series`, which applies the patches in {folder} to {part}.")
            }
            None => format!(
                "If the build needs the patches in {folder}, add that folder to `patch_series`."
            ),
        });
    }
    for file in checkout.pins_files.iter().skip(1) {
        steps.push(format!("Only one `pins_file` is read, so copy any pins of {file} to `pins`."));
    }
    if *project == Project::stable_diffusion().name {
        let assets = Vec::from_iter(legs.iter().flat_map(|leg| leg.assets(&Tag::placeholder())));
        let faults = studio::naming_faults(&assets);
        steps.extend(faults.iter().map(|fault| format!("With only these legs, {fault}.")));
    }
    let need =
        if legs.iter().any(|leg| leg.toolchain.is_some()) { "every SDK" } else { "each tool" };
    steps.push(format!("Run `lock`, which holds {need} to its hash, and then `check`."));
    steps.push(
        "Commit the new files, and open a pull request, which rehearses a release.".to_owned(),
    );
    if !secrets.is_empty() {
        steps.push(format!("Give the repository the signer's secrets: {}.", secrets.join(", ")));
    }
    for file in &checkout.publishers {
        steps.push(match role {
            Role::Author => format!(
                "{file} makes releases too. A release that it makes with GITHUB_TOKEN starts no run, \
                 so have it end with `gh workflow run prebuilts.yml --ref TAG`."
            ),
            _ => format!("Disable {file} before you publish, since it makes releases too."),
        });
    }
    let start = match role {
        Role::Author => {
            "Each tag that you push, or release that you publish, then gets its bundles."
        }
        _ => {
            "In a fork, also enable the workflow under Actions, because a fork's schedules are off."
        }
    };
    steps.push(format!(
        "To publish, set the repository's variable PUBLISH_PREBUILTS to true. {start}"
    ));
    steps
}
