//! Child processes that end when the tool does.
//!
//! Commands are written with `xshell::cmd!` and run here, which adds what xshell lacks: time
//! limits, streamed output and Ctrl-C.

use std::io::{self, BufRead, BufReader, Read, Seek, Write};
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
static CHILD_WAS_KILLED: AtomicBool = AtomicBool::new(false);
static CHILDREN: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// Passes Ctrl-C and termination on to the children, and gives the tool a moment to unwind.
pub fn handle_interrupts() -> Result<()> {
    #[cfg(windows)]
    end_children_with_the_tool().context("cannot create a job object for child processes")?;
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
        // A session of its own lets one signal reach the child's children too. It has no terminal, so
        // a prompt fails at once, where a mere process group would be stopped at it for ever.
        #[cfg(unix)]
        // SAFETY: `setsid` may be called between fork and exec, and nothing is allocated.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || match libc::setsid() {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            })
        };
        let child = (command.stdin(Stdio::null()).spawn())
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        CHILDREN.lock().iter_mut().for_each(|children| children.push(child.id()));
        Ok(Self(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let id = self.0.id();
        let status = self.0.try_wait();
        if !matches!(status, Ok(Some(status)) if status.code().is_some()) {
            CHILD_WAS_KILLED.store(true, Ordering::SeqCst);
        }
        if matches!(status, Ok(None)) {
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

/// Joins a job object, as all later children then do. Windows ends a job's processes when its last
/// handle closes, which happens however the tool ends.
#[cfg(windows)]
fn end_children_with_the_tool() -> io::Result<()> {
    use windows_sys::Win32::System::JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
        SetInformationJobObject,
    };
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE as _;
    let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: `limits` is the structure of that class, and the job's handle is never closed.
    let is_joined = unsafe {
        let job = CreateJobObjectW(std::ptr::null(), std::ptr::null());
        !job.is_null()
            && SetInformationJobObject(job, class, (&raw const limits).cast(), size) != 0
            && AssignProcessToJobObject(job, GetCurrentProcess()) != 0
    };
    if is_joined { Ok(()) } else { Err(io::Error::last_os_error()) }
}
