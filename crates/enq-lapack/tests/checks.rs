//! This crate's checks, on every device that needs no GPU.

use enq_runner::{Sample, on_fake_gpus, on_the_host, take};

fn main() -> std::process::ExitCode {
    let mut cases = enq_lapack::checks::cases();
    enq_runner::main([
        on_the_host(cases.clone()),
        // Every other routine needs a vendor's library on a GPU.
        on_fake_gpus(
            take(
                &mut cases,
                &[
                    "lapack/a-norm-",
                    "lapack/spectra-need-no-library-",
                    "lapack/small-factors-need-no-library-",
                ],
            ),
            Sample::All,
        ),
        #[cfg(any(feature = "cuda", feature = "hip"))]
        on_fake_gpus(enq_lapack::checks::own_kernels::CASES.into(), Sample::All),
    ])
}
