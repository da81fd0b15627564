//! From a [`Scalar`] to the bounds of the kernel language.
//!
//! The public functions do not have those bounds, because they would make constants such as `T::ZERO`
//! ambiguous in a generic program.

use std::mem::{ManuallyDrop, transmute_copy};
use std::ops::{Add, Mul, Sub};

use enq_core::{Element, Queue, Result};
use enq_kernel::{AtomicType, ComplexField};
use enq_kit::{ElementType, TypedElement};
use num_complex::{Complex32, Complex64};

use crate::Scalar;

/// One of the four classic types, in kernel code and in host code.
pub(crate) trait Field:
    ComplexField<Part: Element + AtomicType>
    + TypedElement
    + PartialEq
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
{
}

impl Field for f32 {}
impl Field for f64 {}
impl Field for Complex32 {}
impl Field for Complex64 {}

/// A routine whose code needs its elements to be a [`Field`].
pub(crate) trait Routine {
    /// Its arguments, which have passed their checks.
    type Arguments<'a, T: Element>;

    fn enqueue<T: Field>(q: &Queue, arguments: Self::Arguments<'_, T>) -> Result<()>;

    /// [`enqueue`](Self::enqueue) for a type that is only known to be a [`Scalar`].
    #[inline]
    fn run<T: Scalar>(q: &Queue, arguments: Self::Arguments<'_, T>) -> Result<()> {
        let arguments = ManuallyDrop::new(arguments);
        // SAFETY: `Scalar` is sealed to these four types, so each branch moves the arguments into
        // their own type.
        unsafe {
            if const { matches!(T::TYPE, ElementType::F32) } {
                Self::enqueue::<f32>(q, transmute_copy(&arguments))
            } else if const { matches!(T::TYPE, ElementType::F64) } {
                Self::enqueue::<f64>(q, transmute_copy(&arguments))
            } else if const { matches!(T::TYPE, ElementType::C32) } {
                Self::enqueue::<Complex32>(q, transmute_copy(&arguments))
            } else {
                Self::enqueue::<Complex64>(q, transmute_copy(&arguments))
            }
        }
    }
}
