//! What git knows about a user's checkout.
//!
//! The files are compared with the commit by their content. `git status` would not do, because
//! flags in the index, cached file times and the user's settings can each hide a change from it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::draft::{self, Draft};
use super::git::{EntryKind, Git, TreeEntry};
use super::patches::Origin;
use super::remote::{self, Remote};
use super::settings::Configured;
use super::submodules::{self, Submodules};
use super::tree;
use crate::host::files;
use crate::host::text::some_of;
use crate::model::Repository;

pub struct Checkout {
    root: PathBuf,
    git: Git,
    ignored: BTreeSet<PathBuf>,
    /// The folders that look like the output of a build, and that git tracks all the same.
    tracked_outputs: BTreeSet<PathBuf>,
}

/// The paths at which a checkout's files are not those of its commit.
#[derive(Default)]
struct Comparison {
    /// At the end, these are the files that no commit has.
    unseen: BTreeSet<PathBuf>,
    changed: Vec<String>,
    /// Git would commit these as unchanged, although their bytes differ.
    converted: Vec<String>,
}

/// Whether `folder` claims to be a checkout. An empty `.git` claims nothing.
pub fn has_git(folder: &Path) -> bool {
    let path = folder.join(".git");
    path.symlink_metadata().is_ok() && !is_empty_folder(&path)
}

