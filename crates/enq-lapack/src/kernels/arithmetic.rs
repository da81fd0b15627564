//! Arithmetic on real or complex elements that keeps within the range of numbers.

use enq_kernel::prelude::*;

use crate::scalar::{exponent_of, power_of_two};

/// What fills the output of a matrix that has failed.
#[device_fn]
pub(super) fn nan<T: ComplexField>() -> T {
    T::from_parts(f32::NAN as T::Part, f32::NAN as T::Part)
}

/// `|z|`, which is NaN if either part is.
#[device_fn]
pub(super) fn magnitude<T: ComplexField>(z: T) -> T::Part {
    if T::IS_COMPLEX && z.is_nan() { z.l1_norm() } else { z.norm() }
}

/// The larger magnitude of the two parts.
#[device_fn]
pub(super) fn largest_part<T: ComplexField>(z: T) -> T::Part {
    if T::IS_COMPLEX { z.re().abs().max(z.im().abs()) } else { z.re().abs() }
}

/// `z − x·y`, with fused operations.
#[device_fn]
pub(super) fn minus_product<T: ComplexField>(z: T, x: T, y: T) -> T {
    let re = (-x.re()).mul_add(y.re(), z.re());
    if T::IS_COMPLEX {
        let im = (-x.im()).mul_add(y.re(), z.im());
        T::from_parts(x.im().mul_add(y.im(), re), (-x.re()).mul_add(y.im(), im))
    } else {
        T::from_real(re)
    }
}

/// `x / y`, without squaring `y`.
#[device_fn]
pub(super) fn quotient<T: ComplexField>(x: T, y: T) -> T {
    if T::IS_COMPLEX {
        let (x, y) = (x.unscale(largest_part(y)), y.unscale(largest_part(y)));
        minus_product(T::ZERO, -x, y.conj()).unscale(y.norm_sqr())
    } else {
        x.unscale(y.re())
    }
}

/// `⌊log₂ size⌋`, or 0 unless `size` is positive and finite.
#[device_fn]
pub(super) fn exponent<R: Float>(size: R) -> i32 {
    exponent_of(size as f64)
}

/// `z·2^by`
#[device_fn]
pub(super) fn shifted<T: ComplexField>(z: T, by: i32) -> T {
    let [first, second] = power_of_two(by);
    z.scale(first as T::Part).scale(second as T::Part)
}
