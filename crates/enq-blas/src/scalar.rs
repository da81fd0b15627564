//! The element types.

use std::fmt::Debug;
use std::ops::{Add, Div, Mul, Neg, Sub};

use enq_core::bytemuck::{Pod, Zeroable};
use enq_kit::{ElementType, TypedElement};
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
    + sealed::Combination<Self, Self>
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

/// Any type that some routine takes: a [`Scalar`], `f16`, `bf16`, `i8`, `u8`, `i32`, `u64` or a [`Tf32`].
pub trait Numeric: TypedElement + sealed::Sealed {}

/// A factor that asks for TF32 in a product of `f32` or [`Complex32`].
///
/// [`gemm_mixed`](crate::gemm_mixed) and [`matmul`](crate::matmul) may then round their inputs to 11
/// significant bits and use tensor cores. The sums stay in `f32`. A product that would gain nothing,
/// and a device without TF32, compute in full precision.
///
/// ```
/// # #[cfg(feature = "cpu")] {
/// use enq_blas::{self as blas, Op::NoTrans, Tf32};
/// use enq_cpu::prelude::*;
///
/// let q = Queue::new(&enq_cpu::device()?)?;
/// let (a, mut c) = (q.filled(4, 1.5_f32)?, q.zeros::<f32>(4)?);
/// let a = a.matrix(2, 2)?;
/// blas::gemm_mixed(&q, NoTrans, NoTrans, Tf32(1.0), &a, &a, Tf32(0.0), &mut c.matrix_mut(2, 2)?)?;
/// assert_eq!(q.download(&c)?.wait()?, [4.5; 4]);
/// # }
/// # Ok::<(), enq_cpu::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Tf32<T = f32>(pub T);

// SAFETY: it is a transparent wrapper with no invariant.
unsafe impl<T: Zeroable> Zeroable for Tf32<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Pod for Tf32<T> {}

// SAFETY: it has the layout of `T`.
unsafe impl<T: Scalar<Real = f32>> TypedElement for Tf32<T> {
    const TYPE: ElementType = T::TYPE;
}

impl<T: Scalar<Real = f32>> Numeric for Tf32<T> {}

impl<T: Scalar<Real = f32>> sealed::Sealed for Tf32<T> {
    const ALLOWS_TF32: bool = true;
}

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
/// | `f32`, [`Complex32`] | the same | [`Tf32`] of the same | in `f32`, of inputs that may be rounded to 11 bits |
pub trait Mixed<O, S>: Numeric + sealed::Combination<O, S> {}

impl<I: Numeric + sealed::Combination<O, S>, O, S> Mixed<O, S> for I {}

mod sealed {
    pub trait Sealed {
        const ALLOWS_TF32: bool = false;
    }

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
    f32: (f32, f32) (f32, Tf32<f32>);
    f64: (f64, f64);
    Complex32: (Complex32, Complex32) (Complex32, Tf32<Complex32>);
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
