//! The launch of a generated kernel whose parameters' types are erased.
//!
//! A program compiles only [`Params`] and [`HeldLaunch`] for each of its kernels, so those stay small.

use super::launch::{Addresses, count_params, write_addresses};
use super::{
    DirectWork, IssueContext, Launch, LaunchDesc, LaunchFlags, Replay, SpareBoxes, Stream, Work,
};
use crate::Result;
use crate::args::ArgBits;
use crate::args::sealed::RawArgs;

/// A kernel's parameters, of any types.
pub(crate) trait Params: Sync {
    fn describe_bits(&self, words: &mut ArgBits);
    fn count(&self) -> usize;
    fn write_addresses(&self, addresses: &mut Addresses);
    /// A launch with its own copy of them, for a command that is held.
    fn held(&self, config: &LaunchDesc, spare: Option<&mut SpareBoxes>) -> Box<dyn Work>;
}

impl<P: RawArgs + Sync> Params for P {
    #[inline(never)]
    fn describe_bits(&self, words: &mut ArgBits) {
        self.describe_params(words);
    }

    fn count(&self) -> usize {
        count_params(self)
    }

    fn write_addresses(&self, addresses: &mut Addresses) {
        write_addresses(self, addresses);
    }

    #[inline(never)]
    fn held(&self, config: &LaunchDesc, spare: Option<&mut SpareBoxes>) -> Box<dyn Work> {
        SpareBoxes::boxed(spare, || HeldLaunch { config: *config, params: *self })
    }
}

/// A launch that borrows its parameters from the submitter.
pub(crate) struct ErasedLaunch<'a> {
    config: LaunchDesc,
    params: &'a dyn Params,
}

impl<'a> ErasedLaunch<'a> {
    /// # Safety
    /// - As for [`KernelLaunch::new`](super::KernelLaunch::new), and the kernel is a generated one.
    #[inline(always)]
    pub(crate) unsafe fn new(config: LaunchDesc, params: &'a dyn Params) -> Self {
        Self { config, params }
    }
}

struct HeldLaunch<P> {
    config: LaunchDesc,
    params: P,
}

/// The two differ only in how they keep their parameters.
macro_rules! launches {
    ($([$($generic:tt)*] $ty:ty;)*) => {$(
        impl<$($generic)*> Launch for $ty {
            #[inline(always)]
            fn config(&self) -> &LaunchDesc {
                &self.config
            }

            fn describe_params(&self, words: &mut ArgBits) {
                self.params.describe_bits(words);
            }

            #[inline(always)]
            fn param_count(&self) -> usize {
                self.params.count()
            }

            #[inline(always)]
            fn write_addresses(&self, addresses: &mut Addresses) {
                self.params.write_addresses(addresses);
            }
        }

        impl<$($generic)*> Work for $ty {
            fn run(&mut self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()> {
                run(self, issue, stream)
            }

            fn boxed(&mut self) -> Box<dyn Work> {
                self.params.held(&self.config, None)
            }

            fn replay(&self) -> Replay<'_> {
                Replay::Kernel(self)
            }
        }
    )*};
}

launches! {
    [] ErasedLaunch<'_>;
    [P: Params + Send] HeldLaunch<P>;
}

/// Enqueues a launch off the direct path.
#[inline(never)]
fn run(launch: &dyn Launch, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()> {
    issue.launch(launch, stream.kernel_memory(issue, launch.config())?, LaunchFlags::direct(issue))
}

impl DirectWork for ErasedLaunch<'_> {
    #[inline(always)]
    fn run_directly(&mut self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()> {
        issue.launch(self, stream.kernel_memory(issue, &self.config)?, LaunchFlags::direct(issue))
    }

    #[inline(always)]
    fn can_be_gathered(&self, _: bool) -> bool {
        true
    }

    #[inline(always)]
    fn into_box(self, spare: Option<&mut SpareBoxes>) -> Box<dyn Work> {
        self.params.held(&self.config, spare)
    }
}
