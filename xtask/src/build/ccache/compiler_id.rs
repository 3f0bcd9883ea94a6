//! Identifies this machine's compilers by the programs that they really run.
//!
//! ccache hashes only the program that it is asked to start, which may be a shim or a driver.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use std::process::Command;

use anyhow::Result;

use crate::backend::SdkKind;
use crate::build::Build;
use crate::host::{digest, files, process};
use crate::model::{Invocation, Os};

/// With these, GCC and clang print the commands that they would run, without temporary names.
const DRY_RUN: [&str; 6] = ["-###", "-pipe", "-c", "-", "-o", "dry-run.o"];
/// MSVC has no such dry run. These are the programs behind it, in its folder.
const PARTS_OF_MSVC: &[&str] = &["{c1,c1xx,c2}.dll"];

/// The id holds no path of this machine, so all the jobs of a sharded leg agree on it.
pub fn of(build: &Build<'_>, invocation: &Invocation) -> Result<String> {
    let mut facts = vec![build.tools.description()];
    for (language, name) in compilers(build, invocation) {
        facts.extend(describe(build, language, &name)?);
    }
    // The source runs some compilers by itself, such as the one for shaders.
    let sdk_program = SdkKind::of(build.leg.promise.backend).map(|kind| kind.program);
    if let Some(program) = sdk_program.and_then(|name| build.tools.environment.find(name)) {
        facts.push(digest::sha256_file(&program)?);
    }

    Ok(digest::sha256(facts.join("\n").as_bytes())[..16].to_owned())
}

/// Each compiler that CMake will run, with the language to try it on.
fn compilers(build: &Build<'_>, invocation: &Invocation) -> BTreeSet<(&'static str, String)> {
    let mut compilers = BTreeSet::new();
    for (name, value) in invocation.cache.iter().filter(|(name, _)| name.ends_with("_COMPILER")) {
        compilers.insert((if name == "CMAKE_C_COMPILER" { "c" } else { "c++" }, value.clone()));
    }
    for (language, define, variable, default) in
        [("c", "CMAKE_C_COMPILER", "CC", "cc"), ("c++", "CMAKE_CXX_COMPILER", "CXX", "c++")]
    {
        if !invocation.cache.contains_key(define) {
            let chosen = build.tools.environment.get(variable).and_then(OsStr::to_str);
            compilers.insert((language, chosen.unwrap_or(default).to_owned()));
        }
    }
    // A GPU's compiler finds GCC by itself, whichever compiler CMake was given.
    if build.leg.promise.backend.compiles_per_gpu() && Os::HOST == Os::Linux {
        compilers.insert(("c++", "gcc".to_owned()));
    }
    compilers
}

/// The name may be that of a shim, so the compiler is asked what it would really run. One that is
/// missing or broken is left for CMake to report.
fn describe(build: &Build<'_>, language: &str, name: &str) -> Result<Vec<String>> {
    let environment = &build.tools.environment;
    // CC may carry arguments.
    let is_program = environment.find(name).is_some();
    let words = if is_program { vec![name] } else { name.split_whitespace().collect() };
    let Some(program) = words.first().and_then(|name| environment.find(name)) else {
        return Ok(Vec::new());
    };
    let mut facts = vec![digest::sha256_file(&program)?];
    let is_named = |name: &str| program.file_stem() == Some(name.as_ref());
    let parts = match SdkKind::of(build.leg.promise.backend) {
        Some(kind) if is_named(kind.program) => kind.parts_of_program,
        _ if is_named("cl") => PARTS_OF_MSVC,
        _ => &[],
    };
    let folder = dunce::canonicalize(&program)?.with_file_name("");
    for pattern in parts {
        for part in files::matching(&folder, pattern)? {
            facts.push(digest::sha256_file(&folder.join(part))?);
        }
    }
    if !parts.is_empty() {
        return Ok(facts);
    }
    let mut command = environment.apply(Command::new(&program));
    command.args(&words[1..]).args(["-x", language]).args(DRY_RUN);
    command.current_dir(&build.folder);
    for line in process::capture(command, None)?.stderr.lines() {
        // Commands are indented.
        if let Some(words) = line.strip_prefix(' ').and_then(shlex::split) {
            let program = words.first().and_then(|name| environment.find(name));
            facts.extend(program.map(|program| digest::sha256_file(&program)).transpose()?);
            let without_folder = |word: &String| word.rsplit(['/', '\\']).next().map(str::to_owned);
            facts.extend(words.iter().filter_map(without_folder));
        } else if line.contains(" version ") {
            facts.push(line.to_owned());
        }
    }
    Ok(facts)
}
