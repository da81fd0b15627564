//! Filters a signal with an operator from another crate, and checks it on every path.
#![forbid(unsafe_code)]

use std::f32::consts::TAU;

use anyhow::{Result, ensure};
use enq::prelude::*;
use fft::{Complex32, Direction};

const LEN: usize = 1000;

/// Clears the frequencies above `highest`, and divides the others by the length.
#[kernel]
fn keep_low(item: Item, highest: usize, x: &mut Vec2<f32>) {
    let (frequency, len) = (item.global_id(0), item.global_size(0));
    let is_low = frequency.min(len - frequency) <= highest;
    *x *= Vec2::splat(if is_low { 1.0 / len as f32 } else { 0.0 });
}

fn low_pass(q: &Queue, highest: usize, x: &mut Buffer<Complex32>) -> enq::Result<()> {
    q.batch(|q| {
        fft::transform(q, Direction::Forward, x)?;
        q.launch(x.len(), keep_low(highest, &mut x.cast_mut()?))?;
        Ok(fft::transform(q, Direction::Inverse, x)?)
    })
}

fn main() -> Result<()> {
    // Waves that turn one way, so that a wrong direction would show.
    let wave =
        |turns: usize, at: usize| Complex32::cis(TAU * (turns * at % LEN) as f32 / LEN as f32);
    let signal = Vec::from_iter((0..LEN).map(|at| wave(3, at) + wave(200, at)));
    let device = enq::default_device()?;
    let filtered = enq::op::check_same_bits(&device, &signal, |q, x| Ok(low_pass(q, 10, x)?))?;
    let is_slow_wave = filtered.iter().enumerate().all(|(at, x)| (x - wave(3, at)).norm() < 1e-5);
    ensure!(is_slow_wave, "what is left is not the slow wave");

    let q = Queue::new(&device)?;
    let mut x = q.upload(&signal)?;
    fft::transform(&q, Direction::Forward, &mut x)?;
    let peak = q.download(&x)?.wait()?[3];
    ensure!((peak - LEN as f32).norm() < 0.01, "the slow wave's coefficient is {peak}");
    println!("on {}, every path left the slow wave, with the same bits", device.id());
    Ok(())
}
