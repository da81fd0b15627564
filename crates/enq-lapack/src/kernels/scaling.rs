//! Scaling the rows or the columns of one matrix, each by its own factor.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

use super::arithmetic::{exponent, magnitude, shifted};
use super::indexing::{Band, at, element_count, is_in_band, position};
use super::{GROUP, covering, launch};
#[cfg(doc)]
use crate::step::Step;
use crate::step::{Args, Dims, Direction, Encoder};

/// [`Step::Normalize`]. A group takes one column.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn normalize_columns<T: ComplexField>(
    g: Group,
    a: Ptr<T>,
    d: Dims,
    band: Band,
    other: Ptr<T>,
    m: Dims,
) {
    let (own, measured) = (g.local_id(0) as i64, if ptr::is_null(other) { a } else { other });
    for j in (g.group_id(0) as i64..d.cols).step_by(g.group_count(0)) {
        let (mut largest, mut squares) = (0.0 as T::Part, 0.0 as T::Part);
        #[unroll(1)]
        for i in (own..m.rows).step_by(GROUP) {
            if is_in_band(band, i, j) {
                largest = largest.max(magnitude(measured[at(&m, i, j, 0)]));
            }
        }
        let largest = g.reduce(largest, Max);
        if largest == 0.0 as T::Part || !largest.is_finite() {
            continue;
        }
        let rough = exponent(largest);
        #[unroll(1)]
        for i in (own..m.rows).step_by(GROUP) {
            if is_in_band(band, i, j) {
                let size = shifted(magnitude(measured[at(&m, i, j, 0)]), -rough);
                // NaN counts as 0.
                squares += (size * size).max(0.0 as T::Part);
            }
        }
        let length = rough + exponent(g.reduce(squares, Sum)) / 2;
        #[unroll(1)]
        for i in (own..d.rows).step_by(GROUP) {
            if is_in_band(band, i, j) {
                a[at(&d, i, j, 0)] = shifted(a[at(&d, i, j, 0)], -length);
            }
        }
    }
}

pub(super) fn normalize(
    encoder: Encoder<'_>,
    (Value(job), [_, measured, ..], [a, ..]): Args<'_>,
) -> Result<()> {
    let (d, m) = (job.dims[0], job.dims[usize::from(measured.is_some())]);
    let args = (a, Value(d), Value(job.modes.band()), measured, Value(m));
    // SAFETY: these are its parameters, and the two matrices have equally many columns.
    unsafe { launch(encoder, instance!(normalize_columns, job.ty), d.cols, args) }
}

/// [`Step::Equilibrate`], by `sizes` that are `step` apart.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn equilibrate_rows<T: ComplexField>(
    g: Group,
    a: Ptr<T>,
    d: Dims,
    sizes: Ptr<T>,
    step: i64,
    hermitian: bool,
    direction: Direction,
) {
    for index in (g.global_id(0) as i64..element_count(&d)).step_by(g.global_size(0)) {
        let (i, j, _) = position(&d, index);
        let of_row = exponent(magnitude(sizes[i * step]));
        let of_column = if hermitian { exponent(magnitude(sizes[j * step])) } else { 0 };
        let offset = at(&d, i, j, 0);
        a[offset] = shifted(a[offset], -(direction as i32) * (of_row + of_column));
    }
}

pub(super) fn equilibrate(
    encoder: Encoder<'_>,
    (Value(job), [_, sizes, ..], [a, ..]): Args<'_>,
) -> Result<()> {
    let (d, modes) = (job.dims[0], job.modes);
    let args =
        (a, Value(d), sizes, job.dims[1].down, Value(modes.hermitian), Value(modes.direction));
    // SAFETY: these are its parameters. The matrix is square, and there is a size for each row.
    unsafe {
        launch(encoder, instance!(equilibrate_rows, job.ty), covering(element_count(&d)), args)
    }
}

/// [`Step::Weigh`]. It is one group, and a work-item keeps to its own rows of `errors`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn weigh_rows<T: ComplexField>(
    g: Group,
    r: Ptr<T>,
    n: i64,
    below: Ptr<T>,
    b: Dims,
    errors: Ptr<T::Part>,
    tolerance: f32,
) {
    let (own, zero, one) = (g.local_id(0) as i64, 0.0 as T::Part, 1.0 as T::Part);
    let mut has_small_diagonal = false;
    #[unroll(1)]
    for i in (own..n).step_by(GROUP) {
        has_small_diagonal |= magnitude(r[i + i * n]) < tolerance.sqrt() as T::Part;
    }
    if !g.any(has_small_diagonal) {
        return;
    }
    #[unroll(1)]
    for i in (own..n).step_by(GROUP) {
        let mut largest = zero;
        for j in i..n {
            largest = largest.max(magnitude(r[i + j * n]));
        }
        errors[i] = largest;
    }
    let least_normal = const {
        if size_of::<T::Part>() == 4 { f32::MIN_POSITIVE as f64 } else { f64::MIN_POSITIVE }
    };
    let mut errors_below = zero;
    for j in 0..n {
        let mut weight = errors_below;
        #[unroll(1)]
        for i in (own..n).step_by(GROUP) {
            if i >= j {
                weight = weight.max(errors[i]);
            }
        }
        let weight = g.reduce(weight, Max);
        let inverse = weight.clamp(least_normal as T::Part, one).recip();
        #[unroll(1)]
        for i in (own..n).step_by(GROUP) {
            if i >= j {
                r[j + i * n] = r[j + i * n].scale(inverse);
            }
            if i > j {
                errors[i] = errors[i].max(magnitude(r[i + j * n]) * weight);
            }
        }
        let mut largest = zero;
        #[unroll(1)]
        for i in (own..b.rows).step_by(GROUP) {
            largest = largest.max(magnitude(below[at(&b, i, j, 0)]));
        }
        errors_below = errors_below.max((largest * (b.rows as T::Part).sqrt()).min(one) * weight);
    }
}

pub(super) fn weigh(
    encoder: Encoder<'_>,
    (Value(job), [_, below, ..], [r, _, errors, ..]): Args<'_>,
) -> Result<()> {
    let args = (r, job.dims[0].rows, below, Value(job.dims[1]), errors, job.modes.tolerance);
    // SAFETY: these are its parameters. `r` is square with no gaps, and of the order of the columns of
    // `below` and the elements of `errors`.
    unsafe { launch(encoder, instance!(weigh_rows, job.ty), 1, args) }
}
