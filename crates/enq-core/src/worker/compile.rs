//! Runs compilations on the runtime's threads, so that no submitter waits for them.

use std::collections::VecDeque;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::available_parallelism;
use std::time::Duration;

use super::{Job, catch_panic, is_forked};

/// The longest that an exit waits for the compilations that are running.
const EXIT_TIMEOUT: Duration = Duration::from_secs(60);
/// The most jobs that wait for a thread.
const MAX_WAITING: usize = 4096;

/// Two threads compile if that leaves the program most of the cores, and otherwise one.
static MAX_THREADS: LazyLock<usize> =
    LazyLock::new(
        || if available_parallelism().is_ok_and(|cores| cores.get() > 4) { 2 } else { 1 },
    );

struct Backlog {
    jobs: VecDeque<Job>,
    threads: usize,
    is_exiting: bool,
}

static BACKLOG: Mutex<Backlog> =
    Mutex::new(Backlog { jobs: VecDeque::new(), threads: 0, is_exiting: false });
static THREAD_ENDED: Condvar = Condvar::new();

fn backlog() -> MutexGuard<'static, Backlog> {
    BACKLOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `job` on a runtime thread, after the jobs that came before it have started. It is dropped
/// without running if too many are waiting, or if the process exits first.
pub(crate) fn compile(job: impl FnOnce() + Send + 'static) {
    if is_forked() {
        return std::mem::forget(job);
    }
    let mut backlog = backlog();
    if backlog.is_exiting || backlog.jobs.len() >= MAX_WAITING {
        return;
    }
    backlog.jobs.push_back(Box::new(job));
    if backlog.threads < *MAX_THREADS {
        backlog.threads += 1;
        drop(backlog);
        super::spawn(run_jobs);
    }
}

fn run_jobs() {
    let mut state = backlog();
    while let Some(job) = state.jobs.pop_front() {
        drop(state);
        catch_panic(job);
        state = backlog();
    }
    state.threads -= 1;
    THREAD_ENDED.notify_all();
}

/// Drops the jobs that have not started, refuses new ones, and waits for those that are running. A
/// compiler crashes if the exit tears it down under a thread, and it cannot be interrupted.
pub(crate) fn finish_compiling() {
    let mut state = backlog();
    state.is_exiting = true;
    let waiting = std::mem::take(&mut state.jobs);
    drop(state);
    drop(waiting);
    drop(THREAD_ENDED.wait_timeout_while(backlog(), EXIT_TIMEOUT, |state| state.threads > 0));
}
