//! The checks of this crate, for any device. Each transform is compared with a direct DFT in `f64`.

mod calls;
mod large;
mod reference;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod stand_in;
mod trial;

use enq_conformance::{Case, Target, skip};
use enq_core::{BoxError, ErrorKind, Queue};

use crate::{Complex, Fft};

/// The cases that `enq check fft/` runs.
pub fn cases() -> Vec<Case> {
    vec![
        Case::new("fft/any-length-is-the-direct-dft", trial::lengths),
        Case::new("fft/random-layouts-keep-inputs-and-gaps", trial::random_layouts),
        Case::new("fft/vectors-and-matrices-are-tensors", calls::vectors_and_matrices),
        Case::new("fft/bad-arguments-enqueue-nothing", calls::bad_arguments),
        Case::new("fft/every-path-gives-the-same-bits", calls::same_bits_on_every_path),
        Case::new("fft/a-graph-outlives-the-eviction-of-plans", calls::graphs_keep_plans),
        Case::new("fft/only-overwritten-outputs-lose-a-failure", calls::outputs),
        Case::new("fft/large-transforms-find-their-waves", large::waves),
        Case::new("fft/no-index-wraps-at-32-bits", large::past_32_bits),
    ]
}

/// The fake driver has no library, so a stand-in does the arithmetic of the trials there.
fn is_fake(q: &Queue) -> bool {
    q.device().info().architecture == "fake"
}

/// A queue on which the public calls work. Skips the case if there is none.
fn queue(target: &Target) -> Result<Queue, BoxError> {
    let q = target.queue()?;
    if is_fake(&q) {
        return Err(skip("the device has no FFT library"));
    }
    match Fft::last(1).forward_in_place(&q, &mut q.zeros::<Complex<f32>>(2)?) {
        Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => {
            Err(skip(format!("no package: {error}")))
        }
        outcome => Ok(outcome.and_then(|()| q.wait()).map(|()| q)?),
    }
}
