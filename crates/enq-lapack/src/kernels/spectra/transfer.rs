//! Reading a matrix into local memory at a safe scale, and writing its values and vectors in their order.

use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

use super::super::arithmetic::{exponent, largest_part, nan, shifted};
use super::plan::{ALL, HEADS, Plan, REVERSED, TAILS};
use super::team::{Tile, combined, lane_of};
use super::{DIAGONAL, TAU};
use crate::report::{NO_CONVERGENCE, NOT_FINITE};
use crate::scalar::WORKING_EXPONENT;
use crate::step::Dims;

/// The column of the band that holds each value's place in the order, with the sign that its right vector needs.
const PLACE: u32 = TAU;
/// The lines of a matrix whose loads are in flight together.
const LINES: u32 = 4;

/// Reads matrix `item`, or the batch's last if it has none of that number. A matrix that is not finite becomes
/// zeros. It gives the exponent of the power of two that it was scaled by, and whether it is finite.
#[device_fn]
pub(super) fn load<T: ComplexField>(
    g: Group,
    #[uniform] plan: Plan,
    operand: (Ptr<T>, Dims, i64),
    to: Tile<T>,
) -> (i32, bool) {
    let (from, d, item) = operand;
    let (lane, by_rows, mut own_size) = (lane_of(g, plan), plan.by_rows != 0, 0.0 as T::Part);
    let (turned, ld) = (to.transposed_if(by_rows), if by_rows { d.down } else { d.across });
    let (len, lines) = if by_rows { (plan.cols, plan.rows) } else { (plan.rows, plan.cols) };
    let matrix = ptr::offset(from, item.min(d.count - 1) * d.stride);
    #[unroll(1)]
    for first_line in (0..lines).step_by(LINES as usize) {
        #[unroll(1)]
        for i in (lane..len).step_by(plan.lanes as usize) {
            let mut values = [T::ZERO; LINES as usize];
            #[unroll]
            for line in 0..LINES {
                values[line] =
                    element(plan, matrix, ld as u32, i, (first_line + line).min(lines - 1));
            }
            #[unroll]
            for line in 0..LINES {
                let (value, infinity) = (values[line], f32::INFINITY as T::Part);
                turned.set(i, (first_line + line).min(lines - 1), value);
                own_size =
                    own_size.max(if value.is_finite() { largest_part(value) } else { infinity });
            }
        }
    }
    let size = combined::<T::Part, false>(g, plan, own_size);
    let by = WORKING_EXPONENT - exponent(size);
    #[unroll(1)]
    for i in (lane..len).step_by(plan.lanes as usize) {
        #[unroll(1)]
        for j in 0..lines {
            let value = shifted(turned.get(i, j), by);
            turned.set(i, j, if size.is_finite() { value } else { T::ZERO });
        }
    }
    g.sub_group_barrier();
    (by, size.is_finite())
}

/// Element `i` of line `j`, which a Hermitian matrix may have only in its mirror image.
#[device_fn]
fn element<T: ComplexField>(plan: Plan, matrix: Ptr<T>, ld: u32, i: u32, j: u32) -> T {
    let (i, j) =
        if plan.stored == REVERSED { (plan.cols - 1 - i, plan.cols - 1 - j) } else { (i, j) };
    let is_mirrored = ((plan.stored == TAILS) & (i < j)) | ((plan.stored >= HEADS) & (i > j));
    let value = matrix[if is_mirrored { i * ld + j } else { j * ld + i }];
    let im = if is_mirrored { -value.im() } else { value.im() };
    T::from_parts(value.re(), if (plan.stored != ALL) & (i == j) { 0.0 as T::Part } else { im })
}

/// Writes the band's diagonal without its scale of `2^by`: ascending, or else its magnitudes descending. It
/// notes each value's [`PLACE`], says whether the matrix has failed, and if so gives it a verdict unless it has one.
#[device_fn]
pub(super) fn store_values<T: ComplexField, const ARE_SINGULAR: bool>(
    g: Group,
    #[uniform] plan: Plan,
    band: Tile<T>,
    outcome: (i32, bool),
    outputs: (Ptr<T::Part>, Ptr<i32>, i64, bool),
) -> bool {
    let (by, is_solved) = outcome;
    let (to, verdicts, item, is_present) = outputs;
    let (lane, n, mut own_size) = (lane_of(g, plan), plan.cols, 0.0 as T::Part);
    #[unroll(1)]
    for i in (lane..n).step_by(plan.lanes as usize) {
        own_size = own_size.max(band.get_real(i, DIAGONAL).abs());
    }
    // The largest value of a finite matrix may be too large for its type.
    let size = combined::<T::Part, false>(g, plan, own_size);
    let has_failed = !is_solved || !shifted(size, -by).is_finite();
    if has_failed && is_present && lane == 0 && verdicts[item] == 0 {
        verdicts[item] = if is_solved { NOT_FINITE } else { NO_CONVERGENCE };
    }
    #[unroll(1)]
    for i in (lane..if is_present { n } else { 0 }).step_by(plan.lanes as usize) {
        let (value, mut place) = (band.get_real(i, DIAGONAL), 0_u32);
        let key = if ARE_SINGULAR { -value.abs() } else { value };
        #[unroll(1)]
        for j in 0..n {
            let other = band.get_real(j, DIAGONAL);
            let other = if ARE_SINGULAR { -other.abs() } else { other };
            place += ((other < key) | ((other == key) & (j < i))) as u32;
        }
        band.set_real(i, PLACE, (place as T::Part).copysign(value));
        let value = shifted(if ARE_SINGULAR { value.abs() } else { value }, -by);
        to[item * n as i64 + place as i64] = if has_failed { nan() } else { value };
    }
    g.sub_group_barrier();
    has_failed
}

/// Writes `cols` vectors to their places, or NaN if the matrix has failed. With `takes_signs`, those of negative
/// values are negated.
#[device_fn]
pub(super) fn store_vectors<T: ComplexField>(
    team: (Plan, u32),
    vectors: Tile<T>,
    sizes: [u32; 2],
    band: Tile<T>,
    modes: [bool; 3],
    operand: (Ptr<T>, Dims, i64),
) {
    let (plan, lane) = team;
    let [rows, cols] = sizes;
    let [by_rows, takes_signs, has_failed] = modes;
    let (to, d, item) = operand;
    let unit = if has_failed { nan() } else { 1.0 as T::Part };
    let (down, across) = if by_rows { (d.down, 1) } else { (1, d.across) };
    // Neighbouring lanes write neighbouring elements.
    let (first_row, row_step) = if by_rows { (0, 1) } else { (lane, plan.lanes) };
    let (first_col, col_step) = if by_rows { (lane, plan.lanes) } else { (0, 1) };
    #[unroll(1)]
    for j in (first_col..cols).step_by(col_step as usize) {
        let place = if j < plan.cols { band.get_real(j, PLACE) } else { j as T::Part };
        let factor = if takes_signs { unit.copysign(place) } else { unit };
        let start = item * d.stride + (place.abs() as i32) as i64 * across;
        #[unroll(1)]
        for i in (first_row..rows).step_by(row_step as usize) {
            to[start + i as i64 * down] = vectors.get(i, j).scale(factor);
        }
    }
}
