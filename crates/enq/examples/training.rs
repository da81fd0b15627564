//! Trains a network with one hidden layer, `y = W₂·tanh(W₁·x + b)`, by gradient descent.
//!
//! A step mixes the BLAS, a kernel and an elementwise function, and never waits for the device.

use anyhow::{Result, ensure};
use enq::blas::Op::{NoTrans, Trans};
use enq::eltwise::Alg;
use enq::prelude::*;

const INPUTS: usize = 2;
const HIDDEN: usize = 16;
const SAMPLES: usize = 64;
/// W₁, b and W₂ share a buffer, so that one call updates them all. These are where each ends.
const W1: usize = HIDDEN * INPUTS;
const B: usize = W1 + HIDDEN;
const W2: usize = B + HIDDEN;

#[kernel]
fn activate(item: Item, bias: &[f32], unit: &mut f32) {
    *unit = (*unit + bias[item.global_id(0)]).tanh();
}

struct Trainer {
    /// A column for each sample.
    inputs: Buffer<f32>,
    targets: Buffer<f32>,
    weights: Buffer<f32>,
    gradient: Buffer<f32>,
    /// The mean of the squared errors, halved.
    loss: Buffer<f32>,
}

impl Trainer {
    /// Enqueues the loss and its gradient, and a step of `rate` against that.
    fn step(&mut self, q: &Queue, rate: f32) -> enq::Result<()> {
        let x = self.inputs.matrix(INPUTS, SAMPLES)?;
        let w1 = self.weights.slice(..W1)?.into_matrix(HIDDEN, INPUTS)?;
        let (b, w2) = (self.weights.slice(W1..B)?, self.weights.slice(B..)?);

        // Temporary buffers come from a pool, so a step can allocate what it needs.
        let mut hidden = q.zeros(HIDDEN * SAMPLES)?;
        let mut hidden = hidden.matrix_mut(HIDDEN, SAMPLES)?;
        blas::gemm(q, NoTrans, NoTrans, 1.0, &w1, &x, 0.0, &mut hidden)?;
        q.launch([HIDDEN, SAMPLES], activate(&b, &mut hidden))?;
        let mut error = q.zeros(SAMPLES)?;
        q.copy(&self.targets, &mut error)?;
        blas::gemv(q, Trans, 1.0, &hidden, &w2, -1.0, &mut error)?;

        let mean = 1.0 / SAMPLES as f32;
        blas::dot(q, &error, &error, &mut self.loss)?;
        blas::scal(q, 0.5 * mean, &mut self.loss)?;

        let (mut first, mut d_w2) = self.gradient.split_at_mut(B)?;
        let (mut d_w1, mut d_b) = first.split_at_mut(W1)?;
        blas::gemv(q, NoTrans, mean, &hidden, &error, 0.0, &mut d_w2)?;
        let mut back = q.zeros(HIDDEN * SAMPLES)?;
        let mut back = back.matrix_mut(HIDDEN, SAMPLES)?;
        blas::ger(q, mean, &w2, &error, &mut back)?;
        eltwise::backward_in_place(q, Alg::TanhDst, &hidden, &mut back)?;
        blas::gemm(q, NoTrans, Trans, 1.0, &back, &x, 0.0, &mut d_w1.matrix_mut(HIDDEN, INPUTS)?)?;
        blas::gemv(q, NoTrans, 1.0, &back, &q.filled(SAMPLES, 1.0)?, 0.0, &mut d_b)?;

        blas::axpy(q, -rate, &self.gradient, &mut self.weights)
    }
}

/// The loss in plain loops and `f64`.
fn loss(weights: &[f64], inputs: &[f32], targets: &[f32]) -> f64 {
    let output = |x: &[f32]| -> f64 {
        let weighted = |h| (0..INPUTS).map(move |i| weights[h + i * HIDDEN] * f64::from(x[i]));
        let unit = |h: usize| (weighted(h).sum::<f64>() + weights[W1 + h]).tanh();
        (0..HIDDEN).map(|h| weights[B + h] * unit(h)).sum()
    };
    let errors = inputs.chunks(INPUTS).zip(targets).map(|(x, &y)| output(x) - f64::from(y));
    errors.map(|error| error * error).sum::<f64>() / (2 * SAMPLES) as f64
}

fn main() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = |len| (0..len).map(|_| 2.0 * rng.f32() - 1.0).collect::<Vec<_>>();
    let (inputs, weights) = (random(INPUTS * SAMPLES), random(W2));
    let targets: Vec<f32> = inputs.chunks(INPUTS).map(|x| x[0] * x[1]).collect();

    let q = Queue::new(&enq::default_device()?)?;
    let mut trainer = Trainer {
        inputs: q.upload(&inputs)?,
        targets: q.upload(&targets)?,
        weights: q.upload(&weights)?,
        gradient: q.zeros(W2)?,
        loss: q.zeros(1)?,
    };

    // The first gradient must be what finite differences give.
    trainer.step(&q, 0.0)?;
    let first = q.download(&trainer.loss)?.wait()?[0];
    for (i, &found) in q.download(&trainer.gradient)?.wait()?.iter().enumerate() {
        let nudged = |by: f64| {
            let mut weights: Vec<f64> = weights.iter().map(|&w| w.into()).collect();
            weights[i] += by;
            loss(&weights, &inputs, &targets)
        };
        let slope = (nudged(1e-6) - nudged(-1e-6)) / 2e-6;
        ensure!((f64::from(found) - slope).abs() < 1e-5, "slope {i} is {found}, not {slope}");
    }

    for _ in 0..500 {
        q.batch(|q| Ok(trainer.step(q, 0.2)?))?;
    }
    let last = q.download(&trainer.loss)?.wait()?[0];
    ensure!(last < first / 100.0, "the loss went from {first} to {last}");
    println!("on {}, the loss fell from {first:.4} to {last:.4}", q.device());
    println!("{}", q.batch_report());
    Ok(())
}

#[test]
fn the_gradient_is_that_of_finite_differences_and_the_loss_falls() -> Result<()> {
    main()
}
