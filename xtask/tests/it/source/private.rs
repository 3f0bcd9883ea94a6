//! A private repository is fetched with the token, which goes nowhere else.

use std::fs;
use std::io::BufReader;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use xtask::host::files;

use super::write_tree;
use crate::fake_github::wire::{Request, Response, Server};
use crate::harness::repository::Repository;
use crate::harness::{Project, Run};

/// `x-access-token:secret`, as HTTP sends a password.
const LOGIN: &str = "Basic eC1hY2Nlc3MtdG9rZW46c2VjcmV0";

/// Serves a repository's files to git, if git has the login. Returns each login that it was sent.
fn serve(folder: PathBuf) -> (Server, Arc<Mutex<Vec<String>>>) {
    let logins = Arc::<Mutex<Vec<String>>>::default();
    let seen = Arc::clone(&logins);
    let server = Server::start(move |stream| {
        let request = Request::read_head(&mut BufReader::new(&stream))?;
        let login = request.headers.get("authorization");
        seen.lock().unwrap().extend(login.cloned());
        let response = match fs::read(folder.join(request.segments()[2..].join("/"))) {
            _ if login.is_none_or(|login| login != LOGIN) => {
                Response::new(401, "").header("WWW-Authenticate", "Basic realm=\"private\"")
            }
            Ok(content) => Response::new(200, content),
            Err(_) => Response::new(404, ""),
        };
        response.send(&stream)
    });
    (server, logins)
}

#[test]
fn the_token_opens_a_repository_on_its_own_server_and_is_never_stored() {
    let project = Project::new();
    let repository = Repository::init(&project.path("private"));
    write_tree(&repository.folder);
    repository.commit_all();
    repository.git(&["update-server-info"]);
    let (own, _) = serve(repository.folder.join(".git"));
    let (other, logins_of_other) = serve(repository.folder.join(".git"));
    let sources =
        format!("[sources.own]\ngit = 'me/sd'\n[sources.other]\ngit = '{}/me/sd'\n", other.url());
    project.append("targets.toml", &sources);
    let stored = files::slashed(&project.path("stored"));
    project.write("gitconfig", format!("[credential]\nhelper = store --file '{stored}'\n"));
    let source = |name: &str, token: &str| {
        let mut command =
            project.command(&["source", "--verbose", "--source", name, "--tag", "trial"]);
        command.env("GITHUB_SERVER_URL", own.url()).env("GITHUB_TOKEN", token);
        command.env("GIT_CONFIG_GLOBAL", project.path("gitconfig")).env("GIT_CONFIG_NOSYSTEM", "1");
        Run::of(command.env("SD_XTASK_RETRY_SECONDS", "0.001")).never_says("secret")
    };
    source("own", "").exits(1).says("set GITHUB_TOKEN");
    source("own", "secret").exits(0);
    source("other", "secret").exits(1);
    assert!(logins_of_other.lock().unwrap().is_empty() && !project.path("stored").exists());
}
