//! Squeeze and excitation: from the means of a position's channels, a gate and a shift for each.
//!
//! A work-group does it alone, so its time is that of its chain of loads. Each stage therefore has
//! few wide loads, with many in flight at once.

use enq::prelude::*;

use super::kernels::{GROUP, activate};
use super::winograd::sum_tiles;
use crate::network::{Activation, Layer, MOST_FILTERS, MOST_SQUEEZED};

const _: () = assert!(MOST_SQUEEZED <= GROUP);

/// The vectors of weights that a work-item loads for an output before it uses the first.
const AT_ONCE: usize = 4;

/// The two layers as [`excite`] takes them, behind a convolution with `biases`.
pub(super) fn arrange([squeeze, spread]: &[Layer; 2], biases: &[f32]) -> [Vec<Vec4<f32>>; 2] {
    // The first is given the means without those biases, so its own make up for them.
    let mut squeeze = Layer { weights: squeeze.weights.clone(), biases: squeeze.biases.clone() };
    for (own, row) in squeeze.biases.iter_mut().zip(squeeze.weights.chunks(biases.len())) {
        *own += row.iter().zip(biases).map(|(weight, bias)| weight * bias).sum::<f32>();
    }
    [&squeeze, spread].map(by_inputs)
}

/// A row for each four inputs, and then one whose vectors start with the biases.
fn by_inputs(layer: &Layer) -> Vec<Vec4<f32>> {
    let vector = |x: &[f32]| Vec4::from_array([0, 1, 2, 3].map(|at| *x.get(at).unwrap_or(&0.0)));
    let rows = layer.weights.chunks(layer.inputs());
    let of = |first| rows.clone().map(move |row| vector(&row[first..]));
    (0..layer.inputs()).step_by(4).flat_map(of).chain(layer.biases.chunks(1).map(vector)).collect()
}

/// Leaves each channel's gate and shift in `changes`.
#[device_fn]
pub(super) fn excite<T: Float>(
    g: Group,
    products: &[Vec2<T>],
    channels: u32,
    gap: u32,
    squeeze: &[Vec4<f32>],
    spread: &[Vec4<f32>],
    activation: Activation,
    changes: Local<Vec2<f32>>,
) {
    let own = g.local_index() as u32;
    let (sums, parts) = (g.local::<Vec2<f32>, { 2 * MOST_FILTERS }>(), g.local::<f32, GROUP>());
    let means = g.local::<Vec4<f32>, { MOST_FILTERS / 4 }>();
    let hidden = g.local::<Vec4<f32>, { MOST_SQUEEZED / 4 }>();

    // At each point, the four tiles of a position lie together.
    let pairs = 2 * channels;
    let (first, stride) = (g.group_id(1) as u32 * pairs, g.group_count(1) as u32 * pairs + gap / 2);
    for at in (own..pairs).step_by(GROUP as u32) {
        sums[at] = sum_tiles(products, first + at, stride);
    }
    g.barrier();
    for channel in (own..channels).step_by(GROUP as u32) {
        let mut sum = 0.0_f32;
        #[unroll]
        for tile in 0..4_u32 {
            let at = tile * channels + channel;
            sum += sums[at / 2][at % 2];
        }
        means[channel / 4][channel % 4] = sum / 64.0;
    }
    g.barrier();

    // All work-items take part: each unit's sum is shared among `shares` of them.
    let rows = channels.div_ceil(4);
    let units = squeeze.len() as u32 / (rows + 1);
    let (unit, share, shares) = (own % units, own / units, (GROUP as u32 / units).min(rows));
    let mut sum = squeeze[rows * units + unit][0];
    if share < shares {
        parts[own] = dot(squeeze, [unit], units, means, share, rows, shares)[0];
    }
    g.barrier();
    if own < units {
        #[unroll(8)]
        for share in 0..shares {
            sum += parts[share * units + own];
        }
        hidden[own / 4][own % 4] = activate(activation, [sum])[0];
    }
    g.barrier();

    let (rows, outputs) = (units.div_ceil(4), 2 * channels);
    for channel in (own..channels).step_by(GROUP as u32) {
        let both = [channel, channels + channel];
        let last = [spread[rows * outputs + both[0]][0], spread[rows * outputs + both[1]][0]];
        let [gate, shift] = dot(spread, both, outputs, hidden, 0, rows, 1);
        changes[channel] = Vec2::new(1.0 / (1.0 + (-gate - last[0]).exp()), shift + last[1]);
    }
    g.barrier();
}

/// The products of `x` with some `columns` of `weights`, over the rows `(first..end).step_by(step)`.
#[device_fn]
fn dot<const N: usize>(
    weights: &[Vec4<f32>],
    columns: [u32; N],
    width: u32,
    x: Local<Vec4<f32>>,
    first: u32,
    end: u32,
    step: u32,
) -> [f32; N] {
    let mut sums = [0.0_f32; N];
    for start in (first..end).step_by(AT_ONCE as u32 * step) {
        let mut loaded = [[Vec4::splat(0.0_f32); N]; AT_ONCE];
        #[unroll]
        for at in 0..AT_ONCE as u32 {
            #[unroll]
            for column in 0..N {
                loaded[at][column] =
                    weights[(start + at * step).min(end - 1) * width + columns[column]];
            }
        }
        #[unroll]
        for at in 0..AT_ONCE as u32 {
            if start + at * step < end {
                let x = x[start + at * step];
                #[unroll]
                for column in 0..N {
                    #[unroll]
                    for lane in 0..4 {
                        sums[column] = loaded[at][column][lane].mul_add(x[lane], sums[column]);
                    }
                }
            }
        }
    }
    sums
}
