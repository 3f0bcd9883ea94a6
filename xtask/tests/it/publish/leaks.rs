//! The token and the passwords in addresses go only where they belong, and text stays text.

use std::fs;
use std::io::{BufReader, Write};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use xtask::build::pack;
use xtask::host::{digest, files};

use super::{REPOSITORY, TAG};
use crate::fake_github::wire::{Request, Response, Server};
use crate::fake_github::{FakeGitHub, Fault, Operation};
use crate::harness::fixture::host_leg;
use crate::harness::{DEAD_END, Project, Run};

const LOGIN: &str = "me:PASSW0RD";
const LOGIN_AS_SENT: &str = "Basic bWU6UEFTU1cwUkQ=";

fn serve(respond: impl Fn(&Request) -> Vec<u8> + Clone + Send + 'static) -> Server {
    Server::start(move |mut stream| {
        let request = Request::read_head(&mut BufReader::new(&stream))?;
        stream.write_all(&respond(&request))
    })
}

fn reply(response: Response) -> Vec<u8> {
    [response.head().as_bytes(), &response.body].concat()
}

fn redirect(address: String) -> Vec<u8> {
    reply(Response::new(302, "").header("Location", address))
}

/// A site that redirects once within itself, and keeps the `Authorization` of each request.
fn second_site(content: Vec<u8>) -> (Server, Arc<Mutex<Vec<Option<String>>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let server = serve(move |request| {
        log.lock().unwrap().push(request.headers.get("authorization").cloned());
        match request.url.path() {
            "/second" => reply(Response::new(200, content.clone())),
            _ => redirect("/second".to_owned()),
        }
    });
    (server, seen)
}

fn headers_zip() -> Vec<u8> {
    let project = Project::empty();
    project.write("top/include/extra.h", "// A header.\n");
    project.write("top/LICENSE", "MIT");
    pack::folder(&project.path("top"), &project.path("top.zip")).unwrap();
    fs::read(project.path("top.zip")).unwrap()
}

fn project_that_downloads(site: &str, content: &[u8]) -> Project {
    let project = Project::with_source();
    let entry = format!(
        "[downloads.extra]\nurl = '{}/extra.zip'\nsha256 = '{}'\nversion = '1'\n\
         option = 'GGML_EXTRA'\ndefine = 'GGML_EXTRA_DIR'\n",
        site.replace("//", &format!("//{LOGIN}@")),
        digest::sha256(content)
    );
    project.append("targets.toml", &entry);
    project.add_to_leg(&host_leg(), "downloads = ['extra']");
    project
}

fn install(project: &Project) -> Run {
    let mut command = project.command(&["toolchain", &host_leg(), "--with-downloads", "--verbose"]);
    Run::of(command.env("SD_XTASK_RETRY_SECONDS", "0.001")).never_says("PASSW0RD")
}

#[test]
fn the_token_follows_no_chain_of_redirects_from_the_api() {
    let (site, seen) = second_site(b"{}".to_vec());
    let address = site.url();
    let api = serve(move |_| redirect(format!("{address}/first")));
    let project = Project::empty();
    let mut command = project.command(&["verify", "--repo", REPOSITORY]);
    FakeGitHub::start().connect(&mut command).env("GITHUB_API_URL", api.url());
    Run::of(&mut command).exits(1);
    assert!(seen.lock().unwrap().iter().all(Option::is_none));
}

#[test]
fn a_private_asset_is_fetched_through_redirects_without_the_token() {
    let (site, seen) = second_site(b"text".to_vec());
    let github = FakeGitHub::start();
    github.add_release(REPOSITORY, TAG, Timestamp::now(), &[("notes.txt", b"text")]);
    github.fail_always(Operation::PublicDownload, Fault::Status(404, "Not Found"));
    github.state().storage_url = site.url();
    let project = Project::empty();
    let mut command = project.command(&["verify", "--repo", REPOSITORY]);
    Run::of(github.connect(&mut command)).says(&digest::sha256(b"text"));
    assert_eq!(*seen.lock().unwrap(), [None, None]);
}

