//! The conformance cases that are about kernels, on fake devices that compile and run their C++.

use enq_runner::{Sample, on_fake_gpus, take};

/// It has over two hundred million work-items.
const SLOW: &str = "kernel/a-range-of-70000-groups-on-any-axis-is-covered";

fn main() -> std::process::ExitCode {
    let mut cases =
        take(&mut enq_conformance::cases(), &["kernel/", "batch/", "fusion/", "progress/"]);
    enq_runner::main([
        on_fake_gpus(take(&mut cases, &[SLOW]), Sample::None),
        on_fake_gpus(take(&mut cases, &["kernel/", "fusion/", "generated"]), Sample::All),
        on_fake_gpus(cases, Sample::OneIn(4)),
    ])
}
