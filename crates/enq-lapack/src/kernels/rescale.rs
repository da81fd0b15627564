//! Scaling huge or tiny matrices into range, and back.
//!
//! The first of the `notes` is set if any element is extreme. The further ones are the largest exponent,
//! plus [`BIAS`], in the band of each column or matrix. Infinities and NaN do not count for it, and are
//! cleared on the way into range.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;

use super::arithmetic::{exponent, shifted};
use super::indexing::{Band, at, element_count, is_in_band, is_packed, position};
use super::{GROUP, SCAN_GROUPS, covering, launch};
use crate::step::{Args, Dims, Direction, Encoder};

/// The largest exponent, either way, of a number that is in range.
const LIMIT: i32 = 30;
/// It makes every exponent positive, so that a note of 0 stands for no number.
const BIAS: i32 = 2000;

/// Whether `x` is 0, or has an exponent within the limit.
#[device_fn]
fn is_in_range<R: Float>(x: R) -> bool {
    let (size, limit) = (x.abs(), (1_u32 << LIMIT) as R);
    size < limit + limit && (size >= limit.recip() || size == R::ZERO)
}

/// What `x` raises its note to. All that are in range count alike, so few have anything to add.
#[device_fn]
fn note_for<R: Float>(x: R) -> i32 {
    if x == R::ZERO || !x.is_finite() {
        0
    } else if is_in_range(x) {
        BIAS
    } else {
        BIAS + exponent(x.abs())
    }
}

/// The power of two that brings the numbers of a note into range.
#[device_fn]
fn shift_for(note: i32) -> i32 {
    if note == 0 { 0 } else { (note - BIAS).clamp(-LIMIT, LIMIT) - (note - BIAS) }
}

#[device_fn]
fn finite_or_zero<R: Float>(x: R) -> R {
    if x.is_finite() { x } else { R::ZERO }
}

/// Whether any element that this work-item looks at is huge, tiny or not finite.
#[device_fn]
fn survey<T: ComplexField>(item: Item, a: Ptr<T>, d: &Dims, band: Band) -> bool {
    let (is_packed, mut is_extreme) = (is_packed(d, band), false);
    for index in (item.global_id(0) as i64..element_count(d)).step_by(item.global_size(0)) {
        let mut offset = index;
        if !is_packed {
            let (i, j, matrix) = position(d, index);
            if !is_in_band(band, i, j) {
                continue;
            }
            offset = at(d, i, j, matrix);
        }
        let value = a[offset];
        is_extreme |= !is_in_range(value.re()) || !is_in_range(value.im());
    }
    is_extreme
}

/// One of the passes of [`Direction`]. They are one kernel, so that a routine's first call compiles less.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn rescale_band<T: ComplexField>(
    g: Group,
    a: Ptr<T>,
    d: Dims,
    band: Band,
    notes: Ptr<i32>,
    by_column: bool,
    direction: Direction,
) {
    if direction == Direction::Survey {
        if g.any(survey(g.item(), a, &d, band)) && g.local_id(0) == 0 {
            notes.atomic(0).store(1, MemoryOrder::Relaxed);
        }
        return;
    }
    if notes[0] == 0 {
        return;
    }
    // Only a Hermitian matrix is read as a triangle, and its diagonal's imaginary parts may be anything.
    let hermitian = band[0] == 0 || band[1] == 0;
    for index in (g.global_id(0) as i64..element_count(&d)).step_by(g.global_size(0)) {
        let (i, j, item) = position(&d, index);
        if !is_in_band(band, i, j) {
            continue;
        }
        let (offset, note) =
            (at(&d, i, j, item), 1 + if by_column { item * d.cols + j } else { item });
        let mut value = a[offset];
        if direction == Direction::Measure {
            let own = note_for(value.re()).max(if hermitian && i == j {
                0
            } else {
                note_for(value.im())
            });
            if own > notes.atomic(note).load(MemoryOrder::Relaxed) {
                notes.atomic(note).fetch_max(own, MemoryOrder::Relaxed);
            }
            continue;
        }
        if direction == Direction::IntoRange {
            value = T::from_parts(finite_or_zero(value.re()), finite_or_zero(value.im()));
        }
        a[offset] = shifted(value, direction as i32 * shift_for(notes[note]));
    }
}

pub(super) fn rescale(
    encoder: Encoder<'_>,
    (Value(job), _, [a, notes, ..]): Args<'_>,
) -> Result<()> {
    let (d, modes) = (job.dims[0], job.modes);
    let args =
        (a, Value(d), Value(modes.band()), notes, Value(modes.by_column), Value(modes.direction));
    let groups = covering(element_count(&d)).min(SCAN_GROUPS);
    // SAFETY: these are its parameters, and it keeps to the elements of both operands.
    unsafe { launch(encoder, instance!(rescale_band, job.ty), groups, args) }
}
