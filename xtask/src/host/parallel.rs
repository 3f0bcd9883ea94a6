//! Work on several threads whose results are used in order, in bounded memory.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::thread;

/// With a chunk each in hand and in the queue, this many threads stay within 256 MB.
const MOST_THREADS: usize = 32;
/// How far the threads may run ahead of the oldest unfinished job.
const QUEUE_LENGTH: usize = 48;

/// Runs `work` on every job, and gives `consume` the results in the order of the jobs.
///
/// Jobs that have not started when `consume` returns are dropped.
pub fn map<Job, Done: Send, Output>(
    threads: NonZeroUsize,
    jobs: impl Iterator<Item = Job> + Send,
    work: impl Fn(Job) -> Done + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = Done>) -> Output,
) -> Output {
    let (jobs, work) = (&Mutex::new(jobs), &work);
    thread::scope(|scope| {
        let (queue, places) = mpsc::sync_channel::<Receiver<Done>>(QUEUE_LENGTH);
        for queue in vec![queue; threads.get().min(MOST_THREADS)] {
            // A job and its place in the queue are taken under one lock, which fixes the order.
            let take_job = move || {
                let mut jobs = jobs.lock().ok()?;
                let job = jobs.next()?;
                let (reply, place) = mpsc::sync_channel(1);
                queue.send(place).ok()?;
                Some((job, reply))
            };
            scope.spawn(move || {
                while let Some((job, reply)) = take_job() {
                    // An error only says that the consumer has left.
                    let _ = reply.send(work(job));
                }
            });
        }
        consume(&mut places.into_iter().map(|place| place.recv().expect("a worker panicked")))
    })
}

pub fn cores() -> NonZeroUsize {
    thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}
