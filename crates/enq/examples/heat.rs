//! The heat equation on a square whose edges are kept at zero, by explicit finite differences.
//!
//! A stencil needs no index: shifted blocks of one matrix give each work-item its neighbours.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use enq::prelude::*;

/// The cells along each side. The grid has one more point.
const CELLS: usize = 32;
const POINTS: usize = CELLS + 1;
const STEPS: usize = 200;
/// Δt/Δx². The scheme is stable up to ¼.
const RATE: f64 = 0.2;

#[kernel]
fn diffuse(here: &f64, up: &f64, down: &f64, left: &f64, right: &f64, next: &mut f64) {
    *next = *here + RATE * (*up + *down + *left + *right - 4.0 * *here);
}

/// Enqueues one time step. The edges of `next` are left as they are.
fn step(q: &Queue, now: &Buffer<f64>, next: &mut Buffer<f64>) -> enq::Result<()> {
    let (now, mut next) = (now.matrix(POINTS, POINTS)?, next.matrix_mut(POINTS, POINTS)?);
    let inner = CELLS - 1;
    let from = |row, col| now.block(row..row + inner, col..col + inner);
    let (up, down, left, right) = (from(0, 1)?, from(2, 1)?, from(1, 0)?, from(1, 2)?);
    let mut next = next.block_mut(1..CELLS, 1..CELLS)?;
    q.launch([inner, inner], diffuse(&from(1, 1)?, &up, &down, &left, &right, &mut next))
}

/// A solution that is known: sin πx · sin 2πy, which decays as exp(−5π²t).
fn exact(time: f64) -> Vec<f64> {
    let angle = |point| PI * point as f64 / CELLS as f64;
    let decay = (-5.0 * PI * PI * time).exp();
    let at = |i| decay * angle(i % POINTS).sin() * (2.0 * angle(i / POINTS)).sin();
    (0..POINTS * POINTS).map(at).collect()
}

fn main() -> Result<()> {
    let q = Queue::new(&enq::default_device()?)?;
    let (mut now, mut next) = (q.upload(&exact(0.0))?, q.zeros(POINTS * POINTS)?);
    for _ in 0..STEPS / 10 {
        q.batch(|q| {
            for _ in 0..10 {
                step(q, &now, &mut next)?;
                std::mem::swap(&mut now, &mut next);
            }
            Ok(())
        })?;
    }
    let found = q.download(&now)?.wait()?;

    // The peak has fallen to 0.146 by now, and the scheme's own error is 6e-4.
    let time = STEPS as f64 * RATE / (CELLS * CELLS) as f64;
    for (i, (found, exact)) in found.iter().zip(exact(time)).enumerate() {
        ensure!((found - exact).abs() < 7e-4, "point {i} has {found}, not {exact}");
    }
    println!("{STEPS} steps on {} agree with the exact solution", q.device());
    println!("{}", q.batch_report());
    Ok(())
}

#[test]
fn heat_decays_as_the_exact_solution_does() -> Result<()> {
    main()
}
