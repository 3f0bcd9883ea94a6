//! A GitHub on loopback: releases, assets, pull requests and artifacts, and faults on demand.
//!
//! It follows GitHub's API description. Where that is silent it takes the unhelpful choice: pages
//! are short, a draft's files need the token, and downloads come from a second origin.

mod faults;
mod objects;
mod routes;
mod state;
pub mod wire;

use std::net::TcpStream;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use jiff::Timestamp;

pub use self::faults::Fault;
pub use self::routes::Operation;
pub use self::state::{Artifact, Asset, PullRequest, Release, State};
use self::wire::Server;

/// The only token that the server accepts.
pub const TOKEN: &str = "token-of-the-fake-github";

/// Serves until it is dropped.
pub struct FakeGitHub {
    state: Arc<Mutex<State>>,
    api: Server,
    _storage: Server,
}

impl FakeGitHub {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let serve = || {
            let state = Arc::clone(&state);
            Server::start(move |stream: TcpStream| faults::serve(&state, stream))
        };
        let github = Self { api: serve(), _storage: serve(), state };
        github.state().api_url = github.url();
        github.state().storage_url = github._storage.url();
        github
    }

    pub fn url(&self) -> String {
        self.api.url()
    }

    /// Points the program at this server, with the token and with short waits between tries.
    pub fn connect<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("GITHUB_API_URL", self.url()).env("GITHUB_TOKEN", TOKEN);
        command.env("SD_XTASK_RETRY_SECONDS", "0.001").env("NO_PROXY", "127.0.0.1")
    }

    /// Everything that the server holds and has seen. Requests wait while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Adds a published release, which becomes the latest. `repository` is `owner/name`.
    pub fn add_release(
        &self,
        repository: &str,
        tag: &str,
        published_at: Timestamp,
        assets: &[(&str, &[u8])],
    ) {
        self.state().add_release(repository, tag, assets).published_at = Some(published_at);
        self.state().latest = None;
    }

    pub fn add_draft(&self, repository: &str, tag: &str, assets: &[(&str, &[u8])]) {
        self.state().add_release(repository, tag, assets);
    }

    pub fn add_pull_request(&self, repository: &str, number: u64, pull_request: PullRequest) {
        self.state().pull_requests.insert((repository.to_owned(), number), pull_request);
    }

    /// Makes the next request of this kind go wrong. Faults for one kind queue up.
    pub fn fail_once(&self, operation: Operation, fault: Fault) {
        self.state().planned_faults.push((operation, fault));
    }

    pub fn fail_always(&self, operation: Operation, fault: Fault) {
        let choose = move |asked| (asked == operation).then(|| fault.clone());
        self.state().choose_fault = Some(Box::new(choose));
    }

    /// How many requests of this kind have arrived.
    pub fn count(&self, operation: Operation) -> usize {
        self.state().requests.iter().filter(|request| request.operation == operation).count()
    }
}
