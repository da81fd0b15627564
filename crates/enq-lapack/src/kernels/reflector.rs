//! Householder reflectors that scale their column first. The vendors' square its elements as they are, and the
//! columns of a graded or rank-deficient matrix shrink until those squares underflow.

use enq_kernel::prelude::*;

use super::arithmetic::{exponent, largest_part, minus_product, shifted};

/// `I − tau·v·vᴴ`, whose adjoint turns a column into `beta` and zeros. The head of `v` is 1.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Reflector<T> {
    pub(super) tau: T,
    /// It is real.
    pub(super) beta: T,
    /// An element of the column's tail, times `2^shift` and this, is the negative of that of `v`.
    factor: T,
    shift: i32,
}

/// The power of two that brings a column's largest part to between 1 and 2, given the largest of its `tail`.
#[device_fn]
pub(super) fn shift_for<T: ComplexField>(head: T, tail: T::Part) -> i32 {
    -exponent(tail.max(largest_part(head)))
}

/// The reflector of a column, from its head and the sum of the `squares` of its tail after the `shift`.
#[device_fn]
pub(super) fn reflector<T: ComplexField>(
    head: T,
    has_tail: bool,
    squares: T::Part,
    shift: i32,
) -> Reflector<T> {
    if !has_tail && head.im() == 0.0 as T::Part {
        return Reflector { tau: T::ZERO, beta: T::from_real(head.re()), factor: T::ZERO, shift };
    }
    let head = shifted(head, shift);
    let length = -(head.norm_sqr() + squares).sqrt().copysign(head.re());
    // The signs differ, so its modulus is at least 1.
    let difference = head - T::from_real(length);
    Reflector {
        tau: difference.scale(-length.recip()),
        beta: shifted(T::from_real(length), -shift),
        factor: difference.conj().scale(-difference.norm_sqr().recip()),
        shift,
    }
}

/// The element of `v` for one of the column's tail.
#[device_fn]
pub(super) fn vector_element<T: ComplexField>(h: &Reflector<T>, element: T) -> T {
    minus_product(T::ZERO, shifted(element, h.shift), h.factor)
}
