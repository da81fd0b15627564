//! From a [`Scalar`] to the bounds of the kernel language, and to double precision on the host.

use bytemuck::cast_slice;
use enq_core::Element;
use enq_kernel::{ComplexField, Float};
use num_complex::Complex64;

use crate::Scalar;

/// A [`Scalar`] that kernels compute in. Public functions do without this bound, because it makes
/// constants such as `T::ZERO` ambiguous.
pub(super) trait Field:
    Scalar<Real: Float + Element> + ComplexField<Part = <Self as Scalar>::Real>
{
}

impl<T: Scalar<Real: Float + Element> + ComplexField<Part = <T as Scalar>::Real>> Field for T {}

/// `$function::<$T>` as a `$pointer<$T>`, where the function needs a [`Field`] and `$T` is only known
/// to be a [`Scalar`]. It is instantiated for that one type.
macro_rules! instance {
    ($($function:ident)::+ as $pointer:ident<$T:ty>) => {{
        use std::mem::transmute;

        use enq_kit::ElementType;
        use num_complex::{Complex32, Complex64};

        // SAFETY: `Scalar` is sealed to these four types, so each branch converts a type to itself.
        unsafe {
            if const { matches!(<$T>::TYPE, ElementType::F32) } {
                transmute::<$pointer<f32>, $pointer<$T>>($($function)::+)
            } else if const { matches!(<$T>::TYPE, ElementType::F64) } {
                transmute::<$pointer<f64>, $pointer<$T>>($($function)::+)
            } else if const { matches!(<$T>::TYPE, ElementType::C32) } {
                transmute::<$pointer<Complex32>, $pointer<$T>>($($function)::+)
            } else {
                transmute::<$pointer<Complex64>, $pointer<$T>>($($function)::+)
            }
        }
    }};
}
pub(super) use instance;

pub(super) const fn is_single<T: Scalar>() -> bool {
    size_of::<T::Real>() == size_of::<f32>()
}

/// The distance from 1 to the next number of this precision.
pub(super) fn epsilon<T: Scalar>() -> f64 {
    if is_single::<T>() { f32::EPSILON.into() } else { f64::EPSILON }
}

pub(super) fn widen<T: Scalar>(value: T) -> Complex64 {
    let part = |at: usize| match is_single::<T>() {
        true => cast_slice::<T, f32>(&[value]).get(at).map_or(0.0, |&part| part.into()),
        false => cast_slice::<T, f64>(&[value]).get(at).copied().unwrap_or(0.0),
    };
    Complex64::new(part(0), part(1))
}

/// Rounds `value`. A real type drops its imaginary part.
pub(super) fn narrow<T: Scalar>(value: Complex64) -> T {
    let (double, single) = ([value.re, value.im], [value.re as f32, value.im as f32]);
    if is_single::<T>() { cast_slice(&single)[0] } else { cast_slice(&double)[0] }
}

/// `1 / value`, or `None` unless both are finite. It takes no square, which could be out of range.
pub(super) fn reciprocal<T: Scalar>(value: T) -> Option<T> {
    let (value, size) = (widen(value), widen(value).norm());
    Some(narrow(value.conj() / size / size)).filter(|&found| widen::<T>(found).is_finite())
}
