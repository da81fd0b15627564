//! Running sums, and scans with any other operation.

use enq_core::{AsView, AsViewMut, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;

use super::{dispatch, require_device, require_len};
use crate::{KernelElement, Operation};

/// Enqueues `out[i] ← x₀ + … + xᵢ`, for each `i`.
///
/// Integers wrap. 16-bit floats are added in `f32`, and each result is rounded once.
pub fn inclusive_sum<T: Number>(
    q: &Queue,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    scan::<T, Sum>(q, "algorithms::inclusive_sum", true, Some(x.view()), out.view_mut())
}

/// As [`inclusive_sum`], without `xᵢ` itself. So `out[0]` is 0.
pub fn exclusive_sum<T: Number>(
    q: &Queue,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    scan::<T, Sum>(q, "algorithms::exclusive_sum", false, Some(x.view()), out.view_mut())
}

/// Enqueues `out[i] ← x₀, …, xᵢ` combined by `R`, as in `inclusive_scan::<Max, _>(..)`.
///
/// The operation should be associative. It need not be commutative: its first argument is the earlier one.
pub fn inclusive_scan<R: Operation<T>, T: KernelElement>(
    q: &Queue,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    scan::<T, R>(q, "algorithms::inclusive_scan", true, Some(x.view()), out.view_mut())
}

/// As [`inclusive_scan`], without `xᵢ` itself. So `out[0]` is the operation's identity.
pub fn exclusive_scan<R: Operation<T>, T: KernelElement>(
    q: &Queue,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    scan::<T, R>(q, "algorithms::exclusive_scan", false, Some(x.view()), out.view_mut())
}

/// An [`inclusive_scan`] that overwrites its input.
pub fn inclusive_scan_in_place<R: Operation<T>, T: KernelElement>(
    q: &Queue,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    scan::<T, R>(q, "algorithms::inclusive_scan_in_place", true, None, x.view_mut())
}

/// An [`exclusive_scan`] that overwrites its input.
pub fn exclusive_scan_in_place<R: Operation<T>, T: KernelElement>(
    q: &Queue,
    x: &mut impl AsViewMut<T>,
) -> Result<()> {
    scan::<T, R>(q, "algorithms::exclusive_scan_in_place", false, None, x.view_mut())
}

/// With no `x`, it scans `out` in place.
fn scan<T: KernelElement, R: Operation<T>>(
    q: &Queue,
    name: &'static str,
    is_inclusive: bool,
    x: Option<View<'_, T>>,
    out: ViewMut<'_, T>,
) -> Result<()> {
    require_len(name, "out", out.len(), x.map_or(out.len(), |x| x.len()), "as `x` has")?;
    require_device(q, name, x.iter().map(View::device).chain([out.device()]))?;
    if out.is_empty() {
        return Ok(());
    }
    dispatch!(q, name,
        host: crate::cpu::scan::submit::<T, R>(q, name, is_inclusive, x, out),
        gpu: crate::kernels::scan::submit::<T, R>(q, is_inclusive, x, out),
    )
}
