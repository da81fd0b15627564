//! Every family over more than 2³² bytes.

use enq_conformance::operators::{Checked, with_huge};
use enq_conformance::{Target, skip};
use enq_core::ViewMut;
use enq_core::prelude::*;
use enq_kernel::prelude::*;

use super::inputs::{goes_far, holds, need_kernels};
use crate::{self as algorithms, Order, Tensor, TensorLayout};

const LEN: usize = (1 << 32) + 8200;

#[device_fn]
fn is_one(x: u8) -> bool {
    x == 1
}

pub(super) fn past_32_bits(target: &Target) -> Checked {
    need_kernels(target)?;
    if !goes_far()? || target.device().info().memory_bytes < 6 * LEN {
        return Err(skip("it needs 24 GiB, and an optimised build or ENQ_CHECK_LARGE=1"));
    }
    // SAFETY: the input is filled first, and each call writes what is read of the output.
    unsafe {
        with_huge(target, LEN / 2, |q, buffer| {
            let (x, out) = buffer.cast_mut::<u8>()?.into_split_at(LEN)?;
            check(q, x, out)
        })
    }
}

/// All elements are 1, but for a 0 and a 9 near the end.
fn check(q: &Queue, mut x: ViewMut<'_, u8>, mut out: ViewMut<'_, u8>) -> Checked {
    q.fill(&mut x, 1)?;
    q.write(&mut x.slice_mut(LEN - 3..LEN - 1)?, &[0, 9])?;
    let (mut index, mut counts, end) = (q.zeros(1)?, q.zeros::<u64>(2)?, LEN - 4..);

    algorithms::argmax(q, &x, &mut index)?;
    holds(q, "the argmax", &index, &[LEN - 2])?;
    algorithms::argmin_axis(
        q,
        &Tensor::new(&x, &TensorLayout::row_major(&[LEN])?)?,
        0,
        &mut index,
    )?;
    holds(q, "the argmin on an axis", &index, &[LEN - 3])?;
    algorithms::argmin_segments(q, &x, &q.upload(&[1, LEN])?, &mut index)?;
    holds(q, "the argmin of a segment", &index, &[LEN - 4])?;
    algorithms::bincount(q, &x, &mut counts)?;
    holds(q, "the counts", &counts, &[1, LEN as u64 - 2])?;
    algorithms::gather(q, &x, &q.upload(&[LEN - 2])?, &mut out.slice_mut(..1)?)?;
    holds(q, "the gather", &out.slice(..1)?, &[9])?;
    algorithms::inclusive_sum(q, &x, &mut out)?;
    holds(q, "the scan's end", &out.slice(end.clone())?, &[5, 5, 14, 15])?;
    algorithms::partition(q, is_one::function(), &x, &mut out, &mut index)?;
    holds(q, "the partition's count", &index, &[LEN - 2])?;
    holds(q, "the partition's end", &out.slice(end.clone())?, &[1, 1, 0, 9])?;
    algorithms::sort(q, Order::Descending, &x, &mut out)?;
    holds(q, "the sort's start", &out.slice(..2)?, &[9, 1])?;
    holds(q, "the sort's end", &out.slice(end)?, &[1, 1, 1, 0])
}
