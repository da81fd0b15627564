//! Counting the elements that fall into each of some bins.

use std::ops::{Bound, RangeBounds};

use enq_core::{AsView, AsViewMut, Error, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;

use super::{dispatch, require_device, require_len};
use crate::bins::{EvenBins, OUTSIDE};
use crate::kernels::ranges::mapped;
use crate::{Counter, Function, KernelElement, Key};

/// Enqueues counting the elements in bins of equal width, which divide `range`. `counts` has one element for
/// each bin, and is overwritten.
///
/// `range` is `low..high` or `low..=high`. Elements outside it are not counted, and nor is a NaN.
///
/// | `T` | The bin of `x` is |
/// |---|---|
/// | an integer | exactly ⌊(x − low) · bins / width⌋, where the width is the number of integers in the range |
/// | a float | ⌊(x − low) · (bins / (high − low))⌋, computed in `f32` or `f64`; at most the last |
pub fn histogram<T: Key, C: Counter>(
    q: &Queue,
    x: &impl AsView<T>,
    range: impl RangeBounds<T>,
    counts: &mut impl AsViewMut<C>,
) -> Result<()> {
    let (name, x, counts) = ("algorithms::histogram", x.view(), counts.view_mut());
    let bins = check(q, name, x, &counts)?;
    let (low, high) = (range.start_bound().cloned(), range.end_bound().cloned());
    let even = match low {
        Bound::Included(low) => EvenBins::new(low, high, bins),
        _ => Err("it must include its start"),
    };
    let even = even.map_err(|problem| {
        Error::invalid_argument(name, "range", format!("it is {low:?} to {high:?}, and {problem}"))
    })?;
    dispatch!(q, name,
        host: crate::cpu::histogram::even(q, name, even, x, counts),
        gpu: crate::kernels::histogram::even(q, even, x, counts),
    )
}

/// As [`histogram`], where bin `i` is `edges[i]..edges[i + 1]`, and the last includes its upper edge.
///
/// The edges should ascend. If they do not, which bin an element is counted in is unspecified.
pub fn histogram_edges<T: Real, C: Counter>(
    q: &Queue,
    x: &impl AsView<T>,
    edges: &impl AsView<T>,
    counts: &mut impl AsViewMut<C>,
) -> Result<()> {
    let (name, edges) = ("algorithms::histogram_edges", edges.view());
    let (x, counts) = (x.view(), counts.view_mut());
    check(q, name, x, &counts)?;
    require_len(name, "edges", edges.len(), counts.len() + 1, "one more than `counts`")?;
    require_device(q, name, [edges.device()])?;
    dispatch!(q, name,
        host: crate::cpu::histogram::between(q, name, edges, x, counts),
        gpu: crate::kernels::histogram::between(q, edges, x, counts),
    )
}

/// Enqueues `counts[i] ←` the number of elements that equal `i`. Other elements are not counted.
pub fn bincount<T: Int, C: Counter>(
    q: &Queue,
    x: &impl AsView<T>,
    counts: &mut impl AsViewMut<C>,
) -> Result<()> {
    numbered(q, "algorithms::bincount", x.view(), counts.view_mut())
}

/// A [`bincount`] of `bin(x₀), bin(x₁), …`, for elements of any type.
pub fn histogram_by<T: KernelElement, I: Int, C: Counter>(
    q: &Queue,
    bin: impl Function<T, I>,
    x: &impl AsView<T>,
    counts: &mut impl AsViewMut<C>,
) -> Result<()> {
    let (name, x, counts) = ("algorithms::histogram_by", x.view(), counts.view_mut());
    check(q, name, x, &counts)?;
    numbered(q, name, mapped(q, bin, x)?.view(), counts)
}

fn numbered<T: Int, C: Counter>(
    q: &Queue,
    name: &'static str,
    x: View<'_, T>,
    counts: ViewMut<'_, C>,
) -> Result<()> {
    check(q, name, x, &counts)?;
    dispatch!(q, name,
        host: crate::cpu::histogram::numbered(q, name, x, counts),
        gpu: crate::kernels::histogram::numbered(q, x, counts),
    )
}

/// Returns the number of bins.
fn check<T: KernelElement, C: Counter>(
    q: &Queue,
    name: &'static str,
    x: View<'_, T>,
    counts: &ViewMut<'_, C>,
) -> Result<u32> {
    let (len, bins) = (x.len(), counts.len());
    let problem = if !(1..OUTSIDE as usize).contains(&bins) {
        format!("it has {bins} elements, and a histogram has 1 to {} bins", OUTSIDE - 1)
    } else if len > crate::bins::cast(C::MAX) {
        format!("its type cannot count all {len} elements of `x`. Use `u64`")
    } else {
        return require_device(q, name, [x.device(), counts.device()]).map(|()| bins as u32);
    };
    Err(Error::invalid_argument(name, "counts", problem))
}
