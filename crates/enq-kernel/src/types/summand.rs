//! The type in which a reduction adds or multiplies each kind of number.

use num_complex::Complex;

use super::ops::{self, Float, Number, Real, inlined};
use super::{VecN, Width};

/// A number that a `Reducer` can sum.
pub trait Summand: Sized {
    /// `f32` for a 16-bit float, and otherwise the type itself.
    type Total: Number;
    /// Whether every order of a sum or a product gives the same bits.
    const SUMS_EXACTLY: bool;
    /// Exact.
    fn to_total(value: Self) -> Self::Total;
    /// Rounds to the nearest.
    fn from_total(total: Self::Total) -> Self;
}

macro_rules! summands {
    ($($is_exact:expr, $total:ty, $convert:path: $([$($generic:tt)*] $ty:ty),*;)*) => {$($(
        impl<$($generic)*> Summand for $ty {
            type Total = $total;
            const SUMS_EXACTLY: bool = $is_exact;
            inlined! {
                fn to_total(value: Self) -> $total = $convert(value);
                fn from_total(total: $total) -> Self = $convert(total);
            }
        }
    )*)*};
}

summands! {
    true, Self, ops::value: [] i8, [] i16, [] i32, [] i64, [] isize, [] u8, [] u16, [] u32, [] u64, [] usize;
    false, Self, ops::value: [] f32, [] f64, [T: Float] Complex<T>;
    T::SUMS_EXACTLY, Self, ops::value: [T: Real, W: Width] VecN<T, W>;
}

#[cfg(feature = "f16")]
summands!(false, f32, ops::cast: [] half::f16, [] half::bf16;);
