//! Least squares by QR, with the scaling and the test of the rank that larger matrices get in steps.

use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;
use enq_kit::kernel::tiles::{self, Literal};

use super::super::arithmetic::shifted;
use super::GROUP;
use super::frame::{FLAGS, Operands, SCRATCH, begin, block, finish, has, lanes, sizes};
use super::lines::{Block, Line, along, at, column, exponent_of_length, transposed_if};
use super::qr::{Reflectors, apply, factor};
use super::team::{each_element, is_finite, lane, meet};
use super::triangular::{Triangle, conclude, substitute, verdict_of_diagonal};
use crate::report::{NOT_FINITE, RANK_DEFICIENT};
use crate::scalar::irregular;
use crate::small::task::{A, B, C, PIVOTS, SQUARE, TRANSPOSED};

/// The scratch tile has two columns for the power method, and then these.
const TAUS: i32 = 2;
const ERRORS: i32 = 3;
pub(super) const SCRATCH_COLUMNS: usize = 4;

/// Scales the `n` equations of a square system to one size, which does not depend on the units of the unknowns.
/// `units` is a column of integers to work in.
#[device_fn]
fn balance<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    a: Block,
    b: Block,
    units: Block,
    n: i32,
    k: i32,
) {
    let integers = tiles::memory::<i32>(g);
    #[unroll(1)]
    for j in (lane(g)..n).step_by(lanes()) {
        integers[at(units, j, 0)] = exponent_of_length(n, |i| memory[at(a, i, j)]);
    }
    meet(g);
    #[unroll(1)]
    for i in (lane(g)..n).step_by(lanes()) {
        let size =
            exponent_of_length(n, |j| shifted(memory[at(a, i, j)], -integers[at(units, j, 0)]));
        #[unroll(1)]
        for j in 0..n + k {
            let place = if j < n { at(a, i, j) } else { at(b, i, j - n) };
            memory[place] = shifted(memory[place], -size);
        }
    }
    meet(g);
}

/// [`Step::Weigh`](crate::step::Step::Weigh), by one work-item, as it is rarely needed.
#[device_fn]
fn weigh<T: ComplexField>(
    memory: Local<T>,
    qr: Block,
    errors: Line,
    m: i32,
    n: i32,
    tolerance: T::Part,
) {
    let (zero, one) = (0.0 as T::Part, 1.0 as T::Part);
    let least = const {
        if size_of::<T::Part>() == 4 { f32::MIN_POSITIVE as f64 } else { f64::MIN_POSITIVE }
    };
    let mut has_small_diagonal = false;
    #[unroll(1)]
    for i in 0..n {
        has_small_diagonal |= memory[at(qr, i, i)].norm_sqr() < tolerance;
    }
    if !has_small_diagonal {
        return;
    }
    #[unroll(1)]
    for i in 0..n {
        let mut largest = zero;
        #[unroll(1)]
        for j in i..n {
            largest = largest.max(memory[at(qr, i, j)].l1_norm());
        }
        memory[along(errors, i)] = T::from_real(largest);
    }
    let mut errors_below = zero;
    #[unroll(1)]
    for j in 0..n {
        let (mut weight, mut largest_below) = (errors_below, zero);
        #[unroll(1)]
        for i in j..n {
            weight = weight.max(memory[along(errors, i)].re());
        }
        let inverse = weight.clamp(least as T::Part, one).recip();
        #[unroll(1)]
        for i in j..m {
            let size = memory[at(qr, i, j)].l1_norm();
            if i < n {
                // The error of row `j` itself is not needed again.
                memory[at(qr, j, i)] = memory[at(qr, j, i)].scale(inverse);
                memory[along(errors, i)] =
                    T::from_real(memory[along(errors, i)].re().max(size * weight));
            } else {
                largest_below = largest_below.max(size);
            }
        }
        errors_below =
            errors_below.max((largest_below * ((m - n) as T::Part).sqrt()).min(one) * weight);
    }
}

