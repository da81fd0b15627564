//! The kernels that sum over the columns. No atomic is used, and the partition depends on nothing
//! but the layout, so the bits repeat.

use enq_kernel::prelude::*;
use enq_kernel::{VecN, Width};

use super::tiling::{
    GROUP, LOADS, Place, Tiling, channel_of, index, is_padding, load, place, real_row_near,
};
use super::words::widened;

/// What some elements of one column add up to. For the statistics: their count, an element as a
/// pivot, their mean less the pivot, and the sum of their squared distances from that mean. For
/// the gradients: `Σ dy` and `Σ dy·(x − μ)`.
pub(super) type Partial = Vec4<f32>;

#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn bnorm_moments<U: Int, W: Width, const N: usize, const K: u8>(
    g: Group,
    t: Tiling,
    x: &[VecN<U, W>],
    slots: Local<Partial>,
    partials: Cells<Partial>,
) {
    let at = place(t, g.group_id(0) as u32, g.local_id(0) as u32);
    let mut count = 0_u32;
    let mut rounds = 0_u32;
    let mut pivot = widened::<U, W, N, K>(x[index(t, at, real_row_near(t, at.row))]);
    let mut sum = [0.0_f32; N];
    let mut squares = [0.0_f32; N];
    for first in (at.row..at.end).step_by(LOADS * t.height as usize) {
        let loaded = load::<U, W>(t, at, first, x);
        #[unroll]
        for k in 0..LOADS {
            let row = first + k as u32 * t.height;
            if row < t.all_rows && !is_padding(t, row) {
                let values = widened::<U, W, N, K>(loaded[k]);
                #[unroll]
                for lane in 0..N {
                    let distance = values[lane] - pivot[lane];
                    sum[lane] += distance;
                    squares[lane] = distance.mul_add(distance, squares[lane]);
                }
                count += 1;
            }
        }
        // A pivot that turns out to be far from the rest moves to their mean, before the squares
        // of the distances drown the spread.
        rounds += 1;
        if rounds == 4 || rounds == 32 || rounds == 256 {
            #[unroll]
            for lane in 0..N {
                let offset = sum[lane] / count.max(1) as f32;
                if offset * sum[lane] > 0.9 * squares[lane] {
                    let moved = (pivot[lane] + offset) - pivot[lane];
                    let rest = (-moved).mul_add(count as f32, sum[lane]);
                    squares[lane] = (-moved).mul_add(sum[lane] + rest, squares[lane]);
                    sum[lane] = rest;
                    pivot[lane] += moved;
                }
            }
        }
    }
    let share = 1.0 / count.max(1) as f32;
    #[unroll]
    for lane in 0..N {
        let offset = sum[lane] * share;
        let spread = (-offset).mul_add(sum[lane], squares[lane]);
        slots[g.local_id(0) * N + lane] = Vec4::new(count as f32, pivot[lane], offset, spread);
    }
    fold(g, t, at, N as u32, true, slots, partials);
}

/// An empty `mask` keeps everything.
#[kernel(gpu_only, group_size = GROUP)]
#[allow(clippy::too_many_arguments, reason = "a kernel's views cannot be put in a struct")]
pub(super) fn bnorm_gradient_sums<U: Int, W: Width, L: Width, const N: usize, const K: u8>(
    g: Group,
    t: Tiling,
    mean: &[f32],
    x: &[VecN<U, W>],
    dy: &[VecN<U, W>],
    mask: &[VecN<u8, L>],
    slots: Local<Partial>,
    partials: Cells<Partial>,
) {
    let at = place(t, g.group_id(0) as u32, g.local_id(0) as u32);
    let mut centre = [0.0_f32; N];
    let mut plain = [0.0_f32; N];
    let mut weighted = [0.0_f32; N];
    #[unroll]
    for lane in 0..N {
        let channel = channel_of(t, at.column * N as u32 + lane as u32);
        centre[lane] = mean[channel.min(mean.len() as u32 - 1)];
    }
    for first in (at.row..at.end).step_by(LOADS * t.height as usize) {
        let (xs, dys) = (load::<U, W>(t, at, first, x), load::<U, W>(t, at, first, dy));
        #[unroll]
        for k in 0..LOADS {
            let row = first + k as u32 * t.height;
            let counts = row < t.all_rows && !is_padding(t, row);
            let i = index(t, at, row.min(t.all_rows - 1));
            let (inputs, gradients) = (widened::<U, W, N, K>(xs[k]), widened::<U, W, N, K>(dys[k]));
            let kept = if mask.is_empty() { VecN::<u8, L>::splat(1) } else { mask[i] };
            #[unroll]
            for lane in 0..N {
                let gradient = if counts && kept[lane] != 0 { gradients[lane] } else { 0.0 };
                let distance = if counts { inputs[lane] - centre[lane] } else { 0.0 };
                plain[lane] += gradient;
                weighted[lane] = gradient.mul_add(distance, weighted[lane]);
            }
        }
    }
    #[unroll]
    for lane in 0..N {
        slots[g.local_id(0) * N + lane] = Vec4::new(plain[lane], weighted[lane], 0.0, 0.0);
    }
    fold(g, t, at, N as u32, false, slots, partials);
}

/// Combines the work-group's rows of slots in a tree, and writes one partial for each column.
#[device_fn]
fn fold(
    g: Group,
    #[uniform] t: Tiling,
    at: Place,
    len: u32,
    moments: bool,
    slots: Local<Partial>,
    partials: Cells<Partial>,
) {
    let (item, line) = (g.local_id(0) as u32, t.width.value * len);
    let mut height = t.height;
    while height > 1 {
        g.barrier();
        let kept = (height + 1) / 2;
        for i in (item..(height - kept) * line).step_by(GROUP) {
            let (a, b) = (slots[i], slots[i + kept * line]);
            slots[i] = if moments { merged(a, b) } else { a + b };
        }
        height = kept;
    }
    g.barrier();
    for i in (item..at.columns * len).step_by(GROUP) {
        partials[(at.left * len + i) as u64 * t.slices as u64 + at.slice as u64] = slots[i];
    }
}

/// The update of Chan, Golub and LeVeque.
#[device_fn]
fn merged(a: Partial, b: Partial) -> Partial {
    if a[0] == 0.0 || b[0] == 0.0 {
        return if b[0] == 0.0 { a } else { b };
    }
    let (count, apart) = (a[0] + b[0], (b[1] - a[1]) + (b[2] - a[2]));
    let moved = apart * (b[0] / count);
    Vec4::new(count, a[1], a[2] + moved, (apart * a[0]).mul_add(moved, a[3] + b[3]))
}
