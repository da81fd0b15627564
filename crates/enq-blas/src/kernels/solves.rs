//! Small triangular solves in local memory, a right-hand side to a work-item.

use enq_kernel::prelude::*;

use super::items::{Items, member};
use super::operands::{
    Field, Matrix, Place, at, conj_if, multiply_add, place_of, scaled, value_of,
};
use crate::problem::{Operand, SMALL};

/// The bits of [`Operand::triangle_code`].
const UPPER: u32 = 1;
const UNIT: u32 = 2;
const CONJUGATE: u32 = 4;
/// The rows that a substitution takes at once.
const ROWS: usize = 4;
/// The work-items of [`blas_solve_items`].
const GROUP: usize = 128;
/// The distance between columns in its local memory, with one spare against bank conflicts.
const PITCH: usize = SMALL + 1;

impl Operand {
    /// What [`substitute`] needs to know of a triangular matrix.
    pub(super) fn triangle_code(&self) -> u32 {
        u32::from(self.below == 0) * UPPER
            + u32::from(self.unit) * UNIT
            + u32::from(self.conj) * CONJUGATE
    }
}

/// Where a matrix is in local memory: its first element, and the distances to its next row and column.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Staged {
    pub(super) first: i32,
    pub(super) down: i32,
    pub(super) across: i32,
}

/// `x / divisor`. A complex one follows Smith, so that no square of the divisor overflows or vanishes.
#[device_fn]
fn quotient<T: Field>(x: T, divisor: T) -> T {
    if !const { T::IS_COMPLEX } {
        return T::from_real(x.re() / divisor.re());
    }
    let is_steep = divisor.im().abs() > divisor.re().abs();
    let (large, small) =
        if is_steep { (divisor.im(), -divisor.re()) } else { (divisor.re(), divisor.im()) };
    let (re, im) = if is_steep { (x.im(), -x.re()) } else { (x.re(), x.im()) };
    let ratio = small / large;
    let scale = small.mul_add(ratio, large);
    T::from_parts(im.mul_add(ratio, re) / scale, (-re).mul_add(ratio, im) / scale)
}

/// `x ← alpha·a⁻¹·x` for the first column of `x`, where `a` has this order and [code](Operand::triangle_code).
#[device_fn]
pub(super) fn substitute<T: Field>(
    memory: Local<T>,
    order: i32,
    code: u32,
    alpha: T,
    mut a: Staged,
    mut x: Staged,
) {
    if code & UPPER != 0 {
        // Counted from its last row and column, the triangle is a lower one.
        a = Staged {
            first: a.first + (order - 1) * (a.down + a.across),
            down: -a.down,
            across: -a.across,
        };
        x = Staged { first: x.first + (order - 1) * x.down, down: -x.down, across: 0 };
    }
    let is_conjugate = code & CONJUGATE != 0;
    #[unroll(1)]
    for top in (0..order).step_by(ROWS) {
        // Rows past the end repeat the last, and are not stored.
        let (mut rows, mut rest) = ([0_i32; ROWS], [T::ZERO; ROWS]);
        #[unroll]
        for i in 0..ROWS {
            let row = if order % ROWS as i32 == 0 {
                top + i as i32
            } else {
                (top + i as i32).min(order - 1)
            };
            rows[i] = a.first + row * a.down;
            rest[i] = scaled(alpha, memory[x.first + row * x.down]);
        }
        #[unroll(1)]
        for left in (0..top).step_by(ROWS) {
            #[unroll]
            for j in 0..ROWS as i32 {
                let known = -memory[x.first + (left + j) * x.down];
                #[unroll]
                for i in 0..ROWS {
                    rest[i] = multiply_add(
                        conj_if(memory[rows[i] + (left + j) * a.across], is_conjugate),
                        known,
                        rest[i],
                    );
                }
            }
        }
        #[unroll]
        for j in 0..ROWS {
            let col = top + j as i32;
            if col < order {
                if code & UNIT == 0 {
                    rest[j] =
                        quotient(rest[j], conj_if(memory[rows[j] + col * a.across], is_conjugate));
                }
                #[unroll]
                for i in j + 1..ROWS {
                    rest[i] = multiply_add(
                        conj_if(memory[rows[i] + col * a.across], is_conjugate),
                        -rest[j],
                        rest[i],
                    );
                }
                // The BLAS do not look at the matrix if the factor is 0.
                memory[x.first + col * x.down] = if alpha == T::ZERO { T::ZERO } else { rest[j] };
            }
        }
    }
}

