//! Kernels for well-known problems. Each runs on the default device, and is checked against plain
//! Rust. The benchmarks time the same kernels.
//!
//! ```text
//! cargo run -p enq --example kernels
//! ENQ_DEVICE=cpu cargo run -p enq --example kernels -- scan
//! ```

use anyhow::{Context, Result, ensure};
use enq::prelude::*;

mod attention;
mod histogram;
mod matmul;
mod mma_gemm;
mod nbody;
mod persistent;
mod reduce;
mod saxpy;
mod scan;
mod stencil;

type Example = fn(&Queue) -> Result<()>;

const EXAMPLES: [(&str, Example); 10] = [
    ("saxpy", saxpy::example),
    ("reduce", reduce::example),
    ("stencil", stencil::example),
    ("matmul", matmul::example),
    ("mma-gemm", mma_gemm::example),
    ("attention", attention::example),
    ("nbody", nbody::example),
    ("histogram", histogram::example),
    ("scan", scan::example),
    ("persistent", persistent::example),
];

fn main() -> Result<()> {
    let (names, chosen) = (EXAMPLES.map(|(name, _)| name), std::env::args().nth(1));
    let is_chosen = |name: &str| chosen.as_ref().is_none_or(|chosen| chosen == name);
    ensure!(names.into_iter().any(is_chosen), "the examples are {}", names.join(", "));
    run(&enq::default_device()?, is_chosen)
}

fn run(device: &Device, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
    let groups = device.info().progress.strongest(ExecutionScope::WorkGroup, ExecutionScope::Root);
    for (name, example) in EXAMPLES.into_iter().filter(|(name, _)| is_chosen(name)) {
        if name == "scan" && groups < Some(Guarantee::Parallel) {
            println!("{name}: not run: it needs parallel work-groups, which {device} lacks");
            continue;
        }
        example(&Queue::new(device)?).context(name)?;
        println!("{name}: {device} agrees with plain Rust");
    }
    Ok(())
}

#[test]
fn every_kernel_agrees_with_plain_rust() -> Result<()> {
    let device = match enq::default_device() {
        Err(reason) if !cfg!(feature = "cpu") => {
            println!("skipped: kernels: no GPU: {reason}");
            return Ok(());
        }
        device => device?,
    };
    run(&device, |_| true)
}
