//! Work on several threads whose results are used in order, in bounded memory.

use std::num::NonZeroUsize;
use std::thread;

use pariter::ParallelMapBuilder;

/// Packing with this many threads and a full queue stays within 256 MB of memory.
const MOST_THREADS: usize = 32;
/// How far the threads may run ahead of the oldest unfinished job.
const QUEUE_LENGTH: usize = 48;

/// Runs `work` on every job, and gives `consume` the results in the order of the jobs.
pub fn map<Job: Send, Done: Send, Output>(
    threads: NonZeroUsize,
    jobs: impl Iterator<Item = Job> + Send,
    work: impl Fn(Job) -> Done + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = Done>) -> Output,
) -> Output {
    let threads = threads.get().min(MOST_THREADS);
    thread::scope(|scope| {
        let pool = ParallelMapBuilder::new(jobs).threads(threads).buffer_size(QUEUE_LENGTH);
        consume(&mut pool.with_scoped(scope, &work))
    })
}

pub fn cores() -> NonZeroUsize {
    thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}
