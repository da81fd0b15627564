//! The element types.

use std::fmt::Debug;
use std::ops::{Add, Div, Mul, Neg, Sub};

use enq_kit::TypedElement;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

/// A type that the routines compute in: `f32`, `f64`, [`Complex32`] or [`Complex64`].
pub trait Scalar:
    Numeric
    + Debug
    + PartialEq
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + sealed::Classic
{
    /// The type of its magnitude.
    type Real: Scalar<Real = Self::Real> + PartialOrd;

    /// What this crate launches the kernels of level 1 through. Programs have no use for it.
    #[cfg(feature = "gpu")]
    type Kernels: crate::kernels::level1::Level1<Self, Self::Real>;

    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// Whether it has an imaginary part.
    const IS_COMPLEX: bool = size_of::<Self>() != size_of::<Self::Real>();
}

/// Any type that some routine takes: a [`Scalar`], `f16`, `bf16`, `i8`, `u8`, `i32` or `u64`.
pub trait Numeric: TypedElement + sealed::Sealed {}

/// The inputs of [`gemm_bias`](crate::gemm_bias): `i8` or `u8`.
pub trait Byte: Numeric + Into<i32> {}

impl Byte for i8 {}
impl Byte for u8 {}

/// An input type of [`gemm_mixed`](crate::gemm_mixed), for the output `O` and factors of type `S`.
///
/// | Input | Output | Factors | The sums are |
/// |---|---|---|---|
/// | `f16`, `bf16` | the same, or `f32` | `f32` | in `f32`, partial sums too |
/// | `f16` | `f16` | `f16` | in `f16` or better |
/// | `i8` | `i32` | `i32` or `f32` | exact, however large. The result is rounded, ties to even, and saturates |
/// | `i8` | `f32` | `f32` | the same |
/// | a [`Scalar`] | the same | the same | those of [`gemm`](crate::gemm) |
pub trait Mixed<O, S>: Numeric + sealed::Combination<O, S> {}

impl<I: Numeric + sealed::Combination<O, S>, O, S> Mixed<O, S> for I {}

mod sealed {
    pub trait Sealed {}

    pub trait Classic {}

    #[diagnostic::on_unimplemented(
        message = "there is no product of `{Self}` into `{O}` with factors of type `{S}`",
        note = "the trait `Mixed` lists the combinations"
    )]
    pub trait Combination<O, S> {}
}

macro_rules! numerics {
    ($($ty:ty: $(($output:ty, $factor:ty))*;)*) => {$(
        impl Numeric for $ty {}
        impl sealed::Sealed for $ty {}
        $(impl sealed::Combination<$output, $factor> for $ty {})*
    )*};
}

numerics! {
    f32: (f32, f32);
    f64: (f64, f64);
    Complex32: (Complex32, Complex32);
    Complex64: (Complex64, Complex64);
    f16: (f16, f32) (f32, f32) (f16, f16);
    bf16: (bf16, f32) (f32, f32);
    i8: (i32, i32) (i32, f32) (f32, f32);
    u8: ;
    i32: ;
    u64: ;
}

macro_rules! scalars {
    ($($ty:ty, $real:ty, $zero:expr, $one:expr;)*) => {$(
        impl Scalar for $ty {
            type Real = $real;
            #[cfg(feature = "gpu")]
            type Kernels = crate::kernels::level1::Kernels;

            const ZERO: Self = $zero;
            const ONE: Self = $one;
        }

        impl sealed::Classic for $ty {}
    )*};
}

scalars! {
    f32, f32, 0.0, 1.0;
    f64, f64, 0.0, 1.0;
    Complex32, f32, Complex32::new(0.0, 0.0), Complex32::new(1.0, 0.0);
    Complex64, f64, Complex64::new(0.0, 0.0), Complex64::new(1.0, 0.0);
}
