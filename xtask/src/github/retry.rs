//! Sends a request under the retry policy, and gives up a connection that has stalled.

use std::fmt::Display;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::GitHub;
use crate::host::retry::{Kind, POLL_INTERVAL};

impl GitHub {
    /// `action` completes "cannot ...".
    pub fn retry<T>(&self, action: impl Display, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        self.policy.run(action, attempt)
    }

    /// Sends one request, and gives it up when its [`Watchdog`] has gone unfed for too long.
    ///
    /// reqwest's own time limits cannot tell a long upload from a stalled one.
    pub(super) fn send<T>(&self, request: impl AsyncFnOnce(Watchdog) -> Result<T>) -> Result<T> {
        let limit = self.policy.stall_limit;
        let watchdog = Watchdog(Arc::new(Mutex::new(Instant::now())));
        self.runtime.block_on(async {
            let mut request = pin!(request(watchdog.clone()));
            while watchdog.silence() < limit {
                self.policy.check_wanted()?;
                if let Ok(outcome) = tokio::time::timeout(POLL_INTERVAL, &mut request).await {
                    return outcome;
                }
            }
            Err(Kind::Temporary.because(format!("the connection stalled for {limit:.0?}")))
        })
    }
}

/// Holds the time from which a connection counts as silent.
#[derive(Clone)]
pub(super) struct Watchdog(Arc<Mutex<Instant>>);

impl Watchdog {
    /// Reports that bytes have moved, and that no more are expected during `pause`.
    pub(super) fn feed(&self, pause: Duration) {
        *self.0.lock().expect("no holder can panic") = Instant::now() + pause;
    }

    fn silence(&self) -> Duration {
        self.0.lock().expect("no holder can panic").elapsed()
    }
}
