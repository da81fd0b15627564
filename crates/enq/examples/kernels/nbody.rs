//! The pull of every body on every other. A work-group reads the bodies tile by tile, through local
//! memory.

use anyhow::{Result, ensure};
use enq::prelude::*;

pub(crate) const GROUP: usize = 256;
/// Added to each squared distance, so that a body does not pull itself.
pub(crate) const SOFTENING: f32 = 0.01;

/// A body is its position and its mass.
#[kernel(group_size = GROUP)]
pub(crate) fn gravity(g: Group, bodies: &[Vec4<f32>], pull: &mut Vec4<f32>) {
    let tile = g.local::<Vec4<f32>, GROUP>();
    let own = bodies[g.global_id(0)];
    let mut sum = Vec4::splat(0.0_f32);
    for group in 0..g.group_count(0) as u32 {
        tile[g.local_id(0)] = bodies[group * GROUP as u32 + g.local_id(0) as u32];
        g.barrier();
        #[unroll(32)]
        for k in 0..GROUP as u32 {
            let other = tile[k];
            let (x, y, z) = (other[0] - own[0], other[1] - own[1], other[2] - own[2]);
            let near = x.mul_add(x, y.mul_add(y, z.mul_add(z, SOFTENING))).rsqrt_approx();
            let force = other[3] * near * near * near;
            sum[0] = x.mul_add(force, sum[0]);
            sum[1] = y.mul_add(force, sum[1]);
            sum[2] = z.mul_add(force, sum[2]);
        }
        g.barrier();
    }
    *pull = sum;
}

/// Both buffers have four numbers for each body, and a multiple of [`GROUP`] bodies.
pub(crate) fn attract(q: &Queue, bodies: &Buffer<f32>, pulls: &mut Buffer<f32>) -> Result<()> {
    let range = NdRange::new(bodies.len() / 4, GROUP);
    Ok(q.launch(range, gravity(&bodies.cast()?, &mut pulls.cast_mut()?))?)
}

/// Number `i` of the pulls, in plain Rust.
pub(crate) fn component(bodies: &[f32], i: usize) -> f64 {
    let (own, axis) = (&bodies[i / 4 * 4..], i % 4);
    let from = |other: &[f32]| {
        let way = [0, 1, 2].map(|axis| f64::from(other[axis] - own[axis]));
        let squared = way.iter().map(|x| x * x).sum::<f64>() + f64::from(SOFTENING);
        way[axis] * f64::from(other[3]) / (squared * squared.sqrt())
    };
    if axis < 3 { bodies.chunks(4).map(from).sum() } else { 0.0 }
}

pub(crate) fn example(q: &Queue) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let bodies: Vec<_> = (0..4 * 2 * GROUP).map(|_| rng.f32()).collect();

    let mut pulls = q.zeros(bodies.len())?;
    attract(q, &q.upload(&bodies)?, &mut pulls)?;

    for (i, got) in q.download(&pulls)?.wait()?.into_iter().enumerate() {
        let want = component(&bodies, i);
        ensure!((f64::from(got) - want).abs() < 0.005, "number {i} is {got}, not {want}");
    }
    Ok(())
}
