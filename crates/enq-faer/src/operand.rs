//! The arguments of the routines, and their translation into faer's views.

use faer::{ColMut, ColRef, Conj, MatMut, MatRef};

/// A matrix in host memory. Element `(i, j)` is at `ptr + i·row_stride + j·col_stride`.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<T> {
    /// Element `(0, 0)`. Any address will do for an empty matrix.
    pub ptr: *mut T,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The distance from one row to the next, in elements.
    pub row_stride: isize,
    /// The distance from one column to the next, in elements.
    pub col_stride: isize,
}

/// A vector in host memory. Element `i` is at `ptr + i·stride`.
#[derive(Clone, Copy, Debug)]
pub struct Vector<T> {
    /// Element 0, whatever the sign of the stride. Any address will do for an empty vector.
    pub ptr: *mut T,
    /// The number of elements.
    pub len: usize,
    /// The distance from one element to the next, in elements.
    pub stride: isize,
}

/// What is done to a matrix before it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `A`.
    None,
    /// `Aᵀ`.
    Transpose,
    /// `Aᴴ`.
    Adjoint,
}

/// The side from which a matrix is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// `A·B`.
    Left,
    /// `B·A`.
    Right,
}

/// The triangle that holds a matrix's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uplo {
    /// On and above the diagonal.
    Upper,
    /// On and below the diagonal.
    Lower,
}

/// The diagonal of a triangular matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Diag {
    /// The stored one.
    NonUnit,
    /// Ones; the stored diagonal is not read.
    Unit,
}

/// A matrix that may stand for its conjugate.
pub(crate) type Factor<'a, T> = (MatRef<'a, T>, Conj);

impl Op {
    pub(crate) fn of<T>(self, a: MatRef<'_, T>) -> Factor<'_, T> {
        match self {
            Self::None => (a, Conj::No),
            Self::Transpose => (a.transpose(), Conj::No),
            Self::Adjoint => (a.transpose(), Conj::Yes),
        }
    }
}

impl<T> Matrix<T> {
    /// # Safety
    /// - For `'a`, every element is initialised and nothing writes it.
    pub(crate) unsafe fn read<'a>(self) -> MatRef<'a, T> {
        let Self { rows, cols, row_stride, col_stride, .. } = self;
        // SAFETY: the caller's promise, and `origin` is aligned and not null.
        unsafe { MatRef::from_raw_parts(self.origin(), rows, cols, row_stride, col_stride) }
    }

    /// # Safety
    /// - For `'a`, every element is initialised, has its own address, and nothing else uses it.
    pub(crate) unsafe fn write<'a>(self) -> MatMut<'a, T> {
        let Self { rows, cols, row_stride, col_stride, .. } = self;
        // SAFETY: the caller's promise, and `origin` is aligned and not null.
        unsafe { MatMut::from_raw_parts_mut(self.origin(), rows, cols, row_stride, col_stride) }
    }

    fn origin(&self) -> *mut T {
        if self.rows == 0 || self.cols == 0 { std::ptr::dangling_mut() } else { self.ptr }
    }
}

impl<T> Vector<T> {
    /// # Safety
    /// - As for [`Matrix::read`].
    pub(crate) unsafe fn read<'a>(self) -> ColRef<'a, T> {
        // SAFETY: the caller's promise.
        unsafe { self.column().read() }.col(0)
    }

    /// # Safety
    /// - As for [`Matrix::write`].
    pub(crate) unsafe fn write<'a>(self) -> ColMut<'a, T> {
        // SAFETY: the caller's promise.
        unsafe { self.column().write() }.col_mut(0)
    }

    fn column(self) -> Matrix<T> {
        Matrix { ptr: self.ptr, rows: self.len, cols: 1, row_stride: self.stride, col_stride: 0 }
    }
}
