//! The kernels that write tensors. Their work-groups go backwards, so that they start on what the
//! sums have left in the cache.
//!
//! An empty view stands for one that was left out; an empty input, for a pass in place.
#![allow(clippy::too_many_arguments, reason = "a kernel's views cannot be put in a struct")]

use enq_kernel::prelude::*;
use enq_kernel::{VecN, Width};

use super::tiling::{GROUP, LOADS, Place, Tiling, index, is_padding, place};
use crate::bnorm::formulas::{input_gradient, normalized, rectified};

#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn bnorm_normalize<T: Real, W: Width, const N: usize>(
    g: Group,
    t: Tiling,
    slope: f32,
    table: &[VecN<f32, W>],
    x: &[VecN<T, W>],
    addend: &[VecN<T, W>],
    y: Cells<VecN<T, W>>,
    mask: Cells<VecN<u8, W>>,
) {
    let at = place(t, (g.group_count(0) - 1 - g.group_id(0)) as u32, g.local_id(0) as u32);
    for first in (at.row..t.all_rows).step_by(at.step as usize) {
        let loaded = load::<T, W>(t, at, first, x, y);
        let (centre, gain) = (table[at.column], table[at.column + t.across]);
        let bias = table[at.column + 2 * t.across];
        #[unroll]
        for k in 0..LOADS {
            let row = first + k as u32 * t.height;
            let i = index(t, at, row);
            let mut out = [0.0_f32; N];
            #[unroll]
            for lane in 0..N {
                out[lane] =
                    normalized(loaded[k][lane] as f32, centre[lane], gain[lane], bias[lane]);
            }
            if row < t.all_rows {
                if !addend.is_empty() {
                    let added = addend[i];
                    #[unroll]
                    for lane in 0..N {
                        out[lane] += added[lane] as f32;
                    }
                }
                out = without_padding::<N>(t, at, row, out);
                if !mask.is_empty() {
                    let mut positive = VecN::<u8, W>::splat(0);
                    #[unroll]
                    for lane in 0..N {
                        positive[lane] = (out[lane] > 0.0) as u8;
                    }
                    mask[i] = positive;
                }
                if slope != 1.0 {
                    #[unroll]
                    for lane in 0..N {
                        out[lane] = rectified(out[lane], slope);
                    }
                }
                y[i] = narrowed::<T, W, N>(out);
            }
        }
    }
}

/// An empty `x` stands for global statistics.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn bnorm_input_gradient<T: Real, W: Width, const N: usize>(
    g: Group,
    t: Tiling,
    table: &[VecN<f32, W>],
    x: &[VecN<T, W>],
    dy: &[VecN<T, W>],
    mask: &[VecN<u8, W>],
    dx: Cells<VecN<T, W>>,
    addend_gradient: Cells<VecN<T, W>>,
) {
    let at = place(t, (g.group_count(0) - 1 - g.group_id(0)) as u32, g.local_id(0) as u32);
    for first in (at.row..t.all_rows).step_by(at.step as usize) {
        let gradients = load::<T, W>(t, at, first, dy, dx);
        let inputs = if x.is_empty() { gradients } else { load::<T, W>(t, at, first, x, dx) };
        let (centre, gain) = (table[at.column], table[at.column + t.across]);
        let (bias, tilt) = (table[at.column + 2 * t.across], table[at.column + 3 * t.across]);
        #[unroll]
        for k in 0..LOADS {
            let row = first + k as u32 * t.height;
            if row < t.all_rows {
                let i = index(t, at, row);
                let kept = if mask.is_empty() { VecN::<u8, W>::splat(1) } else { mask[i] };
                let mut passed = [0.0_f32; N];
                let mut out = [0.0_f32; N];
                #[unroll]
                for l in 0..N {
                    passed[l] = if kept[l] != 0 { gradients[k][l] as f32 } else { 0.0 };
                    let input = inputs[k][l] as f32;
                    let full =
                        input_gradient(input, passed[l], centre[l], gain[l], bias[l], tilt[l]);
                    out[l] = if x.is_empty() { gain[l] * passed[l] } else { full };
                }
                dx[i] = narrowed::<T, W, N>(without_padding::<N>(t, at, row, out));
                if !addend_gradient.is_empty() {
                    addend_gradient[i] =
                        narrowed::<T, W, N>(without_padding::<N>(t, at, row, passed));
                }
            }
        }
    }
}

/// Rows past the end read the last one, so that no load waits behind a branch.
#[device_fn]
fn load<T: Real, W: Width>(
    t: Tiling,
    at: Place,
    first: u32,
    input: &[VecN<T, W>],
    in_place: Cells<VecN<T, W>>,
) -> [VecN<T, W>; LOADS] {
    let mut loaded = [VecN::<T, W>::splat(T::ZERO); LOADS];
    if input.is_empty() {
        #[unroll]
        for k in 0..LOADS {
            loaded[k] = in_place[index(t, at, (first + k as u32 * t.height).min(t.all_rows - 1))];
        }
    } else {
        #[unroll]
        for k in 0..LOADS {
            loaded[k] = input[index(t, at, (first + k as u32 * t.height).min(t.all_rows - 1))];
        }
    }
    loaded
}

#[device_fn]
fn without_padding<const N: usize>(t: Tiling, at: Place, row: u32, values: [f32; N]) -> [f32; N] {
    let mut kept = values;
    let real = if is_padding(t, row) { 0 } else { t.real_columns };
    if (at.column + 1) * N as u32 > real {
        #[unroll]
        for lane in 0..N {
            kept[lane] = if at.column * N as u32 + (lane as u32) < real { kept[lane] } else { 0.0 };
        }
    }
    kept
}

#[device_fn]
fn narrowed<T: Real, W: Width, const N: usize>(values: [f32; N]) -> VecN<T, W> {
    let is_integer = 0.5 as T == T::ZERO;
    let mut narrow = VecN::<T, W>::splat(T::ZERO);
    #[unroll]
    for lane in 0..N {
        narrow[lane] =
            (if is_integer { values[lane].round_ties_even() } else { values[lane] }) as T;
    }
    narrow
}
