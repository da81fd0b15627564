//! The calls, as every implementation gets them. Their arguments have passed all checks.

use enq_core::view::{Access, ErasedSpan, Read, Span, Strided, Write};
use enq_core::{Element, MatrixShape, ScalarArg, Vector, VectorMut, View};
use enq_kernel::KernelType;

use crate::analysis::{Rows, Sweep};

/// `op(A)`, analysed as an `A`: [`Rows`] or a [`Sweep`].
pub(crate) struct Operand<'a, T: Element, A = Rows> {
    pub(crate) indices: &'a A,
    pub(crate) values: View<'a, T>,
    /// See [`formulas`](crate::formulas).
    pub(crate) reading: u32,
}

/// `c ← alpha·a·b + beta·c`, for two vectors or two matrices.
pub(crate) struct Product<'a, T: Element, S> {
    pub(crate) name: &'static str,
    pub(crate) alpha: ScalarArg<'a, T>,
    pub(crate) a: Operand<'a, T>,
    pub(crate) b: Span<'a, T, S, Read>,
    pub(crate) conjugates_b: bool,
    pub(crate) beta: ScalarArg<'a, T>,
    pub(crate) c: Span<'a, T, S, Write>,
}

/// Solving `a·y = alpha·x` for `y`.
pub(crate) struct Solve<'a, T: Element> {
    pub(crate) name: &'static str,
    pub(crate) alpha: ScalarArg<'a, T>,
    pub(crate) a: Operand<'a, T, Sweep>,
    pub(crate) x: Vector<'a, T>,
    pub(crate) y: VectorMut<'a, T>,
}

/// Each element of `out` becomes the sum of a run of entries.
pub(crate) struct Gather<'a, T: Element> {
    pub(crate) name: &'static str,
    /// The start of each run among the places, and the end of the last. If it is empty, each has one entry.
    pub(crate) starts: View<'a, u32>,
    pub(crate) places: View<'a, u32>,
    pub(crate) values: View<'a, T>,
    pub(crate) reading: u32,
    pub(crate) out: VectorMut<'a, T>,
}

/// The distances to the next row and to the next column of a dense matrix, in elements.
#[derive(Clone, Copy, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Strides {
    pub(crate) down: i64,
    pub(crate) across: i64,
}

/// A dense matrix, or a vector as a matrix of one column.
pub(crate) struct Dense<'a, T, A> {
    pub(crate) first: ErasedSpan<'a, T, A>,
    pub(crate) strides: Strides,
    pub(crate) cols: usize,
}

impl<'a, T: Element, A: Access> From<Span<'a, T, Strided, A>> for Dense<'a, T, A> {
    fn from(vector: Span<'a, T, Strided, A>) -> Self {
        let strides = Strides { down: vector.stride() as i64, across: 0 };
        Self { first: vector.erase_shape(), strides, cols: 1 }
    }
}

impl<'a, T: Element, A: Access> From<Span<'a, T, MatrixShape, A>> for Dense<'a, T, A> {
    fn from(matrix: Span<'a, T, MatrixShape, A>) -> Self {
        let ((down, across), cols) = (matrix.shape().strides(), matrix.cols());
        let strides = Strides { down: down as i64, across: across as i64 };
        Self { first: matrix.erase_shape(), strides, cols }
    }
}
