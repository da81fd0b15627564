//! The implicit QR iteration, for a real symmetric tridiagonal matrix and for a real upper bidiagonal one.
//!
//! Every lane of a team works out every rotation, and applies it to its own rows of the vectors. A sweep
//! writes the band's new elements beside the old ones, so that the lanes need not keep in step.

use enq_kernel::prelude::*;

use super::plan::Plan;
use super::reduce::{own_of_row, set_own_of_row, turns};
use super::team::{MOST_EACH, Tile, combined, lane_of};
use super::{DIAGONAL, OFF_DIAGONAL, TAU, negligible};
use crate::scalar::SWEEPS_EACH;

/// Where a sweep writes the diagonal. The reflectors' factors are no longer needed by then.
const NEW_DIAGONAL: u32 = TAU;
/// Where it writes the elements beside the diagonal, one place further down than they belong.
const NEW_OFF_DIAGONAL: u32 = TAU + 1;

/// The last part of the band that has no negligible element beside the diagonal.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Block {
    first: u32,
    last: u32,
    /// Whether an element of its diagonal is negligible. Only a bidiagonal matrix needs to know.
    has_zero: bool,
}

/// The cosine and the sine that turn `(f, g)` onto the first axis.
#[device_fn]
pub(super) fn rotation<R: Float>(f: R, g: R) -> (R, R) {
    // This keeps the square a normal number, and changes the result only where both are negligible.
    let size: R = f.abs().max(negligible::<R>());
    let square: R = size.mul_add(size, g * g);
    let inverse: R = square.rsqrt_approx();
    let (c, s): (R, R) = (size.copysign(f) * inverse, g * inverse);
    // Without this step of Newton's, the errors of the root would add up in the vectors' lengths.
    let half_root: R = square * (-0.5 as R) * inverse;
    let excess: R = half_root.mul_add(inverse, 0.5 as R);
    (c.mul_add(excess, c), s.mul_add(excess, s))
}

/// How far Wilkinson's shift is below the last element of a symmetric 2 × 2 matrix. Its first element is `gap`
/// above the last, and `beside` is not zero.
#[device_fn]
pub(super) fn shift_below<R: Float>(gap: R, beside: R) -> R {
    let (half, square) = (gap * (0.5 as R), beside * beside);
    square * (half + half.mul_add(half, square).sqrt_approx().copysign(half)).recip_approx()
}

#[device_fn]
pub(super) fn rounding_error<R: Float>(size: R) -> R {
    size * R::EPSILON * (0.5 as R)
}

/// `c·x + s·y`
#[device_fn]
pub(super) fn mixed<T: ComplexField>(c: T::Part, x: T, s: T::Part, y: T) -> T {
    T::from_parts(c.mul_add(x.re(), s * y.re()), c.mul_add(x.im(), s * y.im()))
}

/// Rotates the columns `j` and `j + 1` of vectors with so many `rows`. A lane's first elements of column `j`
/// are `carried` in registers, and it gives those of the next column.
#[device_fn]
fn rotate<T: ComplexField>(
    plan: Plan,
    lane: u32,
    vectors: Tile<T>,
    column: [u32; 2],
    angle: (T::Part, T::Part),
    carried: [T; MOST_EACH],
) -> [T; MOST_EACH] {
    let [rows, j] = column;
    let (c, s) = angle;
    let (mut done, mut next) = (carried, own_of_column(plan, lane, vectors, rows, j + 1));
    #[unroll]
    for own in 0..plan.each {
        done[own] = mixed(c, carried[own], s, next[own]);
        next[own] = mixed(c, next[own], -s, carried[own]);
    }
    set_own_of_column(plan, lane, vectors, rows, j, done);
    if turns(plan) > 1 {
        #[unroll(1)]
        for i in (lane + plan.each * plan.lanes..rows).step_by(plan.lanes as usize) {
            let (x, y) = (vectors.get(i, j), vectors.get(i, j + 1));
            vectors.set(i, j, mixed(c, x, s, y));
            vectors.set(i, j + 1, mixed(c, y, -s, x));
        }
    }
    next
}

#[device_fn]
pub(super) fn own_of_column<T: ComplexField>(
    plan: Plan,
    lane: u32,
    vectors: Tile<T>,
    rows: u32,
    j: u32,
) -> [T; MOST_EACH] {
    own_of_row(plan, vectors.transposed_if(true), j, lane, rows)
}

