//! How long to wait, how often to try, and when to call a connection stalled.

use std::fmt::Display;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use backon::{BlockingRetryable, ExponentialBuilder};
use indicatif::HumanDuration;

use super::{Failure, GitHub, setting};
use crate::host::{console, process};
use crate::usage_error;

const ATTEMPTS: usize = 8;
const FIRST_WAIT: (&str, f64) = ("SD_XTASK_RETRY_SECONDS", 0.25);
const STALL_LIMIT: (&str, f64) = ("SD_XTASK_STALL_SECONDS", 30.0);
/// As a multiple of the first wait. GitHub asks for a minute after a rate limit that names no time.
const UNSTATED_RATE_LIMIT: u32 = 240;
/// As a multiple of the first wait. A new draft can take a moment to be listed.
const LISTING_DELAY: u32 = 8;
/// If GitHub asks for a longer wait, the run stops instead of blocking a runner.
const LONGEST_WAIT: Duration = Duration::from_secs(20 * 60);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct RetryPolicy {
    first_wait: Duration,
    stall_limit: Duration,
    /// A rate limit applies to the token, so every thread waits for it.
    quiet_until: Deadline,
    abandoned: AtomicBool,
}

impl RetryPolicy {
    pub(super) fn from_env() -> Result<Self> {
        Ok(Self {
            first_wait: seconds(FIRST_WAIT)?,
            stall_limit: seconds(STALL_LIMIT)?,
            quiet_until: Deadline::now(),
            abandoned: AtomicBool::new(false),
        })
    }

    fn check_wanted(&self) -> Result<()> {
        let is_wanted = !process::was_interrupted() && !self.abandoned.load(Ordering::SeqCst);
        ensure!(is_wanted, "interrupted");
        Ok(())
    }

    fn sleep_until(&self, deadline: &Deadline) -> Result<()> {
        while let Some(remaining) = deadline.remaining() {
            self.check_wanted()?;
            thread::sleep(remaining.min(POLL_INTERVAL));
        }
        self.check_wanted()
    }

    fn sleep(&self, duration: Duration) -> Result<()> {
        let deadline = Deadline::now();
        deadline.postpone(duration);
        self.sleep_until(&deadline)
    }

    /// Waits after a failure. `growing` doubles with each failure.
    fn back_off(&self, action: &impl Display, failure: &Failure, growing: Duration) {
        let wait = match failure {
            Failure::Unclear(_) => growing,
            Failure::RateLimited { wait: Some(wait), .. } => growing.max(*wait),
            Failure::RateLimited { wait: None, .. } => {
                LONGEST_WAIT.min(growing * UNSTATED_RATE_LIMIT)
            }
        };
        if matches!(failure, Failure::RateLimited { .. }) {
            self.quiet_until.postpone(wait);
        }
        console::note(format!("trying again to {action} in {wait:.1?}: {failure}"));
        // An interruption ends the wait, and the next attempt reports it.
        let _ = self.sleep(wait);
    }
}

impl GitHub {
    /// Repeats `attempt` for as long as it ends in a [`Failure`], within reason.
    ///
    /// `action` completes "cannot ...". What this returns is never a `Failure`, so that nested
    /// calls do not multiply their attempts.
    pub fn retry<T>(&self, action: impl Display, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let too_long = |failure: &Failure| match failure {
            Failure::RateLimited { wait, .. } => wait.filter(|&wait| wait > LONGEST_WAIT),
            Failure::Unclear(_) => None,
        };
        let waits =
            ExponentialBuilder::new().with_min_delay(self.policy.first_wait).without_max_delay();
        let outcome = attempt
            .retry(waits.with_max_times(ATTEMPTS - 1))
            .when(|error| error.downcast_ref().is_some_and(|failure| too_long(failure).is_none()))
            // How long to wait depends on the failure, which only `notify` is told.
            .sleep(drop)
            .notify(|error, growing| {
                error
                    .downcast_ref()
                    .into_iter()
                    .for_each(|failure| self.policy.back_off(&action, failure, growing))
            })
            .call();
        let failure = match outcome.map_err(anyhow::Error::downcast::<Failure>) {
            Ok(value) => return Ok(value),
            Err(Ok(failure)) => failure,
            Err(Err(error)) => return Err(error).context(format!("cannot {action}")),
        };
        let Some(wait) = too_long(&failure) else {
            bail!("cannot {action} at {} in {ATTEMPTS} attempts: {failure}", self.api_url);
        };
        let remedy = if self.token.is_none() { "set GITHUB_TOKEN or " } else { "" };
        bail!("cannot {action}: {failure}; {remedy}try again in {}", HumanDuration(wait))
    }

    /// Gives something that may just have been created the time to show in listings.
    pub fn wait_for_listings(&self) -> Result<()> {
        self.policy.sleep(self.policy.first_wait * LISTING_DELAY)
    }

    /// Ends every request and wait, on all threads and for good.
    pub fn abandon(&self) {
        self.policy.abandoned.store(true, Ordering::SeqCst);
    }

    /// Sends one request, and gives it up when its [`Watchdog`] has gone unfed for too long.
    ///
    /// reqwest's own time limits cannot tell a long upload from a stalled one.
    pub(super) fn send<T>(&self, request: impl AsyncFnOnce(Watchdog) -> Result<T>) -> Result<T> {
        self.policy.sleep_until(&self.policy.quiet_until)?;
        let limit = self.policy.stall_limit;
        let watchdog = Watchdog { limit, deadline: Deadline::now() };
        watchdog.feed();
        self.runtime.block_on(async {
            let mut request = pin!(request(watchdog.clone()));
            while watchdog.deadline.remaining().is_some() {
                self.policy.check_wanted()?;
                if let Ok(outcome) = tokio::time::timeout(POLL_INTERVAL, &mut request).await {
                    return outcome;
                }
            }
            Err(Failure::Unclear(format!("the connection stalled for {limit:.0?}")).into())
        })
    }
}

#[derive(Clone)]
pub(super) struct Watchdog {
    limit: Duration,
    deadline: Deadline,
}

impl Watchdog {
    /// Reports that bytes have moved.
    pub(super) fn feed(&self) {
        self.allow_silence(Duration::ZERO);
    }

    pub(super) fn allow_silence(&self, extra: Duration) {
        self.deadline.postpone(self.limit + extra);
    }
}

/// A time that is shared between threads, and can only be postponed.
#[derive(Clone)]
struct Deadline(Arc<Mutex<Instant>>);

impl Deadline {
    fn now() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    fn postpone(&self, from_now: Duration) {
        if let Ok(mut moment) = self.0.lock() {
            *moment = (Instant::now() + from_now).max(*moment);
        }
    }

    fn remaining(&self) -> Option<Duration> {
        self.0.lock().ok()?.checked_duration_since(Instant::now())
    }
}

fn seconds((name, default): (&str, f64)) -> Result<Duration> {
    const MOST: f64 = 3600.0;
    let Some(text) = setting(name) else { return Ok(Duration::from_secs_f64(default)) };
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= MOST);
    seconds.map(Duration::from_secs_f64).ok_or_else(|| {
        usage_error!(
            "{name} is {text:?}; expected seconds above 0 and up to {MOST}, such as {default}"
        )
    })
}
