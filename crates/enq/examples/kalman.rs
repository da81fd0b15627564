//! A bank of Kalman filters, each of which tracks a point in the plane with a sensor of its own.
//!
//! Each line of the textbook is one batched call for all the filters. A batch with a stride of 0
//! is a matrix that they share.

use anyhow::{Result, ensure};
use enq::blas::Op::{NoTrans, Trans};
use enq::blas::{Uplo, gemm_batch};
use enq::lapack::Status;
use enq::prelude::*;

const FILTERS: usize = 100;
const STEPS: usize = 20;
/// The variance that a step adds to each element of the state.
const DRIFT: f64 = 0.01;

/// A matrix for each filter.
fn each(rows: usize, cols: usize) -> MatrixShape {
    MatrixShape::col_major(rows, cols).with_batch(FILTERS, rows * cols)
}

/// One matrix for them all.
fn shared(rows: usize, cols: usize) -> MatrixShape {
    MatrixShape::col_major(rows, cols).with_batch(FILTERS, 0)
}

/// A column-major matrix whose elements are `element(row, col)`.
fn tabulate(rows: usize, cols: usize, element: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..rows * cols).map(|i| element(i % rows, i / rows)).collect()
}

/// The state is (x, y, ẋ, ẏ), and a sensor measures (x, y).
struct Bank {
    transition: Buffer<f64>,
    observation: Buffer<f64>,
    process_noise: Buffer<f64>,
    sensor_noise: Buffer<f64>,
    state: Buffer<f64>,
    covariance: Buffer<f64>,
}

impl Bank {
    /// Enqueues `x ← F·x` and `P ← F·P·Fᵀ + Q`.
    fn predict(&mut self, q: &Queue) -> enq::Result<()> {
        let f = self.transition.matrix_with(shared(4, 4))?;
        let (mut fx, mut fp) = (q.zeros(4 * FILTERS)?, q.zeros(16 * FILTERS)?);
        let x = self.state.matrix_with(each(4, 1))?;
        gemm_batch(q, NoTrans, NoTrans, 1.0, &f, &x, 0.0, &mut fx.matrix_with_mut(each(4, 1))?)?;
        q.copy(&fx, &mut self.state)?;

        let mut p = self.covariance.matrix_with_mut(each(4, 4))?;
        let mut fp = fp.matrix_with_mut(each(4, 4))?;
        gemm_batch(q, NoTrans, NoTrans, 1.0, &f, &p, 0.0, &mut fp)?;
        q.copy_matrix(&self.process_noise.matrix_with(shared(4, 4))?, &mut p)?;
        gemm_batch(q, NoTrans, Trans, 1.0, &fp, &f, 1.0, &mut p)
    }

    /// Enqueues `x ← x + K·(z − H·x)` and `P ← P − K·H·P`, where `Kᵀ = (H·P·Hᵀ + R)⁻¹·H·P`.
    fn update(&mut self, q: &Queue, z: &mut Buffer<f64>) -> enq::Result<Status> {
        let h = self.observation.matrix_with(shared(2, 4))?;
        let mut x = self.state.matrix_with_mut(each(4, 1))?;
        let mut p = self.covariance.matrix_with_mut(each(4, 4))?;
        let (mut hp, mut kt) = (q.zeros(8 * FILTERS)?, q.zeros(8 * FILTERS)?);
        let (mut hp, mut kt) = (hp.matrix_with_mut(each(2, 4))?, kt.matrix_with_mut(each(2, 4))?);
        let mut s = q.zeros(4 * FILTERS)?;
        q.copy(&self.sensor_noise, &mut s)?;
        let (mut s, mut z) = (s.matrix_with_mut(each(2, 2))?, z.matrix_with_mut(each(2, 1))?);

        gemm_batch(q, NoTrans, NoTrans, 1.0, &h, &p, 0.0, &mut hp)?;
        gemm_batch(q, NoTrans, Trans, 1.0, &hp, &h, 1.0, &mut s)?;
        let status = lapack::potrf_batch(q, Uplo::Lower, &mut s)?;
        q.copy_matrix(&hp, &mut kt)?;
        lapack::potrs_batch(q, Uplo::Lower, &s, &mut kt)?;

        gemm_batch(q, NoTrans, NoTrans, -1.0, &h, &x, 1.0, &mut z)?;
        gemm_batch(q, Trans, NoTrans, 1.0, &kt, &z, 1.0, &mut x)?;
        gemm_batch(q, Trans, NoTrans, -1.0, &kt, &hp, 1.0, &mut p)?;
        Ok(status)
    }
}

