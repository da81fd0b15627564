//! A scan on the host: the total of each chunk, a scan of those, and then a scan of each chunk.

use enq_core::view::{RawView, RawViewMut};
use enq_core::{Overwritten, Queue, Result, View, ViewMut};
use enq_kit::host::fallible;
use enq_kit::kernel::reduction::{Partial, finish, identity, lift, merge};
use rayon::prelude::*;

use super::{CHUNK, enqueue, for_each};
use crate::{KernelElement, Operation};

/// With no `x`, it scans `out` in place.
pub(crate) fn submit<T: KernelElement, R: Operation<T>>(
    q: &Queue,
    name: &'static str,
    is_inclusive: bool,
    x: Option<View<'_, T>>,
    out: ViewMut<'_, T>,
) -> Result<()> {
    let args = (is_inclusive, x, Overwritten::when(x.is_some(), out));
    enqueue!(q, name, (bool, Option<RawView<T>>, RawViewMut<T>), args, |(is_inclusive, x, out)| {
        Ok(scan::<T, R>(is_inclusive, x, out)?)
    })
}

fn scan<T: KernelElement, R: Operation<T>>(
    is_inclusive: bool,
    x: Option<&[T]>,
    out: &mut [T],
) -> Result<()> {
    let add = |total, value: &T| merge::<T, R>(total, lift::<T, R>(*value));
    let chunks = out.len().div_ceil(CHUNK);
    let mut before = fallible::collect((0..chunks).map(|_| identity::<T, R>()))?;
    for_each(
        before[1..].par_iter_mut().zip(x.unwrap_or(out).par_chunks(CHUNK)),
        |(total, chunk)| {
            *total = chunk.iter().fold(*total, add);
        },
    );
    for next in 1..chunks {
        before[next] = merge::<T, R>(before[next - 1], before[next]);
    }
    for_each(out.par_chunks_mut(CHUNK).enumerate(), |(number, chunk)| {
        // The chunk has a total of its own, so that small terms are not lost beside all earlier ones.
        let (before, mut total): (_, Partial<T, R>) = (before[number], identity::<T, R>());
        let mut step = |value: T| {
            let earlier = total;
            total = add(total, &value);
            finish::<T, R>(merge::<T, R>(before, if is_inclusive { total } else { earlier }))
        };
        match x {
            Some(x) => {
                chunk.iter_mut().zip(&x[number * CHUNK..]).for_each(|(to, x)| *to = step(*x))
            }
            None => chunk.iter_mut().for_each(|to| *to = step(*to)),
        }
    });
    Ok(())
}
