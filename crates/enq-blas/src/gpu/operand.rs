//! Matrices as a column-major library takes them.

use enq_core::view::{Access, RawSpan};
use enq_core::{Layout, MatrixShape};

use crate::internal::tightened;
use crate::{Op, Scalar};

/// `op(S)`, or its conjugate, for a column-major `S`. A row-major matrix is stored as its transpose.
#[derive(Clone, Copy)]
pub(super) struct Operand<T> {
    pub(super) ptr: *const T,
    /// The sizes and the leading dimension of `S`.
    pub(super) rows: i64,
    pub(super) cols: i64,
    pub(super) ld: i64,
    /// Whether `S` holds the caller's matrix with rows and columns exchanged.
    pub(super) mirrored: bool,
    transposed: bool,
    conjugated: bool,
}

impl<T: Scalar> Operand<T> {
    /// `op(a)`.
    pub(super) fn new<A: Access>(op: Op, a: RawSpan<T, MatrixShape, A>) -> Self {
        let (shape, mirrored) = (tightened(a.shape()), a.shape().layout() == Layout::RowMajor);
        let stored = if mirrored { shape.transposed() } else { shape };
        Self {
            ptr: a.as_ptr(),
            rows: stored.rows() as i64,
            cols: stored.cols() as i64,
            ld: stored.leading_dimension() as i64,
            mirrored,
            transposed: mirrored != (op != Op::NoTrans),
            conjugated: op == Op::ConjTrans && T::IS_COMPLEX,
        }
    }

    /// A column-major matrix with no gaps.
    pub(super) fn dense(ptr: *const T, rows: i64, cols: i64) -> Self {
        Self { ptr, rows, cols, ld: rows, mirrored: false, transposed: false, conjugated: false }
    }

    /// Its transpose, if `condition` holds.
    pub(super) fn transposed_if(self, condition: bool) -> Self {
        Self { transposed: self.transposed != condition, ..self }
    }

    /// The columns of `op(S)`.
    pub(super) fn op_cols(&self) -> i64 {
        if self.transposed { self.rows } else { self.cols }
    }

    /// The mode that the library is given, once [`copy_len`](Self::copy_len) is 0.
    pub(super) fn op(&self) -> Op {
        match (self.transposed, self.conjugated) {
            (false, _) => Op::NoTrans,
            (true, false) => Op::Trans,
            (true, true) => Op::ConjTrans,
        }
    }

    /// The elements that must be copied because no mode conjugates without transposing.
    pub(super) fn copy_len(&self) -> usize {
        if self.conjugated && !self.transposed { (self.rows * self.cols) as usize } else { 0 }
    }

    /// The conjugate of `S`, as the transpose of the `Sᴴ` at `adjoint`.
    pub(super) fn through(self, adjoint: *const T) -> Self {
        Self {
            mirrored: !self.mirrored,
            transposed: true,
            ..Self::dense(adjoint, self.cols, self.rows)
        }
    }
}
