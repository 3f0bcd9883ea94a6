//! Asks Ninja about a build folder, and tells it in which order to compile.
//!
//! Objects are named relative to that folder, with forward slashes.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::host::{files, process};

const ORDERED_FILE: &str = "sd-ordered.ninja";
const ORDERED_TARGET: &str = "sd-ordered-objects";

pub struct Ninja {
    pub program: PathBuf,
    pub folder: PathBuf,
}

#[derive(Deserialize)]
struct CompileCommand {
    file: String,
    output: String,
}

impl Ninja {
    /// Every file that the targets need, other than headers.
    pub fn inputs(&self, targets: &[String]) -> Result<Vec<String>> {
        let listing = self.tool("inputs", targets)?;
        Ok(listing.lines().map(|input| slashed(input.trim_matches(['\'', '"']))).collect())
    }

    /// Each object's source file.
    pub fn sources(&self) -> Result<BTreeMap<String, String>> {
        let commands: Vec<CompileCommand> = serde_json::from_str(&self.tool("compdb", &[])?)?;
        Ok(commands.iter().map(|it| (slashed(&it.output), slashed(&it.file))).collect())
    }

    /// Each object's headers, as its compiler reported them. Objects of old builds linger here.
    pub fn headers(&self) -> Result<BTreeMap<String, Vec<String>>> {
        let mut objects: Vec<(String, Vec<String>)> = Vec::new();
        for line in self.tool("deps", &[])?.lines() {
            match (line.strip_prefix("    "), objects.last_mut()) {
                (Some(header), Some((_, headers))) => headers.push(header.to_owned()),
                _ => {
                    objects.extend(line.split_once(": #deps").map(|it| (slashed(it.0), Vec::new())))
                }
            }
        }
        Ok(BTreeMap::from_iter(objects))
    }

    /// The seconds that each output took when it was last made.
    pub fn durations(&self) -> Result<BTreeMap<String, f64>> {
        let path = self.folder.join(".ninja_log");
        let log = if path.exists() { files::read_text(&path)? } else { String::new() };
        let entries = log.lines().filter_map(|line| {
            let [start, end, _, output, _] = Vec::from_iter(line.split('\t'))[..] else {
                return None;
            };
            let milliseconds = end.parse::<f64>().ok()? - start.parse::<f64>().ok()?;
            Some((slashed(output), milliseconds / 1000.0))
        });
        Ok(entries.collect())
    }

    /// Returns the arguments with which Ninja compiles just these objects, starting them in order.
    ///
    /// Ninja ignores the order of its arguments. It prefers the longest chain of commands, and then
    /// the earlier statement. So it is given a sorted copy of its file, and asked only for objects,
    /// whose chains are equally long.
    pub fn in_order(&self, objects: &[String]) -> Result<Vec<String>> {
        let text = files::read_text(&self.folder.join("build.ninja"))?;
        files::write(&self.folder.join(ORDERED_FILE), reorder(&text, objects))?;
        Ok(["-f", ORDERED_FILE, ORDERED_TARGET].map(str::to_owned).into())
    }

    fn tool(&self, name: &str, arguments: &[String]) -> Result<String> {
        let (Self { program, folder }, shell) = (self, Shell::new()?);
        process::read(cmd!(shell, "{program} -C {folder} -t {name} {arguments...}"))
    }
}

fn reorder(text: &str, objects: &[String]) -> String {
    let escape = |name: &String| name.replace('$', "$$").replace(' ', "$ ").replace(':', "$:");
    let names = Vec::from_iter(objects.iter().map(escape));
    let places: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let place = |statement: &&str| {
        let mut ends = statement.match_indices([':', ' ']).map(|(end, _)| &statement[..end]);
        places.get(&*slashed(ends.find(|output| !output.ends_with('$'))?)).copied()
    };
    let mut statements = Vec::from_iter(text.split("\nbuild "));
    // The sort is stable, so everything else stays in front and in its order.
    statements.sort_by_cached_key(place);
    format!("{}\nbuild {ORDERED_TARGET}: phony {}\n", statements.join("\nbuild "), names.join(" "))
}

fn slashed(path: &str) -> String {
    path.replace('\\', "/")
}

#[cfg(test)]
mod tests {
    #[test]
    fn objects_are_moved_with_their_variables_however_they_are_spelled() {
        let text =
            "x = 1\r\nbuild d\\a.obj: cc\r\n  f = a\r\nbuild my$ b.o: cc\r\nbuild app: link\r";
        assert_eq!(
            super::reorder(text, &["my b.o".to_owned(), "d/a.obj".to_owned()]),
            "x = 1\r\nbuild app: link\r\nbuild my$ b.o: cc\r\nbuild d\\a.obj: cc\r\n  f = a\r\n\
             build sd-ordered-objects: phony my$ b.o d/a.obj\n"
        );
    }
}
