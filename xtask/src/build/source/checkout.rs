//! What git knows about a user's checkout.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git::Git;
use super::naming::{self, Change};
use super::remote::Remote;
use super::submodules;
use crate::config::Config;
use crate::formats::Stamp;
use crate::formats::source_archive::TreeFacts;
use crate::host::console;
use crate::host::text::some_of;
use crate::model::Repository;

pub struct Checkout {
    root: PathBuf,
    git: Git,
}

impl Checkout {
    /// The repository whose top folder is `root`. One further up describes some other project.
    pub fn open(root: &Path) -> Option<Self> {
        if !root.join(".git").exists() {
            return None;
        }
        let git = Git::in_checkout(root);
        match git.commit("HEAD").and_then(|_| git.read(&["rev-parse", "--show-prefix"])) {
            Ok(prefix) => prefix.is_empty().then(|| Self { root: root.to_owned(), git }),
            Err(error) => {
                let root = root.display();
                console::warning(format!("taking {root} without its history: {error}"));
                None
            }
        }
    }

    /// What git ignores, here and in the submodules, as absolute paths.
    pub fn ignored_paths(&self) -> Result<Vec<PathBuf>> {
        let folders = submodules::declared(&self.root)?;
        let inner: Vec<Self> =
            folders.iter().filter_map(|folder| Self::open(&self.root.join(folder))).collect();
        let flags =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let mut ignored = Vec::new();
        for Self { root, git } in inner.iter().chain([self]) {
            ignored.extend(git.read(&flags)?.split_terminator('\0').map(|path| root.join(path)));
        }
        Ok(ignored)
    }

    /// `listed` are the files of the tree, and `sha256` is their hash. Also returns the
    /// uncommitted work, if there is any.
    pub fn describe(
        &self,
        config: &Config,
        listed: &[PathBuf],
        sha256: &str,
    ) -> Result<(TreeFacts, Vec<Change>)> {
        let head = self.git.commit("HEAD")?;
        let upstream_tag = self.git.base_release(&config.project, &head)?;
        let keeps_tag =
            config.project.plain_tag && self.git.is_release(upstream_tag.as_ref(), &head)?;
        let origin = self.git.attempt(&["config", "--get", "remote.origin.url"])?.stdout;
        // Without the host's name, a relative path would pass for `owner/name`.
        let repository =
            origin.parse::<Repository>().ok().filter(|_| origin.contains("github.com"));
        let stamp = Stamp {
            tag: naming::tag(upstream_tag.as_ref(), &head, &[]),
            upstream_tag,
            source_repo: repository.clone().map_or_else(|| naming::LOCAL.to_owned(), String::from),
            source_commit: head.clone(),
            patches: Vec::new(),
            source_date: self.git.commit_date(&head)?,
        };
        let mut description = TreeFacts::new(stamp, self.git.ancestors(&[&head])?);
        description.keeps_release_tag = keeps_tag;
        let uncommitted = self.uncommitted_paths(listed)?;
        if config.release_repository().is_some() {
            let differences = &mut description.differences;
            differences.extend(self.other_commit(config, &head, repository.as_ref()));
            differences.extend(about("it has uncommitted changes in", &uncommitted));
            differences.extend(about("git changed the line endings of", &self.converted()?));
        }
        let change = Change { name: "uncommitted changes".to_owned(), identity: sha256.into() };
        Ok((description, Vec::from_iter((!uncommitted.is_empty()).then_some(change))))
    }

    /// Goes by what the checkout last fetched, so that it needs no network.
    fn other_commit(
        &self,
        config: &Config,
        head: &str,
        own: Option<&Repository>,
    ) -> Option<String> {
        let settings = config.release_repository()?;
        let configured = Remote::parse(&config.root, settings.git.as_ref()?).repository;
        if let Some((own, configured)) = own.zip(configured.as_ref())
            && !own.to_string().eq_ignore_ascii_case(&configured.to_string())
        {
            return Some(format!("it is a checkout of {own}, not of {configured}"));
        }
        let names = match &settings.reference {
            Some(reference) => [format!("origin/{reference}"), reference.clone()],
            None => ["origin/HEAD", "@{upstream}"].map(str::to_owned),
        };
        let (name, commit) = names.iter().find_map(|it| Some((it, self.git.commit(it).ok()?)))?;
        (commit != head).then(|| format!("it is at {head}, and {name} is at {commit}"))
    }

    /// An untracked file is a change only if it is part of the tree, as a build folder is not.
    fn uncommitted_paths(&self, listed: &[PathBuf]) -> Result<Vec<String>> {
        let status = self.git.read(&[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=normal",
            "--ignore-submodules=none",
        ])?;
        let entries = status.split_terminator('\0').filter_map(|entry| entry.split_at_checked(3));
        let counts = |(state, path): &(&str, &str)| {
            *state != "?? " || listed.iter().any(|file| file.starts_with(path))
        };
        Ok(entries.filter(counts).map(|(_, path)| path.to_owned()).collect())
    }

    /// Files that are committed with LF and were checked out with CRLF only by a user's setting.
    fn converted(&self) -> Result<Vec<String>> {
        let listing = self.git.read(&["ls-files", "-z", "--eol"])?;
        let entries = listing.split_terminator('\0').filter_map(|entry| entry.split_once('\t'));
        let converted = entries.filter(|(facts, _)| {
            facts.starts_with("i/lf ") && facts.contains("w/crlf") && !facts.contains("eol=crlf")
        });
        Ok(converted.map(|(_, path)| path.to_owned()).collect())
    }
}

fn about(fact: &str, paths: &[String]) -> Option<String> {
    (!paths.is_empty()).then(|| format!("{fact} {}", some_of(paths)))
}
