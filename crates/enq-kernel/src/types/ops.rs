//! Every operator and numeric method of the language, as the CPU does it.
//!
//! The macro calls these by their full path, so that no inherent method of the same name is picked.
//! None is a method, and programs do not import them. `emit` has the GPU's twin of each.
#![expect(missing_docs, reason = "the public traits list them, and the manual defines them")]

use enq_core::Element;

use super::Owned;
pub use super::complex::ComplexField;
pub use super::lanewise::{Elementary, FloatLanes, IntLanes, RealLanes};
pub use super::mixed::{Arithmetic, Bitwise, Remainder, Shift, mul_add, wrapping};
use crate::KernelType;
use crate::cpu::Faults;

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be compared in kernel code",
    note = "compare its numbers one by one"
)]
pub trait Comparable: KernelType {
    fn equal(a: Self, b: Self) -> bool;

    /// Whether Rust's `==` on it, if it has one, is [`equal`](Self::equal).
    fn __is_by_value() -> bool {
        true
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cast in kernel code",
    note = "numbers, `bool` and enums can. For a vector, write `.cast::<T>()`"
)]
pub trait Castable: KernelType {
    fn cast<U: Real>(value: Self) -> U;
}

#[diagnostic::on_unimplemented(
    message = "kernel code has no arithmetic on `{Self}`",
    note = "dereference it, use its fields, or bound it by `Number`, `Real`, `Int` or `Float`"
)]
pub trait Number: Comparable + Element + super::summand::Summand + sealed::Sealed {
    const ZERO: Self;
    const ONE: Self;
    fn add(a: Self, b: Self) -> Self;
    fn sub(a: Self, b: Self) -> Self;
    fn mul(a: Self, b: Self) -> Self;
    fn div(a: Self, b: Self, faults: &Faults) -> Self;
    fn neg(a: Self) -> Self;
    fn mul_add(a: Self, b: Self, c: Self) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no bit operators",
    note = "integers, their vectors, masks and `bool` have"
)]
pub trait Bits: KernelType {
    fn and(a: Self, b: Self) -> Self;
    fn or(a: Self, b: Self) -> Self;
    fn xor(a: Self, b: Self) -> Self;
    fn not(a: Self) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer or a float",
    note = "bound a generic type by `Real`, `Int` or `Float`. Compare vectors with `simd_lt` and its kin, and cast one with `.cast::<T>()`"
)]
pub trait Real: Number + Castable + PartialOrd + std::fmt::Debug {
    const MIN: Self;
    const MAX: Self;
    /// What `min` and `max` start from.
    const LEAST: Self;
    const GREATEST: Self;
    const IS_F32: bool = false;
    /// Types with the alignment of a vector of 2, 4 and 8 of it.
    type Align2: Element;
    type Align4: Element;
    type Align8: Element;
    fn from_i64(value: i64) -> Self;
    fn from_u64(value: u64) -> Self;
    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;
    fn rem(a: Self, b: Self, faults: &Faults) -> Self;
    fn div_euclid(a: Self, b: Self, faults: &Faults) -> Self;
    fn rem_euclid(a: Self, b: Self, faults: &Faults) -> Self;
    fn abs(a: Self) -> Self;
    fn min(a: Self, b: Self) -> Self;
    fn max(a: Self, b: Self) -> Self;
    fn signum(a: Self) -> Self;

    #[inline(always)]
    fn clamp(a: Self, low: Self, high: Self) -> Self {
        if a < low {
            low
        } else if a > high {
            high
        } else {
            a
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer",
    note = "cast it with `as`, or bound it by `Int`"
)]
pub trait Int: Real + Bits {
    fn shl(a: Self, by: impl Int) -> Self;
    fn shr(a: Self, by: impl Int) -> Self;
    fn count_ones(a: Self) -> u32;
    fn leading_zeros(a: Self) -> u32;
    fn trailing_zeros(a: Self) -> u32;
    fn reverse_bits(a: Self) -> Self;
    fn swap_bytes(a: Self) -> Self;
    fn rotate_left(a: Self, by: u32) -> Self;
    fn rotate_right(a: Self, by: u32) -> Self;
    fn pow(a: Self, exponent: u32) -> Self;
    fn saturating_add(a: Self, b: Self) -> Self;
    fn saturating_sub(a: Self, b: Self) -> Self;
    fn mul_high(a: Self, b: Self) -> Self;

