//! The kernels over plain ranges, which every device runs and a batch can fuse.

use enq_core::{Buffer, Queue, Result, View};
use enq_kernel::Reduction;
use enq_kernel::prelude::*;

use crate::lines::{Fold, term};
use crate::{Counter, Function, KernelElement};

#[kernel]
pub(crate) fn reduce<T: KernelElement, R: Fold<T>>(it: Item, x: &T, result: Reducer<T, R>) {
    result.combine(term::<T, R>(*x, it.global_index()));
}

#[kernel]
pub(crate) fn map_reduce<T: KernelElement, U: KernelElement, R: Reduction<U>>(
    map: impl Fn(T) -> R::Input,
    x: &T,
    result: Reducer<U, R>,
) {
    result.combine(map(*x));
}

#[kernel]
fn map<T: KernelElement, U: KernelElement>(function: impl Fn(T) -> U, x: &T, out: &mut U) {
    *out = function(*x);
}

/// A new buffer with `function` of each element.
pub(crate) fn mapped<T: KernelElement, U: KernelElement>(
    q: &Queue,
    function: impl Function<T, U>,
    x: View<'_, T>,
) -> Result<Buffer<U>> {
    // SAFETY: the launch writes all of it, or it is dropped.
    let mut out = unsafe { q.uninit(x.len()) }?;
    q.launch(x.len(), map::<T, U, _>(function, &x, &mut out))?;
    Ok(out)
}

#[kernel]
pub(crate) fn gather<T: KernelElement, I: Int>(x: &[T], index: &I, out: &mut T) {
    *out = x[*index];
}

#[kernel]
pub(crate) fn scatter<T: KernelElement, I: Int>(x: &T, index: &I, out: Cells<T>) {
    out[*index] = *x;
}

// In the kernels below, an element's owner is 1 more than the last position that has its index, or 0.
// The table of owners is as long as the output. Where a bad index is found, the table has the output's
// name, because the error quotes that.

#[kernel]
pub(crate) fn scatter_clear<I: Int, C: Counter>(index: &I, out: Atomics<C>) {
    out[*index].store(C::ZERO, MemoryOrder::Relaxed);
}

#[kernel]
pub(crate) fn scatter_claim<I: Int, C: Counter>(it: Item, index: &I, out: Atomics<C>) {
    out[*index].fetch_max((it.global_index() + 1) as C, MemoryOrder::Relaxed);
}

#[kernel]
pub(crate) fn scatter_from_owners<T: KernelElement, C: Counter>(x: &[T], owner: &C, out: &mut T) {
    if *owner != C::ZERO {
        *out = x[*owner - C::ONE];
    }
}

#[kernel]
pub(crate) fn scatter_if_owner<T: KernelElement, I: Int, C: Counter>(
    it: Item,
    x: &T,
    index: &I,
    owners: &[C],
    out: Cells<T>,
) {
    if owners[*index] == (it.global_index() + 1) as C {
        out[*index] = *x;
    }
}