#[device_fn]
pub(super) fn set_own_of_column<T: ComplexField>(
    plan: Plan,
    lane: u32,
    vectors: Tile<T>,
    rows: u32,
    j: u32,
    own: [T; MOST_EACH],
) {
    set_own_of_row(plan, vectors.transposed_if(true), j, lane, rows, own);
}

/// Writes element `i` of the new diagonal, and the one that joins it to the element before.
#[device_fn]
fn record<T: ComplexField>(lane: u32, band: Tile<T>, i: u32, diagonal: T::Part, joint: T::Part) {
    if lane == 0 {
        band.part(i, 0).set_real(0, NEW_DIAGONAL, diagonal);
        band.part(i, 0).set_real(0, NEW_OFF_DIAGONAL, joint);
    }
}

/// One sweep over a block of a tridiagonal matrix. It gives what is left of the block.
#[device_fn]
fn sweep_tridiagonal<T: ComplexField>(
    plan: Plan,
    lane: u32,
    band: Tile<T>,
    vectors: Tile<T>,
    block: Block,
    small: T::Part,
) -> Block {
    let (rows, mut first, last) = (plan.left, block.first, block.last);
    let corner = band.get_real(last, DIAGONAL);
    let gap = band.get_real(last - 1, DIAGONAL) - corner;
    // The next rotation folds `(x, y)`. Row `i` of the matrix has `(p, q)` from its diagonal on.
    let (mut p, mut q) = (band.get_real(first, DIAGONAL), band.get_real(first, OFF_DIAGONAL));
    let (mut x, mut y) = (p - corner + shift_below(gap, band.get_real(last - 1, OFF_DIAGONAL)), q);
    let mut carried = own_of_column(plan, lane, vectors, rows, first);
    #[unroll(1)]
    for i in block.first..last {
        let (d, e) =
            (band.part(i, 0).get_real(1, DIAGONAL), band.part(i, 0).get_real(1, OFF_DIAGONAL));
        let (c, s) = rotation(x, y);
        carried = rotate(plan, lane, vectors, [rows, i], (c, s), carried);
        let (joint, h) = (c.mul_add(x, s * y), s.mul_add(d - p, (q + q) * c));
        record(lane, band, i, s.mul_add(h, p), joint);
        first = if joint.abs() <= small { i } else { first };
        x = c.mul_add(h, -q);
        y = s * e;
        p = (-s).mul_add(h, d);
        q = c * e;
    }
    set_own_of_column(plan, lane, vectors, rows, last, carried);
    record(lane, band, last, p, x);
    Block { first, last: if x.abs() <= small { last - 1 } else { last }, has_zero: false }
}

/// The same for a bidiagonal matrix. If its diagonal has a zero, this is Demmel and Kahan's sweep with no
/// shift, which moves the zero to the end and splits it off.
#[device_fn]
fn sweep_bidiagonal<T: ComplexField>(
    plan: Plan,
    lane: u32,
    band: Tile<T>,
    vectors: [Tile<T>; 2],
    block: Block,
    small: T::Part,
) -> Block {
    let [left, right] = vectors;
    let (rows, zero) = (if plan.left > 0 { plan.rows } else { 0 }, 0.0 as T::Part);
    let (mut first, last, mut has_zero) = (block.first, block.last, false);
    let (mut p, mut q) = (band.get_real(first, DIAGONAL), band.get_real(first, OFF_DIAGONAL));
    p = if p.abs() <= small { zero } else { p };
    // The next rotation from the right folds `(f, g)`. Beside the diagonal, the row before has `(x, y)`.
    let (mut f, mut g, mut x, mut y) = (p, q, zero, zero);
    if !block.has_zero {
        let (before, corner) = (band.get_real(last - 1, DIAGONAL), band.get_real(last, DIAGONAL));
        let joint = band.get_real(last - 1, OFF_DIAGONAL);
        let above = if last - 1 > first { band.get_real(last - 2, OFF_DIAGONAL) } else { zero };
        let gap = (before - corner).mul_add(before + corner, (above - joint) * (above + joint));
        let rest = (-joint).mul_add(joint, shift_below(gap, before * joint));
        f = (p - corner).mul_add(p + corner, rest);
        g = p * q;
    }
    let mut of_left = own_of_column(plan, lane, left, rows, first);
    let mut of_right = own_of_column(plan, lane, right, plan.right, first);
    #[unroll(1)]
    for i in block.first..last {
        let (d, e) =
            (band.part(i, 0).get_real(1, DIAGONAL), band.part(i, 0).get_real(1, OFF_DIAGONAL));
        let d = if d.abs() <= small { zero } else { d };
        let (c, s) = rotation(f, g);
        of_right = rotate(plan, lane, right, [plan.right, i], (c, s), of_right);
        let (joint, top, bulge, next) = (c.mul_add(x, s * y), c.mul_add(p, s * q), s * d, c * d);
        let beside = if block.has_zero { zero } else { c.mul_add(q, -s * p) };
        let (c, s) = rotation(top, bulge);
        of_left = rotate(plan, lane, left, [rows, i], (c, s), of_left);
        let diagonal = c.mul_add(top, s * bulge);
        record(lane, band, i, diagonal, joint);
        first = if joint.abs() <= small { i } else { first };
        has_zero = (has_zero & (joint.abs() > small)) | (diagonal.abs() <= small);
        x = c.mul_add(beside, s * next);
        y = s * e;
        p = c.mul_add(next, -s * beside);
        q = c * e;
        f = if block.has_zero { next } else { x };
        g = if block.has_zero { e } else { y };
    }
    set_own_of_column(plan, lane, left, rows, last, of_left);
    set_own_of_column(plan, lane, right, plan.right, last, of_right);
    record(lane, band, last, p, x);
    let is_split = x.abs() <= small;
    has_zero |= !is_split & (p.abs() <= small);
    Block { first, last: if is_split { last - 1 } else { last }, has_zero }
}

