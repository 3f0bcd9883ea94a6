//! The release workflow, run by act.

mod world;

use std::process::Command;

use jiff::Timestamp;
use xtask::host::{digest, files};

use self::world::{REPOSITORY, World, copy_tool, leg};
use super::studio;
use crate::harness::mirror::Mirror;
use crate::harness::repository::Repository;
use crate::harness::{Project, Run, entries, repository};

fn required(keys: &str) -> String {
    leg("main", &format!("required = true\n{keys}"))
}

fn optional(keys: &str) -> String {
    leg("extra", &format!("product = 'library'\nrelease = true\n{keys}"))
}

fn verify(world: &World) {
    let mut verify = world.project.command(&["verify", "--repo", REPOSITORY]);
    Run::of(world.github.connect(&mut verify)).exits(0);
}

#[test]
fn all_green_then_nothing_new_and_then_a_warm_night() {
    let mut world = World::new(&(required("shards = 2") + &optional("")));
    world.make_slow("main");
    // The shards are held until the other leg has finished, so it cannot be waiting for them.
    world.run("schedule", &["--env", "HOLD=--shard"]).exits(0).says("8 of 8 hits");
    let release = world.release();
    studio::install_and_start(&world.project, &world.github, REPOSITORY, &release.tag);
    verify(&world);
    assert!(world.record("calls").contains("--shard 2of"));
    assert_eq!(world.record("attested").as_bytes(), release.content("SHA256SUMS"));
    assert_eq!(world.record("tools").lines().count(), 2, "for the cache, and in preflight");
    assert_eq!(world.record("errors"), "");
    assert!(world.has_cleaned_up());

    world.configure(&(required("shards = 2 # edited") + &optional("")));
    world.run("schedule", &[]).exits(0);
    assert_eq!(world.record("tools"), "", "an edit to targets.toml does not recompile the tool");
    assert!(world.record("summary").contains("is released already"));
    assert!(!world.record("calls").contains("build-leg"));
    assert_eq!(world.release(), release);

    // The next night finds the cache, and compiles only the version. A README is in no search path.
    world.make_slow("main");
    world.upstream.commit("README.md", "new");
    let run = world.run("schedule", &[]).exits(0).says("lacks 1 of 8 objects").says("7 of 8 hits");
    run.never_says("came from the shards");
    assert!(!world.record("calls").contains("--shard"));
}

#[test]
fn a_new_compiler_in_the_runners_image_costs_one_sharded_night() {
    let mut world = World::new(&required("shards = 2"));
    world.run("schedule", &[]).exits(0);
    let mut night = |compiler: Option<&str>| {
        for (name, real) in [("cc", "gcc"), ("c++", "g++")] {
            let path = format!("bin/{name}");
            match compiler {
                Some(version) => {
                    world.project.write_script(&path, &format!("# {version}\nexec {real} \"$@\""))
                }
                None => files::remove(&world.project.path(&path)).unwrap(),
            }
        }
        world.make_slow("main");
        world.upstream.commit("README.md", &format!("{compiler:?}"));
        world.run("schedule", &[]).exits(0);
        world.record("calls").contains("--shard")
    };
    assert!(night(Some("updated")));
    // While the new image rolls out, a job can get the old one again.
    assert!(!night(None));
}

#[test]
fn a_run_that_is_killed_between_the_uploads_and_publish_is_finished_by_the_next() {
    let mut world = World::new(&required(""));
    world.run("schedule", &["--env", "KILL=^publish"]).exits(1);
    let [draft] = world.github.state().releases.clone().try_into().unwrap();
    assert!(draft.published_at.is_none() && draft.assets.len() == 1);

    world.run("schedule", &[]).exits(0);
    let release = world.release();
    assert!(release.id == draft.id && release.assets.contains(&draft.assets[0]));
    verify(&world);
}

#[test]
fn without_shards_an_optional_leg_is_lost_and_recovered() {
    let mut world = World::new(&(required("") + &optional("")));
    world.github.state().allows_additions = true;
    world.run("schedule", &["--env", "KILL=build-leg extra"]).exits(1);
    assert!(world.record("errors").contains("The release lacks extra"));
    let first = world.release();
    assert!(first.body.contains("it was not built") && !world.has_cleaned_up());
    assert!(
        world.project.path("caches/timings+1.1/main.json").is_file(),
        "a red night keeps its times"
    );

    world.run("schedule", &[]).exits(0);
    assert!(!world.record("calls").contains("build-leg main"));
    let (second, is_zip) =
        (world.release(), |it: &&crate::fake_github::Asset| it.name.ends_with(".zip"));
    assert_eq!(second.assets.iter().find(is_zip), first.assets.iter().find(is_zip));
    assert_eq!(world.manifest()["assets"].as_array().unwrap().len(), 2);
    assert_eq!(world.record("attested").lines().count(), 1);
    assert!(!second.body.contains("Absent") && world.has_cleaned_up());
    verify(&world);
}

