//! The formulas of complex numbers, written once over a [`Term`].
//!
//! The CPU evaluates them on numbers, and the emitter on names in C++, so both do the same operations
//! in the same order. The arithmetic is that of `num-complex`, bit for bit. Nothing branches: a formula
//! computes each case and chooses, which lets the CPU vectorise it.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

/// A real number, or something that stands for one.
pub(crate) trait Term:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The result of a comparison.
    type Test: Copy
        + BitAnd<Output = Self::Test>
        + BitOr<Output = Self::Test>
        + Not<Output = Self::Test>;

    /// `value`, in the precision of `self`.
    fn constant(self, value: f32) -> Self;
    fn choose(test: Self::Test, then: Self, otherwise: Self) -> Self;
    fn less(self, other: Self) -> Self::Test;
    fn equals(self, other: Self) -> Self::Test;
    fn sin_cos(self) -> (Self, Self);
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    fn tan(self) -> Self;
    fn sinh(self) -> Self;
    fn cosh(self) -> Self;
    fn hypot(self, other: Self) -> Self;
    fn atan2(self, x: Self) -> Self;
    fn powf(self, exponent: Self) -> Self;
    fn copysign(self, sign: Self) -> Self;
}

/// The real and the imaginary part.
pub(crate) type Parts<R> = [R; 2];

