//! Many reductions at once on the host: of a tensor's lines, or of segments.

use std::ops::Range;

use enq_core::view::{RawView, RawViewMut};
use enq_core::{BoxError, Overwritten, Queue, Result, Value, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kit::host::{fallible, inlined, vectorized};
use enq_kit::kernel::reduction::{Partial, finish, identity, lift, merge};
use rayon::prelude::*;

use super::{CHUNK, enqueue, for_each};
use crate::KernelElement;
use crate::bins::cast;
use crate::lines::{Fold, Lines, Term, locate};

/// The partial results that one line is folded into, so that the loop can be vectorised.
const LANES: usize = 16;
/// The most lines that are folded side by side. Their partial results stay in the first-level cache.
const ABREAST: usize = 1024;
/// The least elements of each such line that one task takes.
const DEPTH: usize = 256;

pub(crate) fn lines<T: KernelElement, R: Fold<T>>(
    q: &Queue,
    name: &'static str,
    lines: Lines,
    x: View<'_, T>,
    out: ViewMut<'_, R::Output>,
) -> Result<()> {
    let args = (Value(lines), x, Overwritten::new(out));
    enqueue!(q, name, (Value<Lines>, RawView<T>, RawViewMut<R::Output>), args, |(
        Value(lines),
        x,
        out,
    )| {
        Ok(fold_lines::<T, R>(&lines, x, out)?)
    })
}

pub(crate) fn segments<T: KernelElement, R: Fold<T>, I: Int>(
    q: &Queue,
    name: &'static str,
    x: View<'_, T>,
    offsets: View<'_, I>,
    out: ViewMut<'_, R::Output>,
) -> Result<()> {
    let args = (x, offsets, Overwritten::new(out));
    enqueue!(q, name, (RawView<T>, RawView<I>, RawViewMut<R::Output>), args, |(x, offsets, out)| {
        fold_segments::<T, R, I>(x, offsets, out)
    })
}

fn fold_segments<T: KernelElement, R: Fold<T>, I: Int>(
    x: &[T],
    offsets: &[I],
    out: &mut [R::Output],
) -> Result<(), BoxError> {
    let segment = |ends: &[I]| x.get(cast::<I, usize>(ends[0])..cast(ends[1]));
    if let Some(ends) = offsets.windows(2).find(|ends| segment(ends).is_none()) {
        let (start, end, len) = (ends[0], ends[1], x.len());
        return Err(format!(
            "the segment {start:?}..{end:?} is out of bounds for `x`, whose length is {len}. \
             Give offsets that do not decrease, from 0 to that length"
        )
        .into());
    }
    let each = (CHUNK / (x.len() / out.len() + 8)).max(1);
    for_each(out.par_chunks_mut(each).enumerate(), |(number, out)| {
        vectorized(
            #[inline(always)]
            || {
                for (to, ends) in out.iter_mut().zip(offsets[number * each..].windows(2)) {
                    let x = segment(ends).unwrap_or_default();
                    *to = finish::<T, R>(match x.len() {
                        ..=CHUNK => fold_line::<T, R>(x, 1, 0..x.len()),
                        _ => enq_cpu::on_compute_pool(|| fold_halves::<T, R>(x, 0..x.len())),
                    });
                }
            },
        );
    });
    Ok(())
}

/// Folds a long segment on all cores, in a tree that depends only on its length.
fn fold_halves<T: KernelElement, R: Fold<T>>(x: &[T], range: Range<usize>) -> Partial<T, R> {
    if range.len() <= CHUNK {
        return vectorized(
            #[inline(always)]
            || fold_line::<T, R>(x, 1, range),
        );
    }
    let middle = range.start + range.len() / 2;
    let (a, b) = rayon::join(
        || fold_halves::<T, R>(x, range.start..middle),
        || fold_halves::<T, R>(x, middle..range.end),
    );
    merge::<T, R>(a, b)
}

#[inline(always)]
fn add<T: KernelElement, R: Fold<T>>(total: &mut Partial<T, R>, value: T, index: usize) {
    *total = merge::<T, R>(*total, lift::<T, R>(Term::term(value, index)));
}

/// Folds `x[i * stride]` for each `i` in `range`.
#[inline(always)]
fn fold_line<T: KernelElement, R: Fold<T>>(
    x: &[T],
    stride: usize,
    range: Range<usize>,
) -> Partial<T, R> {
    let (mut total, mut next) = (identity::<T, R>(), range.start);
    if stride == 1 && range.len() >= 2 * LANES {
        let mut lanes = [total; LANES];
        for row in x[range.clone()].as_chunks::<LANES>().0 {
            for lane in 0..LANES {
                add::<T, R>(&mut lanes[lane], row[lane], next + lane);
            }
            next += LANES;
        }
        total = lanes.into_iter().fold(total, merge::<T, R>);
    }
    for i in next..range.end {
        add::<T, R>(&mut total, x[i * stride], i);
    }
    total
}

/// Memory of which each task writes other elements.
struct Shared<T>(*mut T);

// SAFETY: it is only used to write, and no two tasks write one element.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// # Safety
    /// - `index` is in bounds, and no other task uses it.
    #[inline(always)]
    unsafe fn set(&self, index: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(index).write(value) }
    }
}

