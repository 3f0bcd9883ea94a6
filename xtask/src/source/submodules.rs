//! Submodules: each is fetched whole, fetched in part or skipped, as `[submodules]` says.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::clone::CachedClone;
use super::draft::Draft;
use super::git::{EntryKind, Git, TreeEntry};
use super::remote::Remote;
use super::tree::GGML_FOLDER;
use crate::config::{Config, FILE_NAME, Submodule};
use crate::host::{Workspace, console, files};
use crate::usage_error;

/// The rules of `[submodules]`.
pub struct Submodules<'a>(pub &'a Config);

/// A submodule as a commit records it.
struct Gitlink {
    /// Relative to the top of the whole source.
    path: PathBuf,
    commit: String,
    /// `None` if `.gitmodules` does not say where it is.
    remote: Option<Remote>,
}

impl Submodules<'_> {
    /// Fills in the submodules of the commit that `git` has checked out, and theirs in turn.
    pub fn fetch(
        &self,
        workspace: &Workspace,
        origin: &Remote,
        git: &Git,
        root: &Path,
        draft: &mut Draft,
    ) -> Result<()> {
        note_lost_links(git, "HEAD", root, draft)?;
        let mut pending = gitlinks(git, "HEAD", origin, Path::new(""))?;
        let mut unknown = Vec::new();
        while let Some(link) = pending.pop() {
            match self.rule(&link.path) {
                _ if !self.reaches(&link.path) => {}
                Some(Submodule::Skip) => {}
                Some(Submodule::Fetch) => {
                    pending.extend(link.fetch(workspace, &[], root, draft)?)
                }
                Some(Submodule::Keep(paths)) => {
                    pending.extend(link.fetch(workspace, paths, root, draft)?);
                }
                None => unknown.push(link.path),
            }
        }
        unknown.sort();
        if self.0.submodules.is_some() && !unknown.is_empty() {
            let faults: Vec<String> = unknown.iter().map(|path| unknown_submodule(path)).collect();
            return Err(usage_error!("{}", faults.join("\n")));
        }
        unknown.iter().for_each(|path| leave_out(path, draft));
        Ok(())
    }

    /// Whether fetching would bring this file, or part of this folder. The path starts at the source's top.
    pub fn keeps(&self, file: &Path) -> bool {
        self.0.submodules.iter().flatten().all(|(path, rule)| {
            match (file.strip_prefix(path), rule) {
                (Ok(_), Submodule::Skip) => false,
                (Ok(inner), Submodule::Keep(paths)) => {
                    paths.iter().any(|kept| inner.starts_with(kept) || kept.starts_with(inner))
                }
                _ => true,
            }
        })
    }

    /// Whether `file` belongs to another project than the source itself.
    pub fn contains(&self, file: &Path) -> bool {
        file.ancestors().any(|folder| self.rule(folder).is_some())
    }

    /// Records how the submodules of a user's folder differ from what fetching would give.
    pub fn compare(&self, root: &Path, draft: &mut Draft) -> Result<()> {
        for path in declared(root)?.iter().filter(|path| self.reaches(path)) {
            let is_empty = files::list(&root.join(path))?.is_empty();
            let name = files::slashed(path);
            let differences = &mut draft.facts.differences;
            match self.rule(path) {
                Some(Submodule::Fetch | Submodule::Keep(_)) if is_empty => {
                    differences.push(format!(
                        "the submodule {name} is empty; run `git submodule update --init {name}`"
                    ))
                }
                None if self.0.submodules.is_some() => differences.push(unknown_submodule(path)),
                None if is_empty => leave_out(path, draft),
                _ => {}
            }
        }
        Ok(())
    }

    /// Nothing builds without ggml, so it is fetched even if the table leaves it out.
    fn rule(&self, path: &Path) -> Option<&Submodule> {
        let configured = self.0.submodules.as_ref().and_then(|table| table.get(path));
        configured.or((path == Path::new(GGML_FOLDER)).then_some(&Submodule::Fetch))
    }

    /// False for a submodule inside a part of another submodule that is not kept.
    fn reaches(&self, path: &Path) -> bool {
        self.rule(path).is_some() || self.keeps(path)
    }
}

