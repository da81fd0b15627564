//! LU factors with LAPACK's choice of pivots, and what is solved with them.

use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;
use enq_kit::kernel::tiles::{self, Literal};

use super::super::arithmetic::{divide, divisor};
use super::GROUP;
use super::frame::{FLAGS, Operands, READS, begin, block, finish, has, lanes, reads, sizes};
use super::lines::{Block, Share, at, exchange, row, subtract_multiple, transposed_if};
use super::team::{
    WIDEST, fill_with_nan, is_finite, lane, lanes_for, largest_over, meet, set_identity, split,
};
use super::triangular::{Triangle, conclude, substitute, verdict_of_diagonal};
use crate::report::NOT_FINITE;
use crate::small::task::{A, B, CONJUGATED, PIVOTS, TRANSPOSED};

/// The first row from `k` on that has the largest element of column `k`. Whatever the elements are, it is one of
/// those rows.
#[device_fn]
fn pivot_row<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    a: Block,
    #[uniform] m: i32,
    k: i32,
) -> i32 {
    let width = lanes_for(m).min(WIDEST);
    let (mut best, mut size) = (k, -1.0 as T::Part);
    #[unroll(1)]
    for i in (k + split(g, width).0..m).step_by(width) {
        let own = memory[at(a, i, k)].l1_norm();
        if own > size {
            best = i;
            size = own;
        }
    }
    let largest = largest_over(g, width, size);
    if m <= width {
        // Each work-item has looked at one row at most, and in the order of their lanes.
        let holders = g.ballot(size == largest) >> (g.lane() as i32 & -width);
        return k + holders.trailing_zeros() as i32;
    }
    -largest_over(g, width, if size == largest { -best } else { i32::MIN })
}

/// Factors an `m × n` matrix, writes its pivots, and gives its verdict.
#[device_fn]
fn factor<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    a: Block,
    pivots: Block,
    #[uniform] m: i32,
    #[uniform] n: i32,
) -> i32 {
    let integers = tiles::memory::<i32>(g);
    let height = lanes_for(m).min(WIDEST);
    let ((own_row, own_column), mut first_zero) = (split(g, height), 0);
    #[unroll(1)]
    for k in 0..m.min(n) {
        let best = pivot_row(g, memory, a, m, k);
        let (pivot, displaced) = (memory[at(a, best, k)], memory[at(a, k, k)]);
        first_zero = if first_zero == 0 && pivot == T::ZERO { k + 1 } else { first_zero };
        meet(g);
        // Column `k` is exchanged while it is divided, which saves a barrier.
        #[unroll(1)]
        for j in (lane(g)..n).step_by(lanes()) {
            if j != k {
                exchange(memory, at(a, k, j), at(a, best, j));
            }
        }
        let by = divisor(pivot);
        #[unroll(1)]
        for i in (k + 1 + lane(g)..m).step_by(lanes()) {
            memory[at(a, i, k)] =
                divide(if i == best { displaced } else { memory[at(a, i, k)] }, by);
        }
        if lane(g) == 0 {
            memory[at(a, k, k)] = pivot;
            integers[at(pivots, k, 0)] = best + 1;
        }
        meet(g);
        #[unroll(1)]
        for i in (k + 1 + own_row..m).step_by(height) {
            let right = Share { start: k + 1 + own_column, end: n, step: lanes() / height };
            subtract_multiple(memory, right, row(a, i), memory[at(a, i, k)], row(a, k), false);
        }
        meet(g);
    }
    if is_finite(g, memory, a, m, n) { first_zero } else { NOT_FINITE }
}

/// Makes the exchanges of the pivots in the `n × k` matrix `b`, or undoes them. It ends with a [`meet`].
#[device_fn]
fn permute<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    b: Block,
    pivots: Block,
    n: i32,
    k: i32,
    undoes: bool,
) {
    let integers = tiles::memory::<i32>(g);
    #[unroll(1)]
    for j in (lane(g)..k).step_by(lanes()) {
        #[unroll(1)]
        for turn in 0..n {
            let i = if undoes { n - 1 - turn } else { turn };
            exchange(memory, at(b, i, j), at(b, integers[at(pivots, i, 0)] - 1, j));
        }
    }
    meet(g);
}

#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn small_getrf<T: ComplexField>(
    g: Group,
    operands: Operands,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    begin::<T>(g, &operands);
    let (memory, a, (m, n)) =
        (tiles::memory::<T>(g), block::<A>(g, &operands), sizes::<A>(&operands));
    let verdict = factor(g, memory, a, block::<PIVOTS>(g, &operands), m, n);
    meet(g);
    if verdict == NOT_FINITE {
        fill_with_nan(g, memory, a, m, n, false);
    }
    finish::<T>(g, &operands, verdict, verdicts, summaries);
}

/// `getrs`. If it is given no pivots it factors `A` first, and if it is given no `B` that is the identity.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn small_getrs<T: ComplexField>(
    g: Group,
    operands: Operands,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    begin::<T>(g, &operands);
    let (memory, (n, k), is_transposed) =
        (tiles::memory::<T>(g), sizes::<B>(&operands), has(TRANSPOSED));
    let (lu, b, pivots) =
        (block::<A>(g, &operands), block::<B>(g, &operands), block::<PIVOTS>(g, &operands));
    if !reads(B) {
        set_identity(g, memory, b, n, k);
        meet(g);
    }
    let verdict = if const { Literal::<READS> } as u32 & 1 << PIVOTS != 0 {
        verdict_of_diagonal(memory, lu, n)
    } else {
        factor(g, memory, lu, pivots, n, n)
    };
    if const { Literal::<FLAGS> } as u32 & TRANSPOSED == 0 {
        permute(g, memory, b, pivots, n, k, false);
    }
    let (a, is_conjugated) = (transposed_if(is_transposed, lu), has(CONJUGATED));
    substitute(
        g,
        memory,
        Triangle { a, is_upper: false, is_unit: !is_transposed, is_conjugated },
        b,
        n,
        k,
    );
    substitute(
        g,
        memory,
        Triangle { a, is_upper: true, is_unit: is_transposed, is_conjugated },
        b,
        n,
        k,
    );
    if const { Literal::<FLAGS> } as u32 & TRANSPOSED != 0 {
        permute(g, memory, b, pivots, n, k, true);
    }
    let verdict = conclude(g, memory, verdict, b, n, k);
    finish::<T>(g, &operands, verdict, verdicts, summaries);
}
