//! Borrowed parts of buffers: runs of elements, strided vectors and matrices.
//!
//! All of them are one type, [`Span`], with a shape and an access. Programs use its aliases.

mod erased;
mod linear;
mod matrix;
mod scalar;
mod vector;

use std::fmt;
use std::marker::PhantomData;

#[doc(hidden)]
pub use erased::ErasedSpan;
pub use linear::{AsView, AsViewMut, View, ViewMut};
pub use matrix::{AsMatrix, AsMatrixMut, Matrix, MatrixMut};
pub use scalar::{RawScalar, ScalarArg};
pub use vector::{AsVector, AsVectorMut, Vector, VectorMut};

use crate::memory::{Memory, ResourceAccess};
pub use crate::raw::{
    Access, Contiguous, HostMatrix, HostMatrixMut, HostSpan, HostVector, HostVectorMut, Layout,
    MatrixShape, RawMatrix, RawMatrixMut, RawSpan, RawVector, RawVectorMut, RawView, RawViewMut,
    Read, Shape, Strided, Write,
};
use crate::raw::{Footprint, Location, resolve};
use crate::{Device, Element};

/// Some elements of a buffer, arranged as `S` and borrowed for `A`.
///
/// Methods named `into_*` narrow a span and keep its lifetime. The traits [`AsView`], [`AsMatrix`]
/// and their `Mut` forms borrow it instead.
pub struct Span<'a, T, S, A> {
    memory: &'a Memory,
    /// Every element lies in `memory`. If `A` writes, no two of them coincide, and no other live
    /// span has any of them.
    raw: RawSpan<T, S, A>,
}

/// Keeps crates other than enq's own from implementing [`AsView`] and the similar traits. It is no
/// part of the API.
///
/// # Safety
/// - Until it is changed, a value gives the same span on each call. Callers validate one result and
///   then use another.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not one of enq's buffers or views",
    note = "give it a method that returns a view, and pass that"
)]
pub unsafe trait Sealed {}

// SAFETY: a span gives itself, and a buffer all of its elements.
unsafe impl<T, S, A> Sealed for Span<'_, T, S, A> {}
// SAFETY: as above.
unsafe impl<T> Sealed for crate::Buffer<T> {}
// SAFETY: as above.
unsafe impl<T> Sealed for crate::PinnedBuffer<T> {}

impl<'a, T: Element, S: Shape, A: Access> Span<'a, T, S, A> {
    /// The device whose queues can use it.
    pub fn device(&self) -> &'a Device {
        self.memory.device()
    }

    /// A number that two live spans share exactly if they borrow the same buffer.
    #[inline(always)]
    pub fn buffer_id(&self) -> usize {
        std::ptr::from_ref(self.memory).addr()
    }

    /// The same elements, for reading only.
    pub fn into_shared(self) -> Span<'a, T, S, Read> {
        self.part(0, self.raw.shape)
    }

    pub(crate) fn raw(&self) -> RawSpan<T, S, A> {
        self.raw
    }

    #[inline(always)]
    pub(crate) fn access(&self) -> ResourceAccess<'a> {
        self.memory.access(self.raw.footprint(), A::WRITES && self.fills_memory(), A::WRITES)
    }

    /// Whether the span covers every byte of its memory. This is only meaningful for a span that
    /// can be written: no two of its elements coincide, so comparing sizes is enough.
    #[inline(always)]
    pub(crate) fn fills_memory(&self) -> bool {
        self.raw.written_bytes() == self.memory.len()
    }

    pub(crate) fn shared(&self) -> Span<'_, T, S, Read> {
        self.part(0, self.raw.shape)
    }

    /// The span of `shape` that starts `offset` elements after this one. The caller upholds the
    /// invariant of `raw`: the result lies within this span, and if this span writes, it is not
    /// used while the result lives.
    fn part<U, S2: Shape, A2>(&self, offset: usize, shape: S2) -> Span<'a, U, S2, A2> {
        let offset = if shape.is_empty() { 0 } else { offset };
        let ptr = self.raw.ptr.wrapping_add(offset).cast();
        let raw = RawSpan { ptr, shape, location: self.raw.location, access: PhantomData };
        Span { memory: self.memory, raw }
    }
}

impl<T: Element, S: Shape> Span<'_, T, S, Write> {
    pub(crate) fn reborrow(&mut self) -> Span<'_, T, S, Write> {
        self.part(0, self.raw.shape)
    }
}

impl<T: Copy, S: Copy> Clone for Span<'_, T, S, Read> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Copy, S: Copy> Copy for Span<'_, T, S, Read> {}

impl<T, S: fmt::Debug, A: Access> fmt::Debug for Span<'_, T, S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Span")
            .field("element", &std::any::type_name::<T>())
            .field("shape", &self.raw.shape)
            .field("writes", &A::WRITES)
            .field("device", &self.memory.device().id())
            .finish()
    }
}
