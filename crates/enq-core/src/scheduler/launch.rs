//! Kernel launches, of generated and of foreign kernels, on a stream or as a node of a graph.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use enq_backend::{LaunchMode, RawFunction};

use super::{IssueContext, KernelMemory, Replay, Stream, Task};
use crate::args::ArgBits;
use crate::args::sealed::RawArgs;
use crate::{LaunchDims, Result};

/// Room for the addresses of a kernel's parameters.
pub(crate) type Addresses = [MaybeUninit<*const c_void>];

/// A launch with more parameters than this allocates the list of their addresses.
const INLINE_PARAMS: usize = 32;

/// The number of kernel parameters that `params` make. It is a constant of their type.
#[inline(always)]
pub(super) fn count_params(params: &impl RawArgs) -> usize {
    let mut count = 0;
    params.params(&mut |_| count += 1);
    count
}

/// Fills `addresses`, which has [`count_params`] entries.
#[inline(always)]
pub(super) fn write_addresses(params: &impl RawArgs, addresses: &mut Addresses) {
    // With this one check, the compiler drops those of each entry.
    let mut entries = addresses[..count_params(params)].iter_mut();
    params.params(&mut |address| _ = entries.next().map(|entry| entry.write(address)));
}

/// Everything about a launch except the kernel's parameters.
#[derive(Clone, Copy)]
pub(crate) struct LaunchDesc {
    pub(crate) function: RawFunction,
    pub(crate) origin: KernelOrigin,
    pub(crate) dims: LaunchDims,
    /// Whether it is a cooperative launch.
    pub(crate) resident: bool,
    /// The KiB of the stream's scratch memory that a generated kernel uses. They follow from `function`.
    pub(crate) scratch_kib: u16,
}

#[derive(Clone, Copy)]
pub(crate) enum KernelOrigin {
    /// A kernel that enq generated. It takes a [`KernelHeader`], waits by itself for the kernel
    /// ahead of it, and stays loaded until its device closes. If it can report faults, the number
    /// stands for its name.
    Generated(Option<u32>),
    /// Any other kernel, with the number of its module. A driver may reuse a function's handle, but
    /// these numbers are never reused.
    Foreign(u64),
}

/// What a generated kernel is told about its place in the stream.
#[derive(Clone, Copy)]
pub(crate) struct LaunchFlags {
    pub(crate) number: CommandNumber,
    /// Whether the next work on the stream is certainly a kernel that waits for this one by itself.
    /// Only then may this kernel trigger the next one's dependent launch early.
    pub(crate) may_trigger_next: bool,
    /// Whether it may load its first access before it waits for the kernel ahead.
    pub(crate) loads_early: bool,
    /// Whether the next kernel does that, and so gains by an early start behind a grid of any size.
    pub(crate) next_loads_early: bool,
    /// Whether it is no dependent launch, because it follows a node of another branch, or several nodes.
    pub(crate) waits_fully: bool,
}

/// How a kernel learns the number of its command, under which it reports a fault.
///
/// In a graph the numbers change with each launch. To save patches, only the first kernel that can
/// report gets its number as a parameter. It stores the number in device memory, and the later
/// kernels add their distance from it.
#[derive(Clone, Copy)]
pub(crate) enum CommandNumber {
    /// The number itself, for a launch outside a graph.
    Own(u64),
    /// The number itself, which the kernel also stores for the rest of its graph.
    First(u64),
    /// The distance from the stored number.
    AfterFirst(u64),
}

/// The most work-groups of a *small* grid. Only for those does it pay to compute offsets before
/// waiting for the previous kernel, or to trigger the next kernel early.
const SMALL_GRID: u64 = 128;

impl LaunchFlags {
    #[inline(always)]
    pub(crate) fn direct(issue: IssueContext<'_>) -> Self {
        Self::numbered(CommandNumber::Own(issue.seq))
    }

    /// Those of a launch that knows nothing of its neighbours.
    #[inline(always)]
    pub(crate) fn numbered(number: CommandNumber) -> Self {
        Self {
            number,
            may_trigger_next: false,
            loads_early: false,
            next_loads_early: false,
            waits_fully: false,
        }
    }

    /// Packs the flags for the kernel. Bits 63 and 62 are the variant of the number, bit 61 allows
    /// an early trigger, bit 60 marks a small grid, bit 59 allows early loads, and the rest is the number.
    #[inline(always)]
    fn word(self, dims: &LaunchDims) -> u64 {
        let is_small =
            dims.groups.into_iter().map(u64::from).fold(1, u64::saturating_mul) <= SMALL_GRID;
        let triggers =
            self.may_trigger_next && (is_small || self.loads_early || self.next_loads_early);
        let bits = u64::from(triggers) << 61
            | u64::from(is_small) << 60
            | u64::from(self.loads_early) << 59;
        match self.number {
            CommandNumber::Own(seq) => bits | seq,
            CommandNumber::First(seq) => 1 << 62 | bits | seq,
            CommandNumber::AfterFirst(distance) => 2 << 62 | bits | distance & u64::MAX >> 5,
        }
    }
}

