//! What people see: results on stdout, progress on stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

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

/// Prints a command's result. A reader that has left, as `head` does, changes no exit code.
pub fn result(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn result_json(value: &impl serde::Serialize) -> Result<()> {
    result(serde_json::to_string_pretty(value)?)
}

pub fn note(text: impl Display) {
    if verbosity() >= Verbosity::Normal {
        write_line(format_args!("    {}", actions::inert(&text.to_string())));
    }
}

/// Shown with `--verbose` only.
pub fn detail(text: impl Display) {
    if verbosity() >= Verbosity::Verbose {
        note(text);
    }
}

pub fn warning(text: impl Display) {
    alert("warning", AnsiColor::Yellow, &text.to_string());
}

pub fn error(text: impl Display) {
    alert("error", AnsiColor::Red, &text.to_string());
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
    let shown = verbosity() >= Verbosity::Normal;
    let folded = shown && actions::is_running();
    if folded {
        write_line(actions::command("group", &title.to_string()));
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
        let bar = if drawn { ProgressBar::new(total) } else { ProgressBar::hidden() };
        let template = match unit {
            Unit::Bytes => "    {msg} [{bar:30}] {bytes}/{total_bytes} {elapsed}",
            Unit::Items => "    {msg} [{bar:30}] {pos}/{len} {elapsed}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        bar.set_style(style.progress_chars("=> "));
        bar.set_length(total);
        bar.set_message(title.to_string());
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
        let (title, done) = (self.bar.message(), self.bar.position());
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
