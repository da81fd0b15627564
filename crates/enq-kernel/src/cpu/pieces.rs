//! A launch as the core runs it: whole, or piece by piece in turn with the other members of a fused step.
//!
//! Each piece is a call of the kernel's one host function, whose [`Part`] says what to run. So running in
//! pieces adds no code to a kernel.

use std::ops::Range;
use std::sync::OnceLock;

use enq_core::fusion::{HostKernel, Pieces};
use enq_core::generated::Cores;
use enq_core::{Error, Result};

use super::reduction::{self, TotalsMemory};
use super::{HostLaunch, HostPlan, HostResult, LaunchFaults, range};
use crate::Kernel;

/// A kernel's CPU code with its arguments. It may be called only by the launch's running command.
pub(crate) type HostJob = Box<dyn Fn(&HostLaunch<'_>) -> HostResult + Send + Sync>;

/// What one call of a kernel's host function runs. A kernel with a `Group` is always run whole.
#[derive(Debug)]
pub(crate) enum Part<'a> {
    Whole,
    /// These work-items, on this thread.
    Piece(Range<usize>, &'a Progress),
    /// The last step of the reductions, after every piece.
    End(&'a Progress),
}

/// What the pieces of a launch share.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub(super) failed: LaunchFaults,
    /// The partial results of its reductions. The first piece makes room for them.
    pub(super) results: OnceLock<TotalsMemory>,
}

/// A launch on the CPU, with all that it needs to run later.
pub(crate) struct BoundLaunch {
    pub(crate) kernel: Kernel,
    pub(crate) plan: HostPlan,
    pub(crate) job: HostJob,
    pub(crate) has_groups: bool,
    pub(crate) reduces: bool,
}

impl BoundLaunch {
    fn call(&self, cores: &Cores, part: Part<'_>) -> HostResult {
        (self.job)(&HostLaunch { cores, plan: &self.plan, part })
    }

    fn outcome(&self, faults: LaunchFaults) -> Result<()> {
        let fault = faults.describe(&|| self.kernel.trace());
        fault.map_or(Ok(()), |fault| Err(Error::kernel_fault(fault)))
    }
}

impl HostKernel for BoundLaunch {
    fn count(&self) -> usize {
        self.plan.count()
    }

    fn may_spin(&self) -> bool {
        self.plan.may_spin
    }

    unsafe fn run(&self, cores: &Cores) -> Result<()> {
        self.outcome(self.call(cores, Part::Whole)?)
    }

    fn in_pieces<'a>(&'a self, cores: &'a Cores) -> Option<Box<dyn Pieces + 'a>> {
        let plan = &self.plan;
        // Pieces are consecutive work-items, so a walk in tiles would lose more than the cache gains.
        let needs_tiles = !self.reduces && range::is_tiled(plan);
        if self.has_groups || needs_tiles || !plan.fits_default_stack() || plan.count() == 0 {
            return None;
        }
        Some(Box::new(LaunchInPieces { launch: self, cores, progress: Progress::default() }))
    }
}

struct LaunchInPieces<'a> {
    launch: &'a BoundLaunch,
    cores: &'a Cores,
    progress: Progress,
}

impl Pieces for LaunchInPieces<'_> {
    fn granule(&self) -> usize {
        if self.launch.reduces { reduction::piece_len(self.launch.count()) } else { 1 }
    }

    unsafe fn run(&self, items: Range<usize>) -> Result<()> {
        self.launch.call(self.cores, Part::Piece(items, &self.progress)).map(drop)
    }

    fn has_faulted(&self) -> bool {
        self.progress.failed.has_any()
    }

    unsafe fn finish(self: Box<Self>) -> Result<()> {
        if self.launch.reduces {
            self.launch.call(self.cores, Part::End(&self.progress))?;
        }
        self.launch.outcome(self.progress.failed)
    }
}
