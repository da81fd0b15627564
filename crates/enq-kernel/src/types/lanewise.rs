//! The methods that numbers have, and that vectors have lane by lane.
//!
//! Each group is a trait that generated code calls, with one `impl` for the numbers and one for all
//! vectors, and a set of methods that the host calls on a vector.
#![expect(missing_docs, reason = "the manual defines the functions of the traits")]
#![expect(
    non_camel_case_types,
    reason = "an operand's type is a parameter with the operand's name"
)]

use super::mixed::{IntoLanes, Takes};
use super::ops::{ComplexField, Float, Int, Number, Real, inlined};
use super::{Mask, VecN, Width};
use crate::__private::on_host;
use crate::cpu::Faults;

/// Defines a group. The numbers have the bound `$number`, whose functions these are, and the lanes of
/// the vectors have `$lane`.
///
/// - `closed` and `faulting` methods take and give the receiver's type, or take a lane for a vector.
/// - `fixed` methods take one argument of the given type, for all lanes.
/// - `tests` give a `bool` or a mask, and `counts` a `u32` or a vector of them.
/// - The three blocks are further items of the trait and of its two `impl`s.
macro_rules! lanewise {
    (
        $(#[$note:meta])*
        $name:ident: $number:ident, $lane:ident;
        closed: $($closed:ident($($operand:ident),*))*;
        faulting: $($faulting:ident)*;
        fixed: $($fixed:ident($argument:ident: $argument_type:ty))*;
        tests: $($test:ident)*;
        counts: $($count:ident)*;
        { $($declared:tt)* } { $($of_numbers:tt)* } { $($of_vectors:tt)* }
    ) => {
        $(#[$note])*
        pub trait $name: Sized {
            type Tests;
            type Lanes<U: Real>;
            $(fn $closed<$($operand),*>(a: Self $(, $operand: $operand)*) -> Self where $(Self: Takes<$operand>),*;)*
            $(fn $faulting<B>(a: Self, b: B, faults: &Faults) -> Self where Self: Takes<B>;)*
            $(fn $fixed(a: Self, $argument: $argument_type) -> Self;)*
            $(fn $test(a: Self) -> Self::Tests;)*
            $(fn $count(a: Self) -> Self::Lanes<u32>;)*
            $($declared)*
        }

        #[diagnostic::do_not_recommend]
        impl<T: $number> $name for T {
            type Tests = bool;
            type Lanes<U: Real> = U;
            $(#[inline(always)]
            fn $closed<$($operand),*>(a: T $(, $operand: $operand)*) -> T where $(T: Takes<$operand>),* {
                <T as $number>::$closed(a $(, Takes::<$operand>::take($operand))*)
            })*
            $(#[inline(always)]
            fn $faulting<B>(a: T, b: B, faults: &Faults) -> T where T: Takes<B> {
                <T as $number>::$faulting(a, T::take(b), faults)
            })*
            inlined! {
                $(fn $fixed(a: T, $argument: $argument_type) -> T = <T as $number>::$fixed(a, $argument);)*
                $(fn $test(a: T) -> bool = <T as $number>::$test(a);)*
                $(fn $count(a: T) -> u32 = <T as $number>::$count(a);)*
            }
            $($of_numbers)*
        }

        #[diagnostic::do_not_recommend]
        impl<T: $lane, W: Width> $name for VecN<T, W> {
            type Tests = Mask<W>;
            type Lanes<U: Real> = VecN<U, W>;
            $(#[inline(always)]
            fn $closed<$($operand),*>(a: Self $(, $operand: $operand)*) -> Self where $(Self: Takes<$operand>),* {
                a.$closed($($operand),*)
            })*
            $(#[inline(always)]
            fn $faulting<B>(a: Self, b: B, faults: &Faults) -> Self where Self: Takes<B> {
                let b = Self::take(b);
                Self::from_fn(#[inline(always)] |i| <T as $lane>::$faulting(a[i], b[i], faults))
            })*
            inlined! {
                $(fn $fixed(a: Self, $argument: $argument_type) -> Self = a.$fixed($argument);)*
                $(fn $test(a: Self) -> Mask<W> = a.$test();)*
                $(fn $count(a: Self) -> VecN<u32, W> = a.$count();)*
            }
            $($of_vectors)*
        }

        impl<T: $lane, W: Width> VecN<T, W> {
            $(lanewise!(@method $closed($($operand: impl IntoLanes<Self>),*) -> Self = |a| {
                $(let $operand: Self = IntoLanes::into_lanes($operand);)*
                Self::from_fn(#[inline(always)] |i| <T as $lane>::$closed(a[i] $(, $operand[i])*))
            });)*
            $(lanewise!(@method $faulting(divisor: impl IntoLanes<Self>) -> Self = |a| {
                let divisor: Self = IntoLanes::into_lanes(divisor);
                on_host(|faults| $name::$faulting(a, divisor, faults))
            });)*
            $(lanewise!(@method $fixed($argument: $argument_type) -> Self = |a| {
                Self::from_fn(#[inline(always)] |i| <T as $lane>::$fixed(a[i], $argument))
            });)*
            $(lanewise!(@method $test() -> Mask<W> = |a| Mask::from_fn(#[inline(always)] |i| <T as $lane>::$test(a[i])));)*
            $(lanewise!(@method $count() -> VecN<u32, W> = |a| VecN::from_fn(#[inline(always)] |i| <T as $lane>::$count(a[i])));)*
        }
    };
    (@method $name:ident($($argument:ident: $ty:ty),*) -> $output:ty = |$this:ident| $body:expr) => {
        #[doc = concat!("`", stringify!($name), "` of each lane.")]
        #[inline(always)]
        pub fn $name(self $(, $argument: $ty)*) -> $output {
            let $this = self;
            $body
        }
    };
}

lanewise! {
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not an integer or a float",
        note = "bound it by `Real`, `Int` or `Float`"
    )]
    RealLanes: Real, Real;
    closed: abs() signum() min(other) max(other) clamp(low, high);
    faulting: div_euclid rem_euclid;
    fixed: ;
    tests: ;
    counts: ;
    {} {} {}
}

lanewise! {
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not an integer",
        note = "cast it with `as`, or bound it by `Int`"
    )]
    IntLanes: Int, Int;
    closed: reverse_bits() swap_bytes() saturating_add(other) saturating_sub(other) mul_high(other);
    faulting: div_ceil;
    fixed: rotate_left(by: u32) rotate_right(by: u32) pow(exponent: u32);
    tests: ;
    counts: count_ones leading_zeros trailing_zeros;
    {} {} {}
}

lanewise! {
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a float",
        note = "cast it with `as`, or bound it by `Float`"
    )]
    FloatLanes: Float, Float;
    closed: floor() ceil() round() round_ties_even() trunc() fract() copysign(sign) exp2() exp_m1() log2()
        log10() ln_1p() asin() acos() atan() atan2(x) asinh() acosh() atanh() cbrt() hypot(other) erf() erfc()
        exp_approx() ln_approx() tanh_approx() recip_approx() rsqrt_approx() sqrt_approx()
        exp2_native() log2_native() recip_native();
    faulting: ;
    fixed: ;
    tests: is_sign_negative;
    counts: ;
    {
        type Word;
        fn to_bits(a: Self) -> Self::Word;
        fn sin_cos(a: Self) -> (Self, Self);
    } {
        type Word = T::Bits;
        inlined! {
            fn to_bits(a: T) -> T::Bits = Float::to_bits(a);
            fn sin_cos(a: T) -> (T, T) = Float::sin_cos(a);
        }
    } {
        type Word = VecN<T::Bits, W>;
        inlined! {
            fn to_bits(a: Self) -> Self::Word = a.to_bits();
            fn sin_cos(a: Self) -> (Self, Self) = a.sin_cos();
        }
    }
}

lanewise! {
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a float or a complex number",
        note = "cast it with `as`, or bound it by `Float` or `ComplexField`"
    )]
    Elementary: ComplexField, Float;
    closed: sqrt() recip() exp() ln() sin() cos() tan() sinh() cosh() tanh();
    faulting: ;
    fixed: powi(exponent: i32);
    tests: is_nan is_finite is_infinite;
    counts: ;
    {
        type Exponent;
        fn powf<E>(a: Self, exponent: E) -> Self where Self::Exponent: Takes<E>;
    } {
        type Exponent = T::Part;
        #[inline(always)]
        fn powf<E>(a: T, exponent: E) -> T where T::Part: Takes<E> {
            ComplexField::powf(a, Takes::take(exponent))
        }
    } {
        type Exponent = Self;
        #[inline(always)]
        fn powf<E>(a: Self, exponent: E) -> Self where Self: Takes<E> {
            a.powf(exponent)
        }
    }
}

impl<T: Float, W: Width> VecN<T, W> {
    lanewise!(@method to_bits() -> VecN<T::Bits, W> = |a| VecN::from_fn(#[inline(always)] |i| Float::to_bits(a[i])));

    lanewise!(@method powf(exponent: impl IntoLanes<Self>) -> Self = |a| {
        let exponent: Self = IntoLanes::into_lanes(exponent);
        Self::from_fn(#[inline(always)] |i| Float::powf(a[i], exponent[i]))
    });

    lanewise!(@method sin_cos() -> (Self, Self) = |a| {
        let (mut sin, mut cos) = (a, a);
        for i in 0..W::LANES {
            (sin[i], cos[i]) = Float::sin_cos(a[i]);
        }
        (sin, cos)
    });

    /// The vector of floats that have these bits.
    #[inline(always)]
    pub fn from_bits(bits: VecN<T::Bits, W>) -> Self {
        Self::from_fn(
            #[inline(always)]
            |i| <T as Float>::from_bits(bits[i]),
        )
    }
}

impl<T: Real, W: Width> VecN<T, W> {
    lanewise!(@method mul_add(factor: impl IntoLanes<Self>, term: impl IntoLanes<Self>) -> Self = |a| {
        Number::mul_add(a, IntoLanes::into_lanes(factor), IntoLanes::into_lanes(term))
    });
}
