//! Complex numbers on the CPU, and what they share with the floats. `formulas` has the mathematics.
#![expect(missing_docs, reason = "the public trait lists them, and the manual defines them")]

use std::ops::{Add, Div, Mul, Neg, Sub};

use num_complex::Complex;

use super::formulas::{self, Parts, Term};
use super::kernel_type;
use super::ops::{Arithmetic, Comparable, Float, Number, Real, cast, inlined, sealed::Sealed};
use crate::cpu::Faults;
use crate::ir::{Constant, Ty};

/// Calls `$then!` with the elementary functions, which floats and complex numbers both have.
macro_rules! with_elementary_functions {
    ($then:ident) => {
        $then!(sqrt exp ln sin cos tan sinh cosh tanh; is_nan is_finite is_infinite);
    };
}

macro_rules! declare {
    ($($function:ident)*; $($test:ident)*) => {
        $(fn $function(a: Self) -> Self;)*
        $(fn $test(a: Self) -> bool;)*
    };
}

// A bound hides every `impl` of its trait while an operand's type is unknown. So each pair of types that
// generic code may combine has a bound, and rustc waits until it can tell them apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float or a complex number",
    note = "cast it with `as`, or bound it by `Float` or `ComplexField`"
)]
pub trait ComplexField:
    Number + Arithmetic<Self, Self> + Arithmetic<<Self as ComplexField>::Part, Self>
{
    type Part: Float + Arithmetic<Self, Self> + Arithmetic<Self::Part, Self::Part>;
    const IS_COMPLEX: bool = size_of::<Self>() != size_of::<Self::Part>();

    fn from_parts(re: Self::Part, im: Self::Part) -> Self;
    fn re(a: Self) -> Self::Part;
    fn im(a: Self) -> Self::Part;
    fn conj(a: Self) -> Self;
    fn inv(a: Self) -> Self;
    fn norm(a: Self) -> Self::Part;
    fn norm_sqr(a: Self) -> Self::Part;
    fn l1_norm(a: Self) -> Self::Part;
    fn scale(a: Self, factor: Self::Part) -> Self;
    fn unscale(a: Self, divisor: Self::Part) -> Self;
    fn powi(a: Self, exponent: i32) -> Self;
    fn powf(a: Self, exponent: Self::Part) -> Self;
    with_elementary_functions!(declare);

    inlined! {
        fn from_real(re: Self::Part) -> Self = Self::from_parts(re, Number::ZERO);
        fn recip(a: Self) -> Self = Self::inv(a);
        fn arg(a: Self) -> Self::Part = Float::atan2(Self::im(a), Self::re(a));
        fn to_polar(a: Self) -> (Self::Part, Self::Part) = (Self::norm(a), Self::arg(a));
    }
}

macro_rules! of_floats {
    ($($function:ident)*; $($test:ident)*) => {
        inlined! {
            $(fn $function(a: T) -> T = Float::$function(a);)*
            $(fn $test(a: T) -> bool = Float::$test(a);)*
        }
    };
}

#[diagnostic::do_not_recommend]
impl<T: Float> ComplexField for T {
    type Part = T;
    with_elementary_functions!(of_floats);
    inlined! {
        fn from_parts(re: T, _: T) -> T = re;
        fn re(a: T) -> T = a;
        fn im(_: T) -> T = T::ZERO;
        fn conj(a: T) -> T = a;
        fn inv(a: T) -> T = Float::recip(a);
        fn norm(a: T) -> T = Real::abs(a);
        fn norm_sqr(a: T) -> T = Number::mul(a, a);
        fn l1_norm(a: T) -> T = Real::abs(a);
        fn scale(a: T, factor: T) -> T = Number::mul(a, factor);
        fn unscale(a: T, divisor: T) -> T = T::quotient(a, divisor);
        fn powi(a: T, exponent: i32) -> T = Float::powi(a, exponent);
        fn powf(a: T, exponent: T) -> T = Float::powf(a, exponent);
    }
}

/// A float, as the formulas compute with it.
#[derive(Clone, Copy)]
struct Value<T>(T);

macro_rules! operators {
    ($($operator:ident $name:ident $function:path;)*) => {$(
        impl<T: Float> $operator for Value<T> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                Self($function(self.0, other.0))
            }
        }
    )*};
}

operators! {
    Add add Number::add;
    Sub sub Number::sub;
    Mul mul Number::mul;
    Div div Float::quotient;
}

impl<T: Float> Neg for Value<T> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(Number::neg(self.0))
    }
}

macro_rules! terms {
    ($($name:ident($($other:ident)?) -> $output:ty = |$this:ident| $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)?) -> $output {
            let $this = self.0;
            $body
        }
    )*};
    ($($owner:ident::$name:ident($($other:ident)?))*) => {
        terms!($($name($($other)?) -> Self = |a| Self($owner::$name(a $(, $other.0)?));)*);
    };
}

impl<T: Float> Term for Value<T> {
    type Test = bool;

    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        Self(T::from_f32(value))
    }

    inlined!(fn choose(test: bool, then: Self, otherwise: Self) -> Self = if test { then } else { otherwise };);

    terms! {
        less(b) -> bool = |a| a < b.0;
        equals(b) -> bool = |a| T::equal(a, b.0);
        sin_cos() -> (Self, Self) = |a| { let (sin, cos) = T::sin_cos(a); (Self(sin), Self(cos)) };
    }

    terms! {
        Real::abs() Float::sqrt() Float::exp() Float::ln() Float::tan() Float::sinh() Float::cosh()
        Float::hypot(b) Float::atan2(b) Float::powf(b) Float::copysign(b)
    }
}

