//! Trigonometric functions and their inverses, in single precision.

use std::f32::consts::FRAC_PI_2;

use crate::fits;
use crate::real::Real;

/// `π/2 - FRAC_PI_2`.
const FRAC_PI_2_LOW: f32 = -4.371139e-8;

#[inline(always)]
pub(crate) fn sin(x: f32) -> f32 {
    let (quadrant, sin, cos) = reduce(x);
    rotate(quadrant, sin, cos)
}

#[inline(always)]
pub(crate) fn cos(x: f32) -> f32 {
    let (quadrant, sin, cos) = reduce(x);
    rotate(quadrant.wrapping_add(1), sin, cos)
}

/// [`sin`](crate::f32::sin) and [`cos`](crate::f32::cos) of `x` radians, from one reduction of the angle.
#[inline(always)]
pub fn sin_cos(x: f32) -> (f32, f32) {
    let (quadrant, sin, cos) = reduce(x);
    (rotate(quadrant, sin, cos), rotate(quadrant.wrapping_add(1), sin, cos))
}

#[inline(always)]
pub(crate) fn tan(x: f32) -> f32 {
    let (quadrant, sin, cos) = reduce(x);
    let (above, below) = if quadrant & 1 == 0 { (sin, cos) } else { (-cos, sin) };
    (above / below) as f32
}

/// The sine of an angle that is `quadrant` right angles past the one with this sine and cosine.
#[inline(always)]
fn rotate(quadrant: u64, sin: f64, cos: f64) -> f32 {
    let value = if quadrant & 1 == 0 { sin } else { cos };
    f64::from_bits(value.to_bits() ^ ((quadrant & 2) << 62)) as f32
}

/// The nearest number of right angles in `x`, modulo 4, and the sine and cosine of the rest.
#[inline(always)]
fn reduce(x: f32) -> (u64, f64, f64) {
    // 2/π as a sum of two. From 2^k up, x is a multiple of 2^(k - 23), so the bits of 2/π worth
    // 2^(25 - k) and more add only whole turns. Leaving them out keeps the product below 2^46.
    const WINDOWS: [(u64, f64, f64); 4] = [
        (46, 2.0449648759307553e-7, 6.074026489649846e-24),
        (67, 1.4504564269239186e-14, -5.321602079519459e-31),
        (88, 1.0760572810738749e-19, -1.690193447800753e-36),
        (109, 2.52682603558315e-26, -1.3190424939343312e-42),
    ];
    let x = f64::from(x);
    // The first part is rounded down, because a negative second part would lose the sign of -0.
    let (mut high, mut low) = (std::f64::consts::FRAC_2_PI.next_down(), 7.166494911215068e-17);
    for &(k, window_high, window_low) in &WINDOWS {
        if x.abs() >= f64::from_bits((k + 1023) << 52) {
            (high, low) = (window_high, window_low);
        }
    }
    let rounded = x.fma(high, f64::ROUNDER);
    let r = x.fma(low, x.fma(high, -(rounded - f64::ROUNDER)));
    let z = r * r;
    (rounded.to_bits(), r * z.poly(fits::SIN), z.poly(fits::COS).fma(z, 1.0))
}

#[inline(always)]
pub(crate) fn asin(x: f32) -> f32 {
    let (folded, s, tail) = fold(x.abs());
    (if folded { right_angles(1.0, -2.0, s, tail) } else { s + tail }).signed_as(x)
}

#[inline(always)]
pub(crate) fn acos(x: f32) -> f32 {
    let (folded, s, tail) = fold(x.abs());
    let sign = 1.0.signed_as(x);
    let (count, factor) = if folded { (1.0 - sign, 2.0 * sign) } else { (1.0, -sign) };
    right_angles(count, factor, s, tail)
}

/// `(folded, s, asin(s) - s)`. Up to 1/2, `s` is `a`; beyond, `asin(a) = π/2 - 2·asin(s)`.
#[inline(always)]
fn fold(a: f32) -> (bool, f32, f32) {
    let folded = a > 0.5;
    let z = if folded { a.fma(-0.5, 0.5) } else { a * a };
    let s = if folded { z.sqrt() } else { a };
    (folded, s, s * z * z.poly(fits::ASIN))
}

#[inline(always)]
pub(crate) fn atan(x: f32) -> f32 {
    let a = x.abs();
    let q = if a > 1.0 { 1.0 / a } else { a };
    let (count, factor) = if a > 1.0 { (1.0, -1.0) } else { (0.0, 1.0) };
    right_angles(count, factor, q, atan_tail(q)).signed_as(x)
}

#[inline(always)]
pub(crate) fn atan2(y: f32, x: f32) -> f32 {
    let steep = y.abs() > x.abs();
    let (small, large) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // 0/0 counts as 0, and ∞/∞ as 1.
    let tie = if large == 0.0 { 0.0 } else { 1.0 };
    let q = if small == large { tie } else { small / large };
    let sign = 1.0.signed_as(x);
    let (count, factor) = if steep { (1.0, -sign) } else { (1.0 - sign, sign) };
    right_angles(count, factor, q, atan_tail(q)).signed_as(y)
}

/// `atan(q) - q` for `0 ≤ q ≤ 1`.
#[inline(always)]
fn atan_tail(q: f32) -> f32 {
    let z = q * q;
    q * z * z.poly(fits::ATAN)
}

/// `count·π/2 + factor·(head + tail)`.
#[inline(always)]
fn right_angles(count: f32, factor: f32, head: f32, tail: f32) -> f32 {
    count.fma(FRAC_PI_2, factor.fma(head, factor.fma(tail, count * FRAC_PI_2_LOW)))
}
