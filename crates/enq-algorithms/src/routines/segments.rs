//! Reductions of consecutive parts of a buffer.

use enq_core::{AsView, AsViewMut, Queue, Result};
use enq_kernel::prelude::*;

use super::{dispatch, require_device, require_len};
use crate::lines::Fold;
use crate::{KernelElement, Operation};

/// Enqueues `out[i] ←` the [`sum`](crate::sum) of `x[offsets[i]..offsets[i + 1]]`, for each `i`.
///
/// Offsets that decrease, or that lie outside `x`, fail the queue.
pub fn sum_segments<T: Number, I: Int>(
    q: &Queue,
    x: &impl AsView<T>,
    offsets: &impl AsView<I>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    fold::<T, Sum, I>(q, "algorithms::sum_segments", x, offsets, out)
}

/// As [`sum_segments`], for [`min`](crate::min).
pub fn min_segments<T: Real, I: Int>(
    q: &Queue,
    x: &impl AsView<T>,
    offsets: &impl AsView<I>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    fold::<T, Min, I>(q, "algorithms::min_segments", x, offsets, out)
}

/// As [`sum_segments`], for [`max`](crate::max).
pub fn max_segments<T: Real, I: Int>(
    q: &Queue,
    x: &impl AsView<T>,
    offsets: &impl AsView<I>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    fold::<T, Max, I>(q, "algorithms::max_segments", x, offsets, out)
}

/// As [`sum_segments`], for [`argmin`](crate::argmin). Each index counts from the start of its segment.
pub fn argmin_segments<T: Real, I: Int>(
    q: &Queue,
    x: &impl AsView<T>,
    offsets: &impl AsView<I>,
    out: &mut impl AsViewMut<usize>,
) -> Result<()> {
    fold::<T, ArgMin, I>(q, "algorithms::argmin_segments", x, offsets, out)
}

/// As [`argmin_segments`], for the greatest element.
pub fn argmax_segments<T: Real, I: Int>(
    q: &Queue,
    x: &impl AsView<T>,
    offsets: &impl AsView<I>,
    out: &mut impl AsViewMut<usize>,
) -> Result<()> {
    fold::<T, ArgMax, I>(q, "algorithms::argmax_segments", x, offsets, out)
}

/// As [`sum_segments`], for [`reduce`](crate::reduce) with the operation `R`.
pub fn reduce_segments<R: Operation<T>, T: KernelElement, I: Int>(
    q: &Queue,
    x: &impl AsView<T>,
    offsets: &impl AsView<I>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    fold::<T, R, I>(q, "algorithms::reduce_segments", x, offsets, out)
}

fn fold<T: KernelElement, R: Fold<T>, I: Int>(
    q: &Queue,
    name: &'static str,
    x: &impl AsView<T>,
    offsets: &impl AsView<I>,
    out: &mut impl AsViewMut<R::Output>,
) -> Result<()> {
    let (x, offsets, out) = (x.view(), offsets.view(), out.view_mut());
    require_len(name, "offsets", offsets.len(), out.len() + 1, "one more than `out`")?;
    require_device(q, name, [x.device(), offsets.device(), out.device()])?;
    if out.is_empty() {
        return Ok(());
    }
    dispatch!(q, name,
        host: crate::cpu::reduce::segments::<T, R, I>(q, name, x, offsets, out),
        gpu: crate::kernels::reduce::segments::<T, R, I>(q, x, offsets, out),
    )
}
