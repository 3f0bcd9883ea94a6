//! A git repository as the source: its head, then the pins, the submodules and the patches.

use anyhow::{Context, Result, ensure};

use super::age::BaseRelease;
use super::clone::CachedClone;
use super::draft::Draft;
use super::patches::{self, Origin};
use super::pins::Pins;
use super::remote::Remote;
use super::settings::Configured;
use super::submodules::Submodules;
use super::{Source, pins_file, store};
use crate::config::SourceSettings;
use crate::host::{Workspace, console, files};
use crate::model::Tag;
use crate::usage_error;

const HEAD_REFERENCE: &str = "refs/source/head";

/// `tag` makes up for a history without release tags.
pub fn obtain(
    configured: &Configured,
    workspace: &Workspace,
    entry: &SourceSettings,
    address: &str,
    tag: Option<&Tag>,
) -> Result<Source> {
    let config = configured.config;
    let origin = Remote::parse(&config.root, address);
    let upstream = Remote::parse(&config.root, entry.upstream.as_deref().unwrap_or(address));
    let clone = CachedClone::open(workspace, &format!("{} {}", origin.url, upstream.url))?;
    let head = fetch_head(&clone, &origin, entry.reference.as_deref())?;
    let tags = format!("refs/tags/{}*", config.project.release_prefix());
    clone.fetch(&upstream, &format!("+{tags}:{tags}"), &["--prune"])?;
    let stamp = clone.git().stamp(&config.project, &head, origin.public_name())?;
    if stamp.upstream_tag.is_none() && tag.is_none() && !config.is_rehearsal {
        return Err(usage_error!(
            "{head} descends from no `{}` tag of {}; set `upstream` to the \
             repository that has the release tags, or pass --tag",
            config.project.release_tag,
            upstream.public_name()
        ));
    }
    let mut all_pins = Vec::new();
    if let Some(file) = entry.pins_file.as_deref().map(files::slashed) {
        let listing = clone.git().read(&["ls-tree", &head, "--", &file])?;
        ensure!(!listing.is_empty(), configured.missing(&file, "pins_file"));
        clone.require_within_limits(&head)?;
        let text = clone.git().read(&["cat-file", "blob", &format!("{head}:{file}")])?;
        all_pins = pins_file::parse(&file, &text, origin.repository.as_ref())?;
    }
    all_pins.extend(entry.pins.clone());
    let pins = Pins::fetch(&clone, &upstream, &head, &all_pins)?;
    let inputs =
        ["git", &serde_json::to_string(&stamp)?, &pins.cache_key(), &configured.cache_key()];
    let mut source = store::find_or_prepare(workspace, &inputs, |root| {
        let git = clone.check_out(&head, &[], root)?;
        let ancestors = git.ancestors(&[&[&*head][..], &pins.commits()].concat())?;
        let mut draft = Draft::new(stamp, ancestors);
        pins.merge(&git, &mut draft)?;
        // After the pins, since one of them may move a submodule or add a patch.
        Submodules(config).fetch(workspace, &origin, &git, root, &mut draft)?;
        patches::apply(configured, root, Origin::Fetched, draft)
    })?;
    source.warnings.extend(pins.warnings);
    source.stamp.left_out.extend(pins.left_out);
    if let Some(tag) = source.stamp.upstream_tag.clone() {
        source.base_release = Some(BaseRelease::read(&clone.git(), tag, &upstream, entry)?);
    }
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
