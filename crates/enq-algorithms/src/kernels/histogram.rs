//! Histograms on a GPU. Each work-group counts into a table in its local memory, if the bins fit there.

use enq_core::op::Outputs;
use enq_core::{Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kernel::{VecN, W4, W16, Width};
use enq_kit::kernel::raw::unchecked;

use super::collectives::load_spaced;
use crate::bins::{EvenBins, bin_between, even_bin, numbered_bin};
use crate::{Counter, Key};

const GROUP: usize = 512;
/// The vectors that a work-item loads at a time.
const LOADS: usize = 4;
/// The counters of a table that has several copies of each bin. Lanes that use different copies do not
/// meet in a bank of local memory.
const SPREAD_TABLE: usize = 8192;

/// Bytes are counted by value, and only those counts are put into bins.
const BYTES: u32 = 256;

/// What every histogram works on. The elements are split where vectors of them are aligned.
#[derive(Clone, Copy, KernelParam)]
struct Arrays<'a, T, V, C> {
    head: &'a [T],
    body: &'a [V],
    tail: &'a [T],
    counts: Atomics<C>,
}

type Given<'a, T, W, C> =
    ArraysArgs<View<'a, T>, View<'a, VecN<T, W>>, View<'a, T>, ViewMut<'a, C>>;

/// Launches `$kernel` with vectors of 16 bytes, or of four elements.
macro_rules! launch {
    ($q:ident, $x:ident, $counts:ident, $kernel:ident($($bins:expr)?)) => {
        if const { size_of::<T>() == 1 } {
            run($q, $x, $counts, |range, arrays, table| {
                $q.launch(range, $kernel::<T, W16, C>($($bins,)? arrays, table))
            })
        } else {
            run($q, $x, $counts, |range, arrays, table| {
                $q.launch(range, $kernel::<T, W4, C>($($bins,)? arrays, table))
            })
        }
    };
}

/// The elements of a vector.
const fn lanes<T: Real, W: Width>() -> usize {
    size_of::<VecN<T, W>>() / size_of::<T>()
}

pub(crate) fn even<T: Key, C: Counter>(
    q: &Queue,
    bins: EvenBins,
    x: View<'_, T>,
    counts: ViewMut<'_, C>,
) -> Result<()> {
    launch!(q, x, counts, histogram(bins))
}

pub(crate) fn between<T: Real, C: Counter>(
    q: &Queue,
    edges: View<'_, T>,
    x: View<'_, T>,
    counts: ViewMut<'_, C>,
) -> Result<()> {
    launch!(q, x, counts, histogram_edges(&edges))
}

pub(crate) fn numbered<T: Int, C: Counter>(
    q: &Queue,
    x: View<'_, T>,
    counts: ViewMut<'_, C>,
) -> Result<()> {
    launch!(q, x, counts, bincount())
}

