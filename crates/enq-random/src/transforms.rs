//! From random bits to numbers. Each function takes 64 bits, and a type of 32 bits uses only the low half.

use std::f64::consts::{FRAC_PI_4, LN_2};

use enq_core::Element;
use enq_kernel::prelude::*;

/// The floats that distributions give: `f32` and `f64`.
pub trait RandomFloat: Float + Element + Into<f64> + sealed::Sealed {}

impl RandomFloat for f32 {}
impl RandomFloat for f64 {}

mod sealed {
    pub trait Sealed {
        /// The greatest float that is less.
        fn below(self) -> Self;
    }

    impl Sealed for f32 {
        fn below(self) -> Self {
            self.next_down()
        }
    }

    impl Sealed for f64 {
        fn below(self) -> Self {
            self.next_down()
        }
    }
}

/// Whether a value of `T` takes two words.
pub(crate) const fn is_wide<T>() -> bool {
    size_of::<T>() > 4
}

/// 2⁻ⁿ.
const fn half_to_the(n: u32) -> f64 {
    1.0 / (1_u128 << n) as f64
}

/// A multiple of 2⁻²⁴, or of 2⁻⁵³, in `[0, 1)`.
#[device_fn]
pub(crate) fn unit<T: Float>(bits: u64) -> T {
    if const { is_wide::<T>() } {
        (bits >> 11) as T * const { half_to_the(53) } as T
    } else {
        (bits as u32 >> 8) as i32 as T * const { half_to_the(24) } as T
    }
}

/// A number in `(0, 1]`. It uses every bit near 0, where the tails of distributions come from.
#[device_fn]
pub(crate) fn positive_unit<T: Float>(bits: u64) -> T {
    if const { is_wide::<T>() } {
        (bits as T).mul_add(const { half_to_the(64) } as T, const { half_to_the(65) } as T)
    } else {
        (bits as u32 as T).mul_add(const { half_to_the(32) } as T, const { half_to_the(33) } as T)
    }
}

/// An exponential value with the rate 1.
#[device_fn]
pub(crate) fn standard_exponential<T: Float>(bits: u64) -> T {
    T::ZERO - positive_unit::<T>(bits).ln()
}

/// Lemire's method: a number below `span`, and the rest of the product. The number has no bias if
/// each draw is rejected whose rest is less than [`rejected_below`].
#[device_fn]
pub(crate) fn scale_down<T: Int>(bits: u64, span: u64) -> (u64, u64) {
    if const { is_wide::<T>() } {
        (bits.mul_high(span), bits.wrapping_mul(span))
    } else {
        let product = bits as u32 as u64 * span as u32 as u64;
        (product >> 32, product as u32 as u64)
    }
}

/// 2³², or 2⁶⁴, modulo `span`.
#[device_fn]
pub(crate) fn rejected_below<T: Int>(span: u64) -> u64 {
    if const { is_wide::<T>() } {
        span.wrapping_neg() % span.max(1)
    } else {
        ((span as u32).wrapping_neg() % (span as u32).max(1)) as u64
    }
}

/// Two independent standard normal values, by the Box–Muller transform.
#[device_fn]
pub(crate) fn box_muller<T: Float>(radius_bits: u64, angle_bits: u64) -> (T, T) {
    // This logarithm has no branch, so a GPU's compiler shares it between the two elements of a pair.
    // Near 1 its error is absolute, and may have either sign.
    let exponent = positive_unit::<T>(radius_bits).log2_native().abs();
    let radius = (exponent * const { 2.0 * LN_2 } as T).sqrt_approx();
    // The top two bits choose a quarter of the circle, so that the angle needs no reduction.
    let (top, angle) = if const { is_wide::<T>() } {
        let step = const { FRAC_PI_4 * half_to_the(63) } as T;
        ((angle_bits >> 32) as u32, (angle_bits << 2) as i64 as T * step)
    } else {
        let step = const { FRAC_PI_4 * half_to_the(31) } as T;
        (angle_bits as u32, ((angle_bits as u32) << 2) as i32 as T * step)
    };
    let square = angle * angle;
    let (cos, sin) = (series::<T, 0>(square), angle * series::<T, 1>(square));
    let radius = if top >> 31 == 0 { radius } else { -radius };
    let (x, y) = if top & 1 << 30 == 0 { (cos, sin) } else { (sin, cos) };
    (radius * x, radius * y)
}

/// Taylor's series of `cos x` if `ODD` is 0, and of `sin x / x` if it is 1, for `|x| ≤ π/4`.
#[device_fn]
fn series<T: Float, const ODD: u32>(square: T) -> T {
    let mut sum = const { taylor(8 + ODD) } as T;
    if const { is_wide::<T>() } {
        let mut tail = const { taylor(16 + ODD) } as T;
        tail = tail.mul_add(square, const { taylor(14 + ODD) } as T);
        tail = tail.mul_add(square, const { taylor(12 + ODD) } as T);
        tail = tail.mul_add(square, const { taylor(10 + ODD) } as T);
        sum = tail.mul_add(square, sum);
    }
    sum = sum.mul_add(square, const { taylor(6 + ODD) } as T);
    sum = sum.mul_add(square, const { taylor(4 + ODD) } as T);
    sum = sum.mul_add(square, const { taylor(2 + ODD) } as T);
    sum.mul_add(square, T::ONE)
}

/// The coefficient of this power in the series of `cos x + sin x`.
const fn taylor(power: u32) -> f64 {
    if power < 2 { 1.0 } else { -taylor(power - 2) / (power * (power - 1)) as f64 }
}

/// `ln k!` for a whole `k ≥ 0`, with an absolute error below 10⁻⁹ apart from rounding.
#[device_fn]
pub(crate) fn ln_factorial(k: f64) -> f64 {
    // Stirling's series is accurate from 8 on, so a smaller argument is moved up by 8.
    let (mut x, mut moved) = (k + 1.0, 1.0_f64);
    if x < 8.0 {
        #[unroll]
        for _ in 0..8 {
            moved *= x;
            x += 1.0;
        }
    }
    let (inverse, root_of_tau) = (1.0 / x, 2.506_628_274_631_000_5_f64);
    let square = inverse * inverse;
    let correction = inverse * (1.0 / 12.0 - square * (1.0 / 360.0 - square / 1260.0));
    (x - 0.5) * x.ln() - x + correction + (root_of_tau / moved).ln()
}
