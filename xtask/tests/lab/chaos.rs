//! Seeded runs of kills, edits and reruns: the zip is always that of a clean build.
//!
//! `CHAOS_SEEDS=50` runs more seeds. A seed fixes the edits, and after which object or how many
//! milliseconds each kill comes.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use fastrand::Rng;
use wait_timeout::ChildExt;
use xtask::host::files;

use crate::harness::{Project, entries};

const DEFAULT_SEEDS: u64 = 1;
const READS_THE_HEADER: &str = "stable-diffusion.cpp";

/// A compiler that takes flags from a file. After the object that `fuse` names it kills the tool.
/// It then dies too and leaves half an object, or lives on until a rerun changes its header.
const SHIM: &str = r#"
here=$(dirname "$0")
$real $(cat "$here/flags") "$@" || exit
for word; do [ "$last" = -o ] && object=$word; last=$word; done
case $object in */$(cat "$here/fuse").o) ;; *) exit 0;; esac
mv "$here/tool" "$here/victim" 2>/dev/null || exit 0
header=$(cat ../src/include/word.h)
[ -e "$here/crash" ] && echo half >"$object" && kill -9 $(cat "$here/victim") 0
kill -9 $(cat "$here/victim")
for _ in $(seq 20); do [ "$header" = "$(cat ../src/include/word.h)" ] && sleep 0.1; done
true"#;

#[derive(Clone, Copy, Debug)]
enum Edit {
    Header,
    /// Adds or removes a header that hides the other.
    NearerHeader,
    /// Adds a header that hides one of the system's.
    SystemHeader,
    /// Changes a file that the assembler embeds.
    Embedded,
    /// Edits the tool's own prepared copy of the source.
    CachedTree,
    Source,
    Compiler,
    CMake,
}

const EDITS: [Edit; 8] = [
    Edit::Header,
    Edit::NearerHeader,
    Edit::SystemHeader,
    Edit::Embedded,
    Edit::CachedTree,
    Edit::Source,
    Edit::Compiler,
    Edit::CMake,
];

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
    project.write("shim/fuse", "nothing");
    project.embed_word("#include <sysexits.h>\n#include \"word.h\"\n#define WORD HEADER SOURCE TEXT(SHIM) TEXT(LIST) TEXT(EX_OK)");
    project.append(
        "source/src/version.c",
        r#"__asm__(".section .rodata\n.incbin \"../src/embedded.txt\"\n.text");"#,
    );
    let end = "include(${CMAKE_SOURCE_DIR}/word.cmake)\n";
    project.append("source/CMakeLists.txt", end);
    project.edit("source/src/stable-diffusion.cpp", "#define", "#define SOURCE \"0\"\n#define");
    EDITS.iter().for_each(|&kind| edit(&project, kind, 0));

    let (mut kills, mut edits) = (0, EDITS);
    random.shuffle(&mut edits);
    for (round, kind) in (1..).zip(edits) {
        let mut plan = Vec::from_iter((0..random.u8(1..=2)).map(|_| random_kill(&mut random)));
        // Chance alone would seldom edit the very header that an orphan has read.
        plan.extend(matches!(kind, Edit::Header).then_some(Kill::Orphaning(READS_THE_HEADER)));
        for (attempt, kill) in (0..).zip(plan) {
            // A new header keeps the compiler cache from sparing the run its kill.
            edit(&project, Edit::Header, 10 * round + attempt);
            kills += usize::from(run_until_killed(&project, kill));
        }
        // Every other time, a whole run comes between the kill and the edit.
        if random.bool() {
            edit(&project, Edit::Header, 100 + round);
            project.build(&[]).exits(0);
            let is_current = project.program_has(&format!("word={}.", 100 + round));
            assert!(is_current, "seed {seed}: an object of the killed run was shipped");
        }
        edit(&project, kind, round);
        project.build(&[]).exits(0);
        let is_clean = fs::read(project.asset()).unwrap() == project.clean_asset(&[]);
        assert!(is_clean, "seed {seed}, {kind:?}: the zip is not that of a clean build");
        assert_eq!(entries(&project.path("dist")).len(), 2, "something was left in dist");
        edit(&project, Edit::NearerHeader, 0);
    }
    kills
}

fn edit(project: &Project, kind: Edit, value: u8) {
    let header = |name| {
        format!("#define HEADER \"{name}\"\n#define QUOTE(x) #x\n#define TEXT(x) QUOTE(x)\n")
    };
    match kind {
        Edit::Header => project.write("source/include/word.h", header(format!("{value}."))),
        Edit::NearerHeader if value > 0 => {
            project.write("source/src/word.h", header("near".to_owned()))
        }
        Edit::NearerHeader => files::remove(&project.path("source/src/word.h")).unwrap(),
        Edit::SystemHeader if value > 0 => {
            project.write("source/include/sysexits.h", "#define EX_OK hidden")
        }
        Edit::SystemHeader => {}
        Edit::Embedded => project.write("source/embedded.txt", format!("embedded {value}")),
        Edit::CachedTree if value > 0 => {
            project.build(&[]).exits(0);
            let copies =
                files::matching(&project.path("target/sd/cache"), "**/ggml/base.c").unwrap();
            assert!(!copies.is_empty());
            for copy in copies {
                project.append(
                    &format!("target/sd/cache/{}", copy.display()),
                    "int edited_in_the_cache;",
                );
            }
        }
        Edit::CachedTree => {}
        Edit::Source => {
            let (file, start) = ("source/src/stable-diffusion.cpp", "#define SOURCE ");
            let text = project.read(file);
            let line = text.lines().find(|line| line.starts_with(start)).unwrap();
            project.edit(file, line, &format!("{start}\"{value}\""));
        }
        Edit::Compiler => project.write("shim/flags", format!("-DSHIM={value}")),
        Edit::CMake => project.write(
            "source/word.cmake",
            format!("target_compile_definitions(stable-diffusion PRIVATE LIST={value})"),
        ),
    }
}

#[derive(Clone, Copy)]
enum Kill {
    AfterMilliseconds(u64),
    /// The compiler of this file lives on.
    Orphaning(&'static str),
    /// The compiler of this file dies too.
    Crashing(&'static str),
}

fn random_kill(random: &mut Rng) -> Kill {
    let file = [READS_THE_HEADER, "version.c", "main.cpp"][random.usize(0..3)];
    match random.u8(0..3) {
        0 => Kill::AfterMilliseconds(random.u64(0..1500)),
        1 => Kill::Orphaning(file),
        _ => Kill::Crashing(file),
    }
}

/// Returns false if the run ended before its kill.
fn run_until_killed(project: &Project, kill: Kill) -> bool {
    let (fuse, milliseconds) = match kill {
        Kill::AfterMilliseconds(milliseconds) => ("nothing", milliseconds),
        Kill::Orphaning(file) | Kill::Crashing(file) => (file, 600_000),
    };
    project.write("shim/fuse", fuse);
    match kill {
        Kill::Crashing(_) => project.write("shim/crash", ""),
        _ => files::remove(&project.path("shim/crash")).unwrap(),
    }
    let mut command = project.build_command(&[]);
    command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    let mut tool = command.spawn().unwrap();
    project.write("shim/tool", tool.id().to_string());
    tool.wait_timeout(Duration::from_millis(milliseconds)).unwrap();
    files::remove(&project.path("shim/tool")).unwrap();
    tool.kill().unwrap();
    let code = tool.wait().unwrap().code();
    assert!(code.is_none_or(|code| code == 0), "a run failed with {code:?}");
    code.is_none()
}
