//! Histograms on the host. Each core counts a part of the elements in a table of its own.

use enq_core::view::{RawView, RawViewMut};
use enq_core::{Overwritten, Queue, Result, Value, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kit::host::{fallible, inlined, vectorized};
use rayon::prelude::*;

use super::{CHUNK, enqueue, for_each};
use crate::bins::{EvenBins, bin_between, cast, even_bin, numbered_bin};
use crate::{Counter, Key};

/// The elements whose bins are found together, in a loop that can be vectorised.
const BLOCK: usize = 256;

pub(crate) fn even<T: Key, C: Counter>(
    q: &Queue,
    name: &'static str,
    bins: EvenBins,
    x: View<'_, T>,
    counts: ViewMut<'_, C>,
) -> Result<()> {
    let args = (Value(bins), x, Overwritten::new(counts));
    enqueue!(q, name, (Value<EvenBins>, RawView<T>, RawViewMut<C>), args, |(
        Value(bins),
        x,
        counts,
    )| {
        Ok(tally(
            x,
            counts,
            #[inline(always)]
            |value| inlined!(even_bin(bins, value)),
        )?)
    })
}

pub(crate) fn between<T: Real, C: Counter>(
    q: &Queue,
    name: &'static str,
    edges: View<'_, T>,
    x: View<'_, T>,
    counts: ViewMut<'_, C>,
) -> Result<()> {
    let args = (edges, x, Overwritten::new(counts));
    enqueue!(q, name, (RawView<T>, RawView<T>, RawViewMut<C>), args, |(edges, x, counts)| {
        Ok(tally(
            x,
            counts,
            #[inline(always)]
            |value| inlined!(bin_between(edges, value)),
        )?)
    })
}

pub(crate) fn numbered<T: Int, C: Counter>(
    q: &Queue,
    name: &'static str,
    x: View<'_, T>,
    counts: ViewMut<'_, C>,
) -> Result<()> {
    enqueue!(q, name, (RawView<T>, RawViewMut<C>), (x, Overwritten::new(counts)), |(x, counts)| {
        Ok(tally(
            x,
            counts,
            #[inline(always)]
            |value| inlined!(numbered_bin(value)),
        )?)
    })
}

fn tally<T: Real, C: Counter>(
    x: &[T],
    counts: &mut [C],
    bin_of: impl Fn(T) -> u32 + Sync,
) -> Result<()> {
    // The last counter of a table takes the elements that are in no bin.
    let (bins, table_len) = (counts.len() as u32, (counts.len() + 1).next_multiple_of(16));
    let parts = match x.len() / CHUNK.max(table_len) {
        0 | 1 => 1,
        most => most.min(enq_cpu::on_compute_pool(rayon::current_num_threads)),
    };
    let mut tables = fallible::zeros::<usize>(parts * table_len)?;
    let part_len = x.len().div_ceil(parts).max(1);
    for_each(tables.par_chunks_mut(table_len).zip(x.par_chunks(part_len)), |(table, part)| {
        vectorized(
            #[inline(always)]
            || {
                let mut found = [0; BLOCK];
                for block in part.chunks(BLOCK) {
                    for (bin, &value) in found.iter_mut().zip(block) {
                        *bin = bin_of(value).min(bins);
                    }
                    found[..block.len()].iter().for_each(|&bin| table[bin as usize] += 1);
                }
            },
        );
    });
    for_each(counts.par_chunks_mut(CHUNK).enumerate(), |(number, counts)| {
        for (bin, count) in (number * CHUNK..).zip(counts) {
            *count = cast(tables[bin..].iter().step_by(table_len).sum::<usize>());
        }
    });
    Ok(())
}