fn run<T: Real, W: Width, C: Counter>(
    q: &Queue,
    x: View<'_, T>,
    mut counts: ViewMut<'_, C>,
    launch: impl FnOnce(NdRange, Given<'_, T, W, C>, usize) -> Result<()>,
) -> Result<()> {
    let (info, len, lanes) = (q.device().info(), x.len(), lanes::<T, W>());
    let bins = if size_of::<T>() == 1 { BYTES as usize } else { counts.len() };
    let room = info.launch_limits.unwrap_or_default().local_bytes as usize / size_of::<u32>();
    // A table must repay clearing it and adding it to the counts.
    let has_table = bins < room && bins <= len.max(SPREAD_TABLE);
    let table =
        if has_table { (bins + 1) << (SPREAD_TABLE / bins).clamp(1, 32).ilog2() } else { 0 };
    let resident = info.compute_units as usize * (room / table.max(1)).clamp(1, 4);
    // A table's counters have 32 bits.
    let groups = len.div_ceil((4 * LOADS * GROUP).max(table)).min(resident).max((len >> 31) + 1);

    let misaligned = x.erase_shape().as_ptr().addr().wrapping_neg() % align_of::<VecN<T, W>>();
    let (head, rest) = x.into_split_at(len.min(misaligned / size_of::<T>()))?;
    let (body, tail) = rest.into_split_at(rest.len() / lanes * lanes)?;
    // An empty view in the middle of a vector cannot be cast, and a new buffer is aligned.
    // SAFETY: it has no elements.
    let nothing = body.is_empty().then(|| unsafe { q.uninit::<T>(0) }).transpose()?;
    let body = nothing.as_ref().map_or(body, enq_core::AsView::view).into_cast()?;

    let mut outputs = Outputs::new(q);
    outputs.overwrites(&counts);
    if groups > 1 || !has_table || size_of::<T>() == 1 {
        q.fill(&mut counts, C::ZERO)?;
    }
    let arrays = ArraysArgs { head, body, tail, counts };
    outputs.finish(launch(NdRange::groups(groups, GROUP), arrays, table))
}

#[kernel(gpu_only, group_size = GROUP)]
fn histogram<T: Key, W: Width, C: Counter>(
    g: Group,
    bins: EvenBins,
    arrays: Arrays<'_, T, VecN<T, W>, C>,
    table: Local<u32>,
) {
    tally(g, arrays, table, |value: T| even_bin(bins, value));
}

#[kernel(gpu_only, group_size = GROUP)]
fn histogram_edges<T: Real, W: Width, C: Counter>(
    g: Group,
    edges: &[T],
    arrays: Arrays<'_, T, VecN<T, W>, C>,
    table: Local<u32>,
) {
    tally(g, arrays, table, |value: T| bin_between(edges, value));
}

#[kernel(gpu_only, group_size = GROUP)]
fn bincount<T: Int, W: Width, C: Counter>(
    g: Group,
    arrays: Arrays<'_, T, VecN<T, W>, C>,
    table: Local<u32>,
) {
    tally(g, arrays, table, |value: T| numbered_bin(value));
}

/// `table` is empty, or has a power of two of copies of each bin, and of one for what is in no bin. A
/// single work-group with a table stores the counts, and any others add to them.
#[device_fn]
fn tally<T: Real, W: Width, C: Counter>(
    g: Group,
    arrays: Arrays<'_, T, VecN<T, W>, C>,
    table: Local<u32>,
    bin_of: impl Fn(T) -> u32,
) {
    let (counts, it, id) = (arrays.counts, g.item(), g.local_id(0) as u32);
    let (bins, is_byte) = (counts.len() as u32, const { size_of::<T>() == 1 });
    let rows = if is_byte { BYTES } else { bins };
    let copies = table.len() as u32 / (rows + 1);
    let copy = id & (copies - 1);
    if !is_byte && copies == 0 {
        for_share::<T, W, C, 1>(it, arrays, |value: T| {
            let bin = bin_of(value);
            if bin < bins {
                counts[bin].fetch_add(C::ONE, MemoryOrder::Relaxed);
            }
        });
    } else {
        // SAFETY: the table has `copies` counters for each bin, and for the one after the last.
        let own = unsafe { unchecked(table, copy as usize) };
        for_share::<T, W, C, LOADS>(it, arrays, |value: T| {
            let row = if is_byte { value as u8 as u32 } else { bin_of(value).min(bins) };
            own.atomic(row * copies).fetch_add(1, MemoryOrder::Relaxed);
        });
    }
    g.barrier();
    for row in (id..if copies == 0 { 0 } else { rows }).step_by(GROUP) {
        let mut count = 0_u32;
        for turn in 0..copies {
            count += table[row * copies + (copy ^ turn)];
        }
        let bin = if is_byte { bin_of(row as T) } else { row };
        if !is_byte && g.group_count(0) == 1 {
            counts[bin].store(count as C, MemoryOrder::Relaxed);
        } else if count != 0 && bin < bins {
            counts[bin].fetch_add(count as C, MemoryOrder::Relaxed);
        }
    }
}

/// Calls `visit` on each element that is this work-item's. It loads so many `VECTORS` at a time.
#[device_fn]
fn for_share<T: Real, W: Width, C: Counter, const VECTORS: usize>(
    it: Item,
    arrays: Arrays<'_, T, VecN<T, W>, C>,
    visit: impl Fn(T),
) {
    let (id, body) = (it.global_id(0), arrays.body);
    let start = id / GROUP * GROUP * VECTORS + id % GROUP;
    for first in (start..body.len()).step_by(it.global_size(0) * VECTORS) {
        let end = (body.len() - first).min(VECTORS * GROUP) as u32;
        // SAFETY: no index reaches `end`.
        let from = unsafe { unchecked(body, first) };
        let own = load_spaced::<VecN<T, W>, VECTORS, _>(
            from,
            false,
            end,
            GROUP as u32,
            VecN::<T, W>::splat(T::ZERO),
        );
        #[unroll]
        for k in 0..VECTORS {
            if ((k * GROUP) as u32) < end {
                #[unroll]
                for lane in 0..const { lanes::<T, W>() } {
                    visit(own[k][lane]);
                }
            }
        }
    }
    let in_head = arrays.head.len();
    if id < in_head + arrays.tail.len() {
        visit(if id < in_head { arrays.head[id] } else { arrays.tail[id - in_head] });
    }
}
