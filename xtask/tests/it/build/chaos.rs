//! Seeded runs of kills, edits and reruns: the zip is always that of a clean build.
//!
//! `CHAOS_SEEDS=50` runs more seeds. A seed fixes the edits, and after which compile or how many
//! milliseconds each kill comes.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use fastrand::Rng;
use wait_timeout::ChildExt;
use xtask::host::files;

use crate::harness::Project;

const DEFAULT_SEEDS: u64 = 2;
const ROUNDS: usize = 3;

/// A compiler that takes flags from a file. Once `fuse` objects are compiled it kills the tool, and
/// then either lives on for a while, or dies too and leaves half an object.
const SHIM: &str = r#"
here=$(dirname "$0")
$real $(cat "$here/flags") "$@" || exit
for word; do [ "$last" = -o ] && object=$word; last=$word; done
case $object in *TryCompile*|*cmTC*) exit;; CMakeFiles/*|ggml/*) ;; *) exit;; esac
echo >>"$here/count"
[ $(wc -l <"$here/count") -ge $(cat "$here/fuse") ] && mv "$here/tool" "$here/victim" 2>/dev/null || exit 0
[ -e "$here/crash" ] && echo half >"$object"
kill -9 $(cat "$here/victim")
[ -e "$here/crash" ] && kill -9 0
sleep 2"#;

#[test]
fn no_sequence_of_kills_and_edits_changes_the_zip() {
    let seeds = env::var("CHAOS_SEEDS").map_or(DEFAULT_SEEDS, |seeds| seeds.parse().unwrap());
    let kills: usize = (0..seeds).map(build_through_chaos).sum();
    println!("{kills} kills");
    assert!(kills > 0);
}

/// Returns the number of kills.
fn build_through_chaos(seed: u64) -> usize {
    println!("seed {seed}");
    let (project, mut random) = (Project::with_source(), Rng::with_seed(seed));
    project.use_shims(SHIM);
    project.write("shim/fuse", "0");
    project.embed_word("#include \"word.h\"\n#define WORD HEADER SOURCE TEXT(SHIM) TEXT(LIST)");
    let end = "include(${CMAKE_SOURCE_DIR}/word.cmake)\n";
    project.append("source/CMakeLists.txt", end);
    project.edit("source/src/stable-diffusion.cpp", "#define", "#define SOURCE \"0\"\n#define");
    (0..KINDS_OF_EDIT).for_each(|kind| edit(&project, kind, 0));

    let mut kills = 0;
    for round in 0..ROUNDS {
        for _ in 0..random.u8(1..=3) {
            kills += usize::from(run_until_killed(&project, &mut random));
            // The header changes most often. With so few values, earlier states come back.
            edit(&project, 0, random.u8(0..3));
            edit(&project, random.u8(0..KINDS_OF_EDIT), random.u8(0..3));
        }
        project.build(&[]).exits(0);
        let is_clean = fs::read(project.asset()).unwrap() == project.clean_asset(&[]);
        assert!(is_clean, "seed {seed}, round {round}: the zip is not that of a clean build");
        assert_eq!(files::entries(&project.path("dist")).len(), 2, "something was left in dist");
    }
    kills
}

const KINDS_OF_EDIT: u8 = 5;

fn edit(project: &Project, kind: u8, value: u8) {
    let header = |name| {
        format!("#define HEADER \"{name}\"\n#define QUOTE(x) #x\n#define TEXT(x) QUOTE(x)\n")
    };
    match kind {
        0 => project.write("source/include/word.h", header(value.to_string())),
        // This one hides the header in `include`.
        1 if value == 1 => project.write("source/src/word.h", header("near".to_owned())),
        1 => files::remove(&project.path("source/src/word.h")).unwrap(),
        2 => {
            let (file, start) = ("source/src/stable-diffusion.cpp", "#define SOURCE ");
            let text = project.read(file);
            let line = text.lines().find(|line| line.starts_with(start)).unwrap();
            project.edit(file, line, &format!("{start}\"{value}\""));
        }
        3 => project.write("shim/flags", format!("-DSHIM={value}")),
        _ => project.write(
            "source/word.cmake",
            format!("target_compile_definitions(stable-diffusion PRIVATE LIST={value})"),
        ),
    }
}

/// Returns false if the run ended before its kill.
fn run_until_killed(project: &Project, random: &mut Rng) -> bool {
    let (fuse, limit) = match random.u8(0..3) {
        0 => (u8::MAX, Duration::from_millis(random.u64(0..3000))),
        _ => (random.u8(1..=8), Duration::from_secs(600)),
    };
    project.write("shim/count", "");
    project.write("shim/fuse", fuse.to_string());
    match random.bool() {
        true => project.write("shim/crash", ""),
        false => files::remove(&project.path("shim/crash")).unwrap(),
    }
    let mut command = project.build_command(&[]);
    command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    let mut tool = command.spawn().unwrap();
    project.write("shim/tool", tool.id().to_string());
    tool.wait_timeout(limit).unwrap();
    files::remove(&project.path("shim/tool")).unwrap();
    tool.kill().unwrap();
    let code = tool.wait().unwrap().code();
    assert!(code.is_none_or(|code| code == 0), "a run failed with {code:?}");
    code.is_none()
}
