//! What runs the work: the CPU backend's streams, which can be paused and lost.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use enq_backend::{Backend, MemoryKind, Priority, RawMarker, RawStream};

use crate::lock;
use crate::overlap::Unfinished;
use crate::work::Job;

/// For the CPU backend's results, which fail only if the host refuses a thread.
const HOST: &str = "the host carries the fake device";

pub(crate) struct Engine {
    cpu: Box<dyn Backend>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    pauses: usize,
    lost: bool,
}

/// While it lives, the device starts no work.
#[must_use = "the device goes on as soon as this is dropped"]
pub struct Pause(Arc<Engine>);

impl Engine {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { cpu: enq_cpu::backend(), state: Mutex::default(), changed: Condvar::new() })
    }

    pub(crate) fn pause(self: &Arc<Self>) -> Pause {
        lock(&self.state).pauses += 1;
        Pause(self.clone())
    }

    pub(crate) fn lose(&self) {
        lock(&self.state).lost = true;
        self.changed.notify_all();
    }

    pub(crate) fn is_lost(&self) -> bool {
        lock(&self.state).lost
    }

    fn run(&self, work: impl FnOnce()) {
        let paused = |state: &mut State| state.pauses > 0 && !state.lost;
        let state = self.changed.wait_while(lock(&self.state), paused);
        let lost = state.unwrap_or_else(PoisonError::into_inner).lost;
        if !lost && catch_unwind(AssertUnwindSafe(work)).is_err() {
            self.lose();
        }
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        lock(&self.0.state).pauses -= 1;
        self.0.changed.notify_all();
    }
}

pub(crate) struct Stream {
    engine: Arc<Engine>,
    raw: RawStream,
    /// What the last job that ran has left.
    unfinished: Arc<Mutex<Unfinished>>,
}

impl Stream {
    pub(crate) fn new(engine: &Arc<Engine>) -> Self {
        let raw = engine.cpu.create_stream(Priority::Normal).expect(HOST);
        Self { engine: engine.clone(), raw, unfinished: Arc::default() }
    }

    /// `job` is dropped before the stream passes it.
    pub(crate) fn enqueue(&self, job: Job) {
        let (engine, unfinished) = (self.engine.clone(), self.unfinished.clone());
        let work = move || {
            let ahead = std::mem::take(&mut *lock(&unfinished));
            *lock(&unfinished) = job(ahead);
        };
        // SAFETY: the stream is live, and `run` catches panics.
        unsafe { self.engine.cpu.enqueue_host(self.raw, Box::new(move || engine.run(work))) }
            .expect(HOST);
    }

    pub(crate) fn synchronize(&self) {
        // SAFETY: the stream is live.
        unsafe { self.engine.cpu.synchronize(self.raw) }.expect(HOST);
    }

    pub(crate) fn mark(&self, timed: bool) -> Mark {
        let raw = self.engine.cpu.create_marker(timed).expect(HOST);
        // SAFETY: the stream is live, and the marker is new.
        unsafe { self.engine.cpu.record(raw, self.raw) }.expect(HOST);
        Mark { engine: self.engine.clone(), raw, timed }
    }

    pub(crate) fn enqueue_wait(&self, mark: &Mark) {
        // SAFETY: both are live, and a mark has been recorded.
        unsafe { self.engine.cpu.enqueue_wait(self.raw, mark.raw) }.expect(HOST);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: this was its only owner.
        unsafe { self.engine.cpu.destroy_stream(self.raw) };
    }
}

/// One recording of an event.
pub(crate) struct Mark {
    engine: Arc<Engine>,
    raw: RawMarker,
    timed: bool,
}

impl Mark {
    pub(crate) fn is_reached(&self) -> bool {
        // SAFETY: it is live, and has been recorded.
        unsafe { self.engine.cpu.is_reached(self.raw) }.expect(HOST)
    }

    pub(crate) fn wait(&self) {
        // SAFETY: it is live, and has been recorded.
        unsafe { self.engine.cpu.wait(self.raw) }.expect(HOST);
    }

    /// `None` unless both are timed and reached.
    pub(crate) fn since(&self, start: &Self) -> Option<Duration> {
        let ready = [start, self].iter().all(|mark| mark.timed && mark.is_reached());
        // SAFETY: both are live, timed and reached.
        ready.then(|| unsafe { self.engine.cpu.elapsed(start.raw, self.raw) }.expect(HOST))
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        // SAFETY: this was its only owner.
        unsafe { self.engine.cpu.destroy_marker(self.raw) };
    }
}

/// Pending work holds the memory that it uses, so freeing that early is seen, and harmless.
pub(crate) struct Allocation {
    engine: Arc<Engine>,
    pub(crate) kind: MemoryKind,
    pub(crate) address: usize,
    pub(crate) bytes: usize,
}

impl Allocation {
    /// It is full of rubbish, as a GPU's may be.
    pub(crate) fn new(engine: &Arc<Engine>, kind: MemoryKind, bytes: usize) -> Option<Self> {
        let ptr = engine.cpu.allocate(kind, bytes).expect(HOST)?;
        // SAFETY: the memory is new, and that large.
        unsafe { ptr.write_bytes(0xA5, bytes) };
        Some(Self { engine: engine.clone(), kind, address: ptr.expose_provenance(), bytes })
    }

    pub(crate) fn ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it came from `allocate`, and no work holds it any more.
        unsafe { self.engine.cpu.free(self.kind, self.ptr(), self.bytes) };
    }
}
