//! The launch of a generated kernel on a device with host memory.

use super::{DirectWork, ErasedLaunch, IssueContext, Replay, SpareBoxes, Stream, Work};
use crate::Result;
use crate::driver::Cores;
use crate::fusion::HostKernel;

/// A kernel's host code, beside the launch that a GPU would be given.
pub(crate) struct HostLaunch<'a, K> {
    /// Only the planner of a batch reads this. It is never run.
    described: ErasedLaunch<'a>,
    /// `None` once it has been enqueued or boxed.
    kernel: Option<K>,
}

/// The same, for a command that is held.
struct HeldHostLaunch<K> {
    described: Box<dyn Work>,
    kernel: Option<K>,
}

impl<'a, K> HostLaunch<'a, K> {
    /// # Safety
    /// - `kernel` does what `described` says, and touches only what its command may.
    pub(crate) unsafe fn new(described: ErasedLaunch<'a>, kernel: K) -> Self {
        Self { described, kernel: Some(kernel) }
    }
}

/// Enqueues a kernel as a job of its own. One that may spin is skipped if its command has failed by then.
fn enqueue(kernel: Option<impl HostKernel + 'static>, issue: IssueContext<'_>) -> Result<()> {
    let Some(kernel) = kernel else { return Ok(()) };
    let (cores, seq) = (Cores(issue.device().driver().clone()), issue.seq);
    let timeline = kernel.may_spin().then(|| issue.scheduler.timeline().clone());
    issue.enqueue_host(false, move || match timeline {
        Some(timeline) if timeline.is_sure_to_fail(seq) => Ok(()),
        // SAFETY: this job is the only work of the command.
        _ => unsafe { kernel.run(&cores) },
    })
}

/// The two differ only in how they keep their description.
macro_rules! launches {
    ($($ty:ty),*) => {$(
        impl<K: HostKernel + 'static> Work for $ty {
            fn run(&mut self, issue: IssueContext<'_>, _: &mut Stream) -> Result<()> {
                enqueue(self.kernel.take(), issue)
            }

            fn boxed(&mut self) -> Box<dyn Work> {
                Box::new(HeldHostLaunch { described: self.described.boxed(), kernel: self.kernel.take() })
            }

            fn replay(&self) -> Replay<'_> {
                self.described.replay()
            }

            fn host_items(&self) -> usize {
                self.kernel.as_ref().map_or(0, K::count)
            }

            fn take_host_kernel(&mut self) -> Option<Box<dyn HostKernel>> {
                Some(Box::new(self.kernel.take()?))
            }
        }
    )*};
}

launches!(HostLaunch<'_, K>, HeldHostLaunch<K>);

impl<K: HostKernel + 'static> DirectWork for HostLaunch<'_, K> {
    fn run_directly(&mut self, issue: IssueContext<'_>, _: &mut Stream) -> Result<()> {
        enqueue(self.kernel.take(), issue)
    }

    fn can_be_gathered(&self, _: bool) -> bool {
        true
    }

    fn host_items(&self) -> usize {
        Work::host_items(self)
    }

    fn into_box(mut self, _: Option<&mut SpareBoxes>) -> Box<dyn Work> {
        self.boxed()
    }
}
