//! A stable sort by a program's own comparison, over plain ranges: short runs are sorted by counting, and
//! then merged in pairs.

use enq_core::{AsViewMut, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;

use crate::{BinaryFunction, KernelElement};

/// The length of the first runs.
const RUN: usize = 32;
/// Up to this many elements are a single run on a GPU, where a launch costs more than the comparisons.
const LONGEST_RUN: usize = 512;

pub(crate) fn submit<T: KernelElement>(
    q: &Queue,
    less: impl BinaryFunction<T, T, bool>,
    x: View<'_, T>,
    out: ViewMut<'_, T>,
) -> Result<()> {
    let (len, is_host) = (x.len(), q.device().has_host_memory());
    let mut run = if len <= LONGEST_RUN && !is_host { LONGEST_RUN } else { RUN };
    let passes = len.div_ceil(run).next_power_of_two().ilog2();
    // It starts as zeros, because a comparison that is no order may leave elements unwritten.
    let mut spare = q.zeros(if passes == 0 { 0 } else { len })?;
    let (mut to, mut from) = (out, spare.view_mut());
    if passes % 2 == 1 {
        (to, from) = (from, to);
    }
    q.launch(len, sort_runs::<T, _>(less, run, &x, &mut to))?;
    for _ in 0..passes {
        (to, from) = (from, to);
        let each = if is_host { 2 * RUN } else { 4 };
        q.launch(len.div_ceil(each), merge_runs::<T, _>(less, run, each, &from, &mut to))?;
        run *= 2;
    }
    Ok(())
}

/// An element's place in its run is the number of those that go before it. `run` is a power of two.
#[kernel]
fn sort_runs<T: KernelElement>(
    it: Item,
    less: impl Fn(T, T) -> bool,
    run: usize,
    x: &[T],
    out: Cells<T>,
) {
    let index = it.global_id(0);
    let (first, own) = (index & !(run - 1), x[index]);
    let mut place = first;
    for other in first..x.len().min(first + run) {
        place +=
            if other < index { !less(own, x[other]) } else { other > index && less(x[other], own) }
                as usize;
    }
    out[place] = own;
}

/// A work-item stores `each` elements of the merge of two runs. Both numbers are powers of two.
#[kernel]
fn merge_runs<T: KernelElement>(
    it: Item,
    less: impl Fn(T, T) -> bool,
    run: usize,
    each: usize,
    x: &[T],
    out: Cells<T>,
) {
    let start = it.global_id(0) * each;
    let first = start & !(2 * run - 1);
    let (middle, end) = (x.len().min(first + run), x.len().min(first + 2 * run));
    // The elements before `start` are those of the first run before `a`, and of the second before `b`.
    let (mut a, mut high) = (first.max(start.saturating_sub(end - middle)), middle.min(start));
    while a < high {
        let guess = (a + high) / 2;
        if less(x[middle + (start - guess) - 1], x[guess]) {
            high = guess;
        } else {
            a = guess + 1;
        }
    }
    let mut b = middle + (start - a);
    for place in start..end.min(start + each) {
        let takes_b = a == middle || (b < end && less(x[b], x[a]));
        out[place] = x[if takes_b { b } else { a }];
        b += takes_b as usize;
        a += !takes_b as usize;
    }
}
