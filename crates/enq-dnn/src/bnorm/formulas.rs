//! The arithmetic, once for the CPU and the GPUs.

use bytemuck::NoUninit;
use enq_kernel::prelude::*;

/// The scalars of a pass.
#[derive(Clone, Copy, Debug, KernelType, NoUninit)]
#[repr(C)]
pub(super) struct Scalars {
    /// The elements of a channel, without padding.
    pub(super) count: f64,
    pub(super) epsilon: f32,
    /// The weight of this batch in the running averages.
    pub(super) momentum: f32,
}

/// The mean and the variance, from the sums of `x − pivot` and of its square. The pivot is one of
/// the values, so the subtraction loses no more than a factor of the count.
#[device_fn]
pub(super) fn statistics(pivot: f32, sum: f64, squares: f64, scalars: Scalars) -> (f64, f64) {
    let offset = sum / scalars.count;
    let variance = squares / scalars.count - offset * offset;
    (pivot as f64 + offset, if variance < 0.0 { 0.0 } else { variance })
}

/// The running mean and variance after this batch. That variance is the unbiased one.
#[device_fn]
pub(super) fn running(old: (f32, f32), mean: f64, variance: f64, scalars: Scalars) -> (f32, f32) {
    let weight = scalars.momentum as f64;
    let unbiased = variance * scalars.count / (scalars.count - 1.0).max(1.0);
    (
        ((1.0 - weight) * old.0 as f64 + weight * mean) as f32,
        ((1.0 - weight) * old.1 as f64 + weight * unbiased) as f32,
    )
}

#[device_fn]
pub(super) fn inverse_deviation(variance: f64, scalars: Scalars) -> f64 {
    1.0 / (variance + scalars.epsilon as f64).sqrt()
}

/// What [`normalized`] takes. The bias makes up for the rounding of the mean.
#[device_fn]
pub(super) fn coefficients(mean: f64, inverse: f64, scale: f32, shift: f32) -> [f32; 4] {
    let (centre, gain) = (mean as f32, scale as f64 * inverse);
    let rounding = mean - centre as f64;
    let bias = if rounding == 0.0 { shift } else { (shift as f64 - rounding * gain) as f32 };
    [centre, gain as f32, bias, 0.0]
}

/// The centre is subtracted first: folded into the bias, a large mean would cancel.
#[device_fn]
pub(super) fn normalized(x: f32, centre: f32, gain: f32, bias: f32) -> f32 {
    (x - centre).mul_add(gain, bias)
}

/// NaN stays NaN, and −∞ with no slope gives 0.
#[device_fn]
pub(super) fn rectified(y: f32, slope: f32) -> f32 {
    let negative = if slope == 0.0 { 0.0 } else { slope * y };
    if y < 0.0 { negative } else { y }
}

/// What [`input_gradient`] takes, from the gradients of the shift and the scale.
#[device_fn]
pub(super) fn gradient_coefficients(
    mean: f32,
    inverse: f64,
    scale: f32,
    of_shift: f64,
    of_scale: f64,
    scalars: Scalars,
) -> [f32; 4] {
    let (bias, tilt) = (of_shift / scalars.count, of_scale * inverse / scalars.count);
    [mean, (scale as f64 * inverse) as f32, bias as f32, tilt as f32]
}

#[device_fn]
pub(super) fn input_gradient(x: f32, dy: f32, centre: f32, gain: f32, bias: f32, tilt: f32) -> f32 {
    gain * (centre - x).mul_add(tilt, dy - bias)
}

/// A channel's element of a vector that may be left out.
#[device_fn]
pub(super) fn or_else(vector: &[f32], channel: usize, absent: f32) -> f32 {
    if vector.is_empty() { absent } else { vector[channel] }
}