    #[inline(always)]
    fn div_ceil(a: Self, b: Self, faults: &Faults) -> Self {
        let (quotient, rest) = (Number::div(a, b, faults), Real::rem(a, b, faults));
        let up = rest != Self::ZERO && (rest < Self::ZERO) == (b < Self::ZERO);
        if up { Self::succ(quotient) } else { quotient }
    }

    // The parts of a `for` loop.

    #[inline(always)]
    fn succ(a: Self) -> Self {
        Self::add(a, Self::ONE)
    }

    #[inline(always)]
    fn pred(a: Self) -> Self {
        Self::sub(a, Self::ONE)
    }

    #[inline(always)]
    fn checked_step(step: Self, faults: &Faults) -> u64 {
        if step > Self::ZERO { cast(step) } else { faults.zero_divisor(u64::MAX) }
    }

    #[inline(always)]
    fn has_room(low: Self, high: Self, step: impl Int) -> bool {
        cast::<_, u64>(high).wrapping_sub(cast(low)) >= cast::<_, u64>(step)
    }

    /// Where a loop that counts up from `low` next checks for a fault. A loop whose counter has at most
    /// 32 bits runs to `high` in one chunk, unless it must `always` check.
    #[inline(always)]
    fn chunk_end(low: Self, high: Self, step: impl Int, always: bool) -> Self {
        let chunk = chunk::<Self>(step, always).filter(|&chunk| Self::has_room(low, high, chunk));
        // With `min`, the compiler sees that indices below the result are below `high`.
        Self::min(high, chunk.map_or(Self::MAX, |chunk| Self::advance(low, chunk)))
    }

    /// The same, for a loop that counts down from `high`.
    #[inline(always)]
    fn chunk_start(low: Self, high: Self, step: impl Int, always: bool) -> Self {
        let chunk = chunk::<Self>(step, always).filter(|&chunk| Self::has_room(low, high, chunk));
        Self::max(low, chunk.map_or(Self::MIN, |chunk| Self::retreat(high, chunk)))
    }

    #[inline(always)]
    fn advance(a: Self, step: impl Int) -> Self {
        Self::add(a, cast(step))
    }

