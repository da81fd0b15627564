//! Solving with a triangle.

use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, tiles};

use super::super::arithmetic::{divide, divisor, minus_product};
use super::GROUP;
use super::frame::{Operands, begin, block, finish, has, lanes, sizes};
use super::lines::{
    Block, Share, at, column, conj_if, subtract_multiple, transposed_if, upside_down_if,
};
use super::team::{fill_with_nan, is_finite, lanes_for, meet, split};
use crate::report::NOT_FINITE;
use crate::small::task::{A, B, CONJUGATED, UNIT, UPPER};

/// One triangle of a square matrix.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Triangle {
    pub(super) a: Block,
    pub(super) is_upper: bool,
    /// Whether it has ones on its diagonal, in the place of what is stored there.
    pub(super) is_unit: bool,
    /// Whether its elements stand for their conjugates.
    pub(super) is_conjugated: bool,
}

/// `B ← T⁻¹·B`, for `n` rows and `k` columns. It ends with a [`meet`].
#[device_fn]
pub(super) fn substitute<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    t: Triangle,
    b: Block,
    #[uniform] n: i32,
    #[uniform] k: i32,
) {
    // With its rows and its columns in reverse, an upper triangle is a lower one.
    let mirrored = transposed_if(true, upside_down_if(t.is_upper, transposed_if(true, t.a), n));
    let (a, b) = (upside_down_if(t.is_upper, mirrored, n), upside_down_if(t.is_upper, b, n));
    let width = lanes_for(k);
    let height = lanes() >> width.trailing_zeros();
    let (own_column, own_row) = split(g, width);
    if n <= height {
        return substitute_elements(
            g,
            memory,
            Triangle { a, is_upper: false, is_unit: t.is_unit, is_conjugated: t.is_conjugated },
            b,
            n,
            k,
        );
    }
    #[unroll(1)]
    for first in (0..k).step_by(width) {
        let j = first + own_column;
        #[unroll(1)]
        for i in 0..n {
            let mut x = T::ZERO;
            if j < k {
                x = memory[at(b, i, j)];
                if !t.is_unit {
                    x = divide(x, divisor(conj_if(t.is_conjugated, memory[at(a, i, i)])));
                }
                let below = Share { start: i + 1 + own_row, end: n, step: height };
                subtract_multiple(memory, below, column(b, j), x, column(a, i), t.is_conjugated);
            }
            if height > 1 {
                meet(g);
            }
            if j < k && own_row == 0 && !t.is_unit {
                memory[at(b, i, j)] = x;
            }
        }
    }
    meet(g);
}

/// [`substitute`] for a lower triangle and a team that has a work-item for each element of `B`. All the divisors
/// are then prepared at once, and not each in its turn.
#[device_fn]
fn substitute_elements<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    t: Triangle,
    b: Block,
    #[uniform] n: i32,
    k: i32,
) {
    let (j, i) = split(g, lanes_for(k));
    let is_inside = i < n && j < k;
    let mut x = if is_inside { memory[at(b, i, j)] } else { T::ZERO };
    let by = divisor(conj_if(t.is_conjugated, memory[at(t.a, i.min(n - 1), i.min(n - 1))]));
    #[unroll(1)]
    for turn in 0..n {
        if is_inside && i == turn {
            memory[at(b, i, j)] = if t.is_unit { x } else { divide(x, by) };
        }
        meet(g);
        if is_inside && i > turn {
            x = minus_product(
                x,
                memory[at(b, turn, j)],
                conj_if(t.is_conjugated, memory[at(t.a, i, turn)]),
            );
        }
    }
    meet(g);
}

/// The verdict of a diagonal that is divided by: whether it is finite, and else where its first zero is.
#[device_fn]
pub(super) fn verdict_of_diagonal<T: ComplexField>(memory: Local<T>, a: Block, n: i32) -> i32 {
    let (mut first_zero, mut has_flaw) = (0, false);
    #[unroll(1)]
    for i in (0..n).rev() {
        let value = memory[at(a, i, i)];
        first_zero = if value == T::ZERO { i + 1 } else { first_zero };
        has_flaw |= !value.is_finite();
    }
    if has_flaw { NOT_FINITE } else { first_zero }
}

/// The verdict of a solution `x`, given that of its matrix. If the matrix has failed, `x` is filled with NaN.
/// Otherwise a column that is not finite leaves the others as they are.
#[device_fn]
pub(super) fn conclude<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    verdict: i32,
    x: Block,
    rows: i32,
    cols: i32,
) -> i32 {
    let is_good = is_finite(g, memory, x, rows, cols);
    meet(g);
    if verdict != 0 {
        fill_with_nan(g, memory, x, rows, cols, false);
    }
    if verdict != 0 || is_good { verdict } else { NOT_FINITE }
}

#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn small_trtrs<T: ComplexField>(
    g: Group,
    operands: Operands,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    begin::<T>(g, &operands);
    let (memory, (n, k)) = (tiles::memory::<T>(g), sizes::<B>(&operands));
    let (a, b) = (block::<A>(g, &operands), block::<B>(g, &operands));
    let t =
        Triangle { a, is_upper: has(UPPER), is_unit: has(UNIT), is_conjugated: has(CONJUGATED) };
    substitute(g, memory, t, b, n, k);
    let verdict = if has(UNIT) { 0 } else { verdict_of_diagonal(memory, a, n) };
    let verdict = conclude(g, memory, verdict, b, n, k);
    finish::<T>(g, &operands, verdict, verdicts, summaries);
}
