//! A bare repository in the cache, so that a later run fetches only what is new.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use backon::{BlockingRetryable, ExponentialBuilder};

use super::git::Git;
use super::remote::Remote;
use crate::host::files::{self, Lock};
use crate::host::{Workspace, console, digest, process};

const FETCH_RETRIES: usize = 2;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const SSH_REMEDY: &str = "ssh may not ask anything here; connect once by hand to accept the host's \
                          key, load your own with `ssh-add`, or use an https address";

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
        let init = ["init", "--quiet", "--bare", "--template="];
        files::fill_once(&folder, || Git::in_bare_repository(&folder).read(&init).map(drop))?;
        let lock = files::lock(&folder)?;
        // Nobody else is here, so git's locks and half-fetched packs were left by a run that was killed.
        for file in files::files_below(&folder)? {
            let is_partial = file.starts_with("objects") && files::name(&file).starts_with("tmp_");
            if is_partial || file.extension().is_some_and(|extension| extension == "lock") {
                files::remove(&folder.join(file))?;
            }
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
        let waits = ExponentialBuilder::new().with_min_delay(FIRST_WAIT).with_factor(4.0);
        let outcome = (|| git.read(&arguments))
            .retry(waits.with_max_times(FETCH_RETRIES))
            .when(|error| !process::was_interrupted() && !is_ssh_refusal(error))
            .notify(|error, _| console::detail(format!("retrying: {error}")))
            .call();
        let outcome = outcome.map_err(|error| {
            if is_ssh_refusal(&error) { anyhow!("{error}\n{SSH_REMEDY}") } else { error }
        });
        outcome.map(drop).with_context(|| format!("cannot fetch from {}", remote.public_name()))
    }

    /// Writes `paths` of `commit` into `folder`, or all of it if there are none. Returns git for
    /// working there.
    pub fn check_out(&self, commit: &str, paths: &[String], folder: &Path) -> Result<Git> {
        files::create_folder(folder)?;
        // It describes the folder of an earlier run.
        files::remove(&self.folder.join("index"))?;
        let git = self.git().with_work_tree(folder);
        let mut arguments = vec!["checkout", "--quiet", "--force"];
        match paths {
            [] => arguments.extend(["--detach", commit]),
            _ => arguments.extend([commit, "--"].into_iter().chain(paths.iter().map(|it| &**it))),
        }
        git.read(&arguments)?;
        Ok(git)
    }
}

fn is_ssh_refusal(error: &Error) -> bool {
    let text = error.to_string();
    ["Host key verification failed", "Permission denied ("].iter().any(|words| text.contains(words))
}
