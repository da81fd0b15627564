//! A sparse matrix as one parameter of a kernel.

use enq_core::{AsView, Element};
use enq_kernel::prelude::*;
use enq_kernel::{Argument, IntoArgument};

use crate::SparseMatrix;
use crate::analysis::Part;

/// A sparse matrix in kernel code, as compressed rows from 0. The launcher takes `&` of a [`SparseMatrix`].
///
/// Row `i` has the entries `starts[i]..starts[i + 1]`. Their columns ascend, and do not repeat.
#[derive(Clone, Copy, Debug, KernelParam)]
pub struct SparseSlice<'a, T> {
    /// The index of each row's first entry, and then the number of entries.
    pub starts: &'a [u32],
    /// The column of each entry.
    pub columns: &'a [u32],
    /// The value of each entry.
    pub values: &'a [T],
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
}

impl<'a, T: KernelType + Element> IntoArgument<'a, SparseSlice<'static, T>>
    for &'a SparseMatrix<T>
{
    fn into_argument(self) -> Argument<'a, SparseSlice<'static, T>> {
        let table = &self.structure().cache().stored().table;
        let (starts, columns) = (table.part(Part::Starts), table.part(Part::Columns));
        let (values, rows, cols) = (self.values().view(), self.rows(), self.cols());
        SparseSliceArgs { starts, columns, values, rows, cols }.into_argument()
    }
}
