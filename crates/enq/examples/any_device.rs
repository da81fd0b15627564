//! The facade, with the device chosen at run time: one binary for every machine.
//!
//! ```text
//! cargo run -p enq --example any_device
//! ENQ_DEVICE=cpu cargo run -p enq --example any_device
//! ```

use anyhow::Result;
use enq::blas::Op;
use enq::prelude::*;

fn main() -> Result<()> {
    let device = enq::default_device()?;
    println!("on {device}, x = {:?}", solve(&device)?);
    Ok(())
}

/// Solves a system of three equations.
fn solve(device: &Device) -> Result<Vec<f64>> {
    let q = Queue::new(device)?;
    let columns = [[2.0, 4.0, -2.0], [1.0, -6.0, 7.0], [1.0, 0.0, 2.0]];
    let mut a = q.upload(columns.as_flattened())?;
    let mut b = q.upload(&[7.0, -8.0, 18.0])?;

    let lu = lapack::getrf(&q, &mut a.matrix_mut(3, 3)?)?;
    lapack::getrs(&q, Op::NoTrans, &a.matrix(3, 3)?, lu.pivots(), &mut b.matrix_mut(3, 1)?)?;
    let x = q.download(&b)?;

    // Nothing has blocked so far.
    lu.status().wait()?;
    Ok(x.wait()?)
}

#[test]
fn the_facade_solves_on_the_device_that_it_finds() -> Result<()> {
    let device = match enq::default_device() {
        Err(reason) if !cfg!(feature = "cpu") => {
            println!("skipped: any_device: no GPU: {reason}");
            return Ok(());
        }
        device => device?,
    };
    let x = solve(&device)?;
    assert!([1.0, 2.0, 3.0].iter().enumerate().all(|(i, e)| (x[i] - e).abs() < 1e-14), "{x:?}");
    Ok(())
}
