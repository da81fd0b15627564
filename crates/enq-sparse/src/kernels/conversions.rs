//! Copying values into other arrangements.

use enq_core::{Matrix, MatrixMut, Queue, Result, Vector, VectorMut};
use enq_kernel::prelude::*;

use crate::analysis::Part;
use crate::field::Field;
use crate::formulas::{conjugate_if, entry_at, find, gathered};
use crate::problem::{Gather, Operand};

pub(crate) fn gather<T: Field>(q: &Queue, gather: Gather<T>) -> Result<()> {
    let Gather { starts, places, values, reading, mut out, .. } = gather;
    q.launch(out.len(), sparse_gather::<T>(&starts, &places, &values, reading, &mut out))
}

#[kernel(gpu_only)]
fn sparse_gather<T: Field>(
    item: Item,
    starts: &[u32],
    places: &[u32],
    values: &[T],
    reading: u32,
    out: &mut T,
) {
    *out = gathered(starts, places, values, reading, item.global_index() as u32);
}

pub(crate) fn to_dense<T: Field>(q: &Queue, a: Operand<T>, mut dense: MatrixMut<T>) -> Result<()> {
    let [starts, columns, places] =
        [Part::Starts, Part::Columns, Part::Places].map(|part| a.indices.table.part(part));
    let range = [dense.rows(), dense.cols()];
    q.launch(range, sparse_to_dense::<T>(&starts, &columns, &places, &a.values, a.reading, &mut dense))
}

/// Without `places`, the entries are the stored ones.
#[kernel(gpu_only)]
fn sparse_to_dense<T: Field>(
    item: Item,
    starts: &[u32],
    columns: &[u32],
    places: &[u32],
    values: &[T],
    reading: u32,
    element: &mut T,
) {
    let (row, column) = (item.global_id(0), item.global_id(1) as u32);
    let end = starts[row + 1];
    let k = find(columns, starts[row], end, column);
    *element = if k == end {
        T::ZERO
    } else if places.is_empty() {
        values[k]
    } else {
        entry_at(values, places[k], reading)
    };
}

/// Copies between dense matrices of one size and any layouts.
pub(crate) fn copy_matrix<T: Field>(
    q: &Queue,
    conjugates: bool,
    from: Matrix<T>,
    mut to: MatrixMut<T>,
) -> Result<()> {
    q.launch([to.rows(), to.cols()], sparse_copy::<T>(conjugates, &from, &mut to))
}

/// Copies between vectors of one length and any strides.
pub(crate) fn copy_vector<T: Field>(q: &Queue, from: Vector<T>, mut to: VectorMut<T>) -> Result<()> {
    q.launch(to.len(), sparse_copy::<T>(false, &from, &mut to))
}

#[kernel(gpu_only)]
fn sparse_copy<T: Field>(conjugates: bool, from: &T, to: &mut T) {
    *to = conjugate_if(conjugates, *from);
}