#[test]
fn a_required_leg_that_fails_leaves_its_log_and_no_release() {
    let mut world = World::new(&(required("") + &optional("")));
    world.upstream.commit("examples/main.cpp", "#error broken on purpose\n");
    world.run("schedule", &[]).exits(1);
    assert!(world.record("summary").contains("main is required, but it was not built"));
    let log = files::read_text(&world.artifacts().join("log+main+build/build.log")).unwrap();
    assert!(
        log.contains("broken on purpose") && world.record("summary").contains("broken on purpose")
    );
    assert!(world.github.state().releases.iter().all(|release| release.published_at.is_none()));
    assert!(!world.has_cleaned_up());
}

#[test]
fn a_lost_shard_costs_only_time() {
    let mut world = World::new(&required("shards = 2"));
    world.make_slow("main");
    world
        .run("schedule", &["--env", "KILL=--shard 2of"])
        .exits(0)
        .says(" of 8 hits")
        .never_says("8 of 8 hits");
    verify(&world);
}

#[test]
fn a_dead_probe_counts_as_failed() {
    let mut world = World::new(&(required("") + &optional("probe_runner = 'gpu'")));
    world.run("schedule", &["--env", "KILL=^probe"]).exits(1);
    assert!(world.record("calls").contains("probe dist/"));
    assert!(world.manifest()["absent"][0]["reason"].as_str().unwrap().contains("did not finish"));
}

/// A job that runs the source's code can write the run's caches and artifacts.
#[test]
fn a_tool_that_another_job_could_have_replaced_never_gets_a_token_that_can_write() {
    let mut world = World::new(&required(""));
    world.run("schedule", &["--env", "KILL=^source"]).exits(1);
    let [cache] = entries(&world.project.path("caches")).try_into().unwrap();
    let replacement = r#"run=$STORE/artifacts/$GITHUB_RUN_ID
echo "$1" >>"$run.replaced"
[ "$1" = build-leg ] || exec "$TOOL" "$@"
cp "$0" "$run/tool+sd-xtask/sd-xtask""#;
    world
        .project
        .write_script(&format!("caches/{}/bin/sd-xtask", files::name(&cache)), replacement);

    world.run("schedule", &[]).exits(1);
    assert_eq!(world.record("replaced"), "source\nmatrix\nbuild-leg\n");
    assert!(world.record("errors").contains("is not the tool that preflight handed on"));
}

#[test]
fn a_young_base_skips_the_night_and_a_branch_can_still_be_rehearsed() {
    let mut world = World::new(&(required("") + &optional("")));
    world.github.add_release("up/sd", "master-1-abcdef0", Timestamp::now(), &[]);
    world.run("schedule", &[]).exits(0).says("must be 6h old");
    assert!(!world.record("calls").contains("build-leg"));

    world.upstream.git(&["checkout", "--quiet", "-b", "trial"]);
    let head = world.upstream.commit("trial.txt", "new");
    world.upstream.git(&["checkout", "--quiet", "master"]);
    let inputs = ["--input", "ref=trial", "--input", "legs=extra", "--input", "rehearse=true"];
    world
        .run("workflow_dispatch", &inputs)
        .exits(0)
        .says(&format!("would publish master-1-abcdef0-u{}", &head[..7]));
    assert!(!world.record("calls").contains("build-leg main"));
    assert!(world.github.state().releases.len() == 1 && world.record("attested").is_empty());
}

/// A Windows leg, and its signer.
fn signed(keys: &str) -> String {
    let windows = leg("signed", &format!("signer = 'key'\n{keys}"))
        .replace("'linux'", "'windows'")
        .replace("Linux-x86_64", "win-cpu-x64")
        .replace("'any'", "'windows'");
    windows + "[signers.key]\ncommand = ['sign']\nsecrets = ['SIGNING_KEY']\n"
}

#[test]
fn a_missing_secret_stops_the_night_before_any_leg_starts_unless_its_leg_is_optional() {
    let mut world = World::new(&(required("") + &signed("required = true")));
    world.run("schedule", &[]).exits(1);
    assert!(world.record("summary").contains("signed: these variables are not set: SIGNING_KEY"));
    assert!(!world.record("calls").contains("build-leg"));

    world.configure(&(required("") + &signed("")));
    world.run("schedule", &[]).exits(1).says("the release will lack signed");
    assert!(world.record("errors").contains("The release lacks signed"));
    verify(&world);
}

