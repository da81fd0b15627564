//! An in-order stream: a list of jobs, and a thread while there are any.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use enq_backend::{BoxError, HostJob, Priority, Result, spin_briefly};

use crate::priority::Priorities;

/// Enqueuing waits at this many pending jobs, as a GPU's driver does at about a thousand.
const PENDING_JOBS: u64 = 16_384;
/// How long a stream without jobs keeps its thread.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Stream {
    priority: Priority,
    priorities: Arc<Priorities>,
    state: Mutex<State>,
    /// Copies of the state's two counts, for threads that spin. They order nothing.
    enqueued: AtomicU64,
    finished: AtomicU64,
    arrived: Condvar,
    advanced: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    enqueued: u64,
    finished: u64,
    /// The smallest value of `finished` that some thread is waiting for.
    awaited: Option<u64>,
    thread: Thread,
    closed: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Thread {
    #[default]
    None,
    Busy,
    Asleep,
}

pub(crate) enum Job {
    Work(HostJob),
    Wait(Position),
}

/// The place in a stream behind its first `jobs` jobs.
#[derive(Clone)]
pub(crate) struct Position {
    stream: Arc<Stream>,
    jobs: u64,
}

impl Stream {
    pub(crate) fn new(priority: Priority, priorities: Arc<Priorities>) -> Arc<Self> {
        Arc::new(Self {
            priority,
            priorities,
            state: Mutex::default(),
            enqueued: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            arrived: Condvar::new(),
            advanced: Condvar::new(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn end(self: &Arc<Self>) -> Position {
        Position { stream: self.clone(), jobs: self.state().enqueued }
    }

    pub(crate) fn is_idle(&self) -> bool {
        let state = self.state();
        state.finished == state.enqueued
    }

    /// Adds `job`, which must not unwind, and starts the stream's thread if there is none.
    pub(crate) fn enqueue(self: &Arc<Self>, job: Job) -> Result<()> {
        let mut state = self.state();
        if state.enqueued - state.finished >= PENDING_JOBS {
            // Wait until several jobs have finished, so that not every one of them wakes the
            // submitter.
            let target = state.finished + 64;
            state = self.wait_for(state, target);
        }
        if state.thread == Thread::None {
            let stream = self.clone();
            let builder = std::thread::Builder::new().name("enq-stream".into()).stack_size(8 << 20);
            builder.spawn(move || stream.work()).map_err(|error| {
                BoxError::from(format!(
                    "a CPU stream could not start its thread: {error}. Use fewer queues"
                ))
            })?;
        }
        state.jobs.push_back(job);
        state.enqueued += 1;
        let (enqueued, thread) =
            (state.enqueued, std::mem::replace(&mut state.thread, Thread::Busy));
        drop(state);
        self.enqueued.fetch_max(enqueued, Relaxed);
        if thread == Thread::Asleep {
            self.arrived.notify_one();
        }
        Ok(())
    }

    /// Makes the stream's thread end as soon as it has no job.
    pub(crate) fn close(&self) {
        self.state().closed = true;
        self.arrived.notify_one();
    }

    fn wait_for<'a>(&self, mut state: MutexGuard<'a, State>, jobs: u64) -> MutexGuard<'a, State> {
        while state.finished < jobs {
            state.awaited = Some(state.awaited.map_or(jobs, |least| least.min(jobs)));
            state = self.advanced.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        state
    }

    fn work(&self) {
        let mut state = self.state();
        loop {
            if state.jobs.is_empty() {
                state.thread = Thread::Asleep;
                let waited = self.arrived.wait_timeout_while(state, IDLE_TIMEOUT, |state| {
                    state.jobs.is_empty() && !state.closed
                });
                state = waited.unwrap_or_else(PoisonError::into_inner).0;
            }
            let Some(job) = state.jobs.pop_front() else {
                state.thread = Thread::None;
                state.jobs.shrink_to_fit();
                return;
            };
            drop(state);
            match job {
                Job::Work(work) => self.priorities.run(self.priority, work),
                Job::Wait(position) => position.wait(),
            }
            state = self.state();
            state.finished += 1;
            let finished = state.finished;
            if state.awaited.take_if(|least| *least <= finished).is_some() {
                self.advanced.notify_all();
            }
            if state.jobs.is_empty() {
                drop(state);
                self.finished.store(finished, Relaxed);
                spin_briefly(|| self.enqueued.load(Relaxed) > finished);
                state = self.state();
            } else {
                self.finished.store(finished, Relaxed);
            }
        }
    }
}

impl Position {
    pub(crate) fn is_reached(&self) -> bool {
        self.stream.state().finished >= self.jobs
    }

    pub(crate) fn wait(&self) {
        spin_briefly(|| self.stream.finished.load(Relaxed) >= self.jobs);
        drop(self.stream.wait_for(self.stream.state(), self.jobs));
    }
}
