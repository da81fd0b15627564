//! Solving with a triangle.

use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;
use enq_kit::kernel::tiles::{self, Literal};

use super::super::arithmetic::{divide, divisor, minus_product};
use super::GROUP;
use super::frame::{
    BY_COLUMNS, BY_ELEMENTS, FLAGS, Operands, begin, block, finish, has, lanes, sizes,
};
use super::lines::{
    Block, Share, at, column, conj_if, subtract_multiple, transposed_if, upside_down_if,
};
use super::team::{WIDEST, fill_with_nan, is_finite, lane, lanes_for, meet, split};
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
    k: i32,
) {
    // With its rows and its columns in reverse, an upper triangle is a lower one.
    let mirrored = transposed_if(true, upside_down_if(t.is_upper, transposed_if(true, t.a), n));
    let (a, b) = (upside_down_if(t.is_upper, mirrored, n), upside_down_if(t.is_upper, b, n));
    let lower = Triangle { a, is_upper: false, is_unit: t.is_unit, is_conjugated: t.is_conjugated };
    if const { Literal::<FLAGS> } as u32 & BY_ELEMENTS != 0 {
        substitute_by_elements(g, memory, lower, b, n, k);
    } else if const { Literal::<FLAGS> } as u32 & BY_COLUMNS != 0 {
        substitute_by_columns(g, memory, lower, b, n, k);
    } else {
        substitute_by_rows(g, memory, lower, b, n, k);
    }
    meet(g);
}

/// The flag by which a kernel shares the solves for at most `n` rows and `k` columns between `lanes` work-items.
pub(super) fn sharing(lanes: usize, n: usize, k: usize) -> u32 {
    match k.next_power_of_two() {
        width if n * width <= lanes => BY_ELEMENTS,
        width if 2 * width >= lanes.min(WIDEST as usize) => BY_COLUMNS,
        _ => 0,
    }
}

/// [`substitute`] for a lower triangle. Each work-item solves whole columns, four rows at a time, which then share
/// their loads of the solved elements.
#[device_fn]
fn substitute_by_columns<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    t: Triangle,
    b: Block,
    n: i32,
    k: i32,
) {
    let element = |i: i32, j: i32| conj_if(t.is_conjugated, memory[at(t.a, i, j)]);
    #[unroll(1)]
    for j in (lane(g)..k).step_by(lanes()) {
        #[unroll(1)]
        for top in (0..n).step_by(4) {
            // Past the last row, that row stands in, and its results are dropped.
            let [second, third, fourth] =
                [(top + 1).min(n - 1), (top + 2).min(n - 1), (top + 3).min(n - 1)];
            let mut rest = [
                memory[at(b, top, j)],
                memory[at(b, second, j)],
                memory[at(b, third, j)],
                memory[at(b, fourth, j)],
            ];
            #[unroll(1)]
            for i in 0..top {
                let x = memory[at(b, i, j)];
                rest = [
                    minus_product(rest[0], x, element(top, i)),
                    minus_product(rest[1], x, element(second, i)),
                    minus_product(rest[2], x, element(third, i)),
                    minus_product(rest[3], x, element(fourth, i)),
                ];
            }
            #[unroll(1)]
            for i in top..fourth + 1 {
                let x = if t.is_unit { rest[0] } else { divide(rest[0], divisor(element(i, i))) };
                rest = [
                    minus_product(rest[1], x, element((i + 1).min(fourth), i)),
                    minus_product(rest[2], x, element((i + 2).min(fourth), i)),
                    minus_product(rest[3], x, element(fourth, i)),
                    x,
                ];
                memory[at(b, i, j)] = x;
            }
        }
    }
}

/// The same for so few columns that several work-items share the rows of each.
#[device_fn]
fn substitute_by_rows<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    t: Triangle,
    b: Block,
    #[uniform] n: i32,
    k: i32,
) {
    let width = lanes_for(k);
    let ((j, own_row), height) = (split(g, width), lanes() >> width.trailing_zeros());
    #[unroll(1)]
    for i in 0..n {
        let mut x = T::ZERO;
        if j < k {
            x = memory[at(b, i, j)];
            if !t.is_unit {
                x = divide(x, divisor(conj_if(t.is_conjugated, memory[at(t.a, i, i)])));
            }
            let below = Share { start: i + 1 + own_row, end: n, step: height };
            subtract_multiple(memory, below, column(b, j), x, column(t.a, i), t.is_conjugated);
        }
        meet(g);
        if j < k && own_row == 0 && !t.is_unit {
            memory[at(b, i, j)] = x;
        }
    }
}

/// The same for a team that has a work-item for each element of `B`. All the divisors are then prepared at once,
/// and not each in its turn.
#[device_fn]
fn substitute_by_elements<T: ComplexField>(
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