/// The first parameter of every generated kernel.
#[derive(Clone, Copy)]
#[repr(C)]
struct KernelHeader {
    memory: KernelMemory,
    /// The packed [`LaunchFlags`].
    command: u64,
    kernel: u32,
    local_bytes: u32,
}

const _: () = assert!(size_of::<KernelHeader>() == crate::fusion::HEADER_BYTES);

pub(crate) struct KernelLaunch<P> {
    config: LaunchDesc,
    params: P,
}

/// A [`KernelLaunch`] without the type of its parameters.
pub(crate) trait Launch {
    fn config(&self) -> &LaunchDesc;
    /// Appends the bits of each parameter, from a new word on.
    fn describe_params(&self, words: &mut ArgBits);
    fn param_count(&self) -> usize;
    /// Fills the first [`Launch::param_count`] entries.
    fn write_addresses(&self, addresses: &mut Addresses);
}

impl<P: RawArgs> KernelLaunch<P> {
    /// # Safety
    /// - The launch runs only as the work of one command, or as part of it, on the function's
    ///   device.
    /// - The device can run the grid, which is not empty, and the function stays loaded until then.
    /// - `params` match the kernel's parameters, and the kernel touches only what the command may.
    #[inline(always)]
    pub(crate) unsafe fn new(config: LaunchDesc, params: P) -> Self {
        Self { config, params }
    }
}

impl<P: RawArgs> Launch for KernelLaunch<P> {
    #[inline(always)]
    fn config(&self) -> &LaunchDesc {
        &self.config
    }

    fn describe_params(&self, words: &mut ArgBits) {
        self.params.describe_params(words);
    }

    #[inline(always)]
    fn param_count(&self) -> usize {
        count_params(&self.params)
    }

    #[inline(always)]
    fn write_addresses(&self, addresses: &mut Addresses) {
        write_addresses(&self.params, addresses);
    }
}

impl<P: RawArgs> Task for KernelLaunch<P> {
    #[inline(always)]
    fn run(&mut self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()> {
        let memory = match self.config.origin {
            KernelOrigin::Generated(_) => stream.kernel_memory(issue, &self.config)?,
            KernelOrigin::Foreign(_) => KernelMemory::default(),
        };
        issue.launch(self, memory, LaunchFlags::direct(issue))
    }

    fn replay(&self) -> Replay<'_> {
        Replay::Kernel(self)
    }
}

impl LaunchDesc {
    /// Calls `with` on the addresses of the parameters of `launch`. A generated kernel's first
    /// parameter is a header that is made of `memory` and `flags`. A foreign kernel gets neither.
    #[inline(always)]
    pub(crate) fn with_addresses<R>(
        launch: &(impl Launch + ?Sized),
        memory: KernelMemory,
        flags: LaunchFlags,
        with: impl FnOnce(&[*const c_void]) -> R,
    ) -> R {
        let Self { origin, dims, .. } = launch.config();
        let first = usize::from(matches!(origin, KernelOrigin::Generated(_)));
        let count = first + launch.param_count();
        let (mut inline, mut spilled) = ([MaybeUninit::uninit(); INLINE_PARAMS], Vec::new());
        let addresses = match inline.get_mut(..count) {
            Some(addresses) => addresses,
            None => {
                spilled.reserve(count);
                &mut spilled.spare_capacity_mut()[..count]
            }
        };
        let header;
        if let KernelOrigin::Generated(kernel) = *origin {
            header = KernelHeader {
                memory,
                command: flags.word(dims),
                kernel: kernel.unwrap_or(0),
                local_bytes: dims.local_bytes,
            };
            addresses[0].write((&raw const header).cast());
        }
        launch.write_addresses(&mut addresses[first..]);
        // SAFETY: the header and the parameters have filled all `count` entries.
        with(unsafe { std::slice::from_raw_parts(addresses.as_ptr().cast(), count) })
    }
}

impl IssueContext<'_> {
    /// Enqueues `launch`, which belongs to this command. `memory` is that of the scheduler's
    /// stream.
    #[inline(always)]
    pub(crate) fn launch(
        &self,
        launch: &(impl Launch + ?Sized),
        memory: KernelMemory,
        flags: LaunchFlags,
    ) -> Result<()> {
        let LaunchDesc { function, origin, dims, resident, .. } = launch.config();
        let mut mode = LaunchMode::default();
        mode.resident = *resident;
        mode.early = matches!(origin, KernelOrigin::Generated(_)) && !flags.waits_fully;
        LaunchDesc::with_addresses(
            launch,
            memory,
            flags,
            #[inline(always)]
            // SAFETY: the promise of `KernelLaunch::new`; a generated kernel waits by itself.
            |params| unsafe {
                self.call(|backend| backend.launch(self.stream, *function, dims, mode, params))
            },
        )
    }
}
