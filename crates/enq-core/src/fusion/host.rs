//! A launch on a device with host memory. Nothing is compiled there: the members of a fused step take
//! turns over pieces of their range.

use std::ops::Range;

use crate::Result;
use crate::driver::Cores;

/// A kernel's host code, with the range and the arguments of one launch.
pub trait HostKernel: Send + Sync {
    /// The number of work-items.
    fn count(&self) -> usize;

    /// Whether it has a loop that bad inputs could make endless.
    fn may_spin(&self) -> bool;

    /// Runs the whole launch. A fault is an error.
    ///
    /// # Safety
    /// - The launch's command is running, and this is its only work.
    unsafe fn run(&self, cores: &Cores) -> Result<()>;

    /// The launch as pieces, if it can run that way at its full speed, on any thread.
    fn in_pieces<'a>(&'a self, cores: &'a Cores) -> Option<Box<dyn Pieces + 'a>>;
}

/// A command that is running piece by piece. Its work-items are numbered as in a
/// [`FusedKernel`](super::FusedKernel).
pub trait Pieces: Sync {
    /// A power of two. Each piece starts at a multiple of it.
    fn granule(&self) -> usize {
        1
    }

    /// Runs these work-items on this thread. A fault is not yet an error, and other pieces still run.
    ///
    /// # Safety
    /// - The command is running, and what these work-items read is ready.
    /// - `items` are in the range, and are in no other piece. They are whole granules, or end the range.
    unsafe fn run(&self, items: Range<usize>) -> Result<()>;

    /// Whether a piece that has returned ran into a fault.
    fn has_faulted(&self) -> bool {
        false
    }

    /// Writes the results of its reductions. A fault of any piece is an error.
    ///
    /// # Safety
    /// - The command is running, and [`Pieces::run`] has succeeded for every work-item.
    unsafe fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