fn is_empty_folder(path: &Path) -> bool {
    fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// Where git cannot read a folder's `.git`, it goes on to a repository further up.
fn git_at_top(folder: &Path) -> Result<Git> {
    let git = Git::in_checkout(folder);
    let prefix = git.read(&["rev-parse", "--show-prefix"])?;
    ensure!(prefix.is_empty(), "{} has no repository that git can read", folder.display());
    Ok(git)
}

impl Checkout {
    pub fn open(root: &Path) -> Result<Self> {
        let mut folders = submodules::declared(root)?;
        folders.retain(|folder| has_git(&root.join(folder)));
        folders.push(PathBuf::new());
        let flags =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let mut ignored = BTreeSet::new();
        let mut tracked_outputs = BTreeSet::new();
        let marks = tree::OUTPUT_MARKS.map(|mark| format!("*/{mark}"));
        for folder in folders {
            let git = git_at_top(&root.join(&folder))?;
            ignored.extend(git.read(&flags)?.split_terminator('\0').map(|path| folder.join(path)));
            let tracked = git.read(&["ls-files", "-z", "--", &marks[0], &marks[1]])?;
            tracked_outputs.extend(
                tracked.split_terminator('\0').map(|mark| folder.join(mark).with_file_name("")),
            );
        }
        Ok(Self { root: root.to_owned(), git: git_at_top(root)?, ignored, tracked_outputs })
    }

    /// What git ignores is no part of the source, and nor is the output of a build.
    pub fn ignores(&self, path: &Path) -> bool {
        let is_output =
            tree::is_output(&self.root.join(path)) && !self.tracked_outputs.contains(path);
        is_output || self.ignored.contains(path)
    }

    /// `listed` are the files of the tree, and `sha256` is their hash.
    pub fn describe(
        &self,
        configured: &Configured,
        listed: &[PathBuf],
        sha256: &str,
    ) -> Result<(Draft, Origin)> {
        let head = self.git.commit("HEAD")?;
        let address = self.git.attempt(&["config", "--get", "remote.origin.url"])?.stdout;
        let repository = remote::github_repository(&address);
        let name = repository.as_ref().map_or(draft::LOCAL.to_owned(), Repository::to_string);
        let stamp = self.git.stamp(&configured.config.project, &head, name)?;
        let mut draft = Draft::new(stamp, self.git.ancestors(&[&head])?);

        let mut comparison =
            Comparison { unseen: listed.iter().cloned().collect(), ..Comparison::default() };
        self.compare(&Submodules(configured.config), Path::new(""), &head, &mut comparison)?;
        let Comparison { unseen, mut changed, converted } = comparison;
        changed.extend(unseen.iter().map(|path| files::slashed(path)));

        let hides_base_release = self.hides_base_release(&draft)?;
        let differences = &mut draft.facts.differences;
        differences.extend(self.other_commit(configured, &head, repository.as_ref()));
        if hides_base_release {
            differences.push(
                "it is a shallow clone, which hides the release that it descends from; run `git \
                 fetch --unshallow --tags`"
                    .to_owned(),
            );
        }
        if !converted.is_empty() {
            let paths = some_of(&converted);
            differences.push(format!("git changed the line endings of {paths}, or ran a filter"));
        }
        if changed.is_empty() {
            return Ok((draft, Origin::Committed));
        }
        differences.push(format!("it has uncommitted changes in {}", some_of(&changed)));
        draft.add_change("uncommitted changes", sha256);
        Ok((draft, Origin::Unknown))
    }

    /// Whether the history is cut off at a commit that the base release does not descend from.
    fn hides_base_release(&self, draft: &Draft) -> Result<bool> {
        if self.git.read(&["rev-parse", "--is-shallow-repository"])? != "true" {
            return Ok(false);
        }
        let Some(base) = &draft.base else { return Ok(true) };
        let since_base = format!("refs/tags/{base}..HEAD");
        Ok(!self.git.read(&["rev-list", "--max-parents=0", &since_base, "--"])?.is_empty())
    }

    /// Goes by what the checkout last fetched, so that it needs no network.
    fn other_commit(
        &self,
        configured: &Configured,
        head: &str,
        own: Option<&Repository>,
    ) -> Option<String> {
        let entry = configured.entry?;
        let wanted = Remote::parse(&configured.config.root, entry.git.as_ref()?).repository;
        if let Some((own, wanted)) = own.zip(wanted.as_ref())
            && !own.to_string().eq_ignore_ascii_case(&wanted.to_string())
        {
            return Some(format!("it is a checkout of {own}, not of {wanted}"));
        }
        let names = match &entry.reference {
            Some(reference) => [format!("origin/{reference}"), reference.clone()],
            None => ["origin/HEAD", "@{upstream}"].map(str::to_owned),
        };
        let (name, commit) =
            names.iter().find_map(|name| Some((name, self.git.commit(name).ok()?)))?;
        (commit != head).then(|| format!("it is at {head}, and {name} is at {commit}"))
    }

    /// Compares `folder`, which is the top or a submodule, with the commit that it should have.
    fn compare(
        &self,
        submodules: &Submodules,
        folder: &Path,
        commit: &str,
        comparison: &mut Comparison,
    ) -> Result<()> {
        let git = git_at_top(&self.root.join(folder))?;
        let mut present = Vec::new();
        for entry in git.tree(commit)? {
            let path = folder.join(&entry.path);
            let on_disk = self.root.join(&path);
            match entry.kind {
                _ if !submodules.keeps(&path) || tree::is_left_out(&path) => {}
                // `Submodules::compare` knows whether this one may be empty.
                EntryKind::Submodule if is_empty_folder(&on_disk) => {}
                EntryKind::Submodule if on_disk.is_dir() => {
                    self.compare(submodules, &path, &entry.hash, comparison)?;
                }
                EntryKind::Link => {
                    comparison.unseen.retain(|file| !file.starts_with(&path));
                    let target = git.read(&["cat-file", "blob", &entry.hash])?;
                    if !fs::read_link(on_disk).is_ok_and(|found| found == Path::new(&target)) {
                        comparison.changed.push(files::slashed(&path));
                    }
                }
                EntryKind::File if comparison.unseen.remove(&path) => present.push(entry),
                _ => comparison.changed.push(files::slashed(&path)),
            }
        }

        let unequal = mismatched(&git, &["hash-object", "--no-filters"], &present)?;
        let changed = mismatched(&git, &["hash-object"], &unequal)?;
        let endings = git.for_each_file(&["check-attr", "eol"], &unequal)?;
        for (entry, ending) in unequal.iter().zip(endings) {
            let path = files::slashed(&folder.join(&entry.path));
            if changed.contains(entry) {
                comparison.changed.push(path);
            // The source's own attributes convert such a file when we fetch it, too.
            } else if !ending.ends_with(": crlf") {
                comparison.converted.push(path);
            }
        }
        Ok(())
    }
}

/// The entries for whose files the git command prints another hash than the recorded one.
fn mismatched(git: &Git, command: &[&str], entries: &[TreeEntry]) -> Result<Vec<TreeEntry>> {
    let hashed = entries.iter().zip(git.for_each_file(command, entries)?);
    Ok(hashed.filter(|(entry, hash)| entry.hash != *hash).map(|(entry, _)| entry.clone()).collect())
}