#[test]
fn a_mirror_gets_its_password_and_no_other_site_file_or_log_does() {
    let (site, seen) = second_site(headers_zip());
    let address = site.url();
    let mirror = serve(move |request| match request.headers.get("authorization") {
        Some(login) if login == LOGIN_AS_SENT => redirect(format!("{address}/first")),
        _ => reply(Response::new(401, "")),
    });
    let project = project_that_downloads(&mirror.url(), &headers_zip());
    install(&project).exits(0);
    assert_eq!(*seen.lock().unwrap(), [None, None]);

    project.append(
        "source/CMakeLists.txt",
        "option(GGML_EXTRA \"\" OFF)\ninclude_directories(${GGML_EXTRA_DIR})\n",
    );
    project.build(&["--verbose"]).exits(0).never_says("PASSW0RD");
    let leg = host_leg();
    let calls: [&[&str]; 3] = [
        &["plan", &leg],
        &["plan", &leg, "--json"],
        &["toolchain", &leg, "--with-downloads", "--dry-run"],
    ];
    for call in calls {
        project.run(call).exits(0).says(&mirror.url()).never_says("PASSW0RD");
    }
    let has = |text: &str| {
        let mut names = files::files_below(&project.path("")).unwrap();
        names.retain(|name| {
            let content = fs::read(project.path("").join(name)).unwrap();
            memchr::memmem::find(&content, text.as_bytes()).is_some()
        });
        Vec::from_iter(names.iter().map(|name| files::name(name)))
    };
    assert_eq!(has("PASSW0RD"), ["targets.toml"]);
    assert!(has(&mirror.url()).len() > 1);
}

#[test]
fn no_error_shows_a_password() {
    let project = project_that_downloads(DEAD_END, b"");
    install(&project).exits(1).says("cannot download");
    project.edit("targets.toml", "/extra.zip'", "/extra.zip' oops");
    install(&project).exits(2).says("extra.zip");

    let address = DEAD_END.replace("//", &format!("//{LOGIN}@"));
    let empty = Project::empty();
    empty.run(&["verify", "--repo", &address]).exits(2).never_says("PASSW0RD");
    let mut command = empty.command(&["verify", "--repo", REPOSITORY]);
    command.env("GITHUB_API_URL", address).env("SD_XTASK_RETRY_SECONDS", "0.001");
    Run::of(command.env("GITHUB_STEP_SUMMARY", "summary")).exits(1).never_says("PASSW0RD");
    assert!(empty.read("summary").contains("//***@127.0.0.1"));
}

#[test]
fn a_rejected_value_is_never_a_workflow_command() {
    let project = Project::new();
    for value in ["x\n::stop-commands::a", "x\r \x1b[0m::stop-commands::a", "##[stop-commands]a"] {
        let calls: [&[&str]; 4] = [
            &[value],
            &["set-latest", value],
            &["plan", value],
            &["pack", value, "--out", "a.zip"],
        ];
        for call in calls {
            let run = Run::of(project.command(call).env("GITHUB_ACTIONS", "true"));
            let run = run.exits(2).says("stop-commands").never_says("##[");
            let mut lines = run.stderr.split(['\n', '\r']);
            assert!(lines.all(|line| !line.trim().starts_with("::stop")), "{run:?}");
        }
    }
}

#[test]
fn a_download_that_advances_is_never_given_up() {
    let content = headers_zip();
    let served = content.clone();
    let site = serve(move |request| {
        let range = request.headers.get("range").map(|range| &range["bytes=".len()..]);
        let start: usize = range.map_or(0, |range| range.trim_end_matches('-').parse().unwrap());
        let response = Response::new(if start == 0 { 200 } else { 206 }, &served[start..]);
        [response.head().as_bytes(), &response.body[..response.body.len().min(10)]].concat()
    });
    assert!(content.len() > 200);
    install(&project_that_downloads(&site.url(), &content)).exits(0);
}

#[test]
fn a_download_obeys_retry_after() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let times = Arc::clone(&requests);
    let content = headers_zip();
    let site = serve(move |_| {
        let mut times = times.lock().unwrap();
        times.push(std::time::Instant::now());
        match times.len() {
            1 => reply(Response::new(503, "").header("Retry-After", 1)),
            _ => reply(Response::new(200, content.clone())),
        }
    });
    install(&project_that_downloads(&site.url(), &headers_zip())).exits(0);
    let times = requests.lock().unwrap();
    assert!((times[1] - times[0]).as_secs() >= 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_not_tried_again() {
    let site = serve(|_| reply(Response::new(200, "content")));
    let project = project_that_downloads(&site.url(), b"content");
    let folder = &digest::sha256(format!("{}/extra.zip", site.url()).as_bytes())[..12];
    let partial = project.path(&format!("target/sd/cache/downloads/{folder}/extra.zip.part"));
    files::create_parent(&partial).unwrap();
    std::os::unix::fs::symlink("/dev/full", partial).unwrap();
    install(&project).exits(1).says("No space left").never_says("trying again");
}
