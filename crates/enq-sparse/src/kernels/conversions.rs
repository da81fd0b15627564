//! Copying values into other arrangements.

use enq_core::{MatrixMut, Queue, Result, ScalarArg};
use enq_kernel::prelude::*;
use enq_kernel::{AsElements, AsElementsMut};

use crate::analysis::Part;
use crate::field::Field;
use crate::formulas::{conjugate_if, entry_at, find, gathered, updated};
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
    q.launch(
        range,
        sparse_to_dense::<T>(&starts, &columns, &places, &a.values, a.reading, &mut dense),
    )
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

/// `to ← alpha·from + beta·to`, or the same with the conjugate of `from`, for dense operands of this `size`
/// in any layouts.
pub(crate) fn update<T: Field>(
    q: &Queue,
    size: [usize; 2],
    alpha: ScalarArg<T>,
    conjugates: bool,
    from: &impl AsElements<T>,
    beta: ScalarArg<T>,
    to: &mut impl AsElementsMut<T>,
) -> Result<()> {
    q.launch(size, sparse_update::<T>(alpha, conjugates, from, beta, to))
}

#[kernel(gpu_only)]
fn sparse_update<T: Field>(alpha: T, conjugates: bool, from: &T, beta: T, to: &mut T) {
    *to = updated(alpha, conjugate_if(conjugates, *from), beta, *to);
}
