//! Picks the lines that say why CMake or Ninja failed.

use super::ninja_status;
use crate::host::disk;

const LINES: usize = 8;
/// A command line can fill a screen.
const WIDTH: usize = 400;
/// The first lines of a long message say what CMake was trying. The rest is some program's output.
const OPENING_LINES: usize = 4;

/// How GCC, clang, nvcc, MSVC and the linkers announce a cause. "ld returned 1" only follows one.
const CAUSES: &[&str] = &[
    "error:",
    ": error ",
    "fatal error",
    "undefined reference",
    "multiple definition",
    "Undefined symbols",
    "cannot find ",
    "nvcc fatal",
    "ptxas fatal",
];
/// What the drivers and the shell say of a compiler that the system ended.
const KILLED: [&str; 3] = ["Killed", "out of memory", "out of heap space"];

pub fn of(output: &[String]) -> String {
    let mut lines = Vec::from_iter(output.iter().map(|line| line.trim_end()));
    lines.retain(|line| !line.is_empty());
    let mut chosen =
        failed_step(&lines).or_else(|| cmake_error(&lines)).unwrap_or_else(|| cause(&lines));
    // A full disk may be the real cause, whichever step failed first.
    if !chosen.iter().any(|line| disk::is_symptom(line)) {
        chosen.extend(lines.iter().find(|line| disk::is_symptom(line)));
    }
    if chosen.iter().any(|line| KILLED.iter().any(|words| line.contains(words))) {
        chosen.push("the machine may have run out of memory; pass a lower --jobs");
    }
    let shown = chosen.iter().map(|line| match line.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("  {} ...", &line[..end]),
        None => format!("  {line}"),
    });
    shown.collect::<Vec<_>>().join("\n")
}

/// Ninja prints `FAILED:`, the command and then its output. Other steps print before and after.
fn failed_step<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let start = lines.iter().position(|line| line.starts_with("FAILED:"))?;
    let is_ninjas = |line: &str| ninja_status(line).is_some() || line.starts_with("ninja: build");
    // A step that is itself a build has Ninja's lines in its output, up to its own failure.
    let output = lines.get(start + 2..).unwrap_or_default();
    let is_build = output.first().is_some_and(|line| ninja_status(line).is_some())
        && lines.iter().filter(|line| line.starts_with("ninja: build stopped")).count() > 1;
    let belongs_to_step = |line: &&str| is_build || !is_ninjas(line);
    let output = Vec::from_iter(output.iter().copied().take_while(belongs_to_step));
    Some(match output[..] {
        [] => lines[start..].iter().copied().take(2).collect(),
        _ => {
            let found = failed_step(&output).or_else(|| cmake_error(&output));
            [vec![lines[start]], found.unwrap_or_else(|| cause(&output))].concat()
        }
    })
}

/// CMake indents its message, and within it the output of a compiler that it tried.
fn cmake_error<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let start = lines.iter().position(|line| line.starts_with("CMake Error"))?;
    let indented = lines[start + 1..].iter().take_while(|line| line.starts_with(' ')).count();
    let message = &lines[start..=start + indented];
    let (opening, rest) = message.split_at(OPENING_LINES.min(message.len()));
    let tried = Vec::from_iter(rest.iter().map(|line| line.strip_prefix("    ").unwrap_or(line)));
    let rest = match failed_step(&tried) {
        Some(step) => step,
        None if rest.len() <= 2 * LINES => rest.to_vec(),
        None => cause(rest),
    };
    Some([opening, &rest].concat())
}

/// The first cause and what follows it, or the last lines where none is recognised.
fn cause<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let found = lines.iter().position(|line| CAUSES.iter().any(|cause| line.contains(cause)));
    let start = match found {
        // A driver's closing remark follows the words of the program that it ran.
        Some(index) if !is_closing_remark(lines[index]) => index,
        Some(index) => (index + 1).saturating_sub(LINES),
        None => lines.len().saturating_sub(LINES),
    };
    lines[start..].iter().copied().take(LINES).collect()
}

fn is_closing_remark(line: &str) -> bool {
    line.contains("ld returned") || line.contains("command failed")
}

#[cfg(test)]
mod tests {
    fn excerpt(output: &str) -> String {
        super::of(&Vec::from_iter(output.lines().map(str::to_owned)))
    }

    #[test]
    fn a_step_that_fails_in_unknown_words_is_not_buried_by_the_others() {
        let later = "[3/9] Building b.o\nb.c:1: warning: error: in a string\n".repeat(9);
        let shown =
            excerpt(&format!("[2/9] Building a.o\nFAILED: a.o\ncc -c a.c\nKilled\n{later}"));
        assert!(shown.starts_with("  FAILED: a.o\n  Killed\n") && shown.ends_with("--jobs"));
        assert_eq!(
            excerpt(&format!("FAILED: a.o\ncc -c a.c\n{later}")),
            "  FAILED: a.o\n  cc -c a.c"
        );
    }

    #[test]
    fn the_linkers_own_words_come_before_the_drivers() {
        let output = "FAILED: a\ncc -o a\nld: b.o: file truncated\ncollect2: error: ld returned 1";
        assert!(excerpt(output).contains("file truncated"));
    }

    #[test]
    fn the_error_of_a_build_within_the_build_is_found() {
        let stopped = "ninja: build stopped: subcommand failed.\n";
        let inner =
            format!("[1/2] Building g.o\nFAILED: g.o\ncc g.c\ng.c:1: error: bad\n{stopped}");
        assert!(
            excerpt(&format!("FAILED: gen\ncmake --build .\n{inner}{stopped}")).ends_with("bad")
        );
    }

    #[test]
    fn the_cause_is_found_in_a_long_message_from_cmake() {
        let chatter = "  #$ PATH=/bin\n\n".repeat(30);
        let output =
            format!("CMake Error at a.cmake:1 (message):\n{chatter}  nvcc fatal : no\n{chatter}");
        assert!(excerpt(&output).contains("nvcc fatal : no"));
    }
}
