//! One backend crate and one operator crate, chosen at compile time. Nothing here uses the facade,
//! so a program like this builds neither LAPACK nor the other backend. Its manifest has:
//!
//! ```toml
//! [features]
//! cpu = ["dep:enq-cpu", "enq-blas/cpu"]
//! cuda = ["dep:enq-cuda", "enq-blas/cuda"]
//!
//! [dependencies]
//! anyhow = "1"
//! enq-blas = { version = "0.1", default-features = false }
//! enq-cpu = { version = "0.1", optional = true }
//! enq-cuda = { version = "0.1", optional = true }
//! ```
//!
//! ```text
//! cargo run -p enq --example one_backend --no-default-features --features cpu
//! cargo run -p enq --example one_backend --no-default-features --features cuda,cuda-13
//! ```

#[cfg(feature = "cpu")]
use enq_cpu::{device as open, prelude::*};
#[cfg(all(feature = "cuda", not(feature = "cpu")))]
use enq_cuda::prelude::*;

#[cfg(all(feature = "cuda", not(feature = "cpu")))]
fn open() -> enq_cuda::Result<Device> {
    enq_cuda::device(0)
}

#[cfg(any(feature = "cpu", feature = "cuda"))]
fn main() -> anyhow::Result<()> {
    let device = open()?;
    println!("on {device}, the length is {}", length_of_sum(&device)?);
    Ok(())
}

#[cfg(not(any(feature = "cpu", feature = "cuda")))]
fn main() -> anyhow::Result<()> {
    anyhow::bail!("build this with the feature `cpu` or `cuda`")
}

/// ‖2·x + y‖₂, with one wait.
#[cfg(any(feature = "cpu", feature = "cuda"))]
fn length_of_sum(device: &Device) -> anyhow::Result<f32> {
    let q = Queue::new(device)?;
    let x = q.upload(&[1.0_f32, 1.0, 2.0])?;
    let mut y = q.upload(&[0.0, 1.0, 2.0])?;
    let mut length = q.zeros(1)?;

    enq_blas::axpy(&q, 2.0, &x, &mut y)?;
    enq_blas::nrm2(&q, &y, &mut length)?;
    Ok(q.download(&length)?.wait()?[0])
}

#[cfg(any(feature = "cpu", feature = "cuda"))]
#[test]
fn a_backend_crate_and_an_operator_crate_work_without_the_facade() -> anyhow::Result<()> {
    match open() {
        Err(reason) if !cfg!(feature = "cpu") => println!("skipped: one_backend: no GPU: {reason}"),
        // The sum is (2, 3, 6).
        device => assert!((length_of_sum(&device?)? - 7.0).abs() < 1e-5),
    }
    Ok(())
}
