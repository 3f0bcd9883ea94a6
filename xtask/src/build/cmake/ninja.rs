//! Asks Ninja about a build folder, and writes the edited copy of its file that we build from.
//!
//! Objects are named relative to that folder, with forward slashes.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::host::{files, process};

/// Our copy of `build.ninja`.
pub const EDITED_FILE: &str = "sd-build.ninja";
/// In that copy, the objects that are to be compiled.
pub const OBJECTS_TARGET: &str = "sd-objects";

pub struct Ninja {
    pub program: PathBuf,
    pub folder: PathBuf,
}

#[derive(Deserialize)]
pub struct CompileCommand {
    pub command: String,
    /// The source file.
    pub file: PathBuf,
    output: String,
}

impl Ninja {
    /// Every file that the targets need, other than headers.
    pub fn inputs(&self, targets: &[String]) -> Result<Vec<String>> {
        let listing = self.tool("inputs", targets)?;
        Ok(listing.lines().map(|input| slashed(input.trim_matches(['\'', '"']))).collect())
    }

    /// The command for each output.
    pub fn commands(&self) -> Result<BTreeMap<String, CompileCommand>> {
        let listing = self.tool("compdb", &["-x".to_owned()])?;
        let commands: Vec<CompileCommand> = serde_json::from_str(&listing)?;
        Ok(commands.into_iter().map(|command| (slashed(&command.output), command)).collect())
    }

    /// The files that the source's own commands will make, such as headers.
    pub fn generated_files(&self) -> Result<Vec<PathBuf>> {
        let listing = self.tool("targets", &["all".to_owned()])?;
        let outputs = listing.lines().filter_map(|line| line.strip_suffix(": CUSTOM_COMMAND"));
        Ok(outputs.map(|output| self.folder.join(output)).collect())
    }

    /// Each object's headers, as its compiler reported them.
    pub fn headers(&self) -> Result<BTreeMap<String, Vec<String>>> {
        let mut objects: Vec<(String, Vec<String>)> = Vec::new();
        for line in self.tool("deps", &[])?.lines() {
            if let Some((object, _)) = line.split_once(": #deps") {
                objects.push((slashed(object), Vec::new()));
            } else if let Some((_, headers)) = objects.last_mut() {
                headers.extend(line.strip_prefix("    ").map(str::to_owned));
            }
        }
        Ok(BTreeMap::from_iter(objects))
    }

    /// The seconds that each output took when it was last made.
    pub fn durations(&self) -> Result<BTreeMap<String, f64>> {
        let log = files::read_text(&self.folder.join(".ninja_log"))?;
        let entries = log.lines().filter_map(|line| {
            let [start, end, _, output, _] = Vec::from_iter(line.split('\t'))[..] else {
                return None;
            };
            let milliseconds = end.parse::<f64>().ok()? - start.parse::<f64>().ok()?;
            Some((slashed(output), milliseconds / 1000.0))
        });
        Ok(entries.collect())
    }

    /// Writes [`EDITED_FILE`], in which `objects` start in their order and have their `cache_keys`.
    ///
    /// Ninja ignores the order of its arguments. It prefers the longest chain of commands, and then
    /// the earlier statement. So the statements are sorted, and Ninja is asked only for objects,
    /// whose chains are equally long.
    pub fn edit(&self, objects: &[String], cache_keys: &BTreeMap<String, String>) -> Result<()> {
        let text = files::read_text(&self.folder.join("build.ninja"))?;
        files::write(&self.folder.join(EDITED_FILE), edited(&text, objects, cache_keys))
    }

    fn tool(&self, name: &str, arguments: &[String]) -> Result<String> {
        let Self { program, folder } = self;
        let shell = Shell::new()?;
        process::read(cmd!(shell, "{program} -C {folder} -t {name} {arguments...}"))
    }
}

fn edited(text: &str, objects: &[String], cache_keys: &BTreeMap<String, String>) -> String {
    let places: HashMap<&String, usize> = objects.iter().zip(0..).collect();
    let mut statements = Vec::from_iter(text.split("\nbuild ").map(|statement| {
        let output = output_of(statement);
        // ccache hashes every define of a command, whatever the compiler is.
        let edited = match cache_keys.get(&output) {
            Some(key) => with_flag(statement, &format!("-DSD_XTASK_KEY={key}")),
            None => statement.to_owned(),
        };
        (places.get(&output), edited)
    }));
    // The sort is stable, so everything else stays in front and in its order.
    statements.sort_by_key(|(place, _)| *place);
    let statements = Vec::from_iter(statements.into_iter().map(|(_, statement)| statement));
    let escape = |name: &String| name.replace('$', "$$").replace(' ', "$ ").replace(':', "$:");
    let names = Vec::from_iter(objects.iter().map(escape)).join(" ");
    format!("{}\nbuild {OBJECTS_TARGET}: phony {names}\n", statements.join("\nbuild "))
}

/// The first path of a statement, without Ninja's escapes.
fn output_of(statement: &str) -> String {
    let mut output = String::new();
    let mut letters = statement.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '$' => output.extend(letters.next()),
            ':' | ' ' => break,
            _ => output.push(letter),
        }
    }
    slashed(&output)
}

fn with_flag(statement: &str, flag: &str) -> String {
    const FLAGS: &str = "\n  FLAGS = ";
    if statement.contains(FLAGS) {
        statement.replacen(FLAGS, &format!("{FLAGS}{flag} "), 1)
    } else {
        statement.replacen('\n', &format!("{FLAGS}{flag}\n"), 1)
    }
}

fn slashed(path: &str) -> String {
    path.replace('\\', "/")
}

#[cfg(test)]
mod tests {
    #[test]
    fn objects_are_moved_and_given_their_keys_however_they_are_spelled() {
        let text = "x = 1\r\nbuild d\\a.obj: cc\r\n  FLAGS = -O3\r\nbuild my$ b.o: cc\n  f = b\r\n\
                    build app: link\r";
        let objects = ["my b.o", "d/a.obj"].map(str::to_owned);
        let keys = objects.iter().cloned().zip(["1", "2"].map(str::to_owned)).collect();
        assert_eq!(
            super::edited(text, &objects, &keys),
            "x = 1\r\nbuild app: link\r\nbuild my$ b.o: cc\n  FLAGS = -DSD_XTASK_KEY=1\n  f = b\r\n\
             build d\\a.obj: cc\r\n  FLAGS = -DSD_XTASK_KEY=2 -O3\r\n\
             build sd-objects: phony my$ b.o d/a.obj\n"
        );
    }
}
