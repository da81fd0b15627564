//! Copies of matrices, and the lists of addresses that a vendor's batched functions take.

use enq_core::{Buffer, Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

use super::indexing::{Band, at, element_count, is_in_band, position};
use super::{GROUP, covering, launch};
use crate::step::{Args, Dims, Encoder};

/// Copies the elements within the band. With no source, it writes the identity. A Hermitian source is read
/// from its lower triangle.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn copy_band<T: ComplexField>(
    g: Group,
    to: Ptr<T>,
    t: Dims,
    from: Ptr<T>,
    f: Dims,
    band: Band,
    conjugate: bool,
    hermitian: bool,
) {
    for index in (g.global_id(0) as i64..element_count(&t)).step_by(g.global_size(0)) {
        let (i, j, item) = position(&t, index);
        if !is_in_band(band, i, j) {
            continue;
        }
        let is_mirrored = hermitian && i < j;
        let (row, col) = if is_mirrored { (j, i) } else { (i, j) };
        let identity = if i == j { T::ONE } else { T::ZERO };
        let mut value = if ptr::is_null(from) { identity } else { from[at(&f, row, col, item)] };
        if hermitian && i == j {
            value = T::from_real(value.re());
        }
        to[at(&t, i, j, item)] = if is_mirrored != conjugate { value.conj() } else { value };
    }
}

pub(super) fn rearrange(
    encoder: Encoder<'_>,
    (Value(job), [_, from, ..], [to, ..]): Args<'_>,
) -> Result<()> {
    let ([t, f, ..], modes) = (job.dims, job.modes);
    let args = (
        to,
        Value(t),
        from,
        Value(f),
        Value(modes.band()),
        Value(modes.conjugate),
        Value(modes.hermitian),
    );
    // SAFETY: these are its parameters, and it keeps to the elements of both operands.
    unsafe { launch(encoder, instance!(copy_band, job.ty), covering(element_count(&t)), args) }
}

#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn list_addresses(g: Group, to: Ptr<i64>, count: i64, first: i64, stride: i64) {
    for item in (g.global_id(0) as i64..count).step_by(g.global_size(0)) {
        to[item] = first + item * stride;
    }
}

/// Writes the address of each item of a batch, from that of the `first` and a `stride` in bytes.
pub(crate) fn addresses(
    encoder: Encoder<'_>,
    to: &mut Buffer<i64>,
    first: i64,
    stride: i64,
) -> Result<()> {
    let count = to.len() as i64;
    // SAFETY: these are its parameters, and it only writes `to`.
    unsafe {
        launch(encoder, list_addresses::kernel(), covering(count), (to, count, first, stride))
    }
}