#[test]
fn the_signing_key_reaches_only_the_jobs_that_sign() {
    let mut world = World::new(&(required("") + &signed("shards = 2\npull_request = true")));
    let arguments =
        ["--secret", "SIGNING_KEY=secret", "--env", "KILL=^build-leg", "--env", "FANS_OUT=signed"];
    let calls_with_key = |world: &World| {
        let calls = world.record("calls");
        assert!(calls.contains("--shard 2of2"));
        Vec::from_iter(calls.lines().filter(|call| call.contains("has the key")).map(str::to_owned))
    };
    world.run("schedule", &arguments).exits(1);
    let calls = calls_with_key(&world);
    assert_eq!(calls.len(), 3, "the signer's trial, the first job and the finishing one");
    assert!(calls[0].starts_with("preflight signed --try signers"));
    assert!(
        calls[1..]
            .iter()
            .all(|call| call.starts_with("build-leg signed") && !call.contains("--shard"))
    );
    world.run("pull_request", &arguments).exits(1);
    assert_eq!(calls_with_key(&world), [""; 0]);
}

#[test]
fn a_fork_made_by_init_calls_it_and_publishes_only_once_it_is_told_to() {
    let mut world = World::new(&required(""));
    let (tool, fork) =
        (Repository::init(&world.project.path("github/me/tool")), world.checkout.folder.clone());
    copy_tool(&tool.folder);
    let commit = tool.commit_all();
    [".github", "xtask", "Cargo.toml"]
        .iter()
        .for_each(|path| files::remove(&fork.join(path)).unwrap());
    let mut init = world.project.command(&[
        "init",
        "--force",
        "--tool-repo",
        "me/tool",
        "--tool-ref",
        &commit,
    ]);
    Run::of(init.current_dir(&fork)).exits(0);
    world.configure(&required(""));
    // GitHub looks for a `./` workflow beside the one that names it, but act looks in the caller's folder.
    let nested = ".github/workflows/leg.yml";
    files::copy(&tool.folder.join(nested), &fork.join(nested)).unwrap();

    let local = format!("me/tool@{commit}={}", tool.folder.display());
    let (repository, commit) = ("TOOL_REPOSITORY=me/tool", format!("TOOL_COMMIT={commit}"));
    let mut arguments =
        vec!["--workflows", ".github/workflows/prebuilts.yml", "--local-repository", &local];
    arguments.extend(["--env", repository, "--env", &commit, "--input", "tag=chosen-1"]);
    world.run("workflow_dispatch", &arguments).exits(0).says("would publish chosen-1");
    assert!(world.github.state().releases.is_empty());

    arguments.extend(["--var", "PUBLISH_PREBUILTS=true"]);
    world.run("workflow_dispatch", &arguments).exits(0);
    assert_eq!(world.release().tag, "chosen-1");
    verify(&world);
}

#[test]
fn the_released_tool_is_taken_only_for_its_own_commit_and_with_its_hash() {
    let (project, site) = (Project::empty(), Mirror::start());
    project.write("sd-xtask", "the tool");
    Run::of(
        Command::new("tar").args(["-czf", "tool.tar.gz", "sd-xtask"]).current_dir(project.path("")),
    )
    .exits(0);
    let archive = std::fs::read(project.path("tool.tar.gz")).unwrap();
    let name = "sd-xtask-x86_64-unknown-linux-gnu.tar.gz";
    let offer = |file: &str, content: Vec<u8>| {
        site.add(&format!("v{}/{file}", env!("CARGO_PKG_VERSION")), content)
    };
    let is_taken = |commit: &str| {
        let mut script = Command::new("bash");
        script.arg(repository().join(".github/actions/setup/download.sh")).arg(project.path("bin"));
        script.envs([
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
            ("COMMIT", commit),
            ("NO_PROXY", "127.0.0.1"),
        ]);
        let has_succeeded = Run::of(script.env("RELEASES", site.url())).code == Some(0);
        assert_eq!(has_succeeded, project.path("bin/sd-xtask").exists());
        has_succeeded
    };
    assert!(!is_taken("abc"));
    offer("COMMIT", "abc\n".into());
    offer("SHA256SUMS", format!("{}  {name}\n", digest::sha256(&archive)).into());
    offer(name, [&archive[..], &[0]].concat());
    assert!(!is_taken("abc"));
    offer(name, archive);
    assert!(!is_taken("def") && is_taken("abc"));
}
