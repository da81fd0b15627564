//! Copies and fills as the work of a command.

use std::any::Any;

use super::{IssueContext, Replay, ReplayableCall, States, Stream, Task};
use crate::args::ArgBits;
use crate::args::sealed::RawArgs;
use crate::fusion::SizeClass;
use crate::raw::{Access, RawSpan, RawViewMut, Read, Shape, Write};
use crate::{Element, Result, Value};

/// A copy or a fill: a function of the runtime that only enqueues, with its arguments.
pub(crate) struct TransferTask<R>(pub(crate) fn(IssueContext<'_>, R) -> Result<()>, pub(crate) R);

/// A copy or a fill of neighbouring elements, which a kernel can do as well. There
/// is at least one element. Each has 1, 2, 4, 8 or 16 bytes, and lies at a multiple of that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DenseTransfer {
    pub(crate) source: TransferSource,
    /// The address of the destination.
    pub(crate) to: usize,
    pub(crate) len: usize,
    pub(crate) element_bytes: u32,
    /// Whether either side is host memory. On a GPU the transfer then stays the driver's.
    pub(crate) is_on_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TransferSource {
    /// The bytes of a fill's element, and then zeros.
    Value([u8; 16]),
    /// The address that is copied from.
    Address(usize),
}

/// The arguments of a copy or a fill.
pub(crate) trait TransferArgs: RawArgs {
    fn as_dense(&self) -> Option<DenseTransfer>;
}

/// The lowest address and the length of `span`, if it may be a side of a [`DenseTransfer`].
fn dense<T: Element, S: Shape, A: Access>(span: &RawSpan<T, S, A>) -> Option<(usize, usize)> {
    let (bytes, size) = (span.footprint().hull(), size_of::<T>());
    let fits = matches!(size, 1 | 2 | 4 | 8 | 16) && bytes.start.is_multiple_of(size);
    let is_dense = span.footprint().is_contiguous();
    // A kernel would move these a byte or two at a time, and the driver is several times as quick.
    let is_slow = size < 4
        && !bytes.start.is_multiple_of(16)
        && SizeClass::of(bytes.len() / size.max(1)) > SizeClass::Small;
    (fits && is_dense && !is_slow)
        .then(|| (span.lowest_ptr().expose_provenance(), bytes.len() / size))
}

impl<T: Element> TransferArgs for (RawViewMut<T>, Value<T>) {
    fn as_dense(&self) -> Option<DenseTransfer> {
        let ((to, len), mut value) = (dense(&self.0)?, [0; 16]);
        value.get_mut(..size_of::<T>())?.copy_from_slice(bytemuck::bytes_of(&self.1.0));
        let source = TransferSource::Value(value);
        let (element_bytes, is_on_host) = (size_of::<T>() as u32, self.0.is_on_host());
        Some(DenseTransfer { source, to, len, element_bytes, is_on_host })
    }
}

impl<T: Element, S: Shape> TransferArgs for (RawSpan<T, S, Read>, RawSpan<T, S, Write>)
where
    Self: RawArgs,
{
    fn as_dense(&self) -> Option<DenseTransfer> {
        let ((from, _), (to, len)) = (dense(&self.0)?, dense(&self.1)?);
        let source = TransferSource::Address(from);
        let is_on_host = self.0.is_on_host() || self.1.is_on_host();
        Some(DenseTransfer { source, to, len, element_bytes: size_of::<T>() as u32, is_on_host })
    }
}

impl<R: TransferArgs> Task for TransferTask<R> {
    #[inline(always)]
    fn run(&mut self, issue: IssueContext<'_>, _: &mut Stream) -> Result<()> {
        self.0(issue, self.1)
    }

    fn replay(&self) -> Replay<'_> {
        Replay::Call(self)
    }
}

impl<R: TransferArgs> ReplayableCall for TransferTask<R> {
    fn function(&self) -> usize {
        self.0 as usize
    }

    fn describe(&self, words: &mut ArgBits) {
        self.1.describe(words);
    }

    fn identity(&self) -> Box<dyn Any + Send> {
        Box::new(std::marker::PhantomData::<Self>)
    }

    fn has_identity(&self, identity: &dyn Any) -> bool {
        identity.is::<std::marker::PhantomData<Self>>()
    }

    fn record(&self, issue: IssueContext<'_>, _: &mut States, _: *mut [u8]) -> Result<()> {
        self.0(issue, self.1)
    }

    fn is_native_command(&self) -> bool {
        false
    }

    fn is_self_contained(&self) -> bool {
        true
    }

    fn as_dense_transfer(&self) -> Option<DenseTransfer> {
        self.1.as_dense()
    }
}
