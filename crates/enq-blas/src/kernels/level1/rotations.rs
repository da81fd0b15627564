//! The kernels that apply plane rotations, and those that find one. The latter have one work-item, so
//! that their numbers stay on the device.

use enq_core::Element;
use enq_kernel::prelude::*;

use crate::formulas::{is_stored, modified_rotation, plane_rotation};
use crate::kernels::operands::{Field, narrowed, widened};

#[kernel(gpu_only)]
pub(crate) fn blas_rot<T: Field>(x: &mut T, y: &mut T, c: T::Part, s: T::Part) {
    let (first, second) = (*x, *y);
    *x = first.scale(c) + second.scale(s);
    *y = second.scale(c) - first.scale(s);
}

#[kernel(gpu_only)]
pub(crate) fn blas_rotm<R: Float + Element>(x: &mut R, y: &mut R, param: [R; 5]) {
    let ([flag, h11, h21, h12, h22], first, second) = (param, *x, *y);
    let [h11, h21, h12, h22] = if flag < R::ZERO {
        [h11, h21, h12, h22]
    } else if flag == R::ZERO {
        [R::ONE, h21, h12, R::ONE]
    } else {
        [h11, -R::ONE, R::ONE, h22]
    };
    let is_identity = flag == -2.0 as R;
    *x = if is_identity { first } else { first * h11 + second * h12 };
    *y = if is_identity { second } else { first * h21 + second * h22 };
}

#[kernel(gpu_only)]
pub(crate) fn blas_rotg<T: Field>(a: &mut T, b: &mut T, c: &mut T::Part, s: &mut T) {
    let rotation = plane_rotation(widened(*a), widened(*b), T::IS_COMPLEX);
    *a = narrowed::<T>(rotation.r);
    *c = rotation.cosine as T::Part;
    *s = narrowed::<T>(rotation.sine);
    if !T::IS_COMPLEX {
        *b = T::from_real(rotation.z as T::Part);
    }
}

#[kernel(gpu_only)]
pub(crate) fn blas_rotmg<R: Float + Element>(
    d1: &mut R,
    d2: &mut R,
    x1: &mut R,
    y1: R,
    param: &mut [R; 5],
) {
    let rotation = modified_rotation(*d1 as f64, *d2 as f64, *x1 as f64, y1 as f64);
    *d1 = rotation.scales[0] as R;
    *d2 = rotation.scales[1] as R;
    *x1 = rotation.x1 as R;
    let (flag, [h11, h21, h12, h22]) = (rotation.flag, rotation.h);
    let entry =
        |index: usize, new: f64, old: R| if is_stored(flag, index) { new as R } else { old };
    *param = [
        flag as R,
        entry(0, h11, param[1]),
        entry(1, h21, param[2]),
        entry(2, h12, param[3]),
        entry(3, h22, param[4]),
    ];
}
