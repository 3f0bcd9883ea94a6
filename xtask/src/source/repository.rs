//! A git repository as the source: its head, then the pins, the ggml submodule and the patches.

use std::path::Path;

use anyhow::{Context, Result};

use super::age::BaseRelease;
use super::clone::CachedClone;
use super::git::Git;
use super::patches::Patches;
use super::pins::Pins;
use super::remote::Remote;
use super::tree::GGML_FOLDER;
use super::{Description, Source, naming, store};
use crate::config::{Config, SourceSettings};
use crate::host::console;
use crate::leg::Tag;
use crate::mistake;
use crate::record::Stamp;
use crate::workspace::Workspace;

const HEAD_REFERENCE: &str = "refs/source/head";
/// The mode of a tree entry that is a submodule.
const GITLINK_MODE: &str = "160000";

pub struct Request<'a> {
    pub address: &'a str,
    pub settings: &'a SourceSettings,
    /// Makes up for a history without release tags.
    pub tag: Option<&'a Tag>,
}

pub fn obtain(config: &Config, workspace: &Workspace, request: &Request) -> Result<Source> {
    let settings = request.settings;
    let patches = Patches::read(config, &settings.patches)?;
    let origin = Remote::parse(&config.root, request.address);
    let upstream =
        Remote::parse(&config.root, settings.upstream.as_deref().unwrap_or(request.address));
    let clone = CachedClone::open(workspace, &format!("{} {}", origin.url, upstream.url))?;
    let head = fetch_head(&clone, &origin, settings.reference.as_deref())?;
    let base = fetch_base_release(&clone, &upstream, &head)?;
    if base.is_none() && request.tag.is_none() {
        return Err(mistake!(
            "{head} descends from no `master-<count>-<sha>` tag of {}; set `upstream` to the \
             repository that has the release tags, or pass --tag",
            upstream.public_name()
        ));
    }
    let pins = Pins::fetch(&clone, &upstream, &head, &settings.pins)?;
    let (name, base_name) = (origin.public_name(), base.as_ref().map_or("", Tag::as_str));
    let inputs = ["git", &name, &head, base_name, &pins.cache_key(), &patches.cache_key()];
    let mut source = store::find_or_prepare(workspace, &inputs, |root| {
        let git = clone.check_out(&head, root)?;
        let mut changes = pins.merge(&git)?;
        check_out_ggml(workspace, &origin, &git, root)?;
        let (patched, warnings) = patches.apply(root)?;
        changes.extend(patched);
        let stamp = Stamp {
            tag: naming::tag(base.as_ref(), &head, &changes),
            upstream_tag: base.clone(),
            source_repo: name.clone(),
            source_commit: head.clone(),
            patches: naming::names(changes),
            source_date: git.commit_date(&head)?,
        };
        let ancestors = git.ancestors(&[&[&*head][..], &pins.commits()].concat())?;
        Ok(Description { stamp, ancestors, warnings })
    })?;
    source.warnings.extend(pins.warnings);
    source.base_release =
        (base.map(|tag| BaseRelease::read(&clone.git(), tag, &upstream, settings))).transpose()?;
    Ok(source)
}

fn fetch_head(clone: &CachedClone, origin: &Remote, reference: Option<&str>) -> Result<String> {
    let reference = reference.unwrap_or("HEAD");
    console::note(format!("fetching {reference} of {}", origin.public_name()));
    (clone.fetch(origin, &format!("+{reference}:{HEAD_REFERENCE}"), &[]))
        .context("check the source's `git`, and that `ref` is a branch, a tag or a full hash")?;
    clone.git().commit(HEAD_REFERENCE)
}

fn fetch_base_release(clone: &CachedClone, upstream: &Remote, head: &str) -> Result<Option<Tag>> {
    let tags = format!("refs/tags/{}*", naming::RELEASE_PREFIX);
    clone.fetch(upstream, &format!("+{tags}:{tags}"), &["--prune"])?;
    clone.git().base_release(head)
}

/// Fetches the commit that the merged tree names, since a pin may have moved it. The other
/// submodules serve only features that the presets turn off.
fn check_out_ggml(workspace: &Workspace, origin: &Remote, git: &Git, root: &Path) -> Result<()> {
    let entry = git.read(&["ls-tree", "HEAD", "--", GGML_FOLDER])?;
    let [GITLINK_MODE, _, commit, _] = entry.split_whitespace().collect::<Vec<_>>()[..] else {
        return Ok(());
    };
    let key = format!("submodule.{GGML_FOLDER}.url");
    let address = (git.read(&["config", "--blob", "HEAD:.gitmodules", "--get", &key]))
        .with_context(|| format!("the source's .gitmodules lacks {key}"))?;
    let remote = origin.submodule(&address);
    let clone = CachedClone::open(workspace, &format!("submodule {}", remote.url))?;
    let reference = format!("refs/source/{commit}");
    if clone.git().commit(&reference).is_err() {
        console::note(format!("fetching ggml {commit}"));
        (clone.fetch(&remote, &format!("+{commit}:{reference}"), &["--depth=1"]))
            .with_context(|| format!("the source needs commit {commit} of ggml"))?;
    }
    clone.check_out(commit, &root.join(GGML_FOLDER)).map(drop)
}
