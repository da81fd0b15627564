//! Ways to read a sparse matrix.

use enq_core::{Element, View};

use crate::{Diag, Structure, Uplo};

/// Which matrix the stored entries stand for.
///
/// All but the first need a square structure, and ignore the entries outside their triangle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// The entries as they are.
    General,
    /// This triangle, and its mirror image.
    Symmetric(Uplo),
    /// This triangle, and the conjugate of its mirror image. The diagonal is taken as real.
    Hermitian(Uplo),
    /// This triangle. With [`Diag::Unit`] the diagonal is all ones, whether it has entries or not.
    Triangular(Uplo, Diag),
}

/// A structure, values for it, and the [`Kind`] of matrix that they stand for.
#[derive(Clone, Copy, Debug)]
pub struct SparseView<'a, T: Element> {
    pub(crate) structure: &'a Structure,
    /// One for each entry, aligned, and on the structure's device.
    pub(crate) values: View<'a, T>,
    pub(crate) kind: Kind,
}

/// What a routine takes as its sparse matrix: a [`SparseMatrix`](crate::SparseMatrix) or a [`SparseView`].
pub trait AsSparse<T: Element> {
    /// It, as a view.
    fn as_sparse(&self) -> SparseView<'_, T>;
}

impl<T: Element> AsSparse<T> for SparseView<'_, T> {
    fn as_sparse(&self) -> SparseView<'_, T> {
        *self
    }
}

impl<'a, T: Element> SparseView<'a, T> {
    /// Where it has stored entries.
    pub fn structure(&self) -> &'a Structure {
        self.structure
    }

    /// The stored values, in the structure's order.
    pub fn values(&self) -> View<'a, T> {
        self.values
    }

    /// Which matrix they stand for.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.structure.rows()
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.structure.cols()
    }

    /// The same stored entries, as a matrix of this `kind`.
    #[must_use]
    pub fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// The same stored entries, as [`Kind::Symmetric`].
    #[must_use]
    pub fn symmetric(self, uplo: Uplo) -> Self {
        self.with_kind(Kind::Symmetric(uplo))
    }

    /// The same stored entries, as [`Kind::Hermitian`].
    #[must_use]
    pub fn hermitian(self, uplo: Uplo) -> Self {
        self.with_kind(Kind::Hermitian(uplo))
    }

    /// The same stored entries, as [`Kind::Triangular`].
    #[must_use]
    pub fn triangular(self, uplo: Uplo, diag: Diag) -> Self {
        self.with_kind(Kind::Triangular(uplo, diag))
    }
}