    #[inline(always)]
    fn retreat(a: Self, step: impl Int) -> Self {
        Self::sub(a, cast(step))
    }
}

/// The iterations of a `for` loop between two checks for a fault.
pub(crate) const CHUNK_ITERATIONS: u64 = 4096;

#[inline(always)]
fn chunk<Counter>(step: impl Int, always: bool) -> Option<u64> {
    (always || size_of::<Counter>() > 4)
        .then(|| cast::<_, u64>(step).saturating_mul(CHUNK_ITERATIONS))
}

/// Calls `$then!` with the names of the float functions of one argument: those that every target
/// rounds alike, those of `enq-math`, and the approximate ones with the function that each is for.
macro_rules! with_float_functions {
    ($then:ident!($($argument:tt)*)) => {
        $then! {
            $($argument)*
            exact: sqrt recip floor ceil round round_ties_even trunc fract;
            math: exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh cbrt erf erfc;
            binary: powf atan2 hypot;
            approximate: exp_approx exp, ln_approx ln, tanh_approx tanh;
        }
    };
}
pub(crate) use with_float_functions;

macro_rules! declare {
    (exact: $($exact:ident)*; math: $($math:ident)*; binary: $($binary:ident)*; approximate: $($approximate:ident $_precise:ident),*;) => {
        $(fn $exact(a: Self) -> Self;)*
        $(fn $math(a: Self) -> Self;)*
        $(fn $approximate(a: Self) -> Self;)*
        $(fn $binary(a: Self, b: Self) -> Self;)*
    };
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float",
    note = "cast it with `as`, or bound it by `Float`"
)]
pub trait Float: Real {
    const INFINITY: Self;
    const NEG_INFINITY: Self;
    const NAN: Self;
    const EPSILON: Self;
    type Bits: Int;
    /// The float that its functions compute in.
    type Wide: Float;
    with_float_functions!(declare!());
    fn to_bits(a: Self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;
    fn copysign(a: Self, sign: Self) -> Self;
    fn is_sign_negative(a: Self) -> bool;
    fn powi(a: Self, exponent: i32) -> Self;
    fn rsqrt_approx(a: Self) -> Self;
    fn sin_cos(a: Self) -> (Self, Self);
    /// `a / b`, which cannot fault.
    fn quotient(a: Self, b: Self) -> Self;

    inlined! {
        fn recip_approx(a: Self) -> Self = Self::recip(a);
        fn sqrt_approx(a: Self) -> Self = Self::sqrt(a);
        fn exp2_native(a: Self) -> Self = Self::exp2(a);
        fn log2_native(a: Self) -> Self = Self::log2(a);
        fn recip_native(a: Self) -> Self = Self::recip(a);
    }

    #[inline(always)]
    fn is_nan(a: Self) -> bool {
        !Self::equal(a, a)
    }

    #[inline(always)]
    fn is_infinite(a: Self) -> bool {
        Self::equal(Self::abs(a), Self::INFINITY)
    }

    #[inline(always)]
    fn is_finite(a: Self) -> bool {
        lt(Self::abs(a), Self::INFINITY)
    }
}

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// A `T`, or a reference to one, which operators look through. rustc infers `How`, which only keeps
/// the cases apart.
#[diagnostic::on_unimplemented(message = "kernel code cannot compute with `{Self}`")]
pub trait Operand<T, How> {
    fn __operand(&self) -> T;
}

impl<T: Owned> Operand<T, ()> for T {
    #[inline(always)]
    fn __operand(&self) -> T {
        *self
    }
}

macro_rules! references {
    ($($reference:ty),*) => {$(
        impl<T, How, R: Operand<T, How>> Operand<T, (How,)> for $reference {
            #[inline(always)]
            fn __operand(&self) -> T {
                R::__operand(self)
            }
        }
    )*};
}

references!(&R, &mut R);

/// A kernel type, or a struct that derives `KernelParam`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in kernel code",
    note = "use numbers, vectors, arrays and tuples, or add `#[derive(KernelType)]` to it. For an `Option`, use a `bool` beside the value"
)]
pub trait Literal {}

#[diagnostic::do_not_recommend]
impl<T: KernelType> Literal for T {}

/// Refuses a struct literal or a constructor of any other type, such as `Some(x)`.
#[inline(always)]
pub fn value<T: Literal>(value: T) -> T {
    value
}

#[inline(always)]
pub fn cast<T: Castable, U: Real>(value: T) -> U {
    T::cast(value)
}

#[inline(always)]
pub fn eq<T: Comparable>(a: T, b: T) -> bool {
    T::equal(a, b)
}

#[inline(always)]
pub fn ne<T: Comparable>(a: T, b: T) -> bool {
    !T::equal(a, b)
}

macro_rules! orderings {
    ($($name:ident $op:tt),*) => {$(
        #[inline(always)]
        pub fn $name<T: Real>(a: T, b: T) -> bool {
            a $op b
        }
    )*};
}

orderings!(lt <, le <=, gt >, ge >=);

/// Defines `#[inline(always)]` functions, one to a line.
macro_rules! inlined {
    ($(fn $name:ident $(<$generic:ident: $bound:path>)? ($($argument:tt: $ty:ty),*) -> $output:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name $(<$generic: $bound>)? ($($argument: $ty),*) -> $output {
            $body
        }
    )*};
}
pub(crate) use inlined;