impl Gitlink {
    /// Checks out `paths`, or everything if there are none. Returns its own submodules.
    fn fetch(
        &self,
        workspace: &Workspace,
        paths: &[PathBuf],
        root: &Path,
        draft: &mut Draft,
    ) -> Result<Vec<Self>> {
        let Self { path, commit, remote } = self;
        let name = files::slashed(path);
        let remote = (remote.as_ref())
            .with_context(|| format!("the source's .gitmodules has no URL for {name}"))?;
        let clone = CachedClone::open(workspace, &format!("submodule {}", remote.url))?;
        let reference = format!("refs/source/{commit}");
        if clone.git().commit(&reference).is_err() {
            console::note(format!("fetching {name} {commit}"));
            (clone.fetch(remote, &format!("+{commit}:{reference}"), &["--depth=1"]))
                .with_context(|| format!("the source needs commit {commit} of {name}"))?;
        }
        let paths: Vec<String> = paths.iter().map(|path| files::slashed(path)).collect();
        for kept in &paths {
            if clone.git().read(&["ls-tree", commit, "--", kept])?.is_empty() {
                return Err(usage_error!(
                    "{name} has no `{kept}` to keep; correct it in [submodules]"
                ));
            }
        }
        clone.check_out(commit, &paths, &root.join(path))?;
        note_lost_links(&clone.git(), commit, &root.join(path), draft)?;
        gitlinks(&clone.git(), commit, remote, path)
    }
}

/// Git on Windows writes a link as a file that holds the target's name, unless it may create links.
fn note_lost_links(git: &Git, commit: &str, folder: &Path, draft: &mut Draft) -> Result<()> {
    for TreeEntry { kind, path, .. } in git.tree(commit)? {
        let on_disk = folder.join(&path);
        if kind == EntryKind::Link && on_disk.is_file() && !on_disk.is_symlink() {
            draft.facts.differences.push(format!(
                "git cannot create the link {path} here; build an archive that `source` wrote on \
                 Linux or macOS"
            ));
        }
    }
    Ok(())
}

/// For a submodule that stays empty only because `targets.toml` has no `[submodules]`.
fn leave_out(path: &Path, draft: &mut Draft) {
    let lack = format!("the submodule {} is left out", files::slashed(path));
    draft.leave_out(lack, &unknown_submodule(path));
}

fn unknown_submodule(path: &Path) -> String {
    let path = files::slashed(path);
    format!(
        "{FILE_NAME} does not know the submodule {path}; under [submodules], write \"{path}\" = \
         \"fetch\" or \"skip\""
    )
}

/// The submodules of `commit`, whose repository is at `folder` in the source.
fn gitlinks(git: &Git, commit: &str, origin: &Remote, folder: &Path) -> Result<Vec<Gitlink>> {
    let modules = read_gitmodules(git, ["--blob", &format!("{commit}:.gitmodules")])?;
    let entries = git.tree(commit)?.into_iter().filter(|entry| entry.kind == EntryKind::Submodule);
    let links = entries.map(|entry| {
        let module = modules.iter().find(|(declared, _)| declared == Path::new(&entry.path));
        Gitlink {
            path: folder.join(entry.path),
            commit: entry.hash,
            remote: module.map(|(_, url)| origin.submodule(url)),
        }
    });
    Ok(links.collect())
}

/// The submodules that a folder declares and has a folder for, and theirs in turn.
pub fn declared(root: &Path) -> Result<Vec<PathBuf>> {
    if !root.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    for (path, _) in read_gitmodules(&Git::without_repository(root), ["--file", ".gitmodules"])? {
        let folder = dunce::canonicalize(root.join(&path)).unwrap_or_default();
        // A path such as `.` would otherwise be followed for ever.
        if folder.is_dir() && folder.parent().is_some_and(|parent| parent.starts_with(root)) {
            let nested = declared(&folder)?.into_iter().map(|nested| path.join(nested));
            paths.extend(nested.chain([path.clone()]));
        }
    }
    Ok(paths)
}

/// The path and URL of each entry. A missing file has none.
fn read_gitmodules(git: &Git, [flag, file]: [&str; 2]) -> Result<Vec<(PathBuf, String)>> {
    let listing = git.attempt(&["config", "--null", "--list", flag, file])?.stdout;
    let settings: Vec<(&str, &str)> =
        listing.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
    let modules = settings.iter().filter_map(|(key, url)| {
        let name = key.strip_prefix("submodule.")?.strip_suffix(".url")?;
        let path = settings.iter().find(|(key, _)| *key == format!("submodule.{name}.path"));
        Some((path.map_or(name, |(_, path)| path).into(), (*url).to_owned()))
    });
    Ok(modules.collect())
}
