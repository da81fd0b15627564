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

/// A number that is ready to [`divide`] by, which then takes no division.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Divisor<T> {
    /// A real power of two, which is 1 unless the number is near an end of the range.
    scale: T,
    /// The number times that.
    scaled: T,
    /// About the reciprocal of `scaled`, or 0 if that is 0.
    inverse: T,
}

#[device_fn]
pub(super) fn divisor<T: ComplexField>(y: T) -> Divisor<T> {
    let (huge, step) = (
        const { if size_of::<T::Part>() == 4 { 1e30 } else { 1e280 } },
        18_446_744_073_709_551_616.0_f64,
    );
    let size = largest_part(y);
    let scale = if size < (1.0_f64 / huge) as T::Part { step as T::Part } else { 1.0 as T::Part };
    let scale = if size > huge as T::Part { (1.0 / step) as T::Part } else { scale };
    let scaled = y.scale(scale);
    let inverse = if T::IS_COMPLEX {
        let shrink = (size * scale).recip_approx();
        let near_one = scaled.scale(shrink);
        near_one.conj().scale(shrink * near_one.norm_sqr().recip_approx())
    } else {
        T::from_real(scaled.re().recip_approx())
    };
    Divisor {
        scale: T::from_real(scale),
        scaled,
        inverse: if size == 0.0 as T::Part { T::ZERO } else { inverse },
    }
}

/// `x / y`, or 0 for a finite `x` if `y` is 0. The remainder corrects the product with the reciprocal, so a real
/// quotient that the type can hold is exact, and equal rows leave a pivot of exactly 0.
#[device_fn]
pub(super) fn divide<T: ComplexField>(x: T, y: Divisor<T>) -> T {
    let x = x.scale(y.scale.re());
    let rough = minus_product(T::ZERO, -x, y.inverse);
    minus_product(rough, -minus_product(x, rough, y.scaled), y.inverse)
}
