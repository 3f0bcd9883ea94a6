//! Whether a program compiles, links and runs against a library's bundle, and nothing else.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::installed::Member;
use super::session::{LOAD_LIMIT, Session};
use crate::host::{files, process};
use crate::model::Os;
use crate::report::{Finding, Report, Rule};

const COMPILER: &str = if cfg!(windows) { "clang" } else { "cc" };
/// These could supply what the bundle lacks.
const SEARCH_PATHS: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];

/// `library` has been loaded on this machine, so what fails here is the bundle's fault.
pub fn check(session: &Session, library: &Member, report: &mut Report) -> Result<()> {
    let project = &session.promise.project;
    let Some(header) = &project.header else { return Ok(()) };
    let header = session.bundle.root.join(header);
    let subject = format!("linking a program to {}", library.name);
    if which::which(COMPILER).is_err() {
        report.not_checked.push(format!("{subject}, as this machine has no {COMPILER}"));
    } else if !report.is_ours && !header.exists() {
        report.not_checked.push(format!("{subject}, as the bundle has no header"));
    } else if let Some(fault) = fault(session, library, &header)? {
        report.findings.push(Finding::error(Rule::Run, &library.name, fault));
    }
    Ok(())
}

fn fault(session: &Session, library: &Member, header: &Path) -> Result<Option<String>> {
    let function = session.promise.project.version_function.as_ref();
    let result = function.map_or("0".to_owned(), |function| format!("!{function}()"));
    let text =
        format!("#include <{}>\nint main(void) {{ return {result}; }}\n", files::name(header));
    files::write(&session.folder().join("user.c"), text)?;
    let program = session.folder().join(Os::HOST.executable("user"));
    let compile = |language: &str| {
        let mut command = Command::new(COMPILER);
        for name in SEARCH_PATHS {
            command.env_remove(name);
        }
        command.current_dir(session.folder()).arg("-I").args(header.parent());
        command.args(["-x", language, "user.c", "-x", "none", "-o"]).arg(&program);
        add_library(&mut command, library);
        process::capture(command, Some(LOAD_LIMIT))
    };
    let as_c = compile("c")?;
    // Some projects' headers are for C++ alone.
    if !as_c.succeeded() && !compile("c++")?.succeeded() {
        let errors = as_c.stderr.lines().find(|line| line.contains("error")).unwrap_or_default();
        let error = session.bundle.relative(errors);
        return Ok(Some(format!("no program compiles and links against the bundle: {error}")));
    }
    let mut run = session.command(&program, &[]);
    // Windows has no rpath, and searches the working folder.
    run.current_dir(library.folder());
    let failure = session.finish(run, LOAD_LIMIT)?.err();
    Ok(failure.map(|failure| format!("a program that is linked to it {failure}")))
}

fn add_library(command: &mut Command, library: &Member) {
    if Os::HOST == Os::Windows {
        command.arg(library.path.with_extension("lib"));
        return;
    }
    if Os::HOST == Os::Linux {
        // The linker cannot see a driver's library on a machine that has only the SDK's stub.
        command.arg("-Wl,--no-as-needed,--allow-shlib-undefined");
    }
    command.arg(&library.path).args(["-Xlinker", "-rpath", "-Xlinker"]).arg(library.folder());
}
