//! Norms, and the phases of a condition estimate.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

use super::arithmetic::magnitude;
use super::indexing::{Band, at, is_in_band};
use super::{GROUP, launch};
use crate::report::RANK_DEFICIENT;
use crate::scalar::{irregular, reciprocal_condition};
use crate::step::{Args, Dims, Encoder, Phase};

/// Raises `value` to the sum of the magnitudes in each column. A group takes one column.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn largest_sum<T: ComplexField>(
    g: Group,
    a: Ptr<T>,
    d: Dims,
    band: Band,
    hermitian: bool,
    unit: bool,
    value: Ptr<T::Part>,
) {
    for j in (g.group_id(0) as i64..d.cols).step_by(g.group_count(0)) {
        let mut sum = 0.0_f64;
        for i in (g.local_id(0) as i64..d.rows).step_by(GROUP) {
            let is_stored = is_in_band(band, i, j);
            if is_stored || hermitian {
                let element = a[if is_stored { at(&d, i, j, 0) } else { at(&d, j, i, 0) }];
                sum += if hermitian && i == j { element.re().abs() } else { magnitude(element) }
                    as f64;
            }
        }
        let sum = g.reduce(sum, Sum) + if unit { 1.0 } else { 0.0 };
        // The bits of numbers that are not negative are ordered as the numbers are, with NaN above them all.
        if g.local_id(0) == 0 {
            if const { size_of::<T::Part>() == 4 } {
                ptr::cast::<T::Part, u32>(value)
                    .atomic(0)
                    .fetch_max((sum as f32).to_bits(), MemoryOrder::Relaxed);
            } else {
                ptr::cast::<T::Part, u64>(value)
                    .atomic(0)
                    .fetch_max(sum.to_bits(), MemoryOrder::Relaxed);
            }
        }
    }
}

pub(super) fn norm(
    encoder: Encoder<'_>,
    (Value(job), [a, ..], [_, value, ..]): Args<'_>,
) -> Result<()> {
    let (d, modes) = (job.dims[0], job.modes);
    let args = (a, Value(d), Value(modes.band()), Value(modes.hermitian), Value(modes.unit), value);
    // SAFETY: these are its parameters, `value` has an element, and a Hermitian matrix is square.
    unsafe { launch(encoder, instance!(largest_sum, job.ty), d.cols, args) }
}

/// The magnitude of an element of a solution. NaN comes of a division by zero or of an overflow, so it
/// counts as infinite.
#[device_fn]
fn growth<T: ComplexField>(z: T) -> T::Part {
    magnitude(z).min(f32::INFINITY as T::Part)
}

/// [`Phase::Signs`] for one column. Gives the sum of its magnitudes.
#[device_fn]
fn keep_signs<T: ComplexField>(g: Group, x: Ptr<T>, n: i64, scale: T::Part) -> T::Part {
    let mut sum = 0.0 as T::Part;
    #[unroll(1)]
    for i in (g.local_id(0) as i64..n).step_by(GROUP) {
        let size = growth(x[i]);
        let inverse = size.recip();
        let sign =
            if size.is_finite() && inverse.is_finite() { x[i].scale(inverse) } else { T::ONE };
        x[i] = sign.scale(scale);
        sum += size;
    }
    g.reduce(sum, Sum)
}

/// [`Phase::Peak`] for one column. Gives its largest magnitude.
#[device_fn]
fn keep_peak<T: ComplexField>(g: Group, x: Ptr<T>, n: i64, scale: T::Part) -> T::Part {
    let (own, mut largest, mut peak) = (g.local_id(0) as i64, -1.0 as T::Part, n);
    #[unroll(1)]
    for i in (own..n).step_by(GROUP) {
        let size = growth(x[i]);
        if size > largest {
            largest = size;
            peak = i;
        }
    }
    let overall = g.reduce(largest, Max);
    let peak = g.reduce(if largest == overall { peak } else { n }, Min);
    #[unroll(1)]
    for i in (own..n).step_by(GROUP) {
        x[i] = if i == peak { T::from_real(scale) } else { T::ZERO };
    }
    overall
}

/// [`Phase::Length`] for one column. Gives its length.
#[device_fn]
fn keep_direction<T: ComplexField>(g: Group, x: Ptr<T>, n: i64) -> T::Part {
    let (own, mut squares) = (g.local_id(0) as i64, 0.0 as T::Part);
    #[unroll(1)]
    for i in (own..n).step_by(GROUP) {
        let size = growth(x[i]);
        squares += size * size;
    }
    let length = g.reduce(squares, Sum).sqrt();
    #[unroll(1)]
    for i in (own..n).step_by(GROUP) {
        x[i] = x[i].scale(length.recip());
    }
    length
}

/// One [`Phase`] of a condition estimate, on two columns of `n` elements, in one group.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn estimate_phase<T: ComplexField>(
    g: Group,
    columns: Ptr<T>,
    n: i64,
    phase: Phase,
    is_last: bool,
    tolerance: f32,
    result: Ptr<T::Part>,
    a_norm: Ptr<T::Part>,
    verdict: Ptr<i32>,
) {
    let own = g.local_id(0) as i64;
    let a_norm = if ptr::is_null(a_norm) { 1.0 as T::Part } else { a_norm[0] };
    let scale = a_norm.sqrt();
    let mut condition = if phase != Phase::Start && own == 0 { result[0] } else { 0.0 as T::Part };
    #[unroll(1)]
    for j in 0..2_i64 {
        let x = ptr::offset(columns, j * n);
        let found = match phase {
            Phase::Start => {
                #[unroll(1)]
                for i in (own..n).step_by(GROUP) {
                    let element = if j == 0 { 1.0 } else { irregular(i as u32) };
                    x[i] = T::from_real(element as T::Part * scale / n as T::Part);
                }
                0.0 as T::Part
            }
            Phase::Signs => keep_signs(g, x, n, scale),
            Phase::Peak => keep_peak(g, x, n, scale),
            Phase::Length => keep_direction(g, x, n),
        };
        condition = condition.max(found * scale);
    }
    if own != 0 || ptr::is_null(result) {
        return;
    }
    if is_last {
        condition = reciprocal_condition(condition as f64, a_norm as f64) as T::Part;
    }
    result[0] = condition;
    if !ptr::is_null(verdict) && condition <= tolerance as T::Part && verdict[0] == 0 {
        verdict[0] = RANK_DEFICIENT;
    }
}

pub(super) fn estimate(
    encoder: Encoder<'_>,
    (Value(job), [_, _, a_norm, ..], [x, rcond, _, verdict, _]): Args<'_>,
) -> Result<()> {
    let modes = (Value(job.modes.phase), Value(job.modes.is_last), job.modes.tolerance);
    let args = (x, job.dims[0].rows, modes, rcond, a_norm, verdict);
    // SAFETY: these are its parameters. `x` has at least two columns and no gaps, and each other
    // operand that is present has an element.
    unsafe { launch(encoder, instance!(estimate_phase, job.ty), 1, args) }
}
