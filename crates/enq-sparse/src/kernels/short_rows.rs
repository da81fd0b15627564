//! A product with a vector, with a work-item for each row.
//!
//! These are ordinary kernels whose own element is that of `y`, so a batch fuses them with what comes next.

use enq_core::view::Strided;
use enq_core::{Queue, Result};
use enq_kernel::prelude::*;

use super::operands::multiply_add;
use crate::analysis::Part;
use crate::field::Field;
use crate::formulas::{entry_at, term, updated};
use crate::problem::Product;

#[derive(Clone, Copy, KernelParam)]
struct Entries<'a, T> {
    columns: &'a [u32],
    places: &'a [u32],
    values: &'a [T],
    reading: u32,
}

pub(super) fn spmv<T: Field, const DIRECT: bool, const STEP: usize>(
    q: &Queue,
    product: Product<T, Strided>,
) -> Result<()> {
    let Product { alpha, a, b: x, beta, c: mut y, .. } = product;
    let (rows, table) = (y.len(), &a.indices.table);
    let starts = table.part(Part::Starts);
    let (first, end) = (starts.into_slice(..rows)?, starts.into_slice(1..)?);
    let (columns, places) = (table.part(Part::Columns), table.part(Part::Places));
    let a = EntriesArgs { columns, places, values: a.values, reading: a.reading };
    // Both kernels give the same bits, but the first is known to overwrite `y`.
    if beta.on_host().is_some_and(|beta| beta == T::ZERO) {
        q.launch(rows, sparse_spmv::<T, DIRECT, STEP>(alpha, &first, &end, a, &x, &mut y))
    } else {
        q.launch(rows, sparse_spmv_add::<T, DIRECT, STEP>(alpha, &first, &end, a, &x, beta, &mut y))
    }
}

#[kernel(gpu_only)]
fn sparse_spmv<T: Field, const DIRECT: bool, const STEP: usize>(
    alpha: T,
    first: &u32,
    end: &u32,
    a: Entries<'_, T>,
    x: NdSlice<T, 1>,
    y: &mut T,
) {
    *y = term(alpha, row_times::<T, DIRECT, STEP>(a, *first, *end, x));
}

#[kernel(gpu_only)]
fn sparse_spmv_add<T: Field, const DIRECT: bool, const STEP: usize>(
    alpha: T,
    first: &u32,
    end: &u32,
    a: Entries<'_, T>,
    x: NdSlice<T, 1>,
    beta: T,
    y: &mut T,
) {
    *y = updated(alpha, row_times::<T, DIRECT, STEP>(a, *first, *end, x), beta, *y);
}

/// The product of the entries `first..end` with `x`. The loads of `STEP` entries are in flight together.
#[device_fn]
fn row_times<T: Field, const DIRECT: bool, const STEP: usize>(
    a: Entries<'_, T>,
    first: u32,
    end: u32,
    x: NdSlice<T, 1>,
) -> T {
    let mut sum = T::ZERO;
    #[unroll(1)]
    for at in (first..end).step_by(STEP) {
        let (mut columns, mut values, mut factors) = ([0; STEP], [T::ZERO; STEP], [T::ZERO; STEP]);
        // Past the row's end its last entry is loaded again, which needs no branch.
        #[unroll]
        for j in 0..STEP {
            let k = (at + j as u32).min(end - 1);
            columns[j] = a.columns[k];
            values[j] = if DIRECT { a.values[k] } else { entry_at(a.values, a.places[k], a.reading) };
        }
        #[unroll]
        for j in 0..STEP {
            factors[j] = x[columns[j]];
        }
        #[unroll]
        for j in 0..STEP {
            if at + (j as u32) < end {
                sum = multiply_add(values[j], factors[j], sum);
            }
        }
    }
    sum
}
