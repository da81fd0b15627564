//! The matrix of a system on the host, dense or sparse.

use anyhow::Result;
use enq_programs::dense::{Dense, Value};
use enq_programs::sparse::Sparse;

pub(super) enum Stored<T> {
    Dense(Dense<T>),
    Sparse(Sparse<T>),
}

impl<T: Value> Stored<T> {
    /// Rows and columns.
    pub(super) fn shape(&self) -> (usize, usize) {
        match self {
            Self::Dense(a) => (a.rows(), a.cols()),
            Self::Sparse(a) => (a.rows(), a.cols()),
        }
    }

    /// The elements that it stores, in some order.
    pub(super) fn values(&self) -> &[T] {
        match self {
            Self::Dense(a) => a.values(),
            Self::Sparse(a) => a.values(),
        }
    }

    pub(super) fn diagonal(&self) -> impl Iterator<Item = T> {
        let (rows, cols) = self.shape();
        (0..rows.min(cols)).map(move |at| match self {
            Self::Dense(a) => a[(at, at)],
            Self::Sparse(a) => a.get(at, at),
        })
    }

    /// Gives `take` the row, the column and the value of each element that is not zero. Those of a row
    /// come in the order of their columns.
    pub(super) fn for_each(&self, mut take: impl FnMut(usize, usize, T)) {
        match self {
            Self::Sparse(a) => a.entries().for_each(|(row, col, value)| take(row, col, value)),
            Self::Dense(a) => (0..a.cols()).for_each(|col| {
                let elements = a.column(col).iter().enumerate().filter(|it| !it.1.is_zero());
                elements.for_each(|(row, &value)| take(row, col, value));
            }),
        }
    }

    /// The matrix in which `change` has moved and altered each element that is not zero.
    pub(super) fn map(
        &self,
        change: impl Fn(usize, usize, T) -> (usize, usize, T),
    ) -> Result<Self> {
        let (rows, cols) = self.shape();
        let list = |take: &mut dyn FnMut(usize, usize, T)| {
            self.for_each(|row, col, value| {
                let (row, col, value) = change(row, col, value);
                take(row, col, value);
            });
        };
        if let Self::Sparse(_) = self {
            return Sparse::from_entries(rows, cols, list).map(Self::Sparse);
        }
        let mut dense = Dense::zeros(rows, cols)?;
        list(&mut |row, col, value| dense[(row, col)] = value);
        Ok(Self::Dense(dense))
    }

    pub(super) fn to_sparse(&self) -> Result<Self> {
        let (rows, cols) = self.shape();
        Sparse::from_entries(rows, cols, |take| self.for_each(take)).map(Self::Sparse)
    }

    /// The first place, on or below the diagonal, where a square matrix differs from its adjoint.
    pub(super) fn first_asymmetry(&self) -> Option<(usize, usize)> {
        match self {
            Self::Dense(a) => a.first_asymmetry(),
            Self::Sparse(a) => a.first_asymmetry(),
        }
    }
}
