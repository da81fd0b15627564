//! A structure together with its values.

use enq_core::{AsView, AsViewMut, Buffer, Element, Layout, Queue, Result, ViewMut};
use enq_kit::host::fallible;
use enq_kit::rules::{Checker, Form};

use crate::routines::conversions::assemble;
use crate::{
    AsSparse, Base, Diag, Index, Kind, Op, Scalar, SparseView, Structure, Uplo, to_general,
};

/// A sparse matrix on a device: a [`Structure`], and a value for each of its entries.
#[derive(Debug)]
pub struct SparseMatrix<T: Element> {
    structure: Structure,
    values: Buffer<T>,
}

impl<T: Scalar> SparseMatrix<T> {
    /// From a structure, and `values` in its order.
    ///
    /// # Errors
    /// Unless there is one for each entry, on the structure's device.
    pub fn new(structure: Structure, values: Buffer<T>) -> Result<Self> {
        structure.with_values(&values)?;
        Ok(Self { structure, values })
    }

    /// From compressed rows, as in [`Structure::from_csr`]. The values of repeats are added in their order.
    pub fn from_csr<I: Index>(
        q: &Queue,
        size: [usize; 2],
        base: Base,
        starts: &[I],
        columns: &[I],
        values: &[T],
    ) -> Result<Self> {
        check_count(q, "sparse::from_csr", values, columns.len())?;
        Self::upload(q, Structure::from_csr(q, size, base, starts, columns)?, values)
    }

    /// From coordinates, as in [`Structure::from_coo`]. The values of repeats are added in their order.
    pub fn from_coo<I: Index>(
        q: &Queue,
        size: [usize; 2],
        base: Base,
        rows: &[I],
        columns: &[I],
        values: &[T],
    ) -> Result<Self> {
        check_count(q, "sparse::from_coo", values, columns.len())?;
        Self::upload(q, Structure::from_coo(q, size, base, rows, columns)?, values)
    }

    /// From the `elements` of a dense matrix on the host, without those that are 0.
    pub fn from_dense(q: &Queue, size: [usize; 2], layout: Layout, elements: &[T]) -> Result<Self> {
        let [rows, cols] = size;
        let (has, wanted) =
            ((elements.len(), "elements"), (rows.saturating_mul(cols), "rows times columns"));
        Checker::new("sparse::from_dense", q.device(), Form::Single)
            .agree("elements", has, wanted)?;
        let mut kept = fallible::with_capacity(elements.iter().filter(|&&x| x != T::ZERO).count())?;
        kept.extend((0..elements.len()).filter(|&at| elements[at] != T::ZERO));
        let along = |axis: usize| {
            fallible::collect(kept.iter().map(|&at| match layout {
                Layout::ColMajor => [at % rows, at / rows][axis],
                Layout::RowMajor => [at / cols, at % cols][axis],
            }))
        };
        let values = fallible::collect(kept.iter().map(|&at| elements[at]))?;
        Self::from_coo(q, size, Base::Zero, &along(0)?, &along(1)?, &values)
    }

    /// `given` has the values in the order in which the structure's constructor got the entries.
    fn upload(q: &Queue, structure: Structure, given: &[T]) -> Result<Self> {
        let Some(sources) = structure.sources() else {
            return Ok(Self { structure, values: q.upload(given)? });
        };
        let sums = (0..sources.len()).map(|entry| {
            let terms = sources.list(entry).iter().map(|&k| given[k as usize]);
            terms.reduce(|sum, term| sum + term).unwrap_or(T::ZERO)
        });
        Ok(Self { values: q.upload(&fallible::collect(sums)?)?, structure })
    }

    /// Enqueues replacing all values. `values` has them in the order in which the structure's constructor
    /// got the entries, repeats included.
    pub fn set_values(&mut self, q: &Queue, values: &impl AsView<T>) -> Result<()> {
        assemble(q, &self.structure, values.view(), self.values.view_mut())
    }

    /// Enqueues making its transpose. Routines do not need that: they take an [`Op`].
    pub fn transposed(&self, q: &Queue) -> Result<Self> {
        to_general(q, Op::Trans, self)
    }
}

impl<T: Element> SparseMatrix<T> {
    /// Where it has entries.
    pub fn structure(&self) -> &Structure {
        &self.structure
    }

    /// The values, in the structure's order.
    pub fn values(&self) -> &Buffer<T> {
        &self.values
    }

    /// The values, in the structure's order, for any command to change.
    pub fn values_mut(&mut self) -> ViewMut<'_, T> {
        self.values.view_mut()
    }

    /// The structure and the values.
    pub fn into_parts(self) -> (Structure, Buffer<T>) {
        (self.structure, self.values)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.structure.rows()
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.structure.cols()
    }

    /// Its entries, as [`Kind::Symmetric`].
    pub fn symmetric(&self, uplo: Uplo) -> SparseView<'_, T> {
        self.as_sparse().symmetric(uplo)
    }

    /// Its entries, as [`Kind::Hermitian`].
    pub fn hermitian(&self, uplo: Uplo) -> SparseView<'_, T> {
        self.as_sparse().hermitian(uplo)
    }

    /// Its entries, as [`Kind::Triangular`].
    pub fn triangular(&self, uplo: Uplo, diag: Diag) -> SparseView<'_, T> {
        self.as_sparse().triangular(uplo, diag)
    }
}

impl<T: Element> AsSparse<T> for SparseMatrix<T> {
    fn as_sparse(&self) -> SparseView<'_, T> {
        SparseView { structure: &self.structure, values: self.values.view(), kind: Kind::General }
    }
}

fn check_count<T>(q: &Queue, name: &'static str, values: &[T], entries: usize) -> Result<()> {
    let (has, wanted) = ((values.len(), "elements"), (entries, "the elements of `columns`"));
    Checker::new(name, q.device(), Form::Single).agree("values", has, wanted)
}
