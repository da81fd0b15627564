//! Floats on the CPU. The 16-bit ones compute in `f32`, and round after each operation.

#[cfg(feature = "f16")]
use half::{bf16, f16};

use super::kernel_type;
use super::ops::{
    Castable, Comparable, Float, Number, Real, inlined, sealed::Sealed, with_float_functions,
};
use super::vector::Align16;
use crate::cpu::Faults;
use crate::ir::{Constant, FloatKind, Ty};

/// A float, and the one that its arithmetic is done in.
trait Widen: Copy {
    type Wide;
    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
}

macro_rules! widen {
    ($($ty:ty => $wide:ty, |$a:ident| $widen:expr, $narrow:expr;)*) => {$(
        impl Widen for $ty {
            type Wide = $wide;

            #[inline(always)]
            fn widen(self) -> $wide {
                let $a = self;
                $widen
            }

            inlined!(fn narrow($a: $wide) -> Self = $narrow;);
        }
    )*};
}

#[cfg(feature = "f16")]
widen! {
    f16 => f32, |a| enq_math::f16_to_f32(a.to_bits()), f16::from_bits(enq_math::f32_to_f16(a));
    bf16 => f32, |a| enq_math::bf16_to_f32(a.to_bits()), bf16::from_bits(enq_math::f32_to_bf16(a));
}

widen! {
    f32 => f32, |a| a, a;
    f64 => f64, |a| a, a;
}

/// Picks the approximate function for `f32`, and the precise one for `f64`.
macro_rules! approximate {
    (f32, $approximate:ident, $precise:ident) => {
        enq_math::f32::$approximate
    };
    (f64, $approximate:ident, $precise:ident) => {
        enq_math::f64::$precise
    };
}

macro_rules! functions {
    ($wide:ident exact: $($exact:ident)*; math: $($math:ident)*; binary: $($binary:ident)*; approximate: $($approximate:ident $precise:ident),*;) => {
        inlined! {
            $(fn $exact(a: Self) -> Self = Self::narrow(a.widen().$exact());)*
            $(fn $math(a: Self) -> Self = Self::narrow(enq_math::$wide::$math(a.widen()));)*
            $(fn $binary(a: Self, b: Self) -> Self = Self::narrow(enq_math::$wide::$binary(a.widen(), b.widen()));)*
            $(fn $approximate(a: Self) -> Self = Self::narrow(approximate!($wide, $approximate, $precise)(a.widen()));)*
        }
    };
}

