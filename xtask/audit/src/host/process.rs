//! Child processes that end when the tool does.
//!
//! Commands are written with `xshell::cmd!` and run here, which adds what xshell lacks: time
//! limits, streamed output and Ctrl-C.

use std::any::Any;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use process_wrap::std::{ChildWrapper, CommandWrap};
use wait_timeout::ChildExt;

use super::console;

pub const INTERRUPTED_EXIT_CODE: u8 = 130;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static CHILD_WAS_KILLED: AtomicBool = AtomicBool::new(false);

/// Ends a child together with its own children.
type EndTree = Box<dyn Fn() + Send>;

/// The running children, by their process ids.
fn children() -> MutexGuard<'static, BTreeMap<u32, EndTree>> {
    static CHILDREN: Mutex<BTreeMap<u32, EndTree>> = Mutex::new(BTreeMap::new());
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Passes Ctrl-C and termination on to the children, and gives the tool a moment to unwind.
pub fn handle_interrupts() -> Result<()> {
    ctrlc::set_handler(|| {
        INTERRUPTED.store(true, Ordering::SeqCst);
        children().values().for_each(|end_tree| end_tree());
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

/// Whether a child was ended before it could wait for its own children.
pub(super) fn may_have_left_orphans() -> bool {
    cfg!(unix) && (was_interrupted() || CHILD_WAS_KILLED.load(Ordering::SeqCst))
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
    let failure = || format!("cannot write in {}", std::env::temp_dir().display());
    let new_file = || tempfile::tempfile().with_context(failure);
    let (mut stdout, mut stderr) = (new_file()?, new_file()?);
    let mut command = command.into();
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut running = Running::start(command)?;
    let status = match limit {
        Some(limit) => running.0.wait_timeout(limit)?,
        None => Some(running.0.wait()?),
    };
    drop(running);
    let text = |file: &mut std::fs::File| -> Result<String> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        // On a full disk the child's output is cut short, and it may not even notice.
        file.write_all(b"\n").with_context(failure)?;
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
        let failure = format!("cannot start {}", command.get_program().display());
        command.stdin(Stdio::null());
        let (child, end_tree) = spawn(command.into()).context(failure)?;
        children().insert(child.id(), end_tree);
        Ok(Self(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let end_tree = children().remove(&self.0.id());
        let status = self.0.try_wait();
        if !matches!(status, Ok(Some(status)) if status.code().is_some()) {
            CHILD_WAS_KILLED.store(true, Ordering::SeqCst);
        }
        if let (Ok(None), Some(end_tree)) = (status, end_tree) {
            end_tree();
            let _ = self.0.wait_timeout(Duration::from_secs(1));
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
}

/// A session of its own lets one signal reach the child's children too. A session has no terminal,
/// so a prompt fails at once, where a mere process group would be stopped at the prompt for ever.
#[cfg(unix)]
fn spawn(mut command: CommandWrap) -> io::Result<(Child, EndTree)> {
    let child = unwrapped(command.wrap(process_wrap::std::ProcessSession).spawn()?);
    let group = child.id().cast_signed();
    // SAFETY: `killpg` takes no pointers, and the group is the child's own.
    Ok((child, Box::new(move || _ = unsafe { libc::killpg(group, libc::SIGTERM) })))
}

/// Windows ends a job's processes when its last handle closes, which happens however the tool ends.
#[cfg(windows)]
fn spawn(mut command: CommandWrap) -> io::Result<(Child, EndTree)> {
    use process_wrap::std::{JobObject, JobObjectChild, KillOnDrop};

    let child = command.wrap(KillOnDrop).wrap(JobObject).spawn()?;
    let in_job = (&*child as &dyn Any).downcast_ref::<JobObjectChild>();
    let job = in_job.expect("the last wrapper is the outermost").job_handle().clone();
    Ok((unwrapped(child), Box::new(move || _ = job.terminate(1))))
}

/// The wrappers would wait for every descendant, and some are daemons, such as MSVC's `mspdbsrv`.
fn unwrapped(mut child: Box<dyn ChildWrapper>) -> Child {
    while !(&*child as &dyn Any).is::<Child>() {
        child = child.into_inner();
    }
    *(child as Box<dyn Any>).downcast().expect("the loop ends at a `Child`")
}
