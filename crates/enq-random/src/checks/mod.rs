//! The checks of this crate, for any device.

mod calls;
mod fit;
mod words;

use enq_conformance::Case;

/// The cases that `enq check random/` runs.
pub fn cases() -> Vec<Case> {
    vec![
        Case::new("random/philox-gives-the-known-answers", words::known_answers),
        Case::new("random/fills-give-the-words-at-their-position", words::fills),
        Case::new("random/kernels-draw-the-words-of-their-streams", words::kernels),
        Case::new("random/no-index-wraps-at-32-bits", words::past_32_bits),
        Case::new("random/f32-distributions-fit-unless-perturbed", fit::in_f32),
        Case::new("random/f64-distributions-fit-unless-perturbed", fit::in_f64),
        Case::new("random/discrete-distributions-fit-unless-perturbed", fit::discrete),
        Case::new("random/a-generators-own-draws-fit-unless-perturbed", fit::own_draws),
        Case::new("random/neighbours-and-later-fills-are-independent", fit::independence),
        Case::new("random/a-split-fill-gives-the-same-bits", calls::splits),
        Case::new("random/extreme-parameters-stay-in-range", calls::extremes),
        Case::new("random/bad-arguments-enqueue-nothing", calls::bad_arguments),
        Case::new("random/every-path-gives-the-same-bits", calls::same_bits_on_every_path),
        Case::new("random/each-replay-draws-anew-in-one-kernel", calls::fusion),
        Case::new("random/only-overwritten-outputs-lose-a-failure", calls::outputs),
    ]
}
