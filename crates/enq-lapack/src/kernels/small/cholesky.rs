//! Cholesky factors in a lower triangle, and what is solved with them.

use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, tiles};

use super::GROUP;
use super::frame::{Operands, begin, block, finish, has, lanes, reads, sizes};
use super::lines::{Share, at, minus_dot, row, transposed_if};
use super::team::{each_element, fill_with_nan, lane, meet, set_identity};
use super::triangular::{Triangle, conclude, substitute, verdict_of_diagonal};
use crate::small::task::{A, B, CONJUGATED};

/// The verdict after the pivot of column `j`, given that before it.
#[device_fn]
pub(super) fn verdict_of_pivot<R: Float>(earlier: i32, pivot: R, j: i32) -> i32 {
    let is_good = pivot > 0.0 as R && pivot.is_finite();
    if earlier != 0 || is_good { earlier } else { j + 1 }
}

/// Each column is finished by dot products with those before it, which store less than updates would.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn small_potrf<T: ComplexField>(
    g: Group,
    operands: Operands,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    begin::<T>(g, &operands);
    let (memory, a, (n, _)) =
        (tiles::memory::<T>(g), block::<A>(g, &operands), sizes::<A>(&operands));
    let mut verdict = 0;
    #[unroll(1)]
    for j in 0..n {
        #[unroll(1)]
        for i in (j + lane(g)..n).step_by(lanes()) {
            let left = Share { start: 0, end: j, step: 1 };
            memory[at(a, i, j)] =
                minus_dot(memory, left, memory[at(a, i, j)], row(a, i), row(a, j), true);
        }
        meet(g);
        let pivot = memory[at(a, j, j)].re();
        verdict = verdict_of_pivot(verdict, pivot, j);
        let root = pivot.sqrt();
        let inverse = root.recip();
        #[unroll(1)]
        for i in (j + 1 + lane(g)..n).step_by(lanes()) {
            memory[at(a, i, j)] = memory[at(a, i, j)].scale(inverse);
        }
        meet(g);
        // No later column reads the diagonal.
        if lane(g) == 0 {
            memory[at(a, j, j)] = T::from_real(root);
        }
    }
    meet(g);
    if verdict != 0 {
        fill_with_nan(g, memory, a, n, n, true);
    }
    finish::<T>(g, &operands, verdict, verdicts, summaries);
}

/// `potrs`. If it is given no `B`, it is `potri`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn small_potrs<T: ComplexField>(
    g: Group,
    operands: Operands,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    begin::<T>(g, &operands);
    let (memory, (n, k), is_conjugated) =
        (tiles::memory::<T>(g), sizes::<B>(&operands), has(CONJUGATED));
    let (l, b) = (block::<A>(g, &operands), block::<B>(g, &operands));
    if !reads(B) {
        set_identity(g, memory, b, n, k);
        meet(g);
    }
    let adjoint = Triangle {
        a: transposed_if(true, l),
        is_upper: true,
        is_unit: false,
        is_conjugated: !is_conjugated,
    };
    substitute(
        g,
        memory,
        Triangle { a: l, is_upper: false, is_unit: false, is_conjugated },
        b,
        n,
        k,
    );
    substitute(g, memory, adjoint, b, n, k);
    let verdict = conclude(g, memory, verdict_of_diagonal(memory, l, n), b, n, k);
    if !reads(B) {
        meet(g);
        each_element(g, n, n, |i, j| {
            if i >= j {
                let value = memory[at(b, i, j)];
                memory[at(l, i, j)] = if i == j { T::from_real(value.re()) } else { value };
            }
        });
    }
    finish::<T>(g, &operands, verdict, verdicts, summaries);
}
