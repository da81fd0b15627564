//! Winograd's F(4×4, 3×3): a 3 × 3 convolution as 36 matrix products, with a quarter of the work.
//!
//! A board is four tiles of 4 × 4 squares, each computed from the 6 × 6 around it. In memory, tiles
//! and their products are `[36][position][tile][channel]`, so neighbouring channels are neighbours.
//! A [`gap`] follows each of the 36 matrices.
//!
//! The points of interpolation are 0, ±[`A`], ±[`B`] and ∞. They round less than the usual ±1 and ±2.

use enq::prelude::*;

const A: f32 = 0.625;
const B: f32 = 1.5;
const A2: f32 = A * A;
const B2: f32 = B * B;

/// The numbers between two matrices of tiles. Without them the 36 numbers of a tile would mostly lie a
/// power of two apart, and evict each other from one set of a CPU's cache.
pub(super) fn gap(q: &Queue) -> usize {
    if q.device().info().host_memory { 32 } else { 0 }
}

/// Where a tile of one channel lies: its first number, and the distance to each next one.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Tile {
    first: u32,
    stride: u32,
}

/// A work-item's tile. That is its place on axis 1 of its work-group, whose own place there is the position.
#[device_fn]
pub(super) fn tile_of(g: Group, channel: u32, channels: u32, gap: u32) -> Tile {
    Tile {
        first: g.global_id(1) as u32 * channels + channel,
        stride: g.global_size(1) as u32 * channels + gap,
    }
}

/// The 36 weights that stand for the 9 of a filter.
pub(super) fn transform_filter(filter: &[f32; 9]) -> [f32; 36] {
    let (a, b) = (f64::from(A), f64::from(B));
    let at = |point: f64, other: f64| {
        [1.0, point, point * point]
            .map(|power| power / (2.0 * point * point * (point * point - other * other)))
    };
    let g =
        [[(a * b).powi(-2), 0.0, 0.0], at(a, b), at(-a, b), at(b, a), at(-b, a), [0.0, 0.0, 1.0]];
    let line = |x: [f64; 3]| g.map(|row| row[0] * x[0] + row[1] * x[1] + row[2] * x[2]);
    let columns = [0, 1, 2].map(|file| line([0, 3, 6].map(|rank| filter[rank + file].into())));
    let rows: [_; 6] = std::array::from_fn(|i| line(columns.map(|column| column[i])));
    std::array::from_fn(|at| rows[at / 6][at % 6] as f32)
}

/// Transforms the squares around a tile, and stores them as the input of the products.
#[device_fn]
pub(super) fn store_tile<T: Float>(squares: [[f32; 6]; 6], to: Cells<T>, tile: Tile) {
    let mut rows = squares;
    #[unroll]
    for i in 0..6 {
        rows[i] = spread(squares[i]);
    }
    #[unroll]
    for j in 0..6_u32 {
        let column =
            spread([rows[0][j], rows[1][j], rows[2][j], rows[3][j], rows[4][j], rows[5][j]]);
        #[unroll]
        for i in 0..6 {
            to[tile.first + (6 * i + j) * tile.stride] = column[i] as T;
        }
    }
}

/// Turns the products of a tile into its squares, rank by rank.
#[device_fn]
pub(super) fn load_tile<T: Float>(products: &[T], tile: Tile) -> [f32; 16] {
    // All loads are in flight before the first is used.
    let mut loaded = [T::ZERO; 36];
    #[unroll]
    for at in 0..36_u32 {
        loaded[at] = products[tile.first + at * tile.stride];
    }
    let mut rows = [[0.0_f32; 4]; 6];
    #[unroll]
    for i in 0..6 {
        let mut row = [0.0_f32; 6];
        #[unroll]
        for j in 0..6 {
            row[j] = loaded[6 * i + j] as f32;
        }
        rows[i] = collect(row);
    }
    let mut squares = [0.0_f32; 16];
    #[unroll]
    for j in 0..4 {
        let column =
            collect([rows[0][j], rows[1][j], rows[2][j], rows[3][j], rows[4][j], rows[5][j]]);
        #[unroll]
        for i in 0..4 {
            squares[4 * i + j] = column[i];
        }
    }
    squares
}

/// For two neighbouring numbers of the products, the sums of their tiles' squares.
#[device_fn]
pub(super) fn sum_tiles<T: Float>(products: &[Vec2<T>], first: u32, stride: u32) -> Vec2<f32> {
    let mut sums = Vec2::splat(0.0_f32);
    #[unroll]
    for at in 0..36_u32 {
        let weight = weight_in_sum(at / 6) * weight_in_sum(at % 6);
        let pair = products[first + at * stride];
        sums = Vec2::new(pair[0] as f32, pair[1] as f32).mul_add(Vec2::splat(weight), sums);
    }
    sums
}

/// How much of a point is in the sum of a line's four squares.
#[device_fn]
fn weight_in_sum(point: u32) -> f32 {
    let x = [0.0, A, -A, B, -B, 0.0][point];
    (1.0 + x) * (1.0 + x * x)
}

/// Six squares of a line to the six points.
#[device_fn]
fn spread(x: [f32; 6]) -> [f32; 6] {
    let (even_a, odd_a) = (x[2].mul_add(-B2, x[4]), x[1].mul_add(-B2, x[3]));
    let (even_b, odd_b) = (x[2].mul_add(-A2, x[4]), x[1].mul_add(-A2, x[3]));
    [
        x[0].mul_add(-B2, x[2]).mul_add(-A2, even_a),
        odd_a.mul_add(A, even_a),
        odd_a.mul_add(-A, even_a),
        odd_b.mul_add(B, even_b),
        odd_b.mul_add(-B, even_b),
        odd_a.mul_add(-A2, x[3].mul_add(-B2, x[5])),
    ]
}

/// The six points to four squares.
#[device_fn]
fn collect(x: [f32; 6]) -> [f32; 4] {
    let (even_a, odd_a, even_b, odd_b) = (x[1] + x[2], x[1] - x[2], x[3] + x[4], x[3] - x[4]);
    [
        x[0] + even_a + even_b,
        odd_b.mul_add(B, odd_a * A),
        even_b.mul_add(B2, even_a * A2),
        odd_b.mul_add(B2 * B, odd_a.mul_add(A2 * A, x[5])),
    ]
}
