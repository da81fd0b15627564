//! A span without its shape, for commands that are told the shape in another way.

use std::fmt;

use super::{Access, Contiguous, Footprint, RawSpan, Read, Shape, Span, Write};
use crate::memory::ResourceAccess;
use crate::{Device, Element};

/// The borrow of a span's elements. A command is given only the address of the first, as an empty view.
pub struct ErasedSpan<'a, T, A> {
    first: Span<'a, T, Contiguous, A>,
    footprint: Footprint,
    /// 1 if the span writes all of its buffer, and otherwise 0. It is a whole word for the reason
    /// that [`Location`](super::Location) is.
    writes_all: usize,
}

impl<'a, T: Element, S: Shape, A: Access> Span<'a, T, S, A> {
    /// The same borrow without the shape, for an operator that passes the shape in another way.
    #[inline(always)]
    pub fn erase_shape(self) -> ErasedSpan<'a, T, A> {
        let (footprint, writes_all) =
            (self.raw.footprint(), usize::from(A::WRITES && self.fills_memory()));
        ErasedSpan { first: self.part(0, Contiguous::new(0)), footprint, writes_all }
    }
}

impl<'a, T: Element, A: Access> ErasedSpan<'a, T, A> {
    /// The device whose queues can use it.
    pub fn device(&self) -> &'a Device {
        self.first.device()
    }

    /// The address of the first element.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const T {
        self.first.raw.as_ptr()
    }

    #[inline(always)]
    pub(crate) fn access(&self) -> ResourceAccess<'a> {
        self.first.memory.access(self.footprint, self.writes_all != 0, A::WRITES)
    }

    #[inline(always)]
    pub(crate) fn raw_first(&self) -> RawSpan<T, Contiguous, A> {
        self.first.raw
    }

    /// The same borrow, for reading only.
    #[inline(always)]
    pub fn shared(&self) -> ErasedSpan<'_, T, Read> {
        ErasedSpan { first: self.first.shared(), footprint: self.footprint, writes_all: 0 }
    }

    /// The same borrow, whose first element is the one that lies `count` elements from the present one.
    ///
    /// # Safety
    /// - That is one of its elements, or `count` is 0.
    #[inline(always)]
    #[must_use]
    pub unsafe fn offset(mut self, count: isize) -> Self {
        self.first.raw.ptr = self.first.raw.ptr.wrapping_offset(count);
        self
    }

    /// Makes it the borrow of `count` spans like itself, each `stride` bytes after the one before. One
    /// such borrow orders a command much sooner than many.
    ///
    /// # Safety
    /// - It is no batch of matrices, and has not been repeated before.
    /// - The caller has given up borrows of all those spans, of its buffer and with its access and lifetime.
    pub unsafe fn repeat(&mut self, count: usize, stride: usize) {
        if !self.footprint.is_empty() {
            let bytes = self.footprint.repeat(count, stride);
            self.writes_all = usize::from(A::WRITES && bytes == self.first.memory.len());
        }
    }

    /// The same without the element type.
    #[inline(always)]
    pub fn into_bytes(self) -> ErasedSpan<'a, u8, A> {
        let Self { first, footprint, writes_all } = self;
        ErasedSpan { first: first.part(0, Contiguous::new(0)), footprint, writes_all }
    }
}

impl<T: Element> ErasedSpan<'_, T, Write> {
    /// The same span, borrowed for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> ErasedSpan<'_, T, Write> {
        ErasedSpan { first: self.first.reborrow(), ..*self }
    }
}

impl<T: Copy> Clone for ErasedSpan<'_, T, Read> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Copy> Copy for ErasedSpan<'_, T, Read> {}

impl<T, A: Access> fmt::Debug for ErasedSpan<'_, T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ErasedSpan").field(&self.first).finish()
    }
}
