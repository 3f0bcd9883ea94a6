//! Runs long jobs on a fixed number of threads.
//!
//! rayon does not suit jobs that use rayon themselves: a thread that waits would start another job.

use std::num::NonZeroUsize;
use std::sync::{Mutex, OnceLock};
use std::thread;

use anyhow::Result;

/// Starts the jobs in their order, and returns their results in that order. After a failure no
/// further job starts.
pub fn map<'a, Job: Sync, Done: Send + Sync>(
    threads: NonZeroUsize,
    jobs: &'a [Job],
    work: impl Fn(&'a Job) -> Result<Done> + Sync,
) -> Result<Vec<Done>> {
    let results = Vec::from_iter(jobs.iter().map(|_| OnceLock::new()));
    let queue = Mutex::new(jobs.iter().zip(&results));
    let next = || queue.lock().expect("no holder can panic").next();
    let first_error = OnceLock::new();
    thread::scope(|scope| {
        for _ in 0..threads.get().min(jobs.len()) {
            scope.spawn(|| {
                while first_error.get().is_none()
                    && let Some((job, result)) = next()
                {
                    match work(job) {
                        Ok(done) => result.get_or_init(|| done),
                        Err(error) => return drop(first_error.set(error)),
                    };
                }
            });
        }
    });
    match first_error.into_inner() {
        Some(error) => Err(error),
        None => Ok(results.into_iter().filter_map(OnceLock::into_inner).collect()),
    }
}

pub fn cores() -> NonZeroUsize {
    thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}
