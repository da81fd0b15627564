//! The four types that the routines compute in.

use enq_faer as faer;
use num_complex::{Complex32, Complex64};

use super::simd::Packed;
use crate::Scalar;

/// A type that faer computes in.
pub(super) trait Field: Scalar + Packed + faer::Routines<Real: Into<f64>> {
    /// The type of its real and imaginary parts.
    type Part: Field<Part = Self::Part> + PartialOrd;

    /// `|re| + |im|`
    fn magnitude(self) -> Self::Part;
    /// Rounds `value`; a real type drops its imaginary part.
    fn narrow(value: Complex64) -> Self;
    fn widen(self) -> Complex64;
    fn conj_if(self, condition: bool) -> Self;
    /// Multiplies it by a real number, which its own real type must hold exactly.
    fn scaled(self, by: f64) -> Self;

    fn real_part(self) -> Self {
        Self::narrow(self.widen().re.into())
    }
}

macro_rules! fields {
    ($($real:ty, $complex:ty;)*) => {$(
        impl Field for $real {
            type Part = $real;

            #[inline(always)]
            fn magnitude(self) -> $real {
                self.abs()
            }

            #[inline(always)]
            fn narrow(value: Complex64) -> Self {
                value.re as $real
            }

            #[inline(always)]
            fn widen(self) -> Complex64 {
                f64::from(self).into()
            }

            #[inline(always)]
            fn conj_if(self, _: bool) -> Self {
                self
            }

            #[inline(always)]
            fn scaled(self, by: f64) -> Self {
                self * by as $real
            }
        }

        impl Field for $complex {
            type Part = $real;

            #[inline(always)]
            fn magnitude(self) -> $real {
                self.re.abs() + self.im.abs()
            }

            #[inline(always)]
            fn narrow(value: Complex64) -> Self {
                Self::new(value.re as $real, value.im as $real)
            }

            #[inline(always)]
            fn widen(self) -> Complex64 {
                Complex64::new(self.re.into(), self.im.into())
            }

            #[inline(always)]
            fn conj_if(self, condition: bool) -> Self {
                // With no branch, loops that do this can use vectors.
                let sign = if condition { -0.0 as $real } else { 0.0 };
                Self::new(self.re, <$real>::from_bits(self.im.to_bits() ^ sign.to_bits()))
            }

            #[inline(always)]
            fn scaled(self, by: f64) -> Self {
                self.scale(by as $real)
            }
        }
    )*};
}

fields! {
    f32, Complex32;
    f64, Complex64;
}
