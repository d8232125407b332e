//! Runs independent jobs on a few threads, each with buffers of its own that it reuses.

use std::sync::{Mutex, PoisonError};

/// Applies `work` to each job and gives the results in the order of the jobs. There is one thread for each of
/// `workers`, the caller's among them, so a single worker starts none.
pub fn map<Worker: Send, Job: Send, Output: Send>(
    workers: &mut [Worker],
    jobs: Vec<Job>,
    work: impl Fn(&mut Worker, Job) -> Output + Sync,
) -> Vec<Output> {
    map_weighted(workers, jobs, |_| 0, work)
}

/// The same, but several threads start with the heaviest jobs, so that none is left to do one of those alone.
pub fn map_weighted<Worker: Send, Job: Send, Output: Send>(
    workers: &mut [Worker],
    jobs: Vec<Job>,
    weight: impl Fn(&Job) -> usize,
    work: impl Fn(&mut Worker, Job) -> Output + Sync,
) -> Vec<Output> {
    let threads = workers.len().min(jobs.len().max(1));
    let (own, others) = workers[..threads].split_first_mut().expect("there is at least one worker");
    if others.is_empty() {
        return jobs.into_iter().map(|job| work(own, job)).collect();
    }
    let mut jobs: Vec<_> = jobs.into_iter().enumerate().collect();
    jobs.sort_by_cached_key(|(_, job)| std::cmp::Reverse(weight(job)));
    let queue = Mutex::new(jobs.into_iter());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = |worker: &mut Worker| -> Vec<(usize, Output)> {
        std::iter::from_fn(next).map(|(position, job)| (position, work(worker, job))).collect()
    };
    let mut outputs = std::thread::scope(|scope| {
        let handles: Vec<_> = others.iter_mut().map(|worker| scope.spawn(|| drain(worker))).collect();
        let mut outputs = drain(own);
        for handle in handles {
            outputs.extend(handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        outputs
    });
    outputs.sort_unstable_by_key(|&(position, _)| position);
    outputs.into_iter().map(|(_, output)| output).collect()
}
