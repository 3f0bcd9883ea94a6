//! What people see: results on stdout, progress on stderr.
//!
//! Any text may come from outside. So all of it is printed without the logins of its addresses, and
//! in a form that GitHub Actions cannot take for a workflow command.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};
use regex_lite::Regex;

use super::actions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

static VERBOSITY: OnceLock<Verbosity> = OnceLock::new();

pub fn set_verbosity(verbosity: Verbosity) {
    VERBOSITY.get_or_init(|| verbosity);
}

fn verbosity() -> Verbosity {
    VERBOSITY.get().copied().unwrap_or(Verbosity::Normal)
}

/// A web address or a proxy's, with a user name, a password or a token before its host.
pub static ADDRESS_WITH_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xi)
        (?<scheme> (?: https? | ftps? | socks\w* ) :// )
        (?<login>
            [^\s"'/:?\#]* (?: : [^\s"/]* )?
            # A password may hold a slash, if what precedes the slash is no port.
            | [^\s"'/:\[]+ : \d* [^\s"'/\d] [^\s"@]*
        ) @
        (?<rest> [^\s"',]* )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn hide_logins(text: &str) -> String {
    // The search is slow, and a verbose build prints many lines.
    if !text.contains('@') {
        return text.to_owned();
    }
    ADDRESS_WITH_LOGIN.replace_all(text, "${scheme}***@${rest}").into_owned()
}

/// Whether `text` would be printed just as it is.
pub fn is_harmless(text: &str) -> bool {
    harmless(text) == text
}

fn harmless(text: impl Display) -> String {
    hide_logins(&actions::inert(&text.to_string()))
}

/// Prints a command's result. A reader that has left, as `head` does, changes no exit code.
pub fn result(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{}", harmless(text)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn result_json(value: &impl serde::Serialize) -> Result<()> {
    // An escape keeps the value of a string that looks like a workflow command.
    result(serde_json::to_string_pretty(value)?.replace("##[", r"##\u005b"))
}

pub fn note(text: impl Display) {
    if verbosity() >= Verbosity::Normal {
        write_line(format_args!("    {}", harmless(text)));
    }
}

/// Shown with `--verbose` only.
pub fn detail(text: impl Display) {
    if verbosity() >= Verbosity::Verbose {
        note(text);
    }
}

pub fn warning(text: impl Display) {
    alert("warning", AnsiColor::Yellow, &harmless(text));
}

pub fn error(text: impl Display) {
    alert("error", AnsiColor::Red, &harmless(text));
}

fn alert(level: &str, colour: AnsiColor, text: &str) {
    if actions::is_running() {
        write_line(actions::command(level, text));
    } else {
        let style = colour.on_default().bold();
        write_line(format_args!("{style}{level}:{style:#} {text}"));
    }
}

fn write_line(text: impl Display) {
    // Losing stderr is no reason to abandon a build or an upload.
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// A titled step. In the Actions log it is a group that ends when this is dropped.
#[must_use]
pub struct Step {
    folded: bool,
}

pub fn step(title: impl Display) -> Step {
    let title = harmless(title);
    let shown = verbosity() >= Verbosity::Normal;
    let folded = shown && actions::is_running();
    if folded {
        write_line(actions::command("group", &title));
    } else if shown {
        let style = Style::new().bold();
        write_line(format_args!("{style}==> {title}{style:#}"));
    }
    Step { folded }
}

impl Drop for Step {
    fn drop(&mut self) {
        if self.folded {
            write_line("::endgroup::");
        }
    }
}

#[derive(Clone, Copy)]
pub enum Unit {
    Bytes,
    Items,
}

/// Keeps apart the bars of work that runs side by side.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A bar on a terminal, and an occasional plain line anywhere else.
pub struct Progress {
    bar: ProgressBar,
    unit: Unit,
    last_line: Mutex<Instant>,
}

impl Progress {
    const LINE_INTERVAL: Duration = Duration::from_secs(10);

    pub fn new(title: impl Display, total: u64, unit: Unit) -> Self {
        let drawn = io::stderr().is_terminal() && verbosity() == Verbosity::Normal;
        let bar = if drawn { BARS.add(ProgressBar::new(total)) } else { ProgressBar::hidden() };
        let template = match unit {
            Unit::Bytes => "    {msg} [{bar:30}] {bytes}/{total_bytes} {elapsed}",
            Unit::Items => "    {msg} [{bar:30}] {pos}/{len} {elapsed}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        bar.set_style(style.progress_chars("=> "));
        bar.set_length(total);
        bar.set_message(harmless(title));
        Self { bar, unit, last_line: Mutex::new(Instant::now()) }
    }

    pub fn set(&self, done: u64, total: u64) {
        self.bar.set_length(total);
        self.bar.set_position(done);
        self.advance(0);
    }

    pub fn advance(&self, amount: u64) {
        self.bar.inc(amount);
        let Ok(mut last_line) = self.last_line.try_lock() else { return };
        if !self.bar.is_hidden() || last_line.elapsed() < Self::LINE_INTERVAL {
            return;
        }
        *last_line = Instant::now();
        let title = self.bar.message();
        let done = self.bar.position();
        let total = self.bar.length().unwrap_or(done);
        match self.unit {
            Unit::Bytes => note(format!("{title} {}/{}", HumanBytes(done), HumanBytes(total))),
            Unit::Items => note(format!("{title} {done}/{total}")),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
