//! This crate's checks, on every device that needs no GPU.

use enq_runner::{Sample, on_fake_gpus, on_the_host, take};

fn main() -> std::process::ExitCode {
    let mut cases = enq_fft::checks::cases();
    let on_the_host = on_the_host(cases.clone());
    // The fake driver has no library, and only this case has a stand-in for it.
    let with_stand_in = take(&mut cases, &["random-layouts"]);
    enq_runner::main([on_the_host, on_fake_gpus(with_stand_in, Sample::All)])
}
