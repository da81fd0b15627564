//! Room for kernels whose variables are too large for the stack of a pool's thread.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use enq_core::BoxError;

use super::{HostLaunch, HostPlan};

/// The most that the values of a kernel may add up to, as the IR counts them.
pub(crate) const MAX_PRIVATE_BYTES: usize = 256 << 20;
/// Unoptimised code keeps a value in several temporaries, and a frame holds the body more than once.
const COPIES: usize = 16;
/// What a kernel may use of a stack that enq did not size for it.
const SHARED_STACK: usize = 1 << 20;
/// The stack of a thread that enq starts, beyond what the kernel's values need.
const BASE_STACK: usize = 8 << 20;

impl HostPlan {
    fn stack_bytes(&self) -> usize {
        self.private_bytes * COPIES
    }

    /// Whether the kernel can run on any thread, the caller's too.
    pub(super) fn fits_default_stack(&self) -> bool {
        self.stack_bytes() <= SHARED_STACK
    }
}

impl HostLaunch<'_> {
    /// Calls `work` for each index below `count`, on the device's cores.
    pub(super) fn for_each(
        &self,
        count: usize,
        work: &(dyn Fn(usize) + Sync),
    ) -> Result<(), BoxError> {
        if self.plan.fits_default_stack() {
            self.cores.for_each(count, work);
            return Ok(());
        }
        let claimed = AtomicUsize::new(0);
        let next = || Some(claimed.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < count);
        self.on_threads(self.cores.count().min(count), &|_| std::iter::from_fn(next).for_each(work))
    }

    /// Runs `work` for each index on a thread of its own, or for none if there are not enough threads.
    pub(super) fn on_threads(
        &self,
        count: usize,
        work: &(dyn Fn(usize) + Sync),
    ) -> Result<(), BoxError> {
        let (all_started, own) =
            (OnceLock::<bool>::new(), usize::from(self.plan.fits_default_stack()));
        let stack_bytes = BASE_STACK + self.plan.stack_bytes();
        std::thread::scope(|scope| {
            let all_started = &all_started;
            let started = (own..count).try_for_each(|index| {
                let thread =
                    std::thread::Builder::new().name("enq-kernel".into()).stack_size(stack_bytes);
                thread
                    .spawn_scoped(scope, move || all_started.wait().then(|| work(index)))
                    .map(drop)
            });
            if *all_started.get_or_init(|| started.is_ok()) {
                (0..own).for_each(work);
            }
            started.map_err(|error| {
                let threads = format!("{count} threads with stacks of {} MiB", stack_bytes >> 20);
                format!("{threads} could not be started: {error}. Launch fewer concurrent work-groups, or use smaller arrays").into()
            })
        })
    }
}
