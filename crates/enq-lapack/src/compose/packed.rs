//! Temporary matrices, and copies that transpose, flip, conjugate or keep to a triangle.

use enq_core::{
    AsMatrix, AsView, AsViewMut, Buffer, Layout, Matrix, MatrixMut, MatrixShape, Result, View,
};

use crate::step::{Band, Encoder, Modes, Operand, Step};
use crate::{Scalar, Uplo};

/// Column-major matrices with no gaps, for the steps of one routine.
pub(super) struct Packed<T> {
    buffer: Buffer<T>,
    shape: MatrixShape,
}

/// How a copy changes the matrix. To transpose it as well, copy a transposed view.
#[derive(Clone, Copy)]
pub(super) struct Change {
    /// Reverses both the rows and the columns.
    flip: bool,
    conjugate: bool,
    band: Band,
}

impl Change {
    pub(super) const NONE: Self = Self { flip: false, conjugate: false, band: Modes::NONE.band };
    pub(super) const FLIP: Self = Self { flip: true, ..Self::NONE };
    pub(super) const CONJUGATE: Self = Self { conjugate: true, ..Self::NONE };
    pub(super) const FLIP_AND_CONJUGATE: Self = Self { flip: true, ..Self::CONJUGATE };

    /// Copies only what is outside the triangle `uplo`.
    pub(super) fn outside(uplo: Uplo) -> Self {
        Self { band: if uplo == Uplo::Upper { [1, i8::MAX] } else { [i8::MIN, -1] }, ..Self::NONE }
    }
}

impl<T: Scalar> Packed<T> {
    /// Allocates without initialising. The caller's steps must write each element before any reads it.
    pub(super) fn new(
        encoder: Encoder<'_>,
        rows: usize,
        cols: usize,
        count: usize,
    ) -> Result<Self> {
        let each = rows.saturating_mul(cols);
        // SAFETY: as documented above, and the buffer never leaves the routine.
        let buffer = unsafe { encoder.q.uninit(each.saturating_mul(count)) }?;
        Ok(Self { buffer, shape: MatrixShape::col_major(rows, cols).with_batch(count, each) })
    }

    /// A zeroed column for a vendor to write. compute-sanitizer shows that cuSOLVER's QR reads `tau`
    /// before it has written it.
    pub(super) fn zeros(encoder: Encoder<'_>, len: usize) -> Result<Self> {
        Ok(Self { buffer: encoder.q.zeros(len)?, shape: MatrixShape::col_major(len, 1) })
    }

    pub(super) fn copy_of(
        encoder: Encoder<'_>,
        from: Matrix<'_, T>,
        change: Change,
    ) -> Result<Self> {
        let mut copy = Self::new(encoder, from.rows(), from.cols(), from.shape().batch_count())?;
        encoder.rearrange(from, copy.matrix_mut()?, change)?;
        Ok(copy)
    }

    /// The whole Hermitian matrix whose triangle `uplo` is in `from`.
    pub(super) fn hermitian(encoder: Encoder<'_>, uplo: Uplo, from: Matrix<'_, T>) -> Result<Self> {
        let mut whole = Self::new(encoder, from.rows(), from.cols(), from.shape().batch_count())?;
        let conjugate = uplo == Uplo::Upper;
        let lower = if conjugate { from.into_transposed() } else { from };
        let modes = Modes { hermitian: true, conjugate, ..Modes::NONE };
        encoder.run::<T, 2>(Step::Rearrange, modes, [whole.matrix_mut()?.into(), lower.into()])?;
        Ok(whole)
    }

    /// A copy of `from`, as a column.
    pub(super) fn column(encoder: Encoder<'_>, from: View<'_, T>, change: Change) -> Result<Self> {
        Self::copy_of(encoder, from.into_matrix(from.len(), 1)?, change)
    }

    pub(super) fn matrix(&self) -> Result<Matrix<'_, T>> {
        self.buffer.matrix_with(self.shape)
    }

    pub(super) fn matrix_mut(&mut self) -> Result<MatrixMut<'_, T>> {
        self.buffer.matrix_with_mut(self.shape)
    }

    pub(super) fn view(&self) -> View<'_, T> {
        self.buffer.view()
    }

    pub(super) fn view_mut(&mut self) -> enq_core::ViewMut<'_, T> {
        self.buffer.view_mut()
    }
}

impl Encoder<'_> {
    /// Enqueues a copy between matrices of equal sizes, in any layouts.
    pub(super) fn rearrange<T: Scalar>(
        self,
        from: Matrix<'_, T>,
        to: MatrixMut<'_, T>,
        Change { flip, conjugate, band }: Change,
    ) -> Result<()> {
        let from = if flip { Operand::from(from).flipped() } else { from.into() };
        self.run::<T, 2>(
            Step::Rearrange,
            Modes { conjugate, band, ..Modes::NONE },
            [to.into(), from],
        )
    }

    /// Enqueues setting `to` to the identity, whatever its shape.
    pub(super) fn identity<T: Scalar>(self, to: MatrixMut<'_, T>) -> Result<()> {
        self.run::<T, 1>(Step::Rearrange, Modes::NONE, [to.into()])
    }

    /// Calls `enqueue` with `a` if that is column-major, and otherwise with a copy that is copied back.
    pub(super) fn in_columns<T: Scalar, R>(
        self,
        a: MatrixMut<'_, T>,
        enqueue: impl FnOnce(MatrixMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        if a.layout() == Layout::ColMajor {
            return enqueue(a);
        }
        self.on_copy(a, Change::NONE, enqueue)
    }

    /// The same for a matrix that is only read.
    pub(super) fn reading_columns<T: Scalar, R>(
        self,
        a: Matrix<'_, T>,
        enqueue: impl FnOnce(Matrix<'_, T>) -> Result<R>,
    ) -> Result<R> {
        if a.layout() == Layout::ColMajor {
            return enqueue(a);
        }
        enqueue(Packed::copy_of(self, a, Change::NONE)?.matrix()?)
    }

    /// Calls `enqueue` with a changed copy of `a`, and then copies the result back, undoing the change.
    pub(super) fn on_copy<T: Scalar, R>(
        self,
        a: MatrixMut<'_, T>,
        change: Change,
        enqueue: impl FnOnce(MatrixMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let mut copy = Packed::copy_of(self, a.as_matrix(), change)?;
        let result = enqueue(copy.matrix_mut()?)?;
        self.rearrange(copy.matrix()?, a, change).map(|()| result)
    }

    /// Calls `enqueue` to overwrite `to`. If `to` is row-major, it writes a column-major temporary, which is
    /// then copied.
    pub(super) fn produce<T: Scalar, R>(
        self,
        to: Option<MatrixMut<'_, T>>,
        enqueue: impl FnOnce(Option<MatrixMut<'_, T>>) -> Result<R>,
    ) -> Result<R> {
        match to {
            Some(to) if to.layout() != Layout::ColMajor => {
                let mut own = Packed::new(self, to.rows(), to.cols(), to.shape().batch_count())?;
                let result = enqueue(Some(own.matrix_mut()?))?;
                self.rearrange(own.matrix()?, to, Change::NONE).map(|()| result)
            }
            to => enqueue(to),
        }
    }
}
