//! Products of narrow types, as faer's products of wider copies: `f32` for 16-bit floats, and
//! `f64`, which is exact, for integers. Each core copies the panels of its own tile of the product.

use std::ops::Range;

use enq_core::Result;
use enq_kit::ElementType;
use enq_kit::host::fallible;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use rayon::prelude::*;

use super::combine::{accumulated, times};
use super::matrix::{Field, Item, Matrix};
use super::products::{is_long, is_matrix_vector, multiply};
use super::simd::{Stored, vectorized};
use super::{matrix_vector, pool};
use crate::Numeric;
use crate::formulas::scaled_sum;
use crate::problem::Operation;

/// The most rows and columns of a tile of the product, and the most terms of its sums that are taken at once.
const TILE: usize = 512;

/// Converts a line of narrow numbers.
type Widen<'a, N, T> = &'a (dyn Fn(&[N], &mut [T]) + Sync);

pub(super) fn gemm(item: &Item) -> Result<()> {
    use ElementType::*;
    match item.types() {
        [F16, _, F32, _] => of_floats::<f16, f32>(item, <[f32]>::copy_from_slice),
        [F16, ..] => of_floats::<f16, f16>(item, <[f16]>::convert_from_f32_slice),
        [Bf16, _, F32, _] => of_floats::<bf16, f32>(item, <[f32]>::copy_from_slice),
        [Bf16, ..] => of_floats::<bf16, bf16>(item, <[bf16]>::convert_from_f32_slice),
        [I8, I8, ..] => of_integers::<i8, i8>(item),
        [I8, ..] => of_integers::<i8, u8>(item),
        [_, I8, ..] => of_integers::<u8, i8>(item),
        _ => of_integers::<u8, u8>(item),
    }
}

fn of_floats<H: Stored<f32>, O: Stored<f32>>(
    item: &Item,
    narrow: fn(&mut [O], &[f32]),
) -> Result<()> {
    let (a, b, c, [alpha, beta]) =
        (item.a::<H>(), item.b::<H>(), item.c::<O>(), [item.alpha(), item.beta::<f32>()]);
    if alpha != 0.0 && is_matrix_vector(&a, &b, &c) {
        let (inputs, y) =
            if c.cols == 1 && is_long(&a) { ([a, b], c) } else { ([b.t(), a.t()], c.t()) };
        return matrix_vector::multiply(Operation::Gemv, [alpha, beta], inputs, y);
    }
    // If alpha is 0, the inputs are not read.
    let terms = 0..if alpha == 0.0 { 0 } else { a.cols };
    let widen = |from: &[H], to: &mut [f32]| _ = H::widened(from, to);
    in_panels(
        (a.columns_in(terms.clone()), &widen),
        (b.rows_in(terms), &widen),
        c.row_major,
        &|rows, cols, sums| {
            let c = c.rows_in(rows).columns_in(cols).t_if(c.row_major);
            let (mut room, mut line) = (fallible::zeros(c.rows)?, fallible::zeros::<O>(c.rows)?);
            for (j, sums) in sums.chunks_mut(c.rows).enumerate() {
                if beta != 0.0 {
                    line.iter_mut().enumerate().for_each(|(i, to)| *to = c.at(i, j).get());
                }
                let olds = O::widened(&line, &mut room);
                sums.iter_mut()
                    .zip(olds)
                    .for_each(|(sum, &old)| *sum = accumulated(times(alpha, *sum), beta, old));
                narrow(&mut line, sums);
                match c.column(j) {
                    Some((_, cells)) => {
                        cells.iter().zip(&line).for_each(|(cell, &value)| cell.set(value))
                    }
                    None => line.iter().enumerate().for_each(|(i, &value)| c.at(i, j).set(value)),
                }
            }
            Ok(())
        },
    )
}

fn of_integers<A: Numeric + Into<f64>, B: Numeric + Into<f64>>(item: &Item) -> Result<()> {
    fn less<N: Copy + Into<f64>>(offset: i32) -> impl Fn(&[N], &mut [f64]) {
        move |from, to| {
            vectorized(
                #[inline(always)]
                || {
                    to.iter_mut()
                        .zip(from)
                        .for_each(|(to, &from)| *to = from.into() - f64::from(offset))
                },
            );
        }
    }
    let ([from_a, from_b], is_float) = (item.offsets(), item.types()[2] == ElementType::F32);
    let by_rows = if is_float { item.c::<f32>().row_major } else { item.c::<i32>().row_major };
    in_panels(
        (item.a::<A>(), &less(from_a)),
        (item.b::<B>(), &less(from_b)),
        by_rows,
        &|rows, cols, sums| {
            store_integers(item, by_rows, [rows, cols], sums);
            Ok(())
        },
    )
}

