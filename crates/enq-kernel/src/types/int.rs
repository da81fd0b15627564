//! Integers and `bool` on the CPU: arithmetic wraps, and shifts mask.

use super::kernel_type;
use super::ops::{self, Bits, Castable, Comparable, Int, Number, Real, inlined, sealed::Sealed};
use super::vector::Align16;
use crate::cpu::Faults;
use crate::ir::{Constant, Ty};

macro_rules! bit_operators {
    ($($ty:ty)*) => {$(
        impl Comparable for $ty {
            inlined!(fn equal(a: Self, b: Self) -> bool = a == b;);
        }

        impl Bits for $ty {
            inlined! {
                fn and(a: Self, b: Self) -> Self = a & b;
                fn or(a: Self, b: Self) -> Self = a | b;
                fn xor(a: Self, b: Self) -> Self = a ^ b;
                fn not(a: Self) -> Self = !a;
            }
        }
    )*};
}

bit_operators!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

impl Castable for bool {
    inlined!(fn cast<U: Real>(value: Self) -> U = U::from_u64(value.into()););
}

macro_rules! integers {
    ($($ty:ty: $from:ident $wide:ty, $double:ty, $align2:ty, $align4:ty, $align8:ty;)*) => {$(
        kernel_type!([] $ty = Ty::Int { bits: <$ty>::BITS, signed: <$ty>::MIN != 0 }, 0, |value| Constant::Bits(*value as u64));

        impl Sealed for $ty {}

        impl Castable for $ty {
            inlined!(fn cast<U: Real>(value: Self) -> U = U::$from(value as $wide););
        }

        impl Number for $ty {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            inlined! {
                fn add(a: Self, b: Self) -> Self = a.wrapping_add(b);
                fn sub(a: Self, b: Self) -> Self = a.wrapping_sub(b);
                fn mul(a: Self, b: Self) -> Self = a.wrapping_mul(b);
                fn div(a: Self, b: Self, faults: &Faults) -> Self = if b == 0 { faults.zero_divisor(0) } else { a.wrapping_div(b) };
                fn neg(a: Self) -> Self = a.wrapping_neg();
                fn mul_add(a: Self, b: Self, c: Self) -> Self = a.wrapping_mul(b).wrapping_add(c);
            }
        }

        impl Real for $ty {
            const MIN: Self = <$ty>::MIN;
            const MAX: Self = <$ty>::MAX;
            const LEAST: Self = <$ty>::MIN;
            const GREATEST: Self = <$ty>::MAX;
            type Align2 = $align2;
            type Align4 = $align4;
            type Align8 = $align8;
            inlined! {
                fn from_i64(value: i64) -> Self = value as Self;
                fn from_u64(value: u64) -> Self = value as Self;
                fn from_f32(value: f32) -> Self = value as Self;
                fn from_f64(value: f64) -> Self = value as Self;
                fn rem(a: Self, b: Self, faults: &Faults) -> Self = if b == 0 { faults.zero_divisor(0) } else { a.wrapping_rem(b) };
                fn div_euclid(a: Self, b: Self, faults: &Faults) -> Self = if b == 0 { faults.zero_divisor(0) } else { a.wrapping_div_euclid(b) };
                fn rem_euclid(a: Self, b: Self, faults: &Faults) -> Self = if b == 0 { faults.zero_divisor(0) } else { a.wrapping_rem_euclid(b) };
                fn abs(a: Self) -> Self = if ops::lt(a, 0) { a.wrapping_neg() } else { a };
                fn min(a: Self, b: Self) -> Self = Ord::min(a, b);
                fn max(a: Self, b: Self) -> Self = Ord::max(a, b);
                fn signum(a: Self) -> Self = Self::from(a > 0).wrapping_sub(Self::from(ops::lt(a, 0)));
            }
        }

        impl Int for $ty {
            inlined! {
                fn shl(a: Self, by: impl Int) -> Self = a.wrapping_shl(ops::cast(by));
                fn shr(a: Self, by: impl Int) -> Self = a.wrapping_shr(ops::cast(by));
                fn count_ones(a: Self) -> u32 = a.count_ones();
                fn leading_zeros(a: Self) -> u32 = a.leading_zeros();
                fn trailing_zeros(a: Self) -> u32 = a.trailing_zeros();
                fn reverse_bits(a: Self) -> Self = a.reverse_bits();
                fn swap_bytes(a: Self) -> Self = a.swap_bytes();
                fn rotate_left(a: Self, by: u32) -> Self = a.rotate_left(by);
                fn rotate_right(a: Self, by: u32) -> Self = a.rotate_right(by);
                fn pow(a: Self, exponent: u32) -> Self = a.wrapping_pow(exponent);
                fn saturating_add(a: Self, b: Self) -> Self = a.saturating_add(b);
                fn saturating_sub(a: Self, b: Self) -> Self = a.saturating_sub(b);
                fn mul_high(a: Self, b: Self) -> Self = ((a as $double * b as $double) >> Self::BITS) as Self;
            }
        }
    )*};
}

integers! {
    i8: from_i64 i64, i16, u16, u32, u64;
    i16: from_i64 i64, i32, u32, u64, Align16;
    i32: from_i64 i64, i64, u64, Align16, Align16;
    i64: from_i64 i64, i128, Align16, Align16, Align16;
    isize: from_i64 i64, i128, Align16, Align16, Align16;
    u8: from_u64 u64, u16, u16, u32, u64;
    u16: from_u64 u64, u32, u32, u64, Align16;
    u32: from_u64 u64, u64, u64, Align16, Align16;
    u64: from_u64 u64, u128, Align16, Align16, Align16;
    usize: from_u64 u64, u128, Align16, Align16, Align16;
}
