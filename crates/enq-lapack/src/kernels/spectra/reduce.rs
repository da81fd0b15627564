//! Householder reductions to a real band of two diagonals, and forming their unitary factors.
//!
//! A reflector is `I − tau·v·vᴴ`. Its `v` is the column that it clears with another first element, and is
//! not normalized. Reflectors are only applied from the left, with a lane for each column. To apply one
//! from the right, a tile is transposed.

use enq_kernel::prelude::*;

use super::super::arithmetic::minus_product;
use super::plan::Plan;
use super::team::{MOST_EACH, Tile, combined, lane_of};
use super::{DIAGONAL, OFF_DIAGONAL, TAU, negligible};

/// Makes the reflector whose adjoint turns the rows `from..to` of column `k` into a real number and zeros.
/// It gives that number and `tau`, and leaves `v` in the column.
#[device_fn]
fn make_reflector<T: ComplexField>(
    g: Group,
    #[uniform] plan: Plan,
    a: Tile<T>,
    k: u32,
    from: u32,
    to: u32,
) -> (T::Part, T) {
    let (lane, head, mut own) = (lane_of(g, plan), a.get(from, k), 0.0 as T::Part);
    #[unroll(1)]
    for i in (from + 1 + lane..to).step_by(plan.lanes as usize) {
        own += a.get(i, k).norm_sqr();
    }
    let rest = combined::<T::Part, true>(g, plan, own) + head.im() * head.im();
    let is_needed = rest > negligible::<T::Part>();
    let beta = -head.re().mul_add(head.re(), rest).sqrt().copysign(head.re());
    let first = head - T::from_real(beta);
    g.sub_group_barrier();
    if lane == 0 {
        a.set(from, k, first);
    }
    g.sub_group_barrier();
    if is_needed { (beta, -first.conj().scale(beta).recip()) } else { (head.re(), T::ZERO) }
}

/// `vᴴ` times a lane's columns from `first` on, as far as they are before `end`. The vector `v` is the rows
/// `from..to` of column `k`.
#[device_fn]
fn products<T: ComplexField>(
    plan: Plan,
    a: Tile<T>,
    k: u32,
    rows: [u32; 2],
    cols: [u32; 2],
) -> [T; MOST_EACH] {
    let [from, to] = rows;
    let [first, end] = cols;
    let mut sums = [T::ZERO; MOST_EACH];
    #[unroll(1)]
    for i in from..to {
        let (v, row) = (-a.get(i, k).conj(), own_of_row(plan, a, i, first, end));
        #[unroll]
        for own in 0..plan.each {
            sums[own] = minus_product(sums[own], v, row[own]);
        }
    }
    sums
}

/// The turns in which a team covers the longer side of its matrix. That it is often 1 is known to the compiler.
#[device_fn]
pub(super) fn turns(plan: Plan) -> u32 {
    if plan.each < MOST_EACH as u32 { 1 } else { plan.rows.div_ceil(plan.each * plan.lanes) }
}

/// Applies the reflector in the rows `from..to` of column `k` to the later columns up to `end`.
#[device_fn]
fn reflect<T: ComplexField>(plan: Plan, lane: u32, a: Tile<T>, k: u32, bounds: [u32; 3], tau: T) {
    let [from, to, end] = bounds;
    #[unroll(1)]
    for turn in 0..turns(plan) {
        let first = k + 1 + lane + turn * plan.each * plan.lanes;
        if turn > 0 && first >= end {
            break;
        }
        let mut factors = products(plan, a, k, [from, to], [first, end]);
        #[unroll]
        for own in 0..plan.each {
            factors[own] *= tau;
        }
        #[unroll(1)]
        for i in from..to {
            let (v, mut row) = (a.get(i, k), own_of_row(plan, a, i, first, end));
            #[unroll]
            for own in 0..plan.each {
                row[own] = minus_product(row[own], v, factors[own]);
            }
            set_own_of_row(plan, a, i, first, end, row);
        }
    }
}

/// A lane's elements of row `i`, from column `first` on and as far as they are before `end`. Reading them all
/// before any is written lets the reads overlap.
#[device_fn]
pub(super) fn own_of_row<T: ComplexField>(
    plan: Plan,
    a: Tile<T>,
    i: u32,
    first: u32,
    end: u32,
) -> [T; MOST_EACH] {
    let (part, mut row) = (a.part(i, first), [T::ZERO; MOST_EACH]);
    #[unroll]
    for own in 0..plan.each {
        if first + own * plan.lanes < end {
            row[own] = part.get(0, own * plan.lanes);
        }
    }
    row
}

/// The reverse of [`own_of_row`].
#[device_fn]
pub(super) fn set_own_of_row<T: ComplexField>(
    plan: Plan,
    a: Tile<T>,
    i: u32,
    first: u32,
    end: u32,
    row: [T; MOST_EACH],
) {
    let part = a.part(i, first);
    #[unroll]
    for own in 0..plan.each {
        if first + own * plan.lanes < end {
            part.set(0, own * plan.lanes, row[own]);
        }
    }
}

