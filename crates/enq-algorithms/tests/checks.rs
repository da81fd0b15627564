//! This crate's checks, on every device that needs no GPU.

use enq_runner::{Sample, on_fake_gpus, on_the_host};

fn main() -> std::process::ExitCode {
    let cases = enq_algorithms::checks::cases();
    enq_runner::main([on_the_host(cases.clone()), on_fake_gpus(cases, Sample::OneIn(2))])
}
