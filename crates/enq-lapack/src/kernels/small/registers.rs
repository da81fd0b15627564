//! LU and Cholesky for matrices so small that one work-item keeps each in its registers.
//!
//! All loops over a matrix are unrolled, and rows change places by selects, so that every index is a constant.

use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;
use enq_kit::kernel::tiles::{self, Literal, Tile};

use super::super::arithmetic::{divide, divisor, minus_product};
use super::cholesky::verdict_of_pivot;
use super::frame::{Operands, WRITES, begin, finish, own_slot, reads};
use super::lines::tiled_block;
use super::team::fill_with_nan;
use crate::report::NOT_FINITE;
use crate::small::task::{A, B, PIVOTS, Routine, Task};

/// The work-items of a group.
pub(super) const GROUP: usize = 64;
/// The most rows and columns.
const ORDER: usize = 8;
/// The most bytes of a matrix.
const BYTES: usize = 288;

/// Whether one of these kernels runs the task.
pub(super) fn takes(task: &Task) -> bool {
    let fits =
        |[rows, cols]: [usize; 2]| rows.max(cols) <= ORDER && rows * cols * task.ty.size() <= BYTES;
    let has_kernel =
        matches!(task.routine, Routine::Getrf | Routine::Solve | Routine::Inverse | Routine::Potrf);
    has_kernel && task.count() > super::FEW && fits(task.sizes(A)) && fits(task.sizes(B))
}

/// The work-item's matrix, column by column.
#[device_fn]
fn read<T: ComplexField>(g: Group, tile: Tile) -> [[T; ORDER]; ORDER] {
    let (memory, slot, mut a) = (tiles::memory::<T>(g), own_slot(g), [[T::ZERO; ORDER]; ORDER]);
    #[unroll]
    for j in 0..tile.cols {
        #[unroll]
        for i in 0..tile.rows {
            a[j][i] = memory[tiles::at(tile, slot, i, j)];
        }
    }
    a
}

/// The reverse of [`read`].
#[device_fn]
fn write<T: ComplexField>(g: Group, tile: Tile, a: &[[T; ORDER]; ORDER]) {
    let (memory, slot) = (tiles::memory::<T>(g), own_slot(g));
    #[unroll]
    for j in 0..tile.cols {
        #[unroll]
        for i in 0..tile.rows {
            memory[tiles::at(tile, slot, i, j)] = a[j][i];
        }
    }
}

/// Exchanges the element `k` of a column of `rows` with the element `other`, which is not before it.
#[device_fn]
fn exchange<T: Number>(column: &mut [T; ORDER], rows: u32, k: u32, other: u32) {
    let (displaced, mut chosen) = (column[k], column[k]);
    #[unroll]
    for i in k + 1..rows {
        let own = column[i];
        chosen = if i == other { own } else { chosen };
        column[i] = if i == other { displaced } else { own };
    }
    column[k] = chosen;
}

