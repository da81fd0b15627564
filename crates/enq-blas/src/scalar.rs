//! The element types.

use std::fmt::Debug;
use std::ops::{Add, Div, Mul, Neg, Sub};

use enq_core::Element;
use num_complex::{Complex32, Complex64};

/// A type that the routines compute in: `f32`, `f64`, [`Complex32`] or [`Complex64`].
pub trait Scalar:
    Element
    + Debug
    + PartialEq
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + sealed::Sealed
{
    /// The type of its magnitude.
    type Real: Scalar<Real = Self::Real> + PartialOrd;

    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// Whether it has an imaginary part.
    const IS_COMPLEX: bool = size_of::<Self>() != size_of::<Self::Real>();
}

pub(crate) mod sealed {
    pub trait Sealed {
        /// Its place in the BLAS's order: s, d, c, z.
        const PLACE: usize;

        /// `Self`. As a supertrait, the routines would appear in users' generic code.
        #[cfg(feature = "cpu")]
        type Faer: enq_faer::Routines + enq_core::Element;
    }
}

macro_rules! scalars {
    ($($place:literal: $ty:ty, $real:ty, $zero:expr, $one:expr;)*) => {$(
        impl Scalar for $ty {
            type Real = $real;

            const ZERO: Self = $zero;
            const ONE: Self = $one;
        }

        impl sealed::Sealed for $ty {
            const PLACE: usize = $place;

            #[cfg(feature = "cpu")]
            type Faer = Self;
        }
    )*};
}

scalars! {
    0: f32, f32, 0.0, 1.0;
    1: f64, f64, 0.0, 1.0;
    2: Complex32, f32, Complex32::new(0.0, 0.0), Complex32::new(1.0, 0.0);
    3: Complex64, f64, Complex64::new(0.0, 0.0), Complex64::new(1.0, 0.0);
}