/// The element of a small `x` that has this `index`, counting along its lines as if they had [`SMALL`] elements.
#[device_fn]
fn place_in(x: &Matrix, index: usize) -> Place {
    let (along, line) = (index % SMALL, index / SMALL);
    if x.is_row_major {
        Place { row: line, col: along, item: 0 }
    } else {
        Place { row: along, col: line, item: 0 }
    }
}

/// Solves for the first `cols` columns of `x`. Neither size is over [`SMALL`].
#[device_fn]
fn solve_square<T: Field>(
    g: Group,
    code: u32,
    alpha: T,
    a: &Matrix,
    x: &Matrix,
    order: usize,
    cols: usize,
) {
    let (memory, own) = (g.local::<T, { 2 * SMALL * PITCH }>(), g.local_id(0));
    let mut values = [[T::ZERO; 2]; SMALL * SMALL / GROUP];
    #[unroll]
    for turn in 0..SMALL * SMALL / GROUP {
        let (of_a, of_x) = (place_in(a, turn * GROUP + own), place_in(x, turn * GROUP + own));
        if of_a.row < order && of_a.col < order {
            values[turn][0] = at::<T>(a, of_a)[0];
        }
        if of_x.row < order && of_x.col < cols {
            values[turn][1] = at::<T>(x, of_x)[0];
        }
    }
    g.barrier();
    #[unroll]
    for turn in 0..SMALL * SMALL / GROUP {
        let (of_a, of_x) = (place_in(a, turn * GROUP + own), place_in(x, turn * GROUP + own));
        memory[of_a.col * PITCH + of_a.row] = values[turn][0];
        memory[(SMALL + of_x.col) * PITCH + of_x.row] = values[turn][1];
    }
    g.barrier();
    if own < cols {
        let triangle = Staged { first: 0, down: 1, across: PITCH as i32 };
        let column = Staged { first: ((SMALL + own) * PITCH) as i32, down: 1, across: 0 };
        substitute(memory, order as i32, code, alpha, triangle, column);
    }
    g.barrier();
    #[unroll(1)]
    for turn in 0..SMALL * SMALL / GROUP {
        let place = place_in(x, turn * GROUP + own);
        if place.row < order && place.col < cols {
            let element = at::<T>(x, place);
            element[0] = memory[(SMALL + place.col) * PITCH + place.row];
        }
    }
}

/// Each of an item's shares takes every so many squares of its right-hand sides. The triangles have this
/// [code](Operand::triangle_code).
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_solve_items<T: Field>(g: Group, code: u32, items: Items) {
    let alpha = value_of::<T>(&items.alpha);
    for index in (g.group_id(0)..items.shape.count * items.shares).step_by(g.group_count(0)) {
        let Place { row: share, col: which, .. } = place_of(index, items.shares, items.shape.count);
        let item = member::<T, T>(&items, which);
        #[unroll(1)]
        for left in (share * SMALL..item.shape.cols).step_by(items.shares * SMALL) {
            let mut x = item.c;
            x.address = at::<T>(&item.c, Place { row: 0, col: left, item: 0 }).address;
            let cols = (item.shape.cols - left).min(SMALL);
            // SAFETY: all work-items have read the same entry, which nothing writes.
            unsafe { solve_square(g, code, alpha, &item.a, &x, item.shape.rows, cols) };
        }
    }
}