/// `getrf`, `solve` or `inverse`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn tiny_getrf<T: ComplexField>(
    g: Group,
    operands: Operands,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    begin::<T>(g, &operands);
    let (memory, slot, tile, sides) =
        (tiles::memory::<T>(g), own_slot(g), tiles::tile::<A>(), tiles::tile::<B>());
    let (m, n) = (tile.rows, tile.cols);
    let (mut a, mut divisors) = (read::<T>(g, tile), [divisor(T::ONE); ORDER]);
    // The row in which each row started.
    let mut sources = [0_u32, 1, 2, 3, 4, 5, 6, 7];
    // Each finished element is multiplied by zero and added to this, which therefore ends as zero or NaN.
    let (mut flaws, mut first_zero) = (T::ZERO, 0);
    #[unroll]
    for k in 0..m.min(n) {
        let (mut best, mut size) = (k, a[k][k].l1_norm());
        #[unroll]
        for i in k + 1..m {
            best = if a[k][i].l1_norm() > size { i } else { best };
            size = size.max(a[k][i].l1_norm());
        }
        exchange(&mut sources, m, k, best);
        if const { Literal::<WRITES> } as u32 & 1 << PIVOTS != 0 {
            let integers = tiles::memory::<i32>(g);
            integers[tiles::at(tiles::tile::<PIVOTS>(), slot, k, 0)] = best as i32 + 1;
        }
        first_zero =
            if first_zero == 0 && size == 0.0 as T::Part { k as i32 + 1 } else { first_zero };
        #[unroll]
        for j in 0..n {
            exchange(&mut a[j], m, k, best);
            flaws = minus_product(flaws, a[j][k], T::ZERO);
        }
        divisors[k] = divisor(a[k][k]);
        #[unroll]
        for i in k + 1..m {
            a[k][i] = divide(a[k][i], divisors[k]);
            #[unroll]
            for j in k + 1..n {
                a[j][i] = minus_product(a[j][i], a[k][i], a[j][k]);
            }
        }
    }
    // A flaw in a row that no pivot was taken from has reached that row's end.
    #[unroll]
    for i in n..m {
        flaws = minus_product(flaws, a[n - 1][i], T::ZERO);
    }
    let mut verdict = if flaws == T::ZERO { first_zero } else { NOT_FINITE };
    if const { Literal::<WRITES> } as u32 & 1 << PIVOTS != 0 {
        write(g, tile, &a);
        if verdict == NOT_FINITE {
            fill_with_nan(g, memory, tiled_block(tile, own_slot(g)), m as i32, n as i32, false);
        }
    } else {
        #[unroll(1)]
        for j in 0..sides.cols {
            let mut x = [T::ZERO; ORDER];
            #[unroll]
            for i in 0..n {
                let of_identity = if sources[i] == j { T::ONE } else { T::ZERO };
                x[i] = if reads(B) {
                    memory[tiles::at(sides, slot, sources[i], j)]
                } else {
                    of_identity
                };
                #[unroll]
                for k in 0..i {
                    x[i] = minus_product(x[i], a[k][i], x[k]);
                }
            }
            #[unroll]
            for turn in 0..n {
                let i = n - 1 - turn;
                #[unroll]
                for k in i + 1..n {
                    x[i] = minus_product(x[i], a[k][i], x[k]);
                }
                x[i] = divide(x[i], divisors[i]);
                memory[tiles::at(sides, slot, i, j)] = x[i];
            }
            // The first element depends on all the others.
            flaws = minus_product(flaws, x[0], T::ZERO);
        }
        if verdict != 0 {
            fill_with_nan(g, memory, tiled_block(sides, slot), n as i32, sides.cols as i32, false);
        } else if flaws != T::ZERO {
            verdict = NOT_FINITE;
        }
    }
    finish::<T>(g, &operands, verdict, verdicts, summaries);
}

#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn tiny_potrf<T: ComplexField>(
    g: Group,
    operands: Operands,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    begin::<T>(g, &operands);
    let tile = tiles::tile::<A>();
    let (mut a, n, mut verdict) = (read::<T>(g, tile), tile.rows, 0);
    #[unroll]
    for k in 0..n {
        verdict = verdict_of_pivot(verdict, a[k][k].re(), k as i32);
        let root = a[k][k].re().sqrt();
        let inverse = root.recip();
        a[k][k] = T::from_real(root);
        #[unroll]
        for i in k + 1..n {
            a[k][i] = a[k][i].scale(inverse);
            #[unroll]
            for j in k + 1..i + 1 {
                a[j][i] = minus_product(a[j][i], a[k][i], a[k][j].conj());
            }
        }
    }
    write(g, tile, &a);
    if verdict != 0 {
        fill_with_nan(
            g,
            tiles::memory::<T>(g),
            tiled_block(tile, own_slot(g)),
            n as i32,
            n as i32,
            true,
        );
    }
    finish::<T>(g, &operands, verdict, verdicts, summaries);
}
