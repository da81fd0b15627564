//! Causal flash attention in `f16`. The scores never reach memory: a team keeps 32 queries in
//! registers, takes 64 keys and values at a time from local memory, and rescales its sums whenever it
//! meets a greater score.

use anyhow::{Result, ensure};
use enq::prelude::*;

/// The numbers of a query, a key or a value.
pub(crate) const WIDTH: usize = 64;
/// The work-items of a work-group, and its queries.
const GROUP: usize = 4 * TEAM_SIZE;
/// The vectors of a row in local memory. The ninth puts neighbouring rows in different banks.
const ROW: u32 = 9;
const TILE: u32 = 64 * ROW;
/// It divides a score by the root of the width, and turns `exp` into `exp2`.
const SCALE: f32 = std::f32::consts::LOG2_E / 8.0;

type Piece = Vec8<f16>;
/// 16 rows of 64 columns.
type Band = [Accumulator; 4];

/// Starts to copy the keys and the values of this `step`. Those of the head start at the row `head`.
#[device_fn]
fn fetch(g: Group, tiles: Local<Piece>, step: u32, k: &[Piece], v: &[Piece], head: u32) {
    let t = g.local_index() as u32;
    let (to, from) = (step % 2 * 2 * TILE + t / 8 * ROW + t % 8, (head + step * 64) * 8 + t);
    #[unroll]
    for i in 0..4 {
        g.copy_async(tiles, to + i * 16 * ROW, k, from + i * 16 * 8);
        g.copy_async(tiles, to + i * 16 * ROW + TILE, v, from + i * 16 * 8);
    }
    g.commit_copies();
}

/// Turns `scores` into weights relative to each row's `greatest` score so far, which it updates. Returns
/// the factors by which earlier weights must shrink.
#[device_fn]
fn weigh(
    g: Group,
    scores: &mut Band,
    greatest: &mut [f32; 2],
    totals: &mut Accumulator,
) -> [f32; 2] {
    let mut most = scores[0];
    #[unroll]
    for e in 8..32 {
        most[e % 8] = most[e % 8].max(scores[e / 8][e % 8]);
    }
    let (most, mut factors) = (g.reduce_rows(most, Max), [0.0; 2]);
    #[unroll]
    for row in 0..2 {
        let new = most[row].max(greatest[row]);
        factors[row] = greatest[row].mul_add(SCALE, -SCALE * new).exp2_native();
        greatest[row] = new;
        totals[2 * row] *= factors[row];
    }
    #[unroll]
    for e in 0..32 {
        let row = e / 2 % 2;
        let weight = scores[e / 8][e % 8].mul_add(SCALE, -SCALE * greatest[row]).exp2_native();
        scores[e / 8][e % 8] = weight;
        // One element of each row is enough for the work-item's share of the row's total.
        totals[2 * row] += weight;
    }
    factors
}

