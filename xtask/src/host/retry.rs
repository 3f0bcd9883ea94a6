//! The one policy for all that crosses a network: what is tried again, how often, and how soon.

use std::fmt::{self, Display};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanDuration;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use super::{console, process};
use crate::usage_error;

/// If a server asks for a longer wait, the run stops instead of blocking a runner.
const LONGEST_WAIT: Duration = Duration::from_mins(20);
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// An error that is worth another try. Every other error is final.
#[derive(Debug)]
pub struct Failure {
    pub kind: Kind,
    pub cause: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A server's error or a broken connection. The request may or may not have taken effect.
    Temporary,
    /// It may well be permanent, as when a program exits alike for every cause.
    Unexplained,
    /// A transfer broke off after it had brought new bytes.
    Advanced,
    /// With the wait that the server asks for, if it names one.
    RateLimited(Option<Duration>),
}

impl Kind {
    /// `None` for an HTTP status that another try would not change.
    pub fn of_reply(status: StatusCode, headers: &HeaderMap) -> Option<Self> {
        let is_temporary = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
        match requested_wait(headers) {
            Some(wait) if is_temporary || status == StatusCode::FORBIDDEN => {
                Some(Self::RateLimited(Some(wait)))
            }
            _ => is_temporary.then_some(Self::Temporary),
        }
    }

    pub fn because(self, cause: impl Display) -> anyhow::Error {
        Failure { kind: self, cause: cause.to_string() }.into()
    }
}

/// May be shared between threads.
pub struct Policy {
    pub first_wait: Duration,
    /// The longest silence of a connection. A slow transfer may take any time in all.
    pub stall_limit: Duration,
    /// A rate limit applies to the whole client, so every thread waits for its end.
    quiet_until: Mutex<Instant>,
    is_abandoned: AtomicBool,
    ignores_interrupts: AtomicBool,
}

impl Policy {
    pub fn from_env() -> Result<Self> {
        Ok(Self {
            first_wait: seconds("SD_XTASK_RETRY_SECONDS", 0.25)?,
            stall_limit: seconds("SD_XTASK_STALL_SECONDS", 30.0)?,
            quiet_until: Mutex::new(Instant::now()),
            is_abandoned: AtomicBool::new(false),
            ignores_interrupts: AtomicBool::new(false),
        })
    }

    /// Repeats `attempt` for as long as it ends in a [`Failure`], within reason.
    ///
    /// `action` completes "cannot ...". The error that this returns is never a `Failure`, so that
    /// nested calls do not multiply their attempts.
    pub fn run<T>(
        &self,
        action: impl Display,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let mut attempts = 0;
        loop {
            self.wait(Duration::ZERO)?;
            let Failure { kind, cause } = match attempt().map_err(anyhow::Error::downcast) {
                Ok(value) => return Ok(value),
                Err(Ok(failure)) => failure,
                Err(Err(error)) => return Err(error).context(format!("cannot {action}")),
            };
            attempts = if matches!(kind, Kind::Advanced) { 1 } else { attempts + 1 };
            let growing = self.first_wait * 2_u32.pow(attempts - 1);
            let (most_attempts, wait) = match kind {
                Kind::Temporary | Kind::Advanced => (8, growing),
                Kind::Unexplained => (3, growing * 4),
                Kind::RateLimited(Some(asked)) if asked > LONGEST_WAIT => {
                    bail!("cannot {action}: {cause}; try again in {}", HumanDuration(asked))
                }
                Kind::RateLimited(Some(asked)) => (8, growing.max(asked)),
                // GitHub asks for at least a minute after a rate limit that names no time.
                Kind::RateLimited(None) => (8, LONGEST_WAIT.min(growing * 240)),
            };
            ensure!(attempts < most_attempts, "cannot {action} in {attempts} attempts: {cause}");
            if matches!(kind, Kind::RateLimited(_)) {
                let mut quiet_until = self.quiet_until.lock().expect("no holder can panic");
                *quiet_until = (Instant::now() + wait).max(*quiet_until);
            }
            self.check_wanted()?;
            console::note(format!("trying again to {action} in {wait:.1?}: {cause}"));
            self.wait(wait)?;
        }
    }

    /// Waits so long, and also until any rate limit has ended.
    pub fn wait(&self, duration: Duration) -> Result<()> {
        let end = Instant::now() + duration;
        loop {
            self.check_wanted()?;
            let end = end.max(*self.quiet_until.lock().expect("no holder can panic"));
            match end.checked_duration_since(Instant::now()) {
                Some(remaining) => thread::sleep(remaining.min(POLL_INTERVAL)),
                None => return Ok(()),
            }
        }
    }

    pub fn check_wanted(&self) -> Result<()> {
        let is_interrupted =
            process::was_interrupted() && !self.ignores_interrupts.load(Ordering::SeqCst);
        ensure!(!is_interrupted && !self.is_abandoned.load(Ordering::SeqCst), "interrupted");
        Ok(())
    }

    /// Ends every request and wait, on all threads and for good.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Ordering::SeqCst);
    }

    /// Lets `work` go on in the moment that the tool has left after Ctrl-C or a cancelled job.
    pub fn uninterrupted<T>(&self, work: impl FnOnce() -> T) -> T {
        self.ignores_interrupts.store(true, Ordering::SeqCst);
        let outcome = work();
        self.ignores_interrupts.store(false, Ordering::SeqCst);
        outcome
    }
}

fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let end = match text("retry-after") {
        Some(seconds) if let Ok(seconds) = seconds.parse() => {
            return Some(Duration::from_secs(seconds));
        }
        Some(date) => DateTimeParser::new().parse_timestamp(date).ok()?,
        None if text("x-ratelimit-remaining")? == "0" => {
            Timestamp::from_second(text("x-ratelimit-reset")?.parse().ok()?).ok()?
        }
        None => return None,
    };
    Some(Timestamp::now().duration_until(end).try_into().unwrap_or_default())
}

fn seconds(variable: &str, default: f64) -> Result<Duration> {
    const MOST: f64 = 3600.0;
    let text = env::var(variable).unwrap_or_default();
    match text.trim().parse() {
        Ok(seconds) if seconds > 0.0 && seconds <= MOST => Ok(Duration::from_secs_f64(seconds)),
        _ if text.trim().is_empty() => Ok(Duration::from_secs_f64(default)),
        _ => Err(usage_error!(
            "{variable} is {text:?}; expected seconds above 0 and up to {MOST}, such as {default}"
        )),
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.cause)
    }
}

impl std::error::Error for Failure {}
