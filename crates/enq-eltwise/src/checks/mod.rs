//! The checks of this crate, for any device. Each function is compared with its textbook formula in `f64`.

mod accuracy;
mod calls;
mod layouts;
mod number;
mod outputs;
mod reference;
mod types;

use enq_conformance::Case;

// The benchmarks include `reference.rs` too, so it takes these names from its parent.
use crate::{Alg, Function};

/// The cases that `enq check eltwise/` runs.
pub fn cases() -> Vec<Case> {
    vec![
        Case::new("eltwise/every-f16-is-within-an-ulp", accuracy::every_f16),
        Case::new("eltwise/every-bf16-is-within-an-ulp", accuracy::every_bf16),
        Case::new("eltwise/f32-is-within-its-ulps", accuracy::sampled_f32),
        Case::new("eltwise/f64-is-within-its-ulps", accuracy::sampled_f64),
        Case::new("eltwise/large-arguments-give-the-limit", accuracy::limits),
        Case::new("eltwise/smooth-ramps-do-not-overflow-with-exp", accuracy::smooth_ramps),
        Case::new("eltwise/integers-round-to-even-and-saturate", types::integers),
        Case::new("eltwise/integers-keep-every-bit", types::exact_integers),
        Case::new("eltwise/8-bit-floats-round-to-even", types::small_floats),
        Case::new("eltwise/binary-operations-keep-infinities-and-nan", types::binary_operations),
        Case::new("eltwise/the-longest-chain-rounds-only-once", types::longest_chain),
        Case::new("eltwise/random-layouts-clear-padding-and-keep-gaps", layouts::random_layouts),
        Case::new("eltwise/large-layouts-clear-padding", layouts::large_padded_layouts),
        Case::new("eltwise/large-odd-layouts-work", layouts::large_odd_layouts),
        Case::new("eltwise/any-length-and-alignment-works", layouts::lengths_and_alignments),
        Case::new("eltwise/vectors-and-matrices-are-tensors", layouts::vectors_and_matrices),
        Case::new("eltwise/no-index-wraps-at-32-bits", layouts::past_32_bits),
        Case::new("eltwise/strides-beyond-32-bits-are-not-wrapped", layouts::far_columns),
        Case::new("eltwise/bad-arguments-enqueue-nothing", calls::bad_arguments),
        Case::new("eltwise/empty-calls-succeed-in-a-batch-too", calls::empty_calls),
        Case::new("eltwise/cudnn-agrees-or-refuses", calls::cudnn),
        Case::new("eltwise/every-path-gives-the-same-bits", calls::same_bits_on_every_path),
        Case::new("eltwise/calls-fuse-with-kernels-and-are-patched", calls::fusion),
        outputs::CASE,
    ]
}
