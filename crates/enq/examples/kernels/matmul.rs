//! A tiled matrix product. A work-group computes 128 × 128 elements from slices of `a` and `b`,
//! 8 deep, that it keeps in local memory. Each work-item keeps 8 × 8 of them in registers.

use anyhow::{Result, ensure};
use enq::prelude::*;

pub(crate) const GROUP: usize = 256;
pub(crate) const TILE: usize = 128;

/// A vector is four neighbours in a column.
#[kernel(group_size = GROUP)]
pub(crate) fn product(g: Group, n: u32, a: &[Vec4<f32>], b: &[Vec4<f32>], c: Cells<Vec4<f32>>) {
    let (slice_a, slice_b) = (g.local::<Vec4<f32>, GROUP>(), g.local::<Vec4<f32>, GROUP>());
    let (top, left) = (g.group_id(0) as u32 * 32, g.group_id(1) as u32 * 128);
    let (t, stride) = (g.local_id(0) as u32, n / 4);
    let (row, column) = (t % 16, t / 16);

    // Each work-item fetches one vector of each slice, a step ahead of the arithmetic.
    let (from_a, from_b) = (t / 32 * stride + top + t % 32, (left + t / 2) * stride + t % 2);
    let mut next = (a[from_a], b[from_b]);
    let mut sums = [[Vec4::splat(0.0_f32); 2]; 8];
    for step in 1..n / 8 + 1 {
        slice_a[t] = next.0;
        slice_b[t] = next.1;
        // After the barrier, the compiler would put these loads off until the arithmetic is done.
        if step < n / 8 {
            next = (a[from_a + step * 8 * stride], b[from_b + step * 2]);
        }
        g.barrier();
        #[unroll]
        for half in 0..2 {
            let mut x = [[Vec4::splat(0.0_f32); 2]; 4];
            #[unroll]
            for k in 0..4 {
                let at = (half * 4 + k) * 32 + row;
                x[k] = [slice_a[at], slice_a[at + 16]];
            }
            #[unroll]
            for j in 0..8 {
                let y = slice_b[(j * 16 + column) * 2 + half];
                #[unroll]
                for k in 0..4 {
                    sums[j][0] = x[k][0].mul_add(Vec4::splat(y[k]), sums[j][0]);
                    sums[j][1] = x[k][1].mul_add(Vec4::splat(y[k]), sums[j][1]);
                }
            }
        }
        g.barrier();
    }
    #[unroll]
    for j in 0..8 {
        let at = (left + j * 16 + column) * stride + top + row;
        c[at] = sums[j][0];
        c[at + 16] = sums[j][1];
    }
}

/// `c ← a·b`, for column-major matrices whose order `n` is a multiple of [`TILE`].
pub(crate) fn multiply(
    q: &Queue,
    n: usize,
    [a, b]: [&Buffer<f32>; 2],
    c: &mut Buffer<f32>,
) -> Result<()> {
    let range = NdRange::groups([n / TILE; 2], GROUP);
    Ok(q.launch(range, product(n as u32, &a.cast()?, &b.cast()?, &mut c.cast_mut()?))?)
}

pub(crate) fn example(q: &Queue) -> Result<()> {
    let (n, mut rng) = (2 * TILE, fastrand::Rng::with_seed(1));
    let [a, b] = [(); 2].map(|()| (0..n * n).map(|_| rng.f32() - 0.5).collect::<Vec<_>>());

    let mut c = q.zeros(n * n)?;
    multiply(q, n, [&q.upload(&a)?, &q.upload(&b)?], &mut c)?;

    // The same operations in the same order give the same bits, on any device.
    let element = |i, j| (0..n).fold(0.0, |sum, k| f32::mul_add(a[i + k * n], b[k + j * n], sum));
    let want: Vec<_> = (0..n * n).map(|at| element(at % n, at / n)).collect();
    ensure!(q.download(&c)?.wait()? == want, "the product is wrong");
    Ok(())
}
