//! A chain of elementwise kernels on the CPU, over arrays that no cache holds.

use anyhow::Result;
use enq::Path;
use enq::prelude::*;

use crate::contender::on_array;
use crate::harness::Contest;
use crate::rows::kernel::{pick, sample};
use crate::rows::{Bench, MILLIS, Row};
use crate::{check, random};

/// 128 MiB an array.
const LEN: usize = 32 << 20;
const KERNELS: u32 = 8;
/// The chains of a round.
const CALLS: u32 = 2;

#[kernel]
fn scale_and_add(factor: f32, x: &f32, y: &mut f32) {
    *y = factor * *y + *x;
}

/// Each kernel has a factor of its own, so one that is lost, repeated or moved changes the result.
fn factor(kernel: u32) -> f32 {
    0.5 + kernel as f32 / 16.0
}

pub(super) fn rows() -> Vec<Row> {
    vec![Row::new("cpu/fuse-chain", MILLIS, "enq without the batch", |bench| chain(bench, LEN))]
}

fn chain(bench: &Bench, len: usize) -> Result<Contest> {
    let (bench, x, y) = (
        Bench { device: enq::device("cpu")?, ..bench.clone() },
        random::f32s("x", len),
        random::f32s("y", len),
    );
    let side = |is_batched: bool| {
        let q = bench.queue_with(Path::Native)?;
        let x = q.upload(&x)?;
        on_array(&q, &y, move |q, y| {
            let mut launches = |q: &Queue| {
                (0..KERNELS).try_for_each(|k| q.launch(len, scale_and_add(factor(k), &x, y)))
            };
            Ok(if is_batched { q.batch(|q| Ok(launches(q)?)) } else { launches(q) }?)
        })
    };
    let at = sample(len, 1 << 16);
    let end = |&i: &usize| (0..CALLS * KERNELS).fold(y[i], |y, k| factor(k % KERNELS) * y + x[i]);
    let want: Vec<_> = at.iter().map(end).collect();
    Ok(Contest::new(CALLS, side(true)?, side(false)?, move |got| {
        check::equal(&pick(&got.array, &at), &want)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chain_passes_its_check_with_and_without_the_batch() -> Result<()> {
        chain(&Bench::on_cpu()?, 1 << 16)?.quick().measure().map(drop)
    }
}
