//! Child processes that end when the tool does.
//!
//! Commands are written with `xshell::cmd!` and run here, which adds what xshell lacks: time
//! limits, streamed output and Ctrl-C.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wait_timeout::ChildExt;

use super::console;

pub const INTERRUPTED_EXIT_CODE: u8 = 130;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static CHILDREN: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// Passes Ctrl-C and termination on to the children, and gives the tool a moment to unwind.
pub fn handle_interrupts() -> Result<()> {
    ctrlc::set_handler(|| {
        INTERRUPTED.store(true, Ordering::SeqCst);
        CHILDREN.lock().iter().flat_map(|children| children.iter()).for_each(|&id| end_tree(id));
        thread::sleep(Duration::from_secs(2));
        console::error("interrupted");
        std::process::exit(INTERRUPTED_EXIT_CODE.into());
    })?;
    Ok(())
}

/// Long loops poll this, so that their temporary files are removed on the way out.
pub fn was_interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

pub struct Outcome {
    /// `None` when the time limit ended it.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

/// Runs a command that must succeed, and returns its trimmed stdout.
pub fn read(command: impl Into<Command>) -> Result<String> {
    let command = command.into();
    let shown = show(&command);
    let outcome = capture(command, None)?;
    let complaint = format!("{}\n{}", outcome.stdout.trim(), outcome.stderr.trim());
    ensure!(outcome.succeeded(), "`{shown}` failed:\n{}", complaint.trim());
    Ok(outcome.stdout.trim().to_owned())
}

/// Runs a command that may fail, crash or hang. `Err` means that it did not start.
pub fn capture(command: impl Into<Command>, limit: Option<Duration>) -> Result<Outcome> {
    // With pipes, a grandchild that outlives the limit would keep this waiting.
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = command.into();
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut running = Running::start(command)?;
    let status = match limit {
        Some(limit) => running.0.wait_timeout(limit)?,
        None => Some(running.0.wait()?),
    };
    drop(running);
    let text = |file: &mut std::fs::File| -> io::Result<String> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok(Outcome { status, stdout: text(&mut stdout)?, stderr: text(&mut stderr)? })
}

/// Runs a command, handing over each line of stdout and stderr as it arrives.
pub fn stream(
    command: impl Into<Command>,
    mut on_line: impl FnMut(&str) -> Result<()>,
) -> Result<ExitStatus> {
    let (reader, writer) = io::pipe()?;
    let mut command = command.into();
    command.stdout(writer.try_clone()?).stderr(writer);
    let mut running = Running::start(command)?;
    for line in BufReader::new(reader).split(b'\n') {
        on_line(String::from_utf8_lossy(&line?).trim_end())?;
    }
    Ok(running.0.wait()?)
}

pub fn show(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

struct Running(Child);

impl Running {
    fn start(mut command: Command) -> Result<Self> {
        ensure!(!was_interrupted(), "interrupted");
        console::detail(format!("$ {}", show(&command)));
        // A group of its own lets one signal reach the child's children too.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = (command.stdin(Stdio::null()).spawn())
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        CHILDREN.lock().iter_mut().for_each(|children| children.push(child.id()));
        Ok(Self(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let id = self.0.id();
        if matches!(self.0.try_wait(), Ok(None)) {
            end_tree(id);
            let _ = self.0.wait_timeout(Duration::from_secs(1));
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
        CHILDREN.lock().iter_mut().for_each(|children| children.retain(|&other| other != id));
    }
}

#[cfg(unix)]
fn end_tree(id: u32) {
    // SAFETY: `killpg` takes no pointers, and the group is one that `Running::start` made.
    unsafe { libc::killpg(id.cast_signed(), libc::SIGTERM) };
}

#[cfg(windows)]
fn end_tree(id: u32) {
    let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &id.to_string()]).output();
}
