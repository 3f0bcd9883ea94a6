//! Finds this tool's command lines in a script, and tries them against the real parser's tables.

use clap::{Arg, Command};

use crate::config::Config;
use crate::host::usage::suggest;
use crate::release::matrix;

/// What a workflow may rely on.
pub struct Interface<'a> {
    cli: Command,
    /// The step outputs that each command sets.
    outputs: &'a [(&'a str, &'a [&'a str])],
}

/// The arguments of each call of the tool.
pub(super) fn in_script(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", " ");
    let mut calls = Vec::new();
    for words in script.lines().filter_map(shlex::split) {
        let is_separator =
            |word: &String| ["&&", "||", "|", ";", ">", ">>"].contains(&word.as_str());
        for command in words.split(is_separator) {
            let mut command =
                command.iter().skip_while(|word| word.contains('=')).map(String::as_str).peekable();
            let is_ours = match command.next() {
                Some("cargo") => command.next_if_eq(&"xtask").is_some(),
                program => program == Some(env!("CARGO_PKG_NAME")),
            };
            if is_ours {
                calls.push(command.map(str::to_owned).collect());
            }
        }
    }
    calls
}

impl<'a> Interface<'a> {
    pub fn new(mut cli: Command, outputs: &'a [(&'a str, &'a [&'a str])]) -> Self {
        // Gives every subcommand the global flags.
        cli.build();
        Self { cli, outputs }
    }

    pub(super) fn outputs_of(&self, call: &[String]) -> &[&str] {
        let command =
            self.outputs.iter().find(|(command, _)| call.iter().any(|word| word == command));
        command.map_or(&[], |(_, outputs)| outputs)
    }

    /// Values are mostly variables, so only names, and legs that are spelt out, can be judged.
    pub(super) fn fault(&self, config: &Config, call: &[String]) -> Option<String> {
        let mut command = &self.cli;
        let mut position = 0;
        let mut words = call.iter().peekable();
        while let Some(word) = words.next() {
            let (argument, value) = if word.starts_with('-') {
                let (flag, attached) = word
                    .split_once('=')
                    .map_or((&**word, None), |(flag, value)| (flag, Some(value)));
                let Some(argument) = find_flag(command, flag) else {
                    let flags = command
                        .get_arguments()
                        .filter_map(Arg::get_long)
                        .map(|long| format!("--{long}"));
                    return Some(format!(
                        "`{}` has no flag {flag}; {}",
                        command.get_name(),
                        suggest(flag, flags)
                    ));
                };
                let takes_next =
                    |next: &&String| argument.get_action().takes_values() && !next.starts_with('-');
                (Some(argument), attached.or_else(|| words.next_if(takes_next).map(String::as_str)))
            } else if command.has_subcommands() {
                let Some(subcommand) = command.find_subcommand(word) else {
                    let remedy = suggest(word, command.get_subcommands().map(Command::get_name));
                    return (!word.contains('$'))
                        .then(|| format!("there is no command `{word}`; {remedy}"));
                };
                command = subcommand;
                continue;
            } else {
                position += 1;
                (command.get_positionals().take(position).last(), Some(word.as_str()))
            };
            let error = match (argument.map(|argument| argument.get_id().as_str()), value) {
                (_, Some(value)) if value.contains('$') => None,
                (Some("leg" | "legs"), Some(id)) => config.leg(id).err(),
                (Some("only"), Some(globs)) if command.get_name() != "verify" => {
                    matrix::select(config, globs).err()
                }
                _ => None,
            };
            if let Some(error) = error {
                return Some(error.to_string());
            }
        }
        None
    }
}

fn find_flag<'a>(command: &'a Command, flag: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|argument| match flag.strip_prefix("--") {
        Some(long) => argument.get_long() == Some(long),
        None => argument.get_short().is_some_and(|short| flag[1..].starts_with(short)),
    })
}
