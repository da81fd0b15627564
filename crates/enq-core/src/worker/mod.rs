//! The runtime's own threads: they run host tasks, watch for completion and destroy things.

mod copy;
mod exit;
mod fork;
mod task;
#[cfg(not(loom))]
mod threads;

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

pub(crate) use copy::copy_bytes;
pub(crate) use exit::{outside_driver, run_before_library_teardown};
pub(crate) use fork::{is_forked, refuse_if_forked, watch_for_forks};
pub(crate) use task::{block_on, spawn_future};
#[cfg(not(loom))]
pub(crate) use threads::{spawn, start};

use crate::scope::contain;

type Job = Box<dyn FnOnce() + Send>;

#[cfg(loom)]
pub(crate) fn start() -> crate::Result<()> {
    Ok(())
}

#[cfg(loom)]
pub(crate) fn spawn(job: impl FnOnce() + Send + 'static) {
    loom::thread::spawn(job);
}

/// Runs `job`, which destroys something, off this thread: vendors' destructors wait for the whole
/// device. Such jobs run one at a time, in order, so they never take more than one thread.
pub(crate) fn destroy(job: impl FnOnce() + Send + 'static) {
    /// `None` while no thread is at work on it.
    static WAITING: Mutex<Option<VecDeque<Job>>> = Mutex::new(None);
    let waiting = || WAITING.lock().unwrap_or_else(PoisonError::into_inner);
    if cfg!(loom) {
        return job();
    } else if is_forked() {
        return std::mem::forget(job);
    }

    let mut jobs = waiting();
    let running = jobs.is_some();
    jobs.get_or_insert_default().push_back(Box::new(job));
    drop(jobs);
    if running {
        return;
    }
    spawn(move || {
        loop {
            let mut jobs = waiting();
            let Some(job) = jobs.as_mut().and_then(VecDeque::pop_front) else {
                *jobs = None;
                return;
            };
            drop(jobs);
            exit::stop_if_exiting();
            contain(job);
        }
    });
}

pub(crate) use exit::stop_if_exiting;
