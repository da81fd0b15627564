//! What the work-items of a team do together.
//!
//! A team of more than [`WIDEST`] work-items spans several sub-groups. Each of those then finds a sum or a
//! pivot for itself, which takes less time than passing it on.

use enq_kernel::prelude::*;

use super::super::arithmetic::nan;
use super::frame::lanes;
use super::lines::{Block, at};

/// The most work-items that are in one sub-group on every GPU.
pub(super) const WIDEST: i32 = 32;

/// The place of this work-item in its team.
#[device_fn]
pub(super) fn lane(g: Group) -> i32 {
    (g.local_id(0) as u32 % lanes() as u32) as i32
}

/// The work-items of the team that `count` rows or columns keep busy, as a power of two.
#[device_fn]
pub(super) fn lanes_for(count: i32) -> i32 {
    lanes().min(1 << (32 - (count.max(1) - 1).leading_zeros()))
}

/// The place of this work-item among `width` neighbours, and which of the team's sets of that many it is in.
#[device_fn]
pub(super) fn split(g: Group, width: i32) -> (i32, i32) {
    (lane(g) & (width - 1), lane(g) >> width.trailing_zeros())
}

/// A barrier for the team, which all teams of the group reach together.
#[device_fn]
pub(super) fn meet(g: Group) {
    if lanes() > WIDEST {
        g.barrier();
    } else if lanes() > 1 {
        g.sub_group_barrier();
    }
}

/// The sum of the values of `width` neighbours, at most [`WIDEST`]. Each gets the same bits.
#[device_fn]
pub(super) fn sum_over<T: Number>(g: Group, #[uniform] width: i32, value: T) -> T {
    let mut sum = value;
    #[unroll]
    for bit in 0..const { WIDEST.ilog2() } {
        if 1 << bit < width {
            sum += g.shuffle_xor(sum, 1 << bit);
        }
    }
    sum
}

/// The same for the largest, which ignores NaN.
#[device_fn]
pub(super) fn largest_over<R: Real>(g: Group, #[uniform] width: i32, value: R) -> R {
    let mut largest = value;
    #[unroll]
    for bit in 0..const { WIDEST.ilog2() } {
        if 1 << bit < width {
            largest = largest.max(g.shuffle_xor(largest, 1 << bit));
        }
    }
    largest
}

/// Calls `visit` with the row and the column of each element of a matrix, on one work-item of the team.
#[device_fn]
pub(super) fn each_element(g: Group, rows: i32, cols: i32, visit: impl Fn(i32, i32)) {
    #[unroll(1)]
    for index in (lane(g) as u32..(rows * cols) as u32).step_by(lanes()) {
        visit((index % rows as u32) as i32, (index / rows as u32) as i32);
    }
}

/// Whether a matrix has neither NaN nor an infinity. A [`meet`] must come before the next write of it.
#[device_fn]
pub(super) fn is_finite<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    a: Block,
    rows: i32,
    cols: i32,
) -> bool {
    let (width, mut has_flaw) = (lanes().min(WIDEST), false);
    #[unroll(2)]
    for index in (split(g, width).0 as u32..(rows * cols) as u32).step_by(width) {
        has_flaw |=
            !memory[at(a, (index % rows as u32) as i32, (index / rows as u32) as i32)].is_finite();
    }
    let flaws = g.ballot(has_flaw) >> (g.lane() as i32 & -width);
    flaws & ((1 << width) - 1) == 0
}

/// Sets a matrix to the identity.
#[device_fn]
pub(super) fn set_identity<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    a: Block,
    rows: i32,
    cols: i32,
) {
    each_element(g, rows, cols, |i, j| memory[at(a, i, j)] = if i == j { T::ONE } else { T::ZERO });
}

/// Fills a matrix with NaN, or only its lower triangle.
#[device_fn]
pub(super) fn fill_with_nan<T: ComplexField>(
    g: Group,
    memory: Local<T>,
    a: Block,
    rows: i32,
    cols: i32,
    only_lower: bool,
) {
    each_element(g, rows, cols, |i, j| {
        if i >= j || !only_lower {
            memory[at(a, i, j)] = nan();
        }
    });
}
