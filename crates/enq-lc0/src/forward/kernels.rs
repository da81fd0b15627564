//! All of a pass that is not a matrix product. Planes are `[position][square][channel]`.

use enq::kernel::Kernel;
use enq::prelude::*;

use super::excitation::excite;
use super::winograd::{load_tile, store_tile, tile_of};
use crate::network::{Activation, MOST_FILTERS};
use crate::planes::{CLOCK, PLANES};

/// No position of any game has over 218 legal moves.
pub(super) const MOST_MOVES: usize = 224;

/// The results of a position: up to three values, the moves left, and a logit for each legal move.
pub(super) const RESULTS: usize = 256;
pub(super) const MOVES_LEFT: usize = 3;
pub(super) const FIRST_LOGIT: usize = 4;

/// The channels that a work-group of [`finish`] takes at a time, and its work-items.
pub(super) const LANES: usize = 64;
pub(super) const GROUP: usize = 4 * LANES;

/// The work-items that share a move in [`attend`], and the moves of a work-group.
pub(super) const SHARERS: usize = 8;
pub(super) const ATTENDED: usize = 32;
const _: () = assert!(MOST_MOVES.is_multiple_of(ATTENDED));

/// The work-items that share one output of [`conclude`].
pub(super) const SUMMERS: usize = 128;

/// Every kernel, in both precisions.
pub fn all() -> Vec<Kernel> {
    fn of<T: Float>() -> [Kernel; 6] {
        [
            expand::kernel::<T>(),
            finish::kernel::<T>(),
            bias::kernel::<T>(),
            conclude::kernel::<T>(),
            pick::kernel::<T>(),
            attend::kernel::<T>(),
        ]
    }
    [of::<f32>(), of::<f16>()].concat()
}

/// From masks straight to the transformed tiles of the first convolution.
#[kernel(group_size = [PLANES, 4])]
pub(super) fn expand<T: Float>(g: Group, inputs: &[u64], gap: u32, tiles: Cells<T>) {
    let (plane, tile) = (g.local_id(0), g.local_id(1) as u32);
    // Each mask crosses the bus once.
    let masks = g.local::<u64, PLANES>();
    if tile == 0 {
        masks[plane] = inputs[g.group_id(1) * PLANES + plane];
    }
    g.barrier();
    let word = masks[plane];
    let (mask, value) = if plane == CLOCK { (u64::MAX, word as f32) } else { (word, 1.0) };

    let mut squares = [[0.0_f32; 6]; 6];
    #[unroll]
    for i in 0..6_u32 {
        // Below the board it wraps around.
        let rank = tile / 2 * 4 + i - 1;
        let files = if rank < 8 { (mask >> (8 * rank)) as u32 & 0xff } else { 0 };
        let files = files << 1 >> (tile % 2 * 4);
        #[unroll]
        for j in 0..6_u32 {
            squares[i][j] = if files >> j & 1 == 1 { value } else { 0.0 };
        }
    }
    store_tile(squares, tiles, tile_of(g, plane as u32, PLANES as u32, gap));
}

/// All that lies between the products of two convolutions: the transform back, the bias, squeeze and
/// excitation, the skip, the activation and the next transform.
///
/// A work-item takes one tile of one channel, and the work-groups on axis 0 share a position's channels.
/// `pairs` is the products again, and `squeeze` and `spread` are the layers of [`excite`]. The result
/// goes to `planes`, where a skip comes from, and transformed to `tiles`. Those four may be empty.
#[kernel(group_size = [LANES, 4])]
pub(super) fn finish<T: Float>(
    g: Group,
    products: &[T],
    pairs: &[Vec2<T>],
    biases: &[f32],
    squeeze: &[Vec4<f32>],
    spread: &[Vec4<f32>],
    skips: bool,
    activation: Activation,
    gap: u32,
    planes: Cells<T>,
    tiles: Cells<T>,
) {
    let (lane, tile, channels) = (g.local_id(0) as u32, g.local_id(1) as u32, biases.len() as u32);
    let changes = g.local::<Vec2<f32>, MOST_FILTERS>();
    if !squeeze.is_empty() {
        excite(g, pairs, channels, gap, squeeze, spread, activation, changes);
    }

    // Tiles get their neighbours' edges from a board of 10 × 10, whose rim stays zero.
    let board = g.local::<f32, { 100 * LANES }>();
    let corner = (tile / 2 * 40 + tile % 2 * 4) * LANES as u32 + lane;
    let first_square = g.group_id(1) as u32 * 64 + tile / 2 * 32 + tile % 2 * 4;
    let step = (g.group_count(0) * LANES) as u32;
    for first in ((g.group_id(0) * LANES) as u32..channels).step_by(step) {
        let channel = first + lane;
        if channel < channels {
            let own = first_square * channels + channel;
            let mut skipped = [T::ZERO; 16];
            if skips {
                #[unroll]
                for at in 0..16_u32 {
                    skipped[at] = planes[own + (at / 4 * 8 + at % 4) * channels];
                }
            }
            let bias = biases[channel];
            let mut y = load_tile(products, tile_of(g, channel, channels, gap));
            let change = if squeeze.is_empty() { Vec2::new(1.0, 0.0) } else { changes[channel] };
            #[unroll]
            for at in 0..16 {
                y[at] = (y[at] + bias).mul_add(change[0], change[1]) + skipped[at] as f32;
            }
            y = activate(activation, y);
            #[unroll]
            for at in 0..16_u32 {
                board[corner + (at / 4 * 10 + at % 4 + 11) * LANES as u32] = y[at];
            }
            if !planes.is_empty() {
                #[unroll]
                for at in 0..16_u32 {
                    planes[own + (at / 4 * 8 + at % 4) * channels] = y[at] as T;
                }
            }
        }
        g.barrier();
        if channel < channels && !tiles.is_empty() {
            let mut squares = [[0.0_f32; 6]; 6];
            #[unroll]
            for at in 0..36_u32 {
                squares[at / 6][at % 6] = board[corner + (at / 6 * 10 + at % 6) * LANES as u32];
            }
            store_tile(squares, tiles, tile_of(g, channel, channels, gap));
        }
        g.barrier();
    }
}

