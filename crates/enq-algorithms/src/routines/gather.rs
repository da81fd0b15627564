//! Moving elements by a list of indices.

use enq_core::op::Outputs;
use enq_core::{AsView, AsViewMut, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;

use super::{require_device, require_len};
use crate::kernels::ranges;
use crate::{Counter, KernelElement};

/// Enqueues `out[i] ← x[indices[i]]`, for each `i`. An index outside `x` fails the queue.
pub fn gather<T: KernelElement, I: Int>(
    q: &Queue,
    x: &impl AsView<T>,
    indices: &impl AsView<I>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    let (indices, mut out) = (indices.view(), out.view_mut());
    require_len("algorithms::gather", "out", out.len(), indices.len(), "as `indices` has")?;
    q.launch(indices.len(), ranges::gather::<T, I>(x, &indices, &mut out))
}

/// Enqueues `out[indices[i]] ← x[i]`, for each `i`. The rest of `out` stays as it is.
///
/// Where an index repeats, its last element wins. An index outside `out` fails the queue.
pub fn scatter<T: KernelElement, I: Int>(
    q: &Queue,
    x: &impl AsView<T>,
    indices: &impl AsView<I>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    let (x, indices, out) = (x.view(), indices.view(), out.view_mut());
    require_len("algorithms::scatter", "indices", indices.len(), x.len(), "as `x` has")?;
    require_device(q, "algorithms::scatter", [x.device(), indices.device(), out.device()])?;
    let mut outputs = Outputs::new(q);
    outputs.updates(&out);
    outputs.finish(match x.len() {
        0 => Ok(()),
        len if u32::try_from(len).is_ok() => scatter_last::<T, I, u32>(q, x, indices, out),
        _ => scatter_last::<T, I, u64>(q, x, indices, out),
    })
}

/// A quicker [`scatter`], for indices that do not repeat. It is one launch, and needs no memory.
///
/// Where an index does repeat, the element is unspecified, and may differ from run to run.
pub fn scatter_distinct<T: KernelElement, I: Int>(
    q: &Queue,
    x: &impl AsView<T>,
    indices: &impl AsView<I>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    let (x, indices) = (x.view(), indices.view());
    require_len("algorithms::scatter_distinct", "indices", indices.len(), x.len(), "as `x` has")?;
    q.launch(x.len(), ranges::scatter::<T, I>(&x, &indices, out))
}

/// Finds the owner of each element of `out`, which is the last index to name it, and copies only those.
fn scatter_last<T: KernelElement, I: Int, C: Counter>(
    q: &Queue,
    x: View<'_, T>,
    indices: View<'_, I>,
    mut out: ViewMut<'_, T>,
) -> Result<()> {
    /// Walking through this many elements costs about as much as one access at a random index.
    const WALK: usize = 8;
    let len = x.len();
    if out.len() / WALK <= len {
        let mut owners = q.zeros::<C>(out.len())?;
        q.launch(len, ranges::scatter_claim::<I, C>(&indices, &mut owners))?;
        return q.launch(out.len(), ranges::scatter_from_owners::<T, C>(&x, &owners, &mut out));
    }
    // SAFETY: the first launch writes every element that the others read.
    let mut owners = unsafe { q.uninit::<C>(out.len()) }?;
    q.launch(len, ranges::scatter_clear::<I, C>(&indices, &mut owners))?;
    q.launch(len, ranges::scatter_claim::<I, C>(&indices, &mut owners))?;
    q.launch(len, ranges::scatter_if_owner::<T, I, C>(&x, &indices, &owners, &mut out))
}
