//! Sharing a job between the cores.
//!
//! faer's products must run [inside](shared) the compute pool. Other jobs are often shorter than that hand-over,
//! so their own thread posts their [`Parts`] for the pool's threads that are still awake.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use smallvec::SmallVec;

/// How long the pool's threads stay awake for the next job, in microseconds. Waking them can take
/// half as long as a large `gemv`, and solvers call one after another.
const SPIN: u64 = 300;
/// The longest that a thread spins without a break. It may have interrupted another job to do so.
const MAX_SPIN: u64 = 2000;
/// The least memory traffic of a part, which takes a few microseconds. A job has one part, or at least four.
/// A debug build is slower for each byte, and so its tests divide their small jobs too.
const PART_BYTES: usize = if cfg!(debug_assertions) { 512 } else { 96 << 10 };
/// A job with this much traffic repays waking the threads by itself.
const WAKING_BYTES: usize = 4 << 20;
/// One with this much does if it follows another.
const REPEATED_WAKING_BYTES: usize = 384 << 10;
/// One for each bit of [`Posted::taken`].
const MOST_PARTS: usize = 64;

/// The time until which the threads stay awake, on the clock of [`now`].
static AWAKE_UNTIL: AtomicU64 = AtomicU64::new(0);
/// When they were last woken.
static WOKEN_AT: AtomicU64 = AtomicU64::new(0);
/// The threads that are in [`spin`].
static SPINNING: AtomicUsize = AtomicUsize::new(0);

