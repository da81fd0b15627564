//! The kernels that copy, scale and add vectors.

use enq_kernel::prelude::*;

use crate::kernels::operands::{Field, scaled};

/// If `alpha` is 0, `y` stays as it is whatever `x` holds.
#[kernel(gpu_only)]
pub(crate) fn blas_axpy<T: Field>(alpha: T, x: &T, y: &mut T) {
    let sum = if T::IS_COMPLEX { scaled(alpha, *x) + *y } else { alpha.mul_add(*x, *y) };
    *y = if alpha == T::ZERO { *y } else { sum };
}

/// A term whose factor is 0 is left out, so it may be NaN.
#[kernel(gpu_only)]
pub(crate) fn blas_axpby<T: Field>(alpha: T, x: &T, beta: T, y: &mut T) {
    let (first, second) = (term(alpha, *x), term(beta, *y));
    *y = if beta == T::ZERO {
        first
    } else if alpha == T::ZERO {
        second
    } else {
        first + second
    };
}

/// [`blas_axpby`] where `beta` is 0.
#[kernel(gpu_only)]
pub(crate) fn blas_scaled_copy<T: Field>(alpha: T, x: &T, y: &mut T) {
    *y = term(alpha, *x);
}

#[device_fn]
fn term<T: Field>(factor: T, x: T) -> T {
    if factor == T::ZERO { T::ZERO } else { scaled(factor, x) }
}

/// A NaN stays one even if `alpha` is 0.
#[kernel(gpu_only)]
pub(crate) fn blas_scal<T: Field>(alpha: T, x: &mut T) {
    *x = scaled(alpha, *x);
}

#[kernel(gpu_only)]
pub(crate) fn blas_scal_real<T: Field>(alpha: T::Part, x: &mut T) {
    *x = x.scale(alpha);
}

#[kernel(gpu_only)]
pub(crate) fn blas_copy<T: Field>(x: &T, y: &mut T) {
    *y = *x;
}

#[kernel(gpu_only)]
pub(crate) fn blas_swap<T: Field>(x: &mut T, y: &mut T) {
    let old = *x;
    *x = *y;
    *y = old;
}

#[kernel(gpu_only)]
pub(crate) fn blas_assign(value: f32, result: &mut f32) {
    *result = value;
}
