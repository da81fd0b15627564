//! A program that already links `cublas-sys` and `cudnn-sys` calls them between enq's kernels.
//!
//! To link, name the folders of `libcublas.so` and `libcudnn.so` in `CUBLAS_LIB_DIR` and `CUDNN_LIB_DIR`.

mod vendors;

use anyhow::{Result, ensure};
use enq_cuda::prelude::*;
use vendors::ORDER;

#[kernel]
fn scale(factor: f32, x: &mut f32) {
    *x *= factor;
}

fn main() -> Result<()> {
    let q = Queue::new(&enq_cuda::device(0)?)?;
    let wave = |step: f32| Vec::from_iter((0..ORDER * ORDER).map(|at| (step * at as f32).sin()));
    let (host_a, host_b) = (wave(0.7), wave(1.3));
    let (mut a, b) = (q.upload(&host_a)?, q.upload(&host_b)?);
    let (mut scores, mut percent) = (q.zeros(a.len())?, q.zeros(a.len())?);

    q.launch(a.len(), scale(2.0, &mut a))?;
    vendors::gemm(&q, &a, &b, &mut scores)?;
    q.launch(a.len(), scale(0.25, &mut scores))?;
    vendors::softmax(&q, &scores, &mut percent)?;
    q.launch(a.len(), scale(100.0, &mut percent))?;

    // This is the only wait.
    for (got, b) in q.download(&percent)?.wait()?.chunks(ORDER).zip(host_b.chunks(ORDER)) {
        let score =
            |row: usize| (0..ORDER).map(|k| f64::from(host_a[row + k * ORDER] * b[k])).sum::<f64>();
        let powers = Vec::from_iter((0..ORDER).map(|row| (score(row) / 2.0).exp()));
        let sum: f64 = powers.iter().sum();
        for (&got, power) in got.iter().zip(powers) {
            let want = 100.0 * power / sum;
            ensure!((f64::from(got) - want).abs() < 1e-3, "it gave {got}, not {want}");
        }
    }
    ensure!(q.stats().native_commands == 2, "they were not native commands: {:?}", q.stats());
    println!("a gemm and a softmax ran as native commands between three kernels");
    Ok(())
}
