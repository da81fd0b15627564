//! A command's work: what it does when it is issued, and how a graph can replay it.

use std::any::Any;

use super::{DenseTransfer, IssueContext, Launch, SpareBoxes, States, Stream};
use crate::Result;
use crate::args::ArgBits;
use crate::fusion::HostKernel;

/// A command's work as a concrete type, which the direct path inlines.
pub(crate) trait Task: Send + Sized + 'static {
    /// Does the work. It is called at most once. It takes `&mut self`, because moving a large task
    /// through the panic guard would copy it twice.
    fn run(&mut self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()>;

    fn replay(&self) -> Replay<'_>;
}

/// A [`Task`] behind `dyn`, for the general path. It stays on the submitter's stack, and is boxed
/// only if the command must be held.
pub(crate) trait Work: Send {
    /// Does the work. The caller neither runs nor replays it again, even after a panic.
    fn run(&mut self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()>;
    fn boxed(&mut self) -> Box<dyn Work>;
    fn replay(&self) -> Replay<'_>;

    /// On a device with host memory, the work-items of a launch or the elements of a dense transfer. It is 0
    /// for any other work.
    fn host_items(&self) -> usize {
        self.replay().transferred_elements()
    }

    /// Takes the host code of a held launch, for the caller to run in place of the work.
    fn take_host_kernel(&mut self) -> Option<Box<dyn HostKernel>> {
        None
    }
}

impl<T: Task> Work for Option<T> {
    fn run(&mut self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()> {
        let outcome = self.as_mut().map_or(Ok(()), |task| task.run(issue, stream));
        *self = None;
        outcome
    }

    fn boxed(&mut self) -> Box<dyn Work> {
        Box::new(self.take())
    }

    fn replay(&self) -> Replay<'_> {
        self.as_ref().map_or(Replay::Never, T::replay)
    }
}

/// Work as the direct path takes it: by value, so that it can stay in registers.
pub(crate) trait DirectWork {
    /// As [`Task::run`].
    fn run_directly(&mut self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()>;
    /// As [`Replay::can_be_gathered`].
    fn can_be_gathered(&self, has_graphs: bool) -> bool;
    /// As [`Work::host_items`].
    fn host_items(&self) -> usize {
        0
    }
    /// Boxes the work, for an open batch to keep.
    fn into_box(self, spare: Option<&mut SpareBoxes>) -> Box<dyn Work>;
}

impl<T: Task> DirectWork for T {
    #[inline(always)]
    fn run_directly(&mut self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()> {
        self.run(issue, stream)
    }

    #[inline(always)]
    fn can_be_gathered(&self, has_graphs: bool) -> bool {
        self.replay().can_be_gathered(has_graphs)
    }

    #[inline(always)]
    fn host_items(&self) -> usize {
        self.replay().transferred_elements()
    }

    #[inline(always)]
    fn into_box(self, spare: Option<&mut SpareBoxes>) -> Box<dyn Work> {
        SpareBoxes::boxed(spare, || Some(self))
    }
}

/// How a command's work can be part of a graph.
pub(crate) enum Replay<'a> {
    /// It cannot: the work must run, exactly once.
    Never,
    /// The work enqueues nothing, so the graph needs no node for it.
    Nothing,
    /// The work is one kernel node, whose grid and parameters can be patched.
    Kernel(&'a dyn Launch),
    /// The graph records whatever the call enqueues, and is valid while the call's key stays the
    /// same.
    Call(&'a dyn ReplayableCall),
}

impl Replay<'_> {
    /// The elements of a dense transfer, or else 0.
    #[inline(always)]
    fn transferred_elements(&self) -> usize {
        let Self::Call(call) = self else { return 0 };
        call.as_dense_transfer().map_or(0, |transfer| transfer.len)
    }

    /// Whether a batch may hold the work back. On a device without graphs an operator's call is host code,
    /// which gains nothing by that.
    #[inline(always)]
    pub(crate) fn can_be_gathered(&self, has_graphs: bool) -> bool {
        match self {
            Self::Never => false,
            Self::Nothing | Self::Kernel(_) => true,
            Self::Call(call) => has_graphs || !call.is_native_command(),
        }
    }
}

/// Work that has no effect but enqueuing, and depends only on its key, so a graph can replay it.
pub(crate) trait ReplayableCall {
    /// The address of the call's function, which is the first part of its key.
    fn function(&self) -> usize;

    /// Appends the rest of the key, as far as bits can express it.
    fn describe(&self, words: &mut ArgBits);

    /// The part of the key that bits cannot express: the call's types, and its state's key, whose
    /// hash may leave something out.
    fn identity(&self) -> Box<dyn Any + Send>;

    fn has_identity(&self, identity: &dyn Any) -> bool;

    /// Creates the call's state if it needs one, and makes that the most recently used of `states`.
    /// Returns the bytes of scratch that the call needs.
    fn prepare(&self, _issue: IssueContext<'_>, _states: &mut States) -> Result<usize> {
        Ok(0)
    }

    /// Enqueues the call on a stream that is being captured. It has been prepared.
    fn record(
        &self,
        issue: IssueContext<'_>,
        states: &mut States,
        scratch: *mut [u8],
    ) -> Result<()>;

    /// Whether the queue's statistics count it as a native command. Copies and fills are not
    /// counted.
    fn is_native_command(&self) -> bool;

    /// Whether it touches only what it borrows, and has no hidden state.
    fn is_self_contained(&self) -> bool;

    /// What it does, if it is a copy or a fill that a kernel can do as well.
    fn as_dense_transfer(&self) -> Option<DenseTransfer> {
        None
    }
}

/// Work that is a closure. It runs once, and cannot be replayed.
pub(crate) struct OnceTask<F>(Option<F>);

impl<F: FnOnce(IssueContext<'_>, &mut Stream) -> Result<()> + Send + 'static> OnceTask<F> {
    #[inline(always)]
    pub(crate) fn new(closure: F) -> Self {
        Self(Some(closure))
    }
}

impl<F: FnOnce(IssueContext<'_>, &mut Stream) -> Result<()> + Send + 'static> Task for OnceTask<F> {
    #[inline(always)]
    fn run(&mut self, issue: IssueContext<'_>, stream: &mut Stream) -> Result<()> {
        self.0.take().map_or(Ok(()), |closure| closure(issue, stream))
    }

    fn replay(&self) -> Replay<'_> {
        Replay::Never
    }
}

/// The work of a command that only orders.
pub(crate) struct NoWork;

/// `NoWork` has no size, so boxing it does not allocate.
impl Work for NoWork {
    fn run(&mut self, _: IssueContext<'_>, _: &mut Stream) -> Result<()> {
        Ok(())
    }

    fn boxed(&mut self) -> Box<dyn Work> {
        Box::new(Self)
    }

    fn replay(&self) -> Replay<'_> {
        Replay::Nothing
    }
}
