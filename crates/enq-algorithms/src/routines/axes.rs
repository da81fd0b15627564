//! Reductions along a tensor's axes.

use enq_core::{AsViewMut, Error, Queue, Result};
use enq_kernel::prelude::*;

use super::{dispatch, require_device, require_len};
use crate::lines::{Fold, Lines};
use crate::{KernelElement, Operation, Tensor};

/// Enqueues a [`sum`](crate::sum) over `axes`, for each index of the other axes.
///
/// `out` holds the results in row-major order: the last of the other axes varies fastest. `x` may have any
/// strides, but no blocks.
pub fn sum_axes<T: Number>(
    q: &Queue,
    x: &Tensor<'_, T>,
    axes: &[usize],
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    fold::<T, Sum>(q, "algorithms::sum_axes", x, ("axes", axes), out)
}

/// As [`sum_axes`], for [`min`](crate::min).
pub fn min_axes<T: Real>(
    q: &Queue,
    x: &Tensor<'_, T>,
    axes: &[usize],
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    fold::<T, Min>(q, "algorithms::min_axes", x, ("axes", axes), out)
}

/// As [`sum_axes`], for [`max`](crate::max).
pub fn max_axes<T: Real>(
    q: &Queue,
    x: &Tensor<'_, T>,
    axes: &[usize],
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    fold::<T, Max>(q, "algorithms::max_axes", x, ("axes", axes), out)
}

/// As [`sum_axes`], for [`argmin`](crate::argmin) over one axis. Each result is an index on that axis.
pub fn argmin_axis<T: Real>(
    q: &Queue,
    x: &Tensor<'_, T>,
    axis: usize,
    out: &mut impl AsViewMut<usize>,
) -> Result<()> {
    fold::<T, ArgMin>(q, "algorithms::argmin_axis", x, ("axis", &[axis]), out)
}

/// As [`argmin_axis`], for the greatest element.
pub fn argmax_axis<T: Real>(
    q: &Queue,
    x: &Tensor<'_, T>,
    axis: usize,
    out: &mut impl AsViewMut<usize>,
) -> Result<()> {
    fold::<T, ArgMax>(q, "algorithms::argmax_axis", x, ("axis", &[axis]), out)
}

/// As [`sum_axes`], for [`reduce`](crate::reduce) with the operation `R`.
pub fn reduce_axes<R: Operation<T>, T: KernelElement>(
    q: &Queue,
    x: &Tensor<'_, T>,
    axes: &[usize],
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    fold::<T, R>(q, "algorithms::reduce_axes", x, ("axes", axes), out)
}

fn fold<T: KernelElement, R: Fold<T>>(
    q: &Queue,
    name: &'static str,
    x: &Tensor<'_, T>,
    (argument, axes): (&str, &[usize]),
    out: &mut impl AsViewMut<R::Output>,
) -> Result<()> {
    let (layout, x, out) = (x.layout(), x.storage(), out.view_mut());
    let dims = layout.dims();
    if !layout.blocks().is_empty() {
        let problem = "its layout has blocks. Reorder it to a plain layout first";
        return Err(Error::invalid_argument(name, "x", problem));
    }
    if (0..dims.len()).filter(|dim| axes.contains(dim)).count() != axes.len() {
        let problem =
            format!("it is {axes:?}, and must name axes in 0..{}, none twice", dims.len());
        return Err(Error::invalid_argument(name, argument, problem));
    }
    let kept = (0..dims.len()).filter(|dim| !axes.contains(dim));
    let results = kept.fold(1_usize, |product, dim| product.saturating_mul(dims[dim]));
    require_len(name, "out", out.len(), results, "one for each index of the axes that are kept")?;
    require_device(q, name, [x.device(), out.device()])?;
    if results == 0 {
        return Ok(());
    }
    let lines = Lines::new(layout, |dim| axes.contains(&dim));
    dispatch!(q, name,
        host: crate::cpu::reduce::lines::<T, R>(q, name, lines, x, out),
        gpu: crate::kernels::reduce::lines::<T, R>(q, lines, x, out),
    )
}
