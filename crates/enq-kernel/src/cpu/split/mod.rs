//! An nd-range whose kernel the macro has split at its barriers. The code between two barriers is a
//! loop over the work-items of a group, which the compiler can vectorise.
//!
//! The `unsafe` methods in this module are for that kernel, and have the contract of [`run_split`].
#![expect(missing_docs, reason = "only generated code calls these")]
#![expect(clippy::missing_safety_doc, reason = "they share the contract of `run_split`")]

mod arrays;
mod bounds;
mod collectives;
mod staging;
mod work_items;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use self::arrays::Pool;
pub use self::arrays::{Argument, LocalArray, PerItem, WorkingCopy};
use self::staging::Staging;
use self::work_items::Turn;
pub use self::work_items::WorkItems;
use super::groups::{NoRoom, Worker, distribute};
use super::{Faults, Geometry, HostLaunch, HostResult, isa};
use crate::Extent;
use crate::launch::param::Param;

/// The bits of a function's `__EFFECTS`, which include those of its callees.
pub const SYNCHRONISES: u8 = 1;
pub const HAS_ATOMICS: u8 = 2;

/// Calls `kernel` on each thread of the launch. `size` gives the kernel's `group_size`, if it has one.
///
/// # Safety
/// - `args` are those of the running command, and were bound to the range of `launch`.
/// - The kernel keeps no own element beyond the region that asks for it, and uses none outside regions.
/// - It uses a `PerItem` only in the launch that made it, reads an element only after setting it, and
///   opens it at most once in a region.
/// - A region in which a work-item can stop says so, unless nothing follows it.
#[inline(always)]
pub unsafe fn run_split<P: Param>(
    launch: &HostLaunch<'_>,
    args: P::Raw,
    size: impl Fn() -> Option<Extent> + Sync,
    kernel: impl Fn(&Faults, &Groups<'_>, &P::Resolved) -> Result<(), NoRoom> + Sync,
) -> HostResult {
    // SAFETY: the caller's promise.
    let resolved = unsafe { P::resolve(args) };
    distribute(launch, &|worker| {
        let pool = Pool::default();
        isa::widest(
            #[inline(always)]
            || {
                // Only inlined code is given these three, so the compiler keeps them in registers.
                let (mut geometry, resolved) = (worker.geometry(), resolved);
                // SAFETY: `worker` outlives this call.
                let faults = unsafe { Faults::within(worker.failed) };
                if let Some(Extent(size @ [x, y, z])) = size() {
                    // The launch was refused unless it has this size. Here it is a constant.
                    (geometry.size, geometry.len) = (size, x * y * z);
                }
                kernel(&faults, &Groups { worker, geometry, pool: &pool }, &resolved)
            },
        )
    })
}

/// The work-groups that one thread runs.
pub struct Groups<'a> {
    worker: &'a Worker<'a>,
    geometry: Geometry,
    pool: &'a Pool,
}

impl Groups<'_> {
    #[inline(always)]
    pub fn array<T>(&self) -> Result<PerItem<T>, NoRoom> {
        PerItem::new(self.geometry.len)
    }

    #[inline(always)]
    pub fn staging<T>(&self) -> Result<Staging<T>, NoRoom> {
        Staging::new(self.geometry.len)
    }

    /// Runs `group` for each of them.
    #[inline(always)]
    pub unsafe fn for_each(
        &self,
        faults: &Faults,
        group: impl Fn(&WorkItems<'_, ()>),
    ) -> Result<(), NoRoom> {
        let (stopped, results) = (self.array()?, self.array()?);
        while let Some(id) = (self.worker.next)() {
            self.geometry.start(id);
            group(&WorkItems::new(&self.geometry, self.pool, &stopped, &results));
            faults.publish();
            self.pool.check()?;
        }
        Ok(())
    }
}

/// The result of a call that is given the `Group`, but has no barrier or collective.
#[inline(always)]
pub fn without_barriers<F: Future>(call: F) -> F::Output {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("a kernel is split only if this callee never waits"),
    }
}
