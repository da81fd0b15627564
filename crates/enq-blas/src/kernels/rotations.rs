//! `rotg` and `rotmg`, each as one work-item, so that their numbers stay on the device.

use enq_core::Result;
use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;

use super::Kernel;
use super::operands::{Coefficient, Field, narrowed, value_of, widened};
use crate::encoder::Encoder;
use crate::formulas::{is_stored, modified_rotation, plane_rotation};
use crate::problem::Problem;

impl Encoder<'_> {
    pub(super) fn rotg(&mut self, p: &Problem) -> Result<()> {
        let args = (p.a.first(), p.b.first(), p.c.first(), p.d.first());
        // SAFETY: these are its parameters, and each has one element.
        unsafe { self.launch(self.load(Kernel::Rotg(p.a.ty))?, 1, args) }
    }

    pub(super) fn rotmg(&mut self, p: &Problem) -> Result<()> {
        let args = (p.a.first(), p.b.first(), p.c.first(), p.alpha.coefficient(), p.d.first());
        // SAFETY: these are its parameters. The last has five elements, and the others have one.
        unsafe { self.launch(self.load(Kernel::Rotmg(p.a.ty))?, 1, args) }
    }
}

#[kernel(gpu_only, group_size = 1)]
pub(super) fn blas_rotg<T: Field>(_g: Group, a: Ptr<T>, b: Ptr<T>, c: Ptr<T::Part>, s: Ptr<T>) {
    let rotation = plane_rotation(widened(a[0]), widened(b[0]), T::IS_COMPLEX);
    a[0] = narrowed::<T>(rotation.r);
    c[0] = rotation.cosine as T::Part;
    s[0] = narrowed::<T>(rotation.sine);
    if !T::IS_COMPLEX {
        b[0] = T::from_real(rotation.z as T::Part);
    }
}

#[kernel(gpu_only, group_size = 1)]
pub(super) fn blas_rotmg<T: Field + Float>(
    _g: Group,
    d1: Ptr<T>,
    d2: Ptr<T>,
    x1: Ptr<T>,
    y1: Coefficient,
    param: Ptr<T>,
) {
    let y1 = value_of::<T>(&y1) as f64;
    let rotation = modified_rotation(d1[0] as f64, d2[0] as f64, x1[0] as f64, y1);
    d1[0] = rotation.scales[0] as T;
    d2[0] = rotation.scales[1] as T;
    x1[0] = rotation.x1 as T;
    param[0] = rotation.flag as T;
    #[unroll]
    for i in 0..4 {
        if is_stored(rotation.flag, i) {
            param[1 + i] = rotation.h[i] as T;
        }
    }
}