/// Axis 0 has the heads, and axis 1 the blocks of queries, the one with most keys first.
#[kernel(group_size = GROUP)]
fn flash(g: Group, tokens: u32, q: &[Piece], k: &[Piece], v: &[Piece], out: Cells<Piece>) {
    // The keys and the values of even steps, and then those of odd ones.
    let tiles = g.local::<Piece, { 4 * TILE as usize }>();
    let head = g.group_id(0) as u32 * tokens;
    // This is `count - 1 - id`. A loop whose end came from a subtraction would look for faults.
    let block = (g.group_count(1) + !g.group_id(1)) as u32;
    let first = block * GROUP as u32 + (g.local_index() / TEAM_SIZE) as u32 * 32;
    let steps = 2 * block + 2;
    fetch(g, tiles, 0, k, v, head);

    let mut queries = [[MatrixA::ZERO; 4]; 2];
    #[unroll]
    for i in 0..8 {
        let (band, d) = (i / 4, i % 4);
        queries[band][d] = g.load_row_major(q, (head + first + 16 * band) * 8 + 2 * d, 8);
    }
    let (mut sums, mut totals) = ([[Accumulator::ZERO; 4]; 2], [Accumulator::ZERO; 2]);
    let mut greatest = [[f32::NEG_INFINITY; 2]; 2];
    #[unroll(1)]
    for step in 0..steps {
        g.wait_for_copies(0);
        g.barrier();
        if step + 1 < steps {
            fetch(g, tiles, step + 1, k, v, head);
        }
        let (tile, mut scores) = (step % 2 * 2 * TILE, [[Accumulator::ZERO; 4]; 2]);
        #[unroll]
        for i in 0..16 {
            let (d, j) = (i / 4, i % 4);
            let transposed = g.load_col_major(tiles, tile + 16 * j * ROW + 2 * d, ROW);
            scores[0][j] = g.mma(queries[0][d], transposed, scores[0][j]);
            scores[1][j] = g.mma(queries[1][d], transposed, scores[1][j]);
        }
        // Only the last two steps have keys that come after a query.
        if step + 2 >= steps {
            let lead = first as i32 - 64 * step as i32;
            #[unroll]
            for e in 0..64 {
                let (band, j, (row, column)) = (e / 32, e / 8 % 4, g.element_position(e));
                if 16 * (j - band) + (column as i32 - row as i32) > lead {
                    scores[band][j][e % 8] = f32::NEG_INFINITY;
                }
            }
        }
        #[unroll]
        for band in 0..2 {
            let factors = weigh(g, &mut scores[band], &mut greatest[band], &mut totals[band]);
            #[unroll]
            for d in 0..4 {
                sums[band][d] = g.scale_rows(sums[band][d], factors);
            }
        }
        #[unroll]
        for j in 0..4 {
            let weights = [g.to_operand(scores[0][j]), g.to_operand(scores[1][j])];
            #[unroll]
            for d in 0..4 {
                let part = g.load_row_major(tiles, tile + TILE + 16 * j * ROW + 2 * d, ROW);
                sums[0][d] = g.mma(weights[0], part, sums[0][d]);
                sums[1][d] = g.mma(weights[1], part, sums[1][d]);
            }
        }
    }
    #[unroll]
    for band in 0..2 {
        let total = g.reduce_rows(totals[band], Sum);
        let factors = [total[0].recip_native(), total[1].recip_native()];
        #[unroll]
        for d in 0..4 {
            let result = g.to_operand(g.scale_rows(sums[band][d], factors));
            g.store_row_major(out, (head + first + 16 * band) * 8 + 2 * d, 8, result);
        }
    }
}

/// `out ← softmax(q·kᵀ / 8)·v` for each head, where a query sees no later key. Each array has heads of
/// `tokens` rows of [`WIDTH`] numbers.
pub(crate) fn attend(
    queue: &Queue,
    tokens: usize,
    [q, k, v]: [&Buffer<f16>; 3],
    out: &mut Buffer<f16>,
) -> Result<()> {
    ensure!(tokens > 0 && tokens.is_multiple_of(GROUP), "the tokens must be a multiple of {GROUP}");
    let range = NdRange::groups([q.len() / WIDTH / tokens, tokens / GROUP], GROUP);
    let (q, k, v) = (q.cast()?, k.cast()?, v.cast()?);
    Ok(queue.launch(range, flash(tokens as u32, &q, &k, &v, &mut out.cast_mut()?))?)
}

/// One row of the result, counted through all heads, in plain Rust.
pub(crate) fn plain_row(tokens: usize, [q, k, v]: [&[f16]; 3], row: usize) -> Vec<f64> {
    let number = |x: &[f16], row: usize, column: usize| x[row * WIDTH + column].to_f64();
    let seen = row / tokens * tokens..=row;
    let score = |key| (0..WIDTH).map(|d| number(q, row, d) * number(k, key, d)).sum::<f64>();
    let weights: Vec<_> = seen.clone().map(|key| (score(key) / 8.0).exp()).collect();
    let total: f64 = weights.iter().sum();
    let mean =
        |d| seen.clone().zip(&weights).map(|(key, w)| w * number(v, key, d)).sum::<f64>() / total;
    (0..WIDTH).map(mean).collect()
}

pub(crate) fn example(queue: &Queue) -> Result<()> {
    let (heads, tokens, mut rng) = (2, 2 * GROUP, fastrand::Rng::with_seed(1));
    let len = heads * tokens * WIDTH;
    let mut noise = |_| (0..len).map(|_| f16::from_f32(6.0 * rng.f32() - 3.0)).collect::<Vec<_>>();
    let [q, k, v] = [(); 3].map(&mut noise);

    let mut out = queue.zeros(len)?;
    attend(queue, tokens, [&queue.upload(&q)?, &queue.upload(&k)?, &queue.upload(&v)?], &mut out)?;

    // The weights and the results are rounded to 11 bits.
    let want = (0..heads * tokens).flat_map(|row| plain_row(tokens, [&q, &k, &v], row));
    let got = queue.download(&out)?.wait()?;
    ensure!(
        got.iter().zip(want).all(|(got, want)| (got.to_f64() - want).abs() < 3e-3),
        "the attention is wrong"
    );
    Ok(())
}
