//! A bare repository in the cache, so that a later run fetches only what is new.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::git::Git;
use super::limits::Limits;
use super::remote::Remote;
use super::seal;
use crate::github::{github_server, token_for_server};
use crate::host::files::{self, Lock};
use crate::host::retry::{Kind, Policy};
use crate::host::{Workspace, digest};

const SSH_REMEDY: &str = "ssh may not ask anything here; connect once by hand to accept the host's \
                          key, load your own with `ssh-add`, or use an https address";

const LOGIN_REMEDY: &str = "\nthe repository is private or does not exist; check its name, or set \
                            GITHUB_TOKEN to a token that may read the repository";

/// No other run uses the repository while this value lives.
pub struct CachedClone {
    folder: PathBuf,
    _lock: Lock,
}

impl CachedClone {
    /// `purpose` tells apart clones whose references must not mix.
    pub fn open(workspace: &Workspace, purpose: &str) -> Result<Self> {
        workspace.tag_folders()?;
        let name = &digest::sha256(purpose.as_bytes())[..16];
        let folder = workspace.cache.join("sources").join("git").join(name);
        let lock = files::lock(&folder)?;
        // Git does not check an object's hash when it checks the object out.
        if seal::verify(&folder).is_none() {
            seal::discard(&folder)?;
            Git::in_bare_repository(&folder).read(&["init", "--quiet", "--bare", "--template="])?;
        }
        Ok(Self { folder, _lock: lock })
    }

    pub fn git(&self) -> Git {
        Git::in_bare_repository(&self.folder)
    }

    pub fn fetch(&self, remote: &Remote, refspec: &str, options: &[&str]) -> Result<()> {
        // Proxies, certificates and credentials are in the user's settings.
        let git = self.git().with_user_settings().without_ssh_prompts()?;
        let fixed = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        let arguments = [&fixed, options, &["--", &remote.url, refspec]].concat();
        let server = github_server();
        let token = if remote.url.starts_with(&server) { token_for_server()? } else { None };
        let with_token = token.map(|token| git.clone().with_token(&server, token));
        Policy::from_env()?.run(format!("fetch from {}", remote.public_name()), || {
            // The user's own credentials come first, since they may open what the token does not.
            let fetched = git.read(&arguments).or_else(|error| match &with_token {
                Some(git) => git.read(&arguments),
                None => Err(error),
            });
            let Err(error) = fetched else { return Ok(()) };
            let cause = format!("{error:#}");
            if is_ssh_refusal(&cause) {
                bail!("{cause}\n{SSH_REMEDY}");
            }
            let remedy = if cause.contains("could not read Username") { LOGIN_REMEDY } else { "" };
            Err(Kind::Unexplained.because(format!("{cause}{remedy}")))
        })
    }

    /// Refuses a commit whose files pass the limits, and then removes all that was fetched.
    pub fn require_within_limits(&self, commit: &str) -> Result<()> {
        let mut limits = Limits::default();
        let outcome = self.git().stream(&["ls-tree", "-r", "-t", "--long", commit], |line| {
            let Some((facts, path)) = line.split_once('\t') else { return Ok(()) };
            let size = facts.rsplit(' ').next().and_then(|size| size.parse().ok());
            limits.admit(Path::new(path), size.unwrap_or(0))
        });
        if outcome.is_err() {
            seal::discard(&self.folder)?;
        }
        outcome
    }

    /// Writes `paths` of `commit` into `folder`, or all of it if there are none. Returns git for
    /// working there.
    pub fn check_out(&self, commit: &str, paths: &[String], folder: &Path) -> Result<Git> {
        self.require_within_limits(commit)?;
        files::create_folder(folder)?;
        // The index describes the folder of an earlier run.
        files::remove(&self.folder.join("index"))?;
        let git = self.git().with_work_tree(folder);
        let mut arguments = vec!["checkout", "--quiet", "--force"];
        match paths {
            [] => arguments.extend(["--detach", commit]),
            _ => {
                arguments.extend([commit, "--"].into_iter().chain(paths.iter().map(String::as_str)))
            }
        }
        git.read(&arguments)?;
        Ok(git)
    }

    fn seal(&self) -> Result<()> {
        // Nobody else is here, so these locks and half-fetched packs are those of a git that failed.
        for file in files::files_below(&self.folder)? {
            let is_partial = file.starts_with("objects") && files::name(&file).starts_with("tmp_");
            if is_partial || file.extension().is_some_and(|extension| extension == "lock") {
                files::remove(&self.folder.join(file))?;
            }
        }
        seal::write(&self.folder).map(drop)
    }
}

impl Drop for CachedClone {
    fn drop(&mut self) {
        // Without a new seal, the next run merely fetches everything again.
        let _ = self.seal();
    }
}

fn is_ssh_refusal(text: &str) -> bool {
    ["Host key verification failed", "Permission denied ("].iter().any(|words| text.contains(words))
}
