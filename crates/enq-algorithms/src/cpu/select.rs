//! Selection on the host. A kernel turns the user's test into flags, and host code copies by those.

use enq_core::view::{RawView, RawViewMut};
use enq_core::{AsView, Buffer, Overwritten, Result, View};
use enq_kernel::prelude::*;
use enq_kit::host::fallible;
use rayon::prelude::*;

use super::{CHUNK, enqueue, for_each};
use crate::routines::select::Selection;
use crate::{BinaryFunction, Function, KernelElement};

#[kernel]
fn select<T: KernelElement>(keep: impl Fn(T) -> bool, x: &T, flag: &mut u8) {
    *flag = keep(*x) as u8;
}

#[kernel]
fn select_with<T: KernelElement, P: KernelElement>(
    keep: impl Fn(T, P) -> bool,
    parameter: P,
    x: &T,
    flag: &mut u8,
) {
    *flag = keep(*x, parameter) as u8;
}

#[kernel]
fn unique<T: KernelElement>(same: impl Fn(T, T) -> bool, previous: &T, x: &T, flag: &mut u8) {
    *flag = !same(*previous, *x) as u8;
}

pub(crate) fn by_function<T: KernelElement, const IS_PARTITION: bool>(
    call: Selection<'_, T, IS_PARTITION>,
    keep: impl Function<T, bool>,
) -> Result<()> {
    let Selection { q, x, .. } = call;
    by_new_flags(call, |flags| q.launch(x.len(), select::<T, _>(keep, &x, flags)))
}

pub(crate) fn by_parameter<T: KernelElement, P: KernelElement, const IS_PARTITION: bool>(
    call: Selection<'_, T, IS_PARTITION>,
    keep: impl BinaryFunction<T, P, bool>,
    parameter: P,
) -> Result<()> {
    let Selection { q, x, .. } = call;
    by_new_flags(call, |flags| {
        q.launch(x.len(), select_with::<T, P, _>(keep, parameter, &x, flags))
    })
}

pub(crate) fn by_runs<T: KernelElement, const IS_PARTITION: bool>(
    call: Selection<'_, T, IS_PARTITION>,
    same: impl BinaryFunction<T, T, bool>,
) -> Result<()> {
    let Selection { q, x, .. } = call;
    by_new_flags(call, |flags| {
        let Some(rest) = x.len().checked_sub(1) else { return Ok(()) };
        let (mut first, mut others) = enq_core::AsViewMut::view_mut(flags).into_split_at(1)?;
        q.fill(&mut first, 1)?;
        q.launch(rest, unique::<T, _>(same, &x.slice(..rest)?, &x.slice(1..)?, &mut others))
    })
}

/// `set` writes every flag.
fn by_new_flags<T: KernelElement, const IS_PARTITION: bool>(
    call: Selection<'_, T, IS_PARTITION>,
    set: impl FnOnce(&mut Buffer<u8>) -> Result<()>,
) -> Result<()> {
    // SAFETY: `set` writes all of it, or it is dropped.
    let mut flags = unsafe { call.q.uninit(call.x.len()) }?;
    set(&mut flags)?;
    by_flags(call, flags.view())
}

pub(crate) fn by_flags<T: KernelElement, F: Int, const IS_PARTITION: bool>(
    Selection { q, name, x, out, count }: Selection<'_, T, IS_PARTITION>,
    flags: View<'_, F>,
) -> Result<()> {
    let args =
        (IS_PARTITION, flags, x, Overwritten::when(IS_PARTITION, out), Overwritten::new(count));
    enqueue!(
        q,
        name,
        (bool, RawView<F>, RawView<T>, RawViewMut<T>, RawViewMut<usize>),
        args,
        |(is_partition, flags, x, out, count)| {
            count[0] = compact(is_partition, flags, x, out)?;
            Ok(())
        },
    )
}

/// Returns the number of flags that are set.
fn compact<T: KernelElement, F: Int>(
    is_partition: bool,
    flags: &[F],
    x: &[T],
    out: &mut [T],
) -> Result<usize> {
    let mut counts = fallible::zeros::<usize>(x.len().div_ceil(CHUNK))?;
    for_each(counts.par_iter_mut().zip(flags.par_chunks(CHUNK)), |(count, flags)| {
        *count = flags.iter().map(|&flag| u32::from(flag != F::ZERO)).sum::<u32>() as usize;
    });
    let total = counts.iter().sum();
    let (mut front, mut back) = out.split_at_mut(total);
    let mut parts =
        fallible::collect(counts.iter().zip(x.chunks(CHUNK)).map(|(&count, chunk)| {
            (front.split_off_mut(..count), back.split_off_mut(..chunk.len() - count))
        }))?;
    let tasks = parts.par_iter_mut().zip(x.par_chunks(CHUNK).zip(flags.par_chunks(CHUNK)));
    for_each(tasks, |((kept, others), (x, flags))| {
        copy_if(x, flags, true, kept.as_deref_mut().unwrap_or_default());
        if is_partition {
            copy_if(x, flags, false, others.as_deref_mut().unwrap_or_default());
        }
    });
    Ok(total)
}

/// Fills `to` with the elements whose flag `is_set`, or is not.
fn copy_if<T: Copy, F: Int>(x: &[T], flags: &[F], is_set: bool, to: &mut [T]) {
    let mut next = 0;
    for (&value, &flag) in x.iter().zip(flags) {
        // Every element is stored, and the next overwrites it if it is not wanted. So no branch depends on a flag.
        let Some(place) = to.get_mut(next) else { break };
        *place = value;
        next += usize::from((flag != F::ZERO) == is_set);
    }
}
