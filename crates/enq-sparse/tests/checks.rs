//! This crate's checks, on every device that needs no GPU.

use enq_runner::{Sample, on_fake_gpus, on_the_host, take};

fn main() -> std::process::ExitCode {
    let mut cases = enq_sparse::checks::cases();
    let on_the_host = on_the_host(cases.clone());
    take(&mut cases, &["/cusparse-"]);
    // The first list compiles few kernels for what it covers, and the second many.
    let quick = take(&mut cases, &["/spmv-fuses-", "/large-matrices-", "/a-solve-"]);
    let slow = take(&mut cases, &["/spmv-matches-", "/spmm-matches-"]);
    // Each of these compiles for 10 seconds or more.
    let solvers = take(&mut cases, &["/solvers-"]);
    enq_runner::main([
        on_the_host,
        on_fake_gpus(quick, Sample::All),
        on_fake_gpus(slow, Sample::OneIn(16)),
        on_fake_gpus(solvers, Sample::OneIn(16)),
        on_fake_gpus(cases, Sample::OneIn(6)),
    ])
}