/// What follows the product of a dense layer. Its outputs are on axis 0.
#[kernel]
pub(super) fn bias<T: Float>(item: Item, biases: &[f32], activation: Activation, x: &mut T) {
    *x = activate(activation, [*x as f32 + biases[item.global_id(0)]])[0] as T;
}

/// What follows the product of a head's hidden layer, and the whole last layer. A work-group gives
/// one output of one position, as its result `first + output`.
#[kernel(group_size = SUMMERS)]
pub(super) fn conclude<T: Float>(
    g: Group,
    products: &[T],
    biases: &[f32],
    activation: Activation,
    last_weights: &[f32],
    last_biases: &[f32],
    first: usize,
    results: Cells<f32>,
) {
    let (output, position, units) = (g.group_id(0), g.group_id(1), biases.len());
    let (last_bias, mut sum) = (last_biases[output], 0.0_f32);
    for unit in (g.local_id(0)..units).step_by(SUMMERS) {
        let weight = last_weights[output * units + unit];
        let x = activate(activation, [products[position * units + unit] as f32 + biases[unit]]);
        sum = x[0].mul_add(weight, sum);
    }
    sum = g.reduce(sum, Sum);
    if g.local_id(0) == 0 {
        results[position * RESULTS + first + output] = sum + last_bias;
    }
}

/// The logit of each legal move, from the `count` that each position has. For each move `places` has
/// one more than the place of its logit, and then zeros.
#[kernel]
pub(super) fn pick<T: Float>(
    item: Item,
    places: &[u16],
    logits: &[T],
    count: usize,
    results: Cells<f32>,
) {
    let (index, position) = (item.global_id(0), item.global_id(1));
    let place = places[position * MOST_MOVES + index] as usize;
    if place > 0 {
        results[position * RESULTS + FIRST_LOGIT + index] =
            logits[position * count + place - 1] as f32;
    }
}

/// The logit of each legal move: the query of its origin, with what its promotion adds, times the key
/// of its target. Each square has its query and then its key. The work-items on axis 0 share a move.
#[kernel(group_size = [SHARERS, ATTENDED])]
pub(super) fn attend<T: Float>(
    g: Group,
    places: &[u16],
    squares: &[Vec4<T>],
    promotions: &[Vec4<f32>],
    results: Cells<f32>,
) {
    let (index, position) = (g.global_id(1) as u32, g.group_id(0) as u32);
    let (place, depth) =
        (places[position * MOST_MOVES as u32 + index] as u32, promotions.len() as u32 / 4);
    let parts = g.local::<f32, { SHARERS * ATTENDED }>();
    if place > 0 {
        let (promotion, from, to) = ((place - 1) >> 12, (place - 1) / 64 % 64, (place - 1) % 64);
        let [query, key] = [2 * from, 2 * to + 1];
        let (first, mut sums) = (position * 128, Vec4::splat(0.0_f32));
        #[unroll(3)]
        for at in (g.local_id(0) as u32..depth).step_by(SHARERS as u32) {
            let (query, key) =
                (squares[(first + query) * depth + at], squares[(first + key) * depth + at]);
            sums = (widen(query) + promotions[promotion * depth + at]).mul_add(widen(key), sums);
        }
        parts[g.local_index()] = sums.sum();
    }
    g.barrier();
    if place > 0 && g.local_id(0) == 0 {
        let mut sum = 0.0_f32;
        #[unroll]
        for part in 0..SHARERS {
            sum += parts[g.local_index() + part];
        }
        results[position * RESULTS as u32 + FIRST_LOGIT as u32 + index] = sum;
    }
}

#[device_fn]
fn widen<T: Float>(x: Vec4<T>) -> Vec4<f32> {
    Vec4::new(x[0] as f32, x[1] as f32, x[2] as f32, x[3] as f32)
}

/// A NaN stays one, so that an overflow shows in the results.
#[device_fn]
pub(super) fn activate<const N: usize>(activation: Activation, mut x: [f32; N]) -> [f32; N] {
    match activation {
        Activation::None => {}
        Activation::Relu =>
        {
            #[unroll]
            for i in 0..N {
                x[i] = if x[i] < 0.0 { 0.0 } else { x[i] };
            }
        }
        Activation::Mish => {
            #[unroll]
            for i in 0..N {
                // tanh(ln(1 + e)) is n / (n + 2), and from 20 on it is 1.
                let e = x[i].min(20.0).exp();
                let n = e * (e + 2.0);
                x[i] *= n * (n + 2.0).recip_native();
            }
        }
        Activation::Selu =>
        {
            #[unroll]
            for i in 0..N {
                x[i] = 1.050_701 * if x[i] > 0.0 { x[i] } else { 1.673_263_2 * (x[i].exp() - 1.0) };
            }
        }
    }
    x
}