macro_rules! formulas {
    ($($(#[$doc:meta])* fn $name:ident($($arguments:tt)*) -> $output:ty $body:block)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name<R: Term>($($arguments)*) -> $output $body
    )*};
}

formulas! {
    fn add([a, b]: Parts<R>, [c, d]: Parts<R>) -> Parts<R> { [a + c, b + d] }
    fn sub([a, b]: Parts<R>, [c, d]: Parts<R>) -> Parts<R> { [a - c, b - d] }
    fn mul([a, b]: Parts<R>, [c, d]: Parts<R>) -> Parts<R> { [a * c - b * d, a * d + b * c] }
    fn div([a, b]: Parts<R>, [c, d]: Parts<R>) -> Parts<R> {
        unscale([a * c + b * d, b * c - a * d], norm_sqr([c, d]))
    }
    fn neg([a, b]: Parts<R>) -> Parts<R> { [-a, -b] }
    fn conj([a, b]: Parts<R>) -> Parts<R> { [a, -b] }
    fn inv(z: Parts<R>) -> Parts<R> { unscale(conj(z), norm_sqr(z)) }

    // A real operand has no imaginary zero, which would turn an infinite part into NaN.
    fn add_real([a, b]: Parts<R>, x: R) -> Parts<R> { [a + x, b] }
    fn sub_real([a, b]: Parts<R>, x: R) -> Parts<R> { [a - x, b] }
    fn scale([a, b]: Parts<R>, x: R) -> Parts<R> { [a * x, b * x] }
    fn unscale([a, b]: Parts<R>, x: R) -> Parts<R> { [a / x, b / x] }
    fn real_sub(x: R, [a, b]: Parts<R>) -> Parts<R> { [x - a, x.constant(0.0) - b] }
    fn real_div(x: R, z: Parts<R>) -> Parts<R> {
        let [a, b] = unscale(scale(z, x), norm_sqr(z));
        [a, x.constant(0.0) - b]
    }

    fn norm([a, b]: Parts<R>) -> R { a.hypot(b) }
    fn norm_sqr([a, b]: Parts<R>) -> R { a * a + b * b }
    fn l1_norm([a, b]: Parts<R>) -> R { a.abs() + b.abs() }
    fn arg([a, b]: Parts<R>) -> R { b.atan2(a) }

    fn is_nan([a, b]: Parts<R>) -> R::Test { !(a.equals(a) & b.equals(b)) }
    fn is_finite([a, b]: Parts<R>) -> R::Test { is_finite_part(a) & is_finite_part(b) }
    fn is_infinite(z: Parts<R>) -> R::Test { !(is_nan(z) | is_finite(z)) }

    fn cis(angle: R) -> Parts<R> {
        let (sin, cos) = angle.sin_cos();
        [cos, sin]
    }

    fn from_polar(radius: R, angle: R) -> Parts<R> { scale(cis(angle), radius) }

    fn exp([a, b]: Parts<R>) -> Parts<R> {
        let (radius, zero) = (a.exp(), a.constant(0.0));
        let [re, im] = from_polar(radius, b);
        // With an infinite real part the modulus is known, even if the angle is not.
        let has_no_angle = is_infinite_part(a) & !is_finite_part(b);
        let im = R::choose(has_no_angle & a.less(zero), zero, im);
        [R::choose(has_no_angle, radius, re), R::choose(b.equals(zero), b, im)]
    }

    fn ln(z: Parts<R>) -> Parts<R> { [norm(z).ln(), arg(z)] }

    fn powf(z: Parts<R>, exponent: R) -> Parts<R> {
        let [re, im] = from_polar(norm(z).powf(exponent), arg(z) * exponent);
        let (zero, one) = (exponent.constant(0.0), exponent.constant(1.0));
        let is_one = exponent.equals(zero);
        [R::choose(is_one, one, re), R::choose(is_one, zero, im)]
    }

    /// The larger part of the root is √((|re| + |z|) / 2), where nothing cancels. A power of 4 keeps
    /// that sum from overflowing, and from losing the digits of subnormal parts.
    fn sqrt([a, b]: Parts<R>) -> Parts<R> {
        const ROOT_OF_LIFT: f32 = (1 << 30) as f32;
        let number = |value| a.constant(value);
        let is_small = l1_norm([a, b]).less(number(1.0));
        let root_of_factor = R::choose(is_small, number(ROOT_OF_LIFT), number(0.5));
        let [x, y] = scale([a, b], root_of_factor * root_of_factor);
        let larger = ((x.abs() + x.hypot(y)) * number(0.5)).sqrt() / root_of_factor;
        let smaller = R::choose(larger.equals(number(0.0)), larger, b.abs() / (larger + larger));
        let is_left = a.less(number(0.0));
        let [re, im] = [R::choose(is_left, smaller, larger), R::choose(is_left, larger, smaller)];
        let is_far = is_infinite_part(b);
        [R::choose(is_far, b.abs(), re), R::choose(is_far, b, im.copysign(b))]
    }

    fn sinh([a, b]: Parts<R>) -> Parts<R> {
        let (sin, cos) = b.sin_cos();
        [a.sinh() * cos, a.cosh() * sin]
    }

    fn cosh([a, b]: Parts<R>) -> Parts<R> {
        let (sin, cos) = b.sin_cos();
        [a.cosh() * cos, a.sinh() * sin]
    }

    /// Kahan's form, in which nothing cancels. Far from the imaginary axis its squares would overflow,
    /// and the result is ±1 but for a tiny imaginary part.
    fn tanh([a, b]: Parts<R>) -> Parts<R> {
        let (one, tan, sinh) = (a.constant(1.0), b.tan(), a.sinh());
        let (sec_sqr, sinh_sqr) = (one + tan * tan, sinh * sinh);
        let near = [sec_sqr * sinh * (one + sinh_sqr).sqrt(), tan];
        let [re, im] = unscale(near, one + sec_sqr * sinh_sqr);
        let tiny = a.constant(4.0) * tan / sec_sqr * (a.constant(-2.0) * a.abs()).exp();
        let is_far = a.constant(20.0).less(a.abs());
        [R::choose(is_far, one.copysign(a), re), R::choose(is_far, tiny, im)]
    }

    // Each is its hyperbolic twin, a quarter of a turn on.
    fn sin(z: Parts<R>) -> Parts<R> { over_i(sinh(times_i(z))) }
    fn cos(z: Parts<R>) -> Parts<R> { cosh(times_i(z)) }
    fn tan(z: Parts<R>) -> Parts<R> { over_i(tanh(times_i(z))) }

    fn times_i([a, b]: Parts<R>) -> Parts<R> { [-b, a] }
    fn over_i([a, b]: Parts<R>) -> Parts<R> { [b, -a] }
    fn is_finite_part(x: R) -> R::Test { x.abs().less(x.constant(f32::INFINITY)) }
    fn is_infinite_part(x: R) -> R::Test { x.abs().equals(x.constant(f32::INFINITY)) }
}