/// Whether the columns of the `m × n` matrix whose factors are in `qr` depend on each other but for rounding.
/// It destroys `R`, and `x` is the scratch.
#[device_fn]
fn is_deficient<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    qr: Block,
    x: Block,
    m: i32,
    #[uniform] n: i32,
    tolerance: T::Part,
) -> bool {
    #[unroll(1)]
    for j in (lane(g)..n).step_by(lanes()) {
        let length = exponent_of_length(j + 1, |i| memory[at(qr, i, j)]);
        #[unroll(1)]
        for i in 0..j + 1 {
            memory[at(qr, i, j)] = shifted(memory[at(qr, i, j)], -length);
        }
        let share = (n as T::Part).recip();
        memory[at(x, j, 0)] = T::from_real(share);
        memory[at(x, j, 1)] = T::from_real(irregular(j as u32) as T::Part * share);
    }
    meet(g);
    if lane(g) == 0 {
        weigh(memory, qr, column(x, ERRORS), m, n, tolerance);
    }
    let mut has_grown = false;
    #[unroll(1)]
    for turn in 0..2 {
        meet(g);
        let is_adjoint = turn == 1;
        let a = transposed_if(is_adjoint, qr);
        substitute(
            g,
            memory,
            Triangle { a, is_upper: !is_adjoint, is_unit: false, is_conjugated: is_adjoint },
            x,
            n,
            2,
        );
        let mut squares = Vec2::splat(0.0 as T::Part);
        #[unroll(1)]
        for i in 0..n {
            squares += Vec2::new(memory[at(x, i, 0)].norm_sqr(), memory[at(x, i, 1)].norm_sqr());
        }
        // NaN comes of a division by zero or of an overflow, so it fails this test.
        let shrink = squares.rsqrt_approx();
        has_grown |= !shrink.simd_gt(tolerance).all();
        meet(g);
        each_element(g, n, 2, |i, j| {
            memory[at(x, i, j)] =
                memory[at(x, i, j)].scale(if j == 0 { shrink[0] } else { shrink[1] });
        });
    }
    has_grown
}

#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn small_least_squares<T: ComplexField>(
    g: Group,
    operands: Operands,
    verdicts: Ptr<i32>,
    summaries: Ptr<i32>,
) {
    begin::<T>(g, &operands);
    let (memory, (m, n), is_wide) = (tiles::memory::<T>(g), sizes::<A>(&operands), has(TRANSPOSED));
    let (a, b, x) = (block::<A>(g, &operands), block::<B>(g, &operands), block::<C>(g, &operands));
    let ((equations, k), (unknowns, _)) = (sizes::<B>(&operands), sizes::<C>(&operands));
    let scratch = block::<SCRATCH>(g, &operands);
    let (has_good_matrix, has_good_sides) =
        (is_finite(g, memory, a, m, n), is_finite(g, memory, b, equations, k));
    meet(g);
    if const { Literal::<FLAGS> } as u32 & SQUARE != 0 {
        balance(g, memory, a, b, block::<PIVOTS>(g, &operands), n, k);
    }
    let taus = column(scratch, TAUS);
    factor(g, memory, a, taus, m, n);

    // A wide matrix is `(Q·R)ᵀ`, so its solution of least norm is `conj(Q)·R⁻ᵀ·B`.
    let q = Reflectors {
        qr: a,
        taus,
        rows: m,
        is_forward: !is_wide,
        conjugates_vectors: is_wide,
        conjugates_taus: true,
    };
    if const { Literal::<FLAGS> } as u32 & TRANSPOSED == 0 {
        apply(g, memory, q, n, b, k, false);
    }
    let r = Triangle {
        a: transposed_if(is_wide, a),
        is_upper: !is_wide,
        is_unit: false,
        is_conjugated: false,
    };
    substitute(g, memory, r, b, n, k);
    each_element(g, unknowns, k, |i, j| {
        memory[at(x, i, j)] = if i < n { memory[at(b, i, j)] } else { T::ZERO }
    });
    let mut verdict = if has_good_matrix { verdict_of_diagonal(memory, a, n) } else { NOT_FINITE };
    meet(g);
    if const { Literal::<FLAGS> } as u32 & TRANSPOSED != 0 {
        apply(g, memory, q, n, x, k, false);
    }

    if n > 1 {
        let lacks_rank = is_deficient(g, memory, a, scratch, m, n, operands.tolerance as T::Part);
        verdict = if verdict == 0 && lacks_rank { RANK_DEFICIENT } else { verdict };
    }
    let verdict = conclude(g, memory, verdict, x, unknowns, k);
    // A row of `B` takes no part in the solution if that row of `A` is zero.
    let verdict = if verdict != 0 || has_good_sides { verdict } else { NOT_FINITE };
    finish::<T>(g, &operands, verdict, verdicts, summaries);
}