macro_rules! floats {
    ($($ty:ident: $kind:ident, $wide:ident $from:ident, $bits:ty, $zero:expr, $one:expr, $align2:ty, $align4:ty;)*) => {$(
        kernel_type!([] $ty = Ty::Float(FloatKind::$kind), $zero, |value| Constant::Bits(value.to_bits().into()));

        impl Sealed for $ty {}

        impl Comparable for $ty {
            inlined!(fn equal(a: Self, b: Self) -> bool = a.widen() == b.widen(););
        }

        impl Castable for $ty {
            inlined!(fn cast<U: Real>(value: Self) -> U = U::$from(value.widen()););
        }

        impl Number for $ty {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            inlined! {
                fn add(a: Self, b: Self) -> Self = Self::narrow(a.widen() + b.widen());
                fn sub(a: Self, b: Self) -> Self = Self::narrow(a.widen() - b.widen());
                fn mul(a: Self, b: Self) -> Self = Self::narrow(a.widen() * b.widen());
                fn div(a: Self, b: Self, _: &Faults) -> Self = Self::quotient(a, b);
                fn neg(a: Self) -> Self = -a;
                fn mul_add(a: Self, b: Self, c: Self) -> Self = Self::narrow(a.widen().mul_add(b.widen(), c.widen()));
            }
        }

        impl Real for $ty {
            const MIN: Self = <$ty>::MIN;
            const MAX: Self = <$ty>::MAX;
            const LEAST: Self = <$ty>::NEG_INFINITY;
            const GREATEST: Self = <$ty>::INFINITY;
            const IS_F32: bool = size_of::<Self>() == 4;
            type Align2 = $align2;
            type Align4 = $align4;
            type Align8 = Align16;
            inlined! {
                fn from_i64(value: i64) -> Self = Self::narrow(value as $wide);
                fn from_u64(value: u64) -> Self = Self::narrow(value as $wide);
                fn from_f32(value: f32) -> Self = Self::narrow(value as $wide);
                fn from_f64(value: f64) -> Self = Self::narrow(value as $wide);
                fn rem(a: Self, b: Self, _: &Faults) -> Self = Self::narrow(a.widen() % b.widen());
                fn div_euclid(a: Self, b: Self, _: &Faults) -> Self = Self::narrow(a.widen().div_euclid(b.widen()));
                fn rem_euclid(a: Self, b: Self, _: &Faults) -> Self = Self::narrow(a.widen().rem_euclid(b.widen()));
                fn abs(a: Self) -> Self = <$ty>::from_bits(a.to_bits() & (<$bits>::MAX >> 1));
                fn signum(a: Self) -> Self = Self::narrow(a.widen().signum());
                // As on a GPU, -0 is less than +0.
                fn min(a: Self, b: Self) -> Self =
                    if Self::equal(a, b) { <$ty>::from_bits(a.to_bits() | b.to_bits()) } else { Self::narrow(a.widen().min(b.widen())) };
                fn max(a: Self, b: Self) -> Self =
                    if Self::equal(a, b) { <$ty>::from_bits(a.to_bits() & b.to_bits()) } else { Self::narrow(a.widen().max(b.widen())) };
            }
        }

        impl Float for $ty {
            const INFINITY: Self = <$ty>::INFINITY;
            const NEG_INFINITY: Self = <$ty>::NEG_INFINITY;
            const NAN: Self = <$ty>::NAN;
            const EPSILON: Self = <$ty>::EPSILON;
            type Bits = $bits;
            type Wide = $wide;
            with_float_functions!(functions!($wide));
            inlined! {
                fn to_bits(a: Self) -> $bits = a.to_bits();
                fn from_bits(bits: $bits) -> Self = <$ty>::from_bits(bits);
                fn copysign(a: Self, sign: Self) -> Self = a.copysign(sign);
                fn is_sign_negative(a: Self) -> bool = a.is_sign_negative();
                fn rsqrt_approx(a: Self) -> Self = Self::narrow(a.widen().sqrt().recip());
                fn quotient(a: Self, b: Self) -> Self = Self::narrow(a.widen() / b.widen());
                fn sin_cos(a: Self) -> (Self, Self) = {
                    let (sin, cos) = enq_math::$wide::sin_cos(a.widen());
                    (Self::narrow(sin), Self::narrow(cos))
                };
                fn powi(a: Self, exponent: i32) -> Self = Self::narrow(power(a.widen(), exponent));
            }
        }
    )*};
}

#[cfg(feature = "f16")]
floats! {
    f16: F16, f32 from_f32, u16, f16::ZERO, f16::ONE, u32, u64;
    bf16: Bf16, f32 from_f32, u16, bf16::ZERO, bf16::ONE, u32, u64;
}

floats! {
    f32: F32, f32 from_f32, u32, 0.0, 1.0, u64, Align16;
    f64: F64, f64 from_f64, u64, 0.0, 1.0, Align16, Align16;
}

/// By squaring, with the multiplications in the order that a GPU does them.
#[inline(always)]
fn power<T: Float>(mut base: T, exponent: i32) -> T {
    let (mut result, mut rest) = (T::ONE, exponent.unsigned_abs());
    while rest > 0 {
        if rest & 1 == 1 {
            result = T::mul(result, base);
        }
        (base, rest) = (T::mul(base, base), rest >> 1);
    }
    if exponent < 0 { T::recip(result) } else { result }
}