/// The axes are independent, so each has a filter in scalars. It gives the position and the speed.
fn one_axis(noise: f64, readings: impl Iterator<Item = f64>) -> [f64; 2] {
    let ([mut x, mut v], [mut xx, mut xv, mut vv]) = ([0.0; 2], [1.0, 0.0, 1.0]);
    for z in readings {
        (x, xx, xv, vv) = (x + v, xx + 2.0 * xv + vv + DRIFT, xv + vv, vv + DRIFT);
        let (kx, kv) = (xx / (xx + noise), xv / (xx + noise));
        (x, v) = (x + kx * (z - x), v + kv * (z - x));
        (xx, xv, vv) = (xx - kx * xx, xv - kx * xv, vv - kv * xv);
    }
    [x, v]
}

fn main() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: Vec<f64> = (0..FILTERS).map(|_| 0.1 + rng.f64()).collect();
    let speeds: Vec<f64> = (0..2 * FILTERS).map(|_| rng.f64() - 0.5).collect();
    let mut read = |time| speeds.iter().map(|v| v * time as f64 + rng.f64() - 0.5).collect();
    let readings: Vec<Vec<f64>> = (1..=STEPS).map(&mut read).collect();

    let q = Queue::new(&enq::default_device()?)?;
    let one_if = |condition| f64::from(u8::from(condition));
    let mut bank = Bank {
        transition: q.upload(&tabulate(4, 4, |i, j| one_if(j == i || j == i + 2)))?,
        observation: q.upload(&tabulate(2, 4, |i, j| one_if(j == i)))?,
        process_noise: q.upload(&tabulate(4, 4, |i, j| DRIFT * one_if(j == i)))?,
        sensor_noise: q
            .upload(&tabulate(2, 2 * FILTERS, |i, j| noise[j / 2] * one_if(j % 2 == i)))?,
        state: q.zeros(4 * FILTERS)?,
        covariance: q.upload(&tabulate(4, 4 * FILTERS, |i, j| one_if(j % 4 == i)))?,
    };

    let (mut z, mut statuses) = (q.zeros(2 * FILTERS)?, Vec::new());
    for reading in &readings {
        // An upload cannot be part of a graph, so it goes before the batch.
        q.write(&mut z, reading)?;
        statuses.push(q.batch(|q| {
            bank.predict(q)?;
            Ok(bank.update(q, &mut z)?)
        })?);
    }
    let states = q.download(&bank.state)?.wait()?;
    statuses.iter().try_for_each(Status::wait)?;

    for (filter, state) in states.chunks(4).enumerate() {
        for axis in 0..2 {
            let [x, v] = one_axis(noise[filter], readings.iter().map(|z| z[2 * filter + axis]));
            let error = (state[axis] - x).abs() + (state[2 + axis] - v).abs();
            ensure!(error < 1e-10, "filter {filter} has {state:?}; axis {axis} should be {x}, {v}");
        }
    }
    println!("{FILTERS} filters on {} agree with scalar ones after {STEPS} steps", q.device());
    println!("{}", q.batch_report());
    Ok(())
}

#[test]
fn each_filter_follows_its_scalar_equations() -> Result<()> {
    main()
}
