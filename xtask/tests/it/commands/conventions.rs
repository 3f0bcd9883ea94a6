use std::process::Stdio;

use crate::harness::{Project, Run};

#[test]
fn every_command_has_an_example_a_completion_and_a_place_in_the_manual() {
    let project = Project::empty();
    let manual =
        std::fs::read_to_string(crate::harness::repository().join("docs/commands.md")).unwrap();
    let completions = project.run(&["completions", "bash"]).exits(0).stdout;
    let help = project.run(&["--help"]).exits(0).stdout;
    let rows = help.split_once("Options:").unwrap().0.lines().filter(|row| row.starts_with("  "));
    let commands: Vec<&str> = rows.filter_map(|row| row.split_whitespace().next()).collect();
    // The completion script knows every command, whatever group the help gives it.
    let cases = completions.lines().filter_map(|line| line.trim().strip_prefix("sd__xtask,"));
    let known =
        Vec::from_iter(cases.map(|case| case.trim_end_matches(')')).filter(|name| *name != "help"));
    assert_eq!(known.len(), commands.len(), "{known:?}");
    assert!(commands.contains(&"build-leg"));
    for command in commands {
        project
            .run(&[command, "--help"])
            .exits(0)
            .says(&format!("sd-xtask {command}"))
            .says("Example");
        assert!(
            completions.contains(command) && manual.contains(&format!("`{command}`")),
            "{command}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = Run::of(Project::new().command(&["plan"]).stdout(Stdio::from(writer))).exits(0);
    assert_eq!(run.stderr, "");
}

#[test]
fn no_color_turns_colour_off() {
    let project = Project::empty();
    let coloured = || {
        let mut command = project.command(&["list"]);
        command.env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR");
        command
    };
    Run::of(&mut coloured()).says("\u{1b}[");
    Run::of(coloured().env("NO_COLOR", "1")).says("error:").never_says("\u{1b}[");
}

#[test]
fn an_error_is_an_annotation_in_actions() {
    Run::of(Project::empty().command(&["list"]).env("GITHUB_ACTIONS", "true"))
        .says("::error::no targets.toml");
}