fn store_integers(item: &Item, by_rows: bool, [rows, cols]: [Range<usize>; 2], sums: &[f64]) {
    let (alpha, beta, d) = (item.alpha::<f64>(), item.beta::<f64>(), item.d::<i32>());
    let (inner, outer) = if by_rows { (cols, rows) } else { (rows, cols) };
    let result = |(i, j), sum, old: f64| {
        let offset = if d.is_absent() { 0 } else { d.at(i, j).get() };
        scaled_sum(alpha, sum, beta, old) + f64::from(offset)
    };
    for (line, sums) in outer.zip(sums.chunks(inner.len())) {
        let places = inner
            .clone()
            .map(|along| if by_rows { (line, along) } else { (along, line) })
            .zip(sums);
        if item.types()[2] == ElementType::F32 {
            let c = item.c::<f32>();
            places.for_each(|(at, &sum)| {
                c.at(at.0, at.1).update(|old| result(at, sum, old.into()) as f32)
            });
        } else {
            let c = item.c::<i32>();
            places.for_each(|(at, &sum)| {
                c.at(at.0, at.1).update(|old| result(at, sum, old.into()).round_ties_even() as i32)
            });
        }
    }
}

/// Takes some rows and columns of a product, and their sums with no gaps.
type Store<'a, T> = &'a (dyn Fn(Range<usize>, Range<usize>, &mut [T]) -> Result<()> + Sync);

/// Multiplies `a` and `b` tile by tile, and gives each tile to `store`: row-major if `by_rows`.
fn in_panels<T: Field, A: Numeric, B: Numeric>(
    (a, widen_a): (Matrix<'_, A>, Widen<'_, A, T>),
    (b, widen_b): (Matrix<'_, B>, Widen<'_, B, T>),
    by_rows: bool,
    store: Store<'_, T>,
) -> Result<()> {
    // Only a job that is worth sharing is inside the pool.
    let is_shared = enq_faer::is_worth_sharing(a.rows, b.cols, a.cols);
    let (mut height, mut width) = (a.rows.min(TILE), b.cols.min(TILE));
    let tiles = |height, width| a.rows.div_ceil(height) * b.cols.div_ceil(width);
    while is_shared && tiles(height, width) < 2 * pool::threads() && height.max(width) > 32 {
        let longer = if height > width { &mut height } else { &mut width };
        *longer = longer.div_ceil(2).next_multiple_of(16);
    }
    let tile = |index: usize| {
        let (top, left) =
            (index % a.rows.div_ceil(height) * height, index / a.rows.div_ceil(height) * width);
        let (rows, cols) = (top..a.rows.min(top + height), left..b.cols.min(left + width));
        let (depth, sizes) = (
            a.cols.min(TILE),
            if by_rows { [cols.len(), rows.len()] } else { [rows.len(), cols.len()] },
        );
        let mut room =
            fallible::zeros::<T>((rows.len() + cols.len()) * depth + rows.len() * cols.len())?;
        let (sums, room) = room.split_at_mut(rows.len() * cols.len());
        let (room_a, room_b) = room.split_at_mut(rows.len() * depth);
        for first in (0..a.cols).step_by(TILE) {
            let terms = first..a.cols.min(first + TILE);
            let a = widened(a.rows_in(rows.clone()).columns_in(terms.clone()), widen_a, room_a);
            let b = widened(b.columns_in(cols.clone()).rows_in(terms), widen_b, room_b);
            multiply(T::ONE, a, b, T::ONE, Matrix::over(sums, sizes).t_if(by_rows))?;
        }
        store(rows, cols, sums)
    };
    let count = tiles(height, width);
    if is_shared {
        (0..count).into_par_iter().try_for_each(tile)
    } else {
        (0..count).try_for_each(tile)
    }
}

/// A wider copy of `x`, in its layout, at the start of `room`.
fn widened<'r, T: Field, N: Numeric>(
    x: Matrix<'_, N>,
    widen: Widen<'_, N, T>,
    room: &'r mut [T],
) -> Matrix<'r, T> {
    let by_rows = x.cols > 1 && (x.row_major || x.rows == 1);
    let (stored, room, mut gathered) = (x.t_if(by_rows), &mut room[..x.rows * x.cols], Vec::new());
    for (j, to) in room.chunks_mut(stored.rows).enumerate() {
        if let Some((_, line)) = stored.line(j) {
            widen(line, to);
        } else {
            gathered.clear();
            gathered.extend((0..stored.rows).map(|i| stored.at(i, j).get()));
            widen(&gathered, to);
        }
    }
    Matrix::over(room, [stored.rows, stored.cols]).t_if(by_rows)
}