#[inline(always)]
fn parts<T>(z: Complex<T>) -> Parts<Value<T>> {
    [Value(z.re), Value(z.im)]
}

#[inline(always)]
fn whole<T>([re, im]: Parts<Value<T>>) -> Complex<T> {
    Complex::new(re.0, im.0)
}

/// A function of 16-bit parts computes in `f32`, and rounds only its result.
#[inline(always)]
fn wide<T: Float>(x: T) -> Value<T::Wide> {
    Value(cast(x))
}

#[inline(always)]
fn wide_parts<T: Float>(z: Complex<T>) -> Parts<Value<T::Wide>> {
    [wide(z.re), wide(z.im)]
}

#[inline(always)]
fn rounded<T: Float>([re, im]: Parts<Value<T::Wide>>) -> Complex<T> {
    Complex::new(cast(re.0), cast(im.0))
}

#[inline(always)]
pub(super) fn cis<T: Float>(angle: T) -> Complex<T> {
    rounded(formulas::cis(wide(angle)))
}

#[inline(always)]
pub(super) fn from_polar<T: Float>(radius: T, angle: T) -> Complex<T> {
    rounded(formulas::from_polar(wide(radius), wide(angle)))
}

kernel_type!([T: Float] Complex<T> = Ty::Complex(T::ty().into()), Number::ZERO, |z| Constant::parts(&[z.re, z.im]));

impl<T: Float> Sealed for Complex<T> {}

impl<T: Float> Comparable for Complex<T> {
    inlined!(fn equal(a: Self, b: Self) -> bool = T::equal(a.re, b.re) && T::equal(a.im, b.im););
}

impl<T: Float> Number for Complex<T> {
    const ZERO: Self = Self::new(T::ZERO, T::ZERO);
    const ONE: Self = Self::new(T::ONE, T::ZERO);
    inlined! {
        fn add(a: Self, b: Self) -> Self = whole(formulas::add(parts(a), parts(b)));
        fn sub(a: Self, b: Self) -> Self = whole(formulas::sub(parts(a), parts(b)));
        fn mul(a: Self, b: Self) -> Self = whole(formulas::mul(parts(a), parts(b)));
        fn div(a: Self, b: Self, _: &Faults) -> Self = whole(formulas::div(parts(a), parts(b)));
        fn neg(a: Self) -> Self = whole(formulas::neg(parts(a)));
        fn mul_add(a: Self, b: Self, c: Self) -> Self = Number::add(Number::mul(a, b), c);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Float> Arithmetic<T, Self> for Complex<T> {
    inlined! {
        fn add(z: Self, x: T) -> Self = whole(formulas::add_real(parts(z), Value(x)));
        fn sub(z: Self, x: T) -> Self = whole(formulas::sub_real(parts(z), Value(x)));
        fn mul(z: Self, x: T) -> Self = ComplexField::scale(z, x);
        fn div(z: Self, x: T, _: &Faults) -> Self = ComplexField::unscale(z, x);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Float> Arithmetic<Complex<T>, Complex<T>> for T {
    inlined! {
        fn add(x: T, z: Complex<T>) -> Complex<T> = Arithmetic::add(z, x);
        fn sub(x: T, z: Complex<T>) -> Complex<T> = whole(formulas::real_sub(Value(x), parts(z)));
        fn mul(x: T, z: Complex<T>) -> Complex<T> = ComplexField::scale(z, x);
        fn div(x: T, z: Complex<T>, _: &Faults) -> Complex<T> = whole(formulas::real_div(Value(x), parts(z)));
    }
}

macro_rules! of_complex_numbers {
    ($($function:ident)*; $($test:ident)*) => {
        inlined! {
            $(fn $function(a: Self) -> Self = rounded(formulas::$function(wide_parts(a)));)*
            $(fn $test(a: Self) -> bool = formulas::$test(parts(a));)*
        }
    };
}

impl<T: Float> ComplexField for Complex<T> {
    type Part = T;
    with_elementary_functions!(of_complex_numbers);
    inlined! {
        fn from_parts(re: T, im: T) -> Self = Self::new(re, im);
        fn re(a: Self) -> T = a.re;
        fn im(a: Self) -> T = a.im;
        fn conj(a: Self) -> Self = whole(formulas::conj(parts(a)));
        fn inv(a: Self) -> Self = whole(formulas::inv(parts(a)));
        fn norm(a: Self) -> T = formulas::norm(parts(a)).0;
        fn norm_sqr(a: Self) -> T = formulas::norm_sqr(parts(a)).0;
        fn l1_norm(a: Self) -> T = formulas::l1_norm(parts(a)).0;
        fn scale(a: Self, factor: T) -> Self = whole(formulas::scale(parts(a), Value(factor)));
        fn unscale(a: Self, divisor: T) -> Self = whole(formulas::unscale(parts(a), Value(divisor)));
        fn powf(a: Self, exponent: T) -> Self = rounded(formulas::powf(wide_parts(a), wide(exponent)));
    }

    /// By squaring. The first factor is not multiplied by one, which would change zeros and infinities.
    #[inline(always)]
    fn powi(a: Self, exponent: i32) -> Self {
        let mut base = if exponent < 0 { ComplexField::inv(a) } else { a };
        let (mut result, mut rest) = (None, exponent.unsigned_abs());
        while rest > 0 {
            if rest & 1 == 1 {
                result = Some(result.map_or(base, |result| Number::mul(result, base)));
            }
            (base, rest) = (Number::mul(base, base), rest >> 1);
        }
        result.unwrap_or(Number::ONE)
    }
}
