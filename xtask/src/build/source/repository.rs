//! A git repository as the source: its head, then the pins, the submodules and the patches.

use anyhow::{Context, Result};

use super::age::BaseRelease;
use super::clone::CachedClone;
use super::patches::Patches;
use super::pins::Pins;
use super::remote::Remote;
use super::submodules::Submodules;
use super::{Source, naming, pins_file, store};
use crate::config::{Config, Pin, SourceSettings};
use crate::formats::Stamp;
use crate::formats::source_archive::TreeFacts;
use crate::host::{Workspace, console, files};
use crate::model::{Project, Tag};
use crate::usage_error;

const HEAD_REFERENCE: &str = "refs/source/head";

pub struct GitSource<'a> {
    pub address: &'a str,
    pub settings: &'a SourceSettings,
    /// Makes up for a history without release tags.
    pub tag: Option<&'a Tag>,
}

pub fn obtain(config: &Config, workspace: &Workspace, request: &GitSource) -> Result<Source> {
    let settings = request.settings;
    let patches = Patches::read(config, Some(settings))?;
    let submodules = Submodules(config);
    let origin = Remote::parse(&config.root, request.address);
    let upstream =
        Remote::parse(&config.root, settings.upstream.as_deref().unwrap_or(request.address));
    let clone = CachedClone::open(workspace, &format!("{} {}", origin.url, upstream.url))?;
    let head = fetch_head(&clone, &origin, settings.reference.as_deref())?;
    let base = fetch_base_release(&config.project, &clone, &upstream, &head)?;
    if base.is_none() && request.tag.is_none() {
        return Err(usage_error!(
            "{head} descends from no `{}` tag of {}; set `upstream` to the \
             repository that has the release tags, or pass --tag",
            config.project.release_tag,
            upstream.public_name()
        ));
    }
    let listed = listed_pins(&clone, &origin, &head, settings)?;
    let all_pins = [listed.as_deref().unwrap_or_default(), &settings.pins].concat();
    let pins = Pins::fetch(&clone, &upstream, &head, &all_pins)?;
    let (name, base_name) = (origin.public_name(), base.as_ref().map_or("", Tag::as_str));
    let keys = [pins.cache_key(), submodules.cache_key(), patches.cache_key()].join("\0");
    let keeps_tag = config.project.plain_tag && clone.git().is_release(base.as_ref(), &head)?;
    let inputs = ["git", &name, &head, base_name, &keys, &keeps_tag.to_string()];
    let mut source = store::find_or_prepare(workspace, &inputs, |root| {
        let git = clone.check_out(&head, &[], root)?;
        let merged = pins.merge(&git)?;
        let stamp = Stamp {
            tag: naming::tag(base.as_ref(), &head, &[]),
            upstream_tag: base.clone(),
            source_repo: name.clone(),
            source_commit: head.clone(),
            patches: Vec::new(),
            source_date: git.commit_date(&head)?,
        };
        let ancestors = git.ancestors(&[&[&*head][..], &pins.commits()].concat())?;
        let mut description =
            TreeFacts { keeps_release_tag: keeps_tag, ..TreeFacts::new(stamp, ancestors) };
        // After the pins, since one of them may move a submodule or add a patch.
        description.warnings = submodules.fetch(workspace, &origin, &git, root)?;
        description.add_changes(merged, patches.apply_to_fetched(root)?);
        Ok(description)
    })?;
    if let (Some(file), None) = (&settings.pins_file, listed) {
        let file = files::slashed(file);
        source.warnings.push(format!("the source has no {file}, so it pins no pull request"));
    }
    source.warnings.extend(pins.warnings);
    source.base_release =
        (base.map(|tag| BaseRelease::read(&clone.git(), tag, &upstream, settings))).transpose()?;
    Ok(source)
}

fn fetch_head(clone: &CachedClone, origin: &Remote, reference: Option<&str>) -> Result<String> {
    let reference = reference.unwrap_or("HEAD");
    if !clone.git().attempt(&["check-ref-format", &format!("refs/{reference}")])?.succeeded() {
        return Err(usage_error!("`{reference}` cannot name a branch, a tag or a commit"));
    }
    console::note(format!("fetching {reference} of {}", origin.public_name()));
    let fetched = clone.fetch(origin, &format!("+{reference}:{HEAD_REFERENCE}"), &[]);
    // A server knows a commit only by its full hash, so a short one is looked up here.
    if fetched.is_err() && reference.chars().all(|digit| digit.is_ascii_hexdigit()) {
        clone.fetch(origin, "+refs/heads/*:refs/source/branches/*", &["--prune"])?;
        if let Ok(commit) = clone.git().commit(reference) {
            return Ok(commit);
        }
    }
    fetched.context("check the source's `git`, and that `ref` is a branch, a tag or a commit")?;
    clone.git().commit(HEAD_REFERENCE)
}

/// The pins in the head's `pins_file`. `None` if there is no such file.
fn listed_pins(
    clone: &CachedClone,
    origin: &Remote,
    head: &str,
    settings: &SourceSettings,
) -> Result<Option<Vec<Pin>>> {
    let Some(file) = settings.pins_file.as_deref().map(files::slashed) else { return Ok(None) };
    if clone.git().read(&["ls-tree", head, "--", &file])?.is_empty() {
        return Ok(None);
    }
    let text = clone.git().read(&["cat-file", "blob", &format!("{head}:{file}")])?;
    pins_file::parse(&file, &text, origin.repository.as_ref()).map(Some)
}

fn fetch_base_release(
    project: &Project,
    clone: &CachedClone,
    upstream: &Remote,
    head: &str,
) -> Result<Option<Tag>> {
    let tags = format!("refs/tags/{}*", project.release_prefix());
    clone.fetch(upstream, &format!("+{tags}:{tags}"), &["--prune"])?;
    clone.git().base_release(project, head)
}