/// Reduces a whole Hermitian matrix to the `band`. Reflector `k + 1` is left below the diagonal in column `k`.
#[device_fn]
pub(super) fn tridiagonalize<T: ComplexField>(
    g: Group,
    #[uniform] plan: Plan,
    a: Tile<T>,
    band: Tile<T>,
) {
    let (lane, n, stride) = (lane_of(g, plan), plan.cols, plan.each * plan.lanes);
    #[unroll(1)]
    for next in 1..reflectors_end::<T>(n) {
        let k = next - 1;
        let (beta, tau) = make_reflector(g, plan, a, k, next, n);
        // The part of the diagonal that is still to come holds `x = tau·A·v`.
        let mut own_sum = 0.0 as T::Part;
        #[unroll(1)]
        for turn in 0..turns(plan) {
            let first = next + lane + turn * stride;
            let sums = products(plan, a, k, [next, n], [first, n]);
            #[unroll]
            for own in 0..plan.each {
                let j = first + own * plan.lanes;
                if j < n {
                    let x = tau * sums[own].conj();
                    own_sum += (x.conj() * (tau * a.get(j, k))).re();
                    band.set(j, DIAGONAL, x);
                }
            }
        }
        let weight = combined::<T::Part, true>(g, plan, own_sum);
        if lane == 0 {
            band.set_real(k, DIAGONAL, a.get_real(k, k));
            band.set_real(k, OFF_DIAGONAL, beta);
            band.set(next, TAU, tau);
        }
        g.sub_group_barrier();
        // A ← A − x·vᴴ − v·(x − weight·v)ᴴ
        #[unroll(1)]
        for turn in 0..turns(plan) {
            let first = next + lane + turn * stride;
            let mut v = own_of_row(plan, a.transposed_if(true), k, first, n);
            let mut w = own_of_row(plan, band.transposed_if(true), DIAGONAL, first, n);
            #[unroll]
            for own in 0..plan.each {
                v[own] = v[own].conj();
                w[own] = w[own].conj() - v[own].scale(weight);
            }
            #[unroll(1)]
            for i in next..n {
                let (v_i, x_i) = (a.get(i, k), band.get(i, DIAGONAL));
                let mut row = own_of_row(plan, a, i, first, n);
                #[unroll]
                for own in 0..plan.each {
                    row[own] = minus_product(minus_product(row[own], x_i, v[own]), v_i, w[own]);
                }
                set_own_of_row(plan, a, i, first, n, row);
            }
        }
        g.sub_group_barrier();
    }
    if lane == 0 {
        band.set_real(n - 1, DIAGONAL, a.get_real(n - 1, n - 1));
        if reflectors_end::<T>(n) < n {
            band.set(n - 2, DIAGONAL, a.get(n - 2, n - 2));
            band.set(n - 2, OFF_DIAGONAL, a.get(n - 1, n - 2));
        }
    }
}

/// The end of the reflectors of a Hermitian matrix of order `n`. The last one would only make a number real.
#[device_fn]
pub(super) fn reflectors_end<T: ComplexField>(n: u32) -> u32 {
    if T::IS_COMPLEX || n == 1 { n } else { n - 1 }
}

/// Reduces a matrix to the upper bidiagonal `band`. Left reflector `k` is left in column `k`, and right reflector
/// `k + 1`, which is one of the transpose, in row `k`.
#[device_fn]
pub(super) fn bidiagonalize<T: ComplexField>(
    g: Group,
    #[uniform] plan: Plan,
    a: Tile<T>,
    band: Tile<T>,
) {
    let lane = lane_of(g, plan);
    #[unroll(1)]
    for step in 0..2 * plan.cols - 1 {
        let (k, side) = (step / 2, step % 2);
        let turned = a.transposed_if(side == 1);
        let (rows, cols) = if side == 1 { (plan.cols, plan.rows) } else { (plan.rows, plan.cols) };
        let (beta, tau) = make_reflector(g, plan, turned, k, k + side, rows);
        if lane == 0 {
            band.set_real(k, DIAGONAL + side, beta);
            band.set(k + side, TAU + side, tau);
        }
        reflect(plan, lane, turned, k, [k + side, rows, cols], tau.conj());
        g.sub_group_barrier();
    }
}

/// Replaces `q` with the first `cols` columns of the product of its reflectors in the range `used`. Reflector
/// `k` is in column `k` from the diagonal down, and its `tau` is in row `k` of `taus`.
#[device_fn]
pub(super) fn form<T: ComplexField>(
    g: Group,
    #[uniform] plan: Plan,
    q: Tile<T>,
    rows: u32,
    #[uniform] cols: u32,
    used: [u32; 2],
    taus: Tile<T>,
) {
    let lane = lane_of(g, plan);
    #[unroll(1)]
    for done in 0..cols {
        let k = cols - 1 - done;
        let (has_reflector, mut factor) = (k >= used[0] && k < used[1], T::ZERO);
        if has_reflector {
            let tau = taus.get(k, 0);
            factor = tau * q.get(k, k).conj();
            reflect(plan, lane, q, k, [k, rows, cols], tau);
        }
        g.sub_group_barrier();
        #[unroll(1)]
        for i in (lane..rows).step_by(plan.lanes as usize) {
            let v = if has_reflector && i >= k { q.get(i, k) } else { T::ZERO };
            q.set(i, k, minus_product(if i == k { T::ONE } else { T::ZERO }, v, factor));
        }
        g.sub_group_barrier();
    }
}