/// Whether some thread is using [`POSTED`].
static IS_POSTING: AtomicBool = AtomicBool::new(false);
/// The job that threads may help with, or null.
static POSTED: AtomicPtr<Posted<'static>> = AtomicPtr::new(ptr::null_mut());
/// It changes with each job that is posted.
static POSTS: AtomicUsize = AtomicUsize::new(0);
/// The threads that may be looking at the posted job.
static HELPERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_SPINNING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` on the compute pool.
pub(super) fn shared<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    AWAKE_UNTIL.store(now() + MAX_SPIN, Relaxed);
    enq_cpu::on_compute_pool(|| {
        let result = work();
        if rayon::current_thread_index().is_some() && rayon::current_num_threads() > 1 {
            AWAKE_UNTIL.store(now() + SPIN, Relaxed);
            WOKEN_AT.store(now(), Relaxed);
            rayon::spawn_broadcast(|thread| spin(thread.index()));
        }
        result
    })
}

/// The threads of the compute pool.
pub(super) fn threads() -> usize {
    static THREADS: OnceLock<usize> = OnceLock::new();
    match THREADS.get() {
        Some(&threads) => threads,
        // No lock is held meanwhile, because the pool's own threads ask too.
        None => {
            let threads = enq_cpu::on_compute_pool(rayon::current_num_threads);
            *THREADS.get_or_init(|| threads)
        }
    }
}

/// How a job is divided. That depends on its size and the number of threads alone, so its bits repeat.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    pub(super) count: usize,
    bytes: usize,
}

impl Parts {
    /// For a job that takes about as long as moving so many `bytes` through a cache, and can have `most` parts.
    #[inline]
    pub(super) fn new(bytes: usize, most: usize) -> Self {
        let wanted = if bytes < 4 * PART_BYTES { 1 } else { (bytes / PART_BYTES).min(most) };
        Self { count: if wanted > 1 { wanted.min(threads()).min(MOST_PARTS) } else { 1 }, bytes }
    }

    /// The share of `0..len` that `part` has. Long shares start at multiples of 16, and so on new cache lines.
    #[inline]
    pub(super) fn range(self, part: usize, len: usize) -> Range<usize> {
        if self.count == 1 {
            return 0..len;
        }
        let each = len.div_ceil(self.count);
        let each = if each > 128 { each.next_multiple_of(16) } else { each };
        len.min(part * each)..len.min((part + 1) * each)
    }

    /// Calls `work` for each part. It must not give faer anything that [is worth sharing](enq_faer::is_worth_sharing),
    /// since a part may run inside the pool or outside it.
    #[inline]
    pub(super) fn for_each(self, work: &(dyn Fn(usize) + Sync)) {
        if self.count == 1 { work(0) } else { in_parts(self, work) }
    }

    /// The same, with the results in their order.
    pub(super) fn map<R: Send>(self, work: &(dyn Fn(usize) -> R + Sync)) -> SmallVec<[R; 1]> {
        if self.count == 1 {
            return SmallVec::from_buf([work(0)]);
        }
        let results: Vec<_> = (0..self.count).map(|_| Mutex::new(None)).collect();
        self.for_each(&|part| {
            let result = work(part);
            *results[part].lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
        });
        results.into_iter().filter_map(|result| result.into_inner().ok().flatten()).collect()
    }
}

/// A job whose parts any thread may take.
struct Posted<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    parts: usize,
    /// A bit for each part that has been taken.
    taken: AtomicU64,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Posted<'_> {
    /// Runs the parts that nobody has taken, from `first` on. A thread that always starts at the same one finds
    /// its data in its own cache.
    fn help(&self, first: usize) {
        for part in (first..self.parts).chain(0..first.min(self.parts)) {
            let is_free = |taken: u64| taken >> part & 1 == 0;
            if is_free(self.taken.load(Relaxed))
                && is_free(self.taken.fetch_or(1 << part, Relaxed))
                && let Err(panic) = catch_unwind(AssertUnwindSafe(|| (self.work)(part)))
            {
                *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            }
        }
    }
}

/// This thread works too, and waits only for parts that another has begun.
fn in_parts(parts: Parts, work: &(dyn Fn(usize) + Sync)) {
    let start = now();
    let least =
        if start < AWAKE_UNTIL.load(Relaxed) { REPEATED_WAKING_BYTES } else { WAKING_BYTES };
    let are_asleep = SPINNING.load(Relaxed) < parts.count && start > WOKEN_AT.load(Relaxed) + SPIN;
    let is_outside = rayon::current_thread_index().is_none();
    if are_asleep && is_outside && parts.bytes >= least {
        shared(|| ());
    }
    if IS_POSTING.swap(true, SeqCst) {
        return (0..parts.count).for_each(work);
    }
    let job =
        Posted { work, parts: parts.count, taken: AtomicU64::new(0), panic: Mutex::new(None) };
    AWAKE_UNTIL.store(start + MAX_SPIN, Relaxed);
    POSTED.store(ptr::from_ref(&job).cast_mut().cast(), SeqCst);
    POSTS.fetch_add(1, SeqCst);
    job.help(0);
    POSTED.store(ptr::null_mut(), SeqCst);
    while HELPERS.load(SeqCst) > 0 {
        std::thread::yield_now();
    }
    IS_POSTING.store(false, SeqCst);
    AWAKE_UNTIL.store(now() + SPIN, Relaxed);
    if let Some(panic) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
        resume_unwind(panic);
    }
}

/// Runs whatever comes to the pool or is posted, without sleeping in between.
fn spin(thread: usize) {
    if IS_SPINNING.replace(true) {
        return;
    }
    SPINNING.fetch_add(1, Relaxed);
    let (latest, mut seen) = (now() + MAX_SPIN, 0);
    loop {
        let posts = POSTS.load(SeqCst);
        // The thread that posts a job takes the place of the pool's first.
        if posts != seen && thread > 0 {
            seen = posts;
            HELPERS.fetch_add(1, SeqCst);
            // SAFETY: a job outlives its post and every helper that was counted before the post was withdrawn.
            let posted = unsafe { POSTED.load(SeqCst).as_ref() };
            if let Some(job) = posted.filter(|job| thread < job.parts) {
                job.help(thread);
            }
            HELPERS.fetch_sub(1, SeqCst);
        } else if now() >= AWAKE_UNTIL.load(Relaxed).min(latest) {
            break;
        } else if rayon::yield_now() != Some(rayon::Yield::Executed) {
            std::thread::yield_now();
        }
    }
    SPINNING.fetch_sub(1, Relaxed);
    IS_SPINNING.set(false);
}

fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_micros() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_runs_once_while_several_threads_post_jobs() {
        let post = |poster: usize| {
            for round in 0..200 {
                let parts = Parts { count: 2 + (round + poster) % 9, bytes: WAKING_BYTES };
                let runs: Vec<_> = (0..parts.count).map(|_| AtomicUsize::new(0)).collect();
                let results = parts.map(&|part| part + 100 * runs[part].fetch_add(1, Relaxed));
                assert_eq!(results[..], Vec::from_iter(0..parts.count));
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|poster| _ = scope.spawn(move || post(poster))));
    }
}