/// The last block that ends no later than `end`. It is empty, and at 0, if there is none.
#[device_fn]
fn find_block<T: ComplexField>(band: Tile<T>, end: u32, small: T::Part) -> Block {
    let mut block = Block { first: end, last: end, has_zero: false };
    #[unroll(1)]
    while block.first > 0 {
        if band.get_real(block.first - 1, OFF_DIAGONAL).abs() > small {
            block.has_zero |= band.get_real(block.first, DIAGONAL).abs() <= small;
        } else if block.first < block.last {
            break;
        } else {
            block.last -= 1;
        }
        block.first -= 1;
    }
    block.has_zero |= band.get_real(block.first, DIAGONAL).abs() <= small;
    block
}

/// Makes the band diagonal, rotates the vectors that are wanted with it, and says whether that converged.
#[device_fn]
pub(super) fn diagonalize<T: ComplexField, const IS_BIDIAGONAL: bool>(
    g: Group,
    #[uniform] plan: Plan,
    band: Tile<T>,
    left: Tile<T>,
    right: Tile<T>,
) -> bool {
    let (lane, n, mut own) = (lane_of(g, plan), plan.cols, 0.0 as T::Part);
    if lane == 0 {
        band.set(n - 1, OFF_DIAGONAL, T::ZERO);
    }
    g.sub_group_barrier();
    #[unroll(1)]
    for i in (lane..n).step_by(plan.lanes as usize) {
        own = own.max(band.get_real(i, DIAGONAL).abs() + band.get_real(i, OFF_DIAGONAL).abs());
    }
    let small = rounding_error::<T::Part>(combined::<T::Part, false>(g, plan, own));
    let mut block = Block { first: n - 1, last: n - 1, has_zero: false };
    #[unroll(1)]
    for _ in 0..SWEEPS_EACH * n {
        if block.first == block.last {
            block = find_block::<T>(band, block.last, small);
        }
        if !g.sub_group_any(block.last > 0) {
            break;
        }
        let swept = block;
        if swept.last > 0 {
            block = if IS_BIDIAGONAL {
                sweep_bidiagonal::<T>(plan, lane, band, [left, right], swept, small)
            } else {
                sweep_tridiagonal::<T>(plan, lane, band, left, swept, small)
            };
        }
        g.sub_group_barrier();
        #[unroll(1)]
        for i in (swept.first + lane..swept.last).step_by(plan.lanes as usize) {
            let (diagonal, next) = (band.get(i, NEW_DIAGONAL), band.get(i + 1, NEW_DIAGONAL));
            band.set(i, OFF_DIAGONAL, band.get(i + 1, NEW_OFF_DIAGONAL));
            band.set(i, DIAGONAL, diagonal);
            if i + 1 == swept.last {
                band.set(i + 1, DIAGONAL, next);
            }
        }
        g.sub_group_barrier();
    }
    block.last == 0
}
