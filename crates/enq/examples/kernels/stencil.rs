//! A five-point stencil on a grid that wraps around, over a range with two axes. A work-item reads
//! anywhere in the old grid, and writes its own four points of the new one.

use anyhow::{Result, ensure};
use enq::prelude::*;

#[kernel]
pub(crate) fn blur(it: Item, old: &[Vec4<f32>], new: &mut Vec4<f32>) {
    let (x, width) = (it.global_id(0) as u32, it.global_size(0) as u32);
    let (y, height) = (it.global_id(1) as u32, it.global_size(1) as u32);
    let own = old[y * width + x];
    let (above, below) = (old[before(y, height) * width + x], old[after(y, height) * width + x]);
    let left = Vec4::new(old[y * width + before(x, width)][3], own[0], own[1], own[2]);
    let right = Vec4::new(own[1], own[2], own[3], old[y * width + after(x, width)][0]);
    *new = (own + above + below + left + right) * Vec4::splat(0.2);
}

#[device_fn]
fn before(i: u32, len: u32) -> u32 {
    if i == 0 { len - 1 } else { i - 1 }
}

#[device_fn]
fn after(i: u32, len: u32) -> u32 {
    if i + 1 == len { 0 } else { i + 1 }
}

/// One step, on rows of `width` points, which is a multiple of 4.
pub(crate) fn step(
    q: &Queue,
    width: usize,
    old: &Buffer<f32>,
    new: &mut Buffer<f32>,
) -> Result<()> {
    let range = [width / 4, old.len() / width];
    Ok(q.launch(range, blur(&old.cast()?, &mut new.cast_mut()?))?)
}

/// Point `i` after a step, in plain Rust.
pub(crate) fn point(old: &[f32], width: usize, i: usize) -> f32 {
    let at = |dx, dy| old[(i / width + dy) * width % old.len() + (i + dx) % width];
    (at(0, 0) + at(0, old.len() / width - 1) + at(0, 1) + at(width - 1, 0) + at(1, 0)) * 0.2
}

pub(crate) fn example(q: &Queue) -> Result<()> {
    let (width, height, mut rng) = (300, 77, fastrand::Rng::with_seed(1));
    let old: Vec<_> = (0..width * height).map(|_| rng.f32()).collect();

    let mut new = q.zeros(old.len())?;
    step(q, width, &q.upload(&old)?, &mut new)?;

    let want: Vec<_> = (0..old.len()).map(|i| point(&old, width, i)).collect();
    ensure!(q.download(&new)?.wait()? == want, "the new grid is wrong");
    Ok(())
}