/// A task folds a slice of each of some lines that are neighbours on the first of the other axes.
fn fold_lines<T: KernelElement, R: Fold<T>>(
    lines: &Lines,
    x: &[T],
    out: &mut [R::Output],
) -> Result<()> {
    let (inner, is_across) = (lines.axes[0], !lines.is_along_memory() && lines.axes[0].size >= 8);
    let (width, depth) = match is_across {
        true => (inner.size.min(ABREAST), DEPTH.max(CHUNK / inner.size)),
        false => ((CHUNK / lines.len.max(1)).clamp(1, ABREAST).min(inner.size), CHUNK),
    };
    let (blocks, slices) = (inner.size.div_ceil(width), lines.len.div_ceil(depth).max(1));
    let parts = lines.per_result * slices;
    let count = if parts == 1 { 0 } else { lines.count * slices };
    let mut partials = fallible::collect((0..count).map(|_| identity::<T, R>()))?;
    let (to_out, to_partials) = (Shared(out.as_mut_ptr()), Shared(partials.as_mut_ptr()));

    let tasks = lines.count / inner.size * blocks * slices;
    let each = (CHUNK / (width * depth.min(lines.len).max(1))).max(1);
    for_each((0..tasks.div_ceil(each)).into_par_iter(), |run| {
        let mut totals = vec![identity::<T, R>(); width];
        for task in run * each..tasks.min((run + 1) * each) {
            let (slice, block, outer) =
                (task % slices, task / slices % blocks, task / slices / blocks);
            let (first, place) =
                inlined!(locate(&lines.axes, lines.rank, outer * inner.size + block * width));
            let totals = &mut totals[..width.min(inner.size - block * width)];
            let range = slice * depth..lines.len.min((slice + 1) * depth);
            vectorized(
                #[inline(always)]
                || fold_block::<T, R>(lines, is_across, &x[first..], range, totals),
            );
            for (line, &total) in totals.iter().enumerate() {
                let place = place + line * inner.weight;
                // SAFETY: the lines' places are the numbers below their count, and this task alone has this
                // slice of this line. With one part for each result, there is one line for each.
                unsafe {
                    match parts {
                        1 => to_out.set(place, finish::<T, R>(total)),
                        _ => to_partials.set(place * slices + slice, total),
                    }
                }
            }
        }
    });
    let each = CHUNK.div_ceil(parts);
    for_each(out.par_chunks_mut(each).zip(partials.par_chunks(each * parts)), |(out, partials)| {
        for (to, partials) in out.iter_mut().zip(partials.chunks(parts)) {
            *to = finish::<T, R>(partials.iter().copied().fold(identity::<T, R>(), merge::<T, R>));
        }
    });
    Ok(())
}

/// Sets each of `totals` to the fold of the `range` of a line. The first line starts where `x` does.
#[inline(always)]
fn fold_block<T: KernelElement, R: Fold<T>>(
    lines: &Lines,
    is_across: bool,
    x: &[T],
    range: Range<usize>,
    totals: &mut [Partial<T, R>],
) {
    let apart = lines.axes[0].stride;
    if !is_across {
        for (line, total) in totals.iter_mut().enumerate() {
            *total = fold_line::<T, R>(&x[line * apart..], lines.stride, range.clone());
        }
        return;
    }
    totals.fill(identity::<T, R>());
    for i in range {
        let row = &x[i * lines.stride..];
        if apart == 1 {
            totals.iter_mut().zip(row).for_each(|(total, &value)| add::<T, R>(total, value, i));
        } else {
            let lines = totals.iter_mut().enumerate();
            lines.for_each(|(line, total)| add::<T, R>(total, row[line * apart], i));
        }
    }
}
