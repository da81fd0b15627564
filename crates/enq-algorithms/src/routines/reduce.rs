//! Reductions of a whole buffer. Each is one launch over a plain range, which a batch can fuse.

use enq_core::{AsView, AsViewMut, Queue, Result};
use enq_kernel::Reduction;
use enq_kernel::prelude::*;

use super::require_one;
use crate::kernels::ranges;
use crate::lines::Fold;
use crate::{Function, KernelElement, Operation};

/// Enqueues `result ← x₀ + x₁ + …`, which is 0 for no elements.
///
/// `result` has one element. Integers wrap. 16-bit floats are added in `f32`, and rounded once.
pub fn sum<T: Number>(q: &Queue, x: &impl AsView<T>, result: &mut impl AsViewMut<T>) -> Result<()> {
    fold::<T, Sum>(q, "algorithms::sum", x, result)
}

/// Enqueues `result ←` the least element, or NaN if there is one.
///
/// With no elements it is the type's maximum, or infinity.
pub fn min<T: Real>(q: &Queue, x: &impl AsView<T>, result: &mut impl AsViewMut<T>) -> Result<()> {
    fold::<T, Min>(q, "algorithms::min", x, result)
}

/// Enqueues `result ←` the greatest element, or NaN if there is one.
///
/// With no elements it is the type's minimum, or minus infinity.
pub fn max<T: Real>(q: &Queue, x: &impl AsView<T>, result: &mut impl AsViewMut<T>) -> Result<()> {
    fold::<T, Max>(q, "algorithms::max", x, result)
}

/// Enqueues `result ←` the index of the first NaN, or else of the first least element.
///
/// With no elements it is `usize::MAX`.
pub fn argmin<T: Real>(
    q: &Queue,
    x: &impl AsView<T>,
    result: &mut impl AsViewMut<usize>,
) -> Result<()> {
    fold::<T, ArgMin>(q, "algorithms::argmin", x, result)
}

/// As [`argmin`], for the greatest element.
pub fn argmax<T: Real>(
    q: &Queue,
    x: &impl AsView<T>,
    result: &mut impl AsViewMut<usize>,
) -> Result<()> {
    fold::<T, ArgMax>(q, "algorithms::argmax", x, result)
}

/// Enqueues `result ←` all elements combined by `R`, as in `reduce::<Product, _>(..)`.
///
/// The operation should be associative and commutative. With no elements the result is its identity.
pub fn reduce<R: Operation<T>, T: KernelElement>(
    q: &Queue,
    x: &impl AsView<T>,
    result: &mut impl AsViewMut<T>,
) -> Result<()> {
    fold::<T, R>(q, "algorithms::reduce", x, result)
}

/// Enqueues `result ← map(x₀), map(x₁), …` combined by `R`, as in `map_reduce::<Sum, _, _>(..)`.
///
/// `R` is any operation of a `Reducer<U, R>` whose result is a `U`.
pub fn map_reduce<R: Reduction<U, Output = U>, T: KernelElement, U: KernelElement>(
    q: &Queue,
    map: impl Function<T, R::Input>,
    x: &impl AsView<T>,
    result: &mut impl AsViewMut<U>,
) -> Result<()> {
    let (x, mut result) = (x.view(), result.view_mut());
    require_one("algorithms::map_reduce", "result", result.len())?;
    q.launch(x.len(), ranges::map_reduce::<T, U, R, _>(map, &x, &mut result))
}

fn fold<T: KernelElement, R: Fold<T>>(
    q: &Queue,
    name: &str,
    x: &impl AsView<T>,
    result: &mut impl AsViewMut<R::Output>,
) -> Result<()> {
    let (x, mut result) = (x.view(), result.view_mut());
    require_one(name, "result", result.len())?;
    q.launch(x.len(), ranges::reduce::<T, R>(&x, &mut result))
}
