//! The launch of device code, whoever wrote it: on a stream, or as a node of a graph.

use std::ffi::c_void;

use enq_backend::{LaunchMode, RawFunction};
use smallvec::SmallVec;

use super::{Replay, Task};
use crate::args::Words;
use crate::args::sealed::RawArgs;
use crate::queue::{Issue, KernelMemory, Stream};
use crate::{LaunchDims, Result};

type Addresses = SmallVec<[*const c_void; 32]>;

/// A launch but for its parameters.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) function: RawFunction,
    pub(crate) origin: Origin,
    pub(crate) dims: LaunchDims,
    pub(crate) resident: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// It takes a [`Header`], waits for the kernel ahead of it, and stays loaded with its device.
    /// If it reports faults, this number stands for its name.
    Generated(Option<u32>),
    /// The number of its module. That is never reused, as the function's handle may be.
    Foreign(u64),
}

/// What a generated kernel is told of its place.
#[derive(Clone, Copy)]
pub(crate) struct Cue {
    pub(crate) number: Number,
    /// Whether the next work of the stream is sure to be a kernel that waits for this one. Only then
    /// may this one let it start early.
    pub(crate) is_awaited: bool,
}

/// The number of its command, which it reports a fault under.
///
/// In a graph that changes with each launch. So only the first kernel that reports is told, and it
/// leaves the number in device memory for the others.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Own(u64),
    First(u64),
    AfterFirst(u64),
}

/// Above this many work-groups, neither preparing before the wait nor letting the next kernel start
/// early pays.
const SMALL_GRID: u64 = 128;

impl Cue {
    #[inline(always)]
    pub(crate) fn direct(issue: Issue<'_>) -> Self {
        Self { number: Number::Own(issue.seq), is_awaited: false }
    }

    /// From the top: two bits for the form of the number, the leave to signal, and a small grid.
    #[inline(always)]
    fn word(self, dims: &LaunchDims) -> u64 {
        let is_small =
            dims.groups.into_iter().map(u64::from).fold(1, u64::saturating_mul) <= SMALL_GRID;
        let flags = u64::from(self.is_awaited && is_small) << 61 | u64::from(is_small) << 60;
        match self.number {
            Number::Own(seq) => flags | seq,
            Number::First(seq) => 1 << 62 | flags | seq,
            Number::AfterFirst(distance) => 2 << 62 | flags | distance,
        }
    }
}

/// The first parameter of every generated kernel.
#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    memory: KernelMemory,
    /// A [`Cue`].
    command: u64,
    kernel: u32,
    local_bytes: u32,
}

pub(crate) struct KernelLaunch<P> {
    grid: Grid,
    params: P,
}

/// A [`KernelLaunch`] of any parameters.
pub(crate) trait Launch {
    fn grid(&self) -> &Grid;
    fn describe_params(&self, words: &mut Words);
    fn push_addresses(&self, addresses: &mut Addresses);
}

impl<P: RawArgs> KernelLaunch<P> {
    /// # Safety
    /// - It runs only as the work of one command, or as part of it, on the function's device.
    /// - The device can run the grid, which is not empty, and the function stays loaded until then.
    /// - `params` suit it, and it touches only what the command may.
    #[inline(always)]
    pub(crate) unsafe fn new(grid: Grid, params: P) -> Self {
        Self { grid, params }
    }
}

impl<P: RawArgs> Launch for KernelLaunch<P> {
    #[inline(always)]
    fn grid(&self) -> &Grid {
        &self.grid
    }

    fn describe_params(&self, words: &mut Words) {
        self.params.describe(words);
    }

    #[inline(always)]
    fn push_addresses(&self, addresses: &mut Addresses) {
        self.params.params(&mut |address| addresses.push(address));
    }
}

impl<P: RawArgs> Task for KernelLaunch<P> {
    #[inline(always)]
    fn run(&mut self, issue: Issue<'_>, stream: &mut Stream) -> Result<()> {
        let memory = match self.grid.origin {
            Origin::Generated(_) => stream.kernel_memory(issue)?,
            Origin::Foreign(_) => KernelMemory::default(),
        };
        issue.launch(self, memory, Cue::direct(issue))
    }

    fn replay(&self) -> Replay<'_> {
        Replay::Kernel(self)
    }
}

impl Grid {
    /// Calls `with` on the address of each parameter of `launch`. A foreign one ignores the rest.
    #[inline(always)]
    pub(crate) fn with_addresses<R>(
        launch: &(impl Launch + ?Sized),
        memory: KernelMemory,
        cue: Cue,
        with: impl FnOnce(&[*const c_void]) -> R,
    ) -> R {
        let (Self { origin, dims, .. }, mut addresses) = (launch.grid(), Addresses::new());
        let header;
        if let Origin::Generated(kernel) = *origin {
            header = Header {
                memory,
                command: cue.word(dims),
                kernel: kernel.unwrap_or(0),
                local_bytes: dims.local_bytes,
            };
            addresses.push((&raw const header).cast());
        }
        launch.push_addresses(&mut addresses);
        with(&addresses)
    }
}

impl Issue<'_> {
    /// Enqueues `launch`, which is this command's. `memory` is that of the lane.
    #[inline(always)]
    pub(crate) fn launch(
        &self,
        launch: &(impl Launch + ?Sized),
        memory: KernelMemory,
        cue: Cue,
    ) -> Result<()> {
        let Grid { function, origin, dims, resident } = launch.grid();
        let mut mode = LaunchMode::default();
        (mode.resident, mode.early) = (*resident, matches!(origin, Origin::Generated(_)));
        Grid::with_addresses(
            launch,
            memory,
            cue,
            #[inline(always)]
            // SAFETY: the promise of `KernelLaunch::new`; a generated kernel waits by itself.
            |params| unsafe {
                self.call(|backend| backend.launch(self.stream, *function, dims, mode, params))
            },
        )
    }
}
