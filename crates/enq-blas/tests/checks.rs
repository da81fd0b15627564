//! This crate's checks, on every device that needs no GPU.

use enq_runner::{Sample, on_fake_gpus, on_the_host, take};

/// The cases that a GPU runs with enq's own kernels, and no vendor's library.
const OWN_KERNELS: [&str; 15] = [
    "blas/axpby-",
    "blas/axpy-and-copy-",
    "blas/dgmm-",
    "blas/empty-calls-",
    "blas/iamax-and-iamin-",
    "blas/imatcopy-",
    "blas/level-1-fuses-",
    "blas/nrm2-matches-",
    "blas/omatcopy-",
    "blas/omatcopy2-",
    "blas/own-products-",
    "blas/rotg-",
    "blas/rotmg-",
    "blas/the-next-kernel-reads-an-index-",
    "blas/wide-dots-",
];

/// More of them, which compile many small kernels.
const LEVEL_1: [&str; 13] = [
    "blas/a-host-scalar-",
    "blas/a-reversed-vector-",
    "blas/a-term-whose-factor-",
    "blas/asum-",
    "blas/dot-",
    "blas/norms-keep-",
    "blas/nrm2-is-right-",
    "blas/only-the-vendors-",
    "blas/results-feed-",
    "blas/rot-",
    "blas/rotm-",
    "blas/scal-",
    "blas/swap-",
];

/// Those of batches, groups and level 2, whose kernels take long to compile.
const BATCHES: [&str; 8] = [
    "blas/gemm-bias-",
    "blas/general-updates-",
    "blas/hermitian-updates-",
    "blas/items-at-",
    "blas/many-small-",
    "blas/matmul-is-",
    "blas/own-products-with-",
    "blas/unequal-items-",
];

fn main() -> std::process::ExitCode {
    let mut cases = enq_blas::checks::cases();
    let on_the_host = on_the_host(cases.clone());
    let level_1 = on_fake_gpus(take(&mut cases, &LEVEL_1), Sample::OneIn(3));
    let batches = on_fake_gpus(take(&mut cases, &BATCHES), Sample::OneIn(4));
    enq_runner::main([
        on_the_host,
        level_1,
        batches,
        on_fake_gpus(take(&mut cases, &OWN_KERNELS), Sample::All),
    ])
}
