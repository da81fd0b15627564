//! Runs futures: on the runtime's threads, or on a thread that blocks for one.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use crate::sync::{Condvar, Mutex};

type BoxFuture = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Runs `future` on the runtime's threads. It may block; while it is pending it takes no thread.
pub(crate) fn spawn_future(future: impl Future<Output = ()> + Send + 'static) {
    Arc::new(Task(Mutex::new(State::Asleep(Box::pin(future))))).wake();
}

struct Task(Mutex<State>);

enum State {
    Asleep(BoxFuture),
    /// Being polled, or finished.
    Running,
    /// Woken while being polled.
    Woken,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let mut state = self.0.lock();
        match std::mem::replace(&mut *state, State::Running) {
            State::Asleep(future) => {
                drop(state);
                super::spawn(move || self.run(future));
            }
            State::Running | State::Woken => *state = State::Woken,
        }
    }
}

impl Task {
    fn run(self: Arc<Self>, mut future: BoxFuture) {
        let waker = Waker::from(self.clone());
        while future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            let mut state = self.0.lock();
            if matches!(*state, State::Running) {
                *state = State::Asleep(future);
                return;
            }
            *state = State::Running;
        }
    }
}

/// Blocks this thread until `future` is ready, or until `deadline`.
pub(crate) fn block_on<F: Future>(future: F, deadline: Option<Instant>) -> Option<F::Output> {
    let signal = Arc::new(Signal::default());
    let waker = Waker::from(signal.clone());
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        if !cfg!(loom) {
            enq_backend::spin_briefly(|| signal.is_woken_soon.load(Relaxed));
            signal.is_woken_soon.store(false, Relaxed);
        }
        let mut woken = signal.woken.lock();
        while !std::mem::take(&mut *woken) {
            let left = match deadline {
                Some(deadline) => Some(deadline.checked_duration_since(Instant::now())?),
                None => None,
            };
            woken = signal.changed.wait(woken, left);
        }
    }
}

#[derive(Default)]
struct Signal {
    woken: Mutex<bool>,
    /// A hint of `woken` that takes no lock.
    is_woken_soon: std::sync::atomic::AtomicBool,
    changed: Condvar,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.woken.lock() = true;
        self.is_woken_soon.store(true, Relaxed);
        self.changed.notify_one();
    }
}
