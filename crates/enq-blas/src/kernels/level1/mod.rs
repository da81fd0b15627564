//! Level 1 on a GPU. Each routine is one launch of an ordinary kernel over own elements, so a batch
//! fuses it with its neighbours, and patches its factors, addresses and length.
//!
//! This code is generic, so a program builds only the kernels that it calls.

pub(super) mod reductions;
pub(super) mod rotations;
pub(super) mod updates;

use enq_core::{Element, Queue, Result, ScalarArg, Vector, VectorMut, View, ViewMut};
use enq_kernel::prelude::*;

use self::reductions::{blas_asum, blas_dot, blas_dsdot, blas_extreme, blas_nrm2, blas_sdsdot};
use self::rotations::{blas_rot, blas_rotg, blas_rotm, blas_rotmg};
use self::updates::{
    blas_assign, blas_axpby, blas_axpy, blas_copy, blas_scal, blas_scal_real, blas_scaled_copy,
    blas_swap,
};
use super::operands::Field;

/// The launches for elements of type `T` with parts of type `R`. Their arguments have passed the rules.
///
/// A [`Scalar`](crate::Scalar) leads here through an associated type. The bounds of the kernel language
/// would make its constants, such as `T::ZERO`, ambiguous in programs.
pub trait Level1<T: Element, R: Element> {
    fn axpy(q: &Queue, alpha: ScalarArg<T>, x: Vector<T>, y: VectorMut<T>) -> Result<()>;
    fn axpby(
        q: &Queue,
        alpha: ScalarArg<T>,
        x: Vector<T>,
        beta: ScalarArg<T>,
        y: VectorMut<T>,
    ) -> Result<()>;
    fn scal(q: &Queue, alpha: ScalarArg<T>, x: VectorMut<T>) -> Result<()>;
    fn scal_real(q: &Queue, alpha: ScalarArg<R>, x: VectorMut<T>) -> Result<()>;
    fn copy(q: &Queue, x: Vector<T>, y: VectorMut<T>) -> Result<()>;
    fn swap(q: &Queue, x: VectorMut<T>, y: VectorMut<T>) -> Result<()>;
    fn dot<const CONJUGATES: bool>(
        q: &Queue,
        x: Vector<T>,
        y: Vector<T>,
        result: ViewMut<T>,
    ) -> Result<()>;
    fn nrm2(q: &Queue, x: Vector<T>, result: ViewMut<R>) -> Result<()>;
    fn asum(q: &Queue, x: Vector<T>, result: ViewMut<R>) -> Result<()>;
    fn extreme<const LARGEST: bool>(q: &Queue, x: Vector<T>, result: ViewMut<u64>) -> Result<()>;
    fn rot(
        q: &Queue,
        x: VectorMut<T>,
        y: VectorMut<T>,
        c: ScalarArg<R>,
        s: ScalarArg<R>,
    ) -> Result<()>;
    fn rotg(q: &Queue, a: ViewMut<T>, b: ViewMut<T>, c: ViewMut<R>, s: ViewMut<T>) -> Result<()>;
    fn rotm(q: &Queue, x: VectorMut<R>, y: VectorMut<R>, param: View<R>) -> Result<()>;
    fn rotmg(
        q: &Queue,
        d1: ViewMut<R>,
        d2: ViewMut<R>,
        x1: ViewMut<R>,
        y1: ScalarArg<R>,
        param: ViewMut<R>,
    ) -> Result<()>;
}

/// The one implementation of [`Level1`].
#[derive(Debug)]
pub enum Kernels {}

impl<T: Field<Part = R>, R: Float + Element> Level1<T, R> for Kernels {
    #[inline]
    fn axpy(q: &Queue, alpha: ScalarArg<T>, x: Vector<T>, mut y: VectorMut<T>) -> Result<()> {
        q.launch(x.len(), blas_axpy::<T>(alpha, &x, &mut y))
    }

    fn axpby(
        q: &Queue,
        alpha: ScalarArg<T>,
        x: Vector<T>,
        beta: ScalarArg<T>,
        mut y: VectorMut<T>,
    ) -> Result<()> {
        // Both kernels give the same bits, but the first is known to overwrite `y`.
        if beta.on_host().is_some_and(|beta| is_zero(beta)) {
            q.launch(x.len(), blas_scaled_copy::<T>(alpha, &x, &mut y))
        } else {
            q.launch(x.len(), blas_axpby::<T>(alpha, &x, beta, &mut y))
        }
    }

    fn scal(q: &Queue, alpha: ScalarArg<T>, mut x: VectorMut<T>) -> Result<()> {
        q.launch(x.len(), blas_scal::<T>(alpha, &mut x))
    }

    fn scal_real(q: &Queue, alpha: ScalarArg<R>, mut x: VectorMut<T>) -> Result<()> {
        q.launch(x.len(), blas_scal_real::<T>(alpha, &mut x))
    }

    fn copy(q: &Queue, x: Vector<T>, mut y: VectorMut<T>) -> Result<()> {
        q.launch(x.len(), blas_copy::<T>(&x, &mut y))
    }

    fn swap(q: &Queue, mut x: VectorMut<T>, mut y: VectorMut<T>) -> Result<()> {
        q.launch(x.len(), blas_swap::<T>(&mut x, &mut y))
    }

    fn dot<const CONJUGATES: bool>(
        q: &Queue,
        x: Vector<T>,
        y: Vector<T>,
        mut result: ViewMut<T>,
    ) -> Result<()> {
        q.launch(x.len(), blas_dot::<T>(CONJUGATES, &x, &y, &mut result))
    }

    fn nrm2(q: &Queue, x: Vector<T>, mut result: ViewMut<R>) -> Result<()> {
        q.launch(x.len(), blas_nrm2::<T>(&x, &mut result))
    }

    fn asum(q: &Queue, x: Vector<T>, mut result: ViewMut<R>) -> Result<()> {
        q.launch(x.len(), blas_asum::<T>(&x, &mut result))
    }

    fn extreme<const LARGEST: bool>(
        q: &Queue,
        x: Vector<T>,
        mut result: ViewMut<u64>,
    ) -> Result<()> {
        if x.is_empty() {
            return q.fill(&mut result, 0);
        }
        q.launch(x.len(), blas_extreme::<T, R::Bits>(LARGEST, &x, &mut result.into_cast()?))
    }

    fn rot(
        q: &Queue,
        mut x: VectorMut<T>,
        mut y: VectorMut<T>,
        c: ScalarArg<R>,
        s: ScalarArg<R>,
    ) -> Result<()> {
        q.launch(x.len(), blas_rot::<T>(&mut x, &mut y, c, s))
    }

    fn rotg(
        q: &Queue,
        mut a: ViewMut<T>,
        mut b: ViewMut<T>,
        mut c: ViewMut<R>,
        mut s: ViewMut<T>,
    ) -> Result<()> {
        q.single_task(blas_rotg::<T>(&mut a, &mut b, &mut c, &mut s))
    }

    fn rotm(q: &Queue, mut x: VectorMut<R>, mut y: VectorMut<R>, param: View<R>) -> Result<()> {
        q.launch(x.len(), blas_rotm::<R>(&mut x, &mut y, param.into_cast::<[R; 5]>()?))
    }

    fn rotmg(
        q: &Queue,
        mut d1: ViewMut<R>,
        mut d2: ViewMut<R>,
        mut x1: ViewMut<R>,
        y1: ScalarArg<R>,
        param: ViewMut<R>,
    ) -> Result<()> {
        q.single_task(blas_rotmg::<R>(&mut d1, &mut d2, &mut x1, y1, &mut param.into_cast()?))
    }
}

#[inline]
pub(crate) fn dsdot(
    q: &Queue,
    x: Vector<f32>,
    y: Vector<f32>,
    mut result: ViewMut<f64>,
) -> Result<()> {
    q.launch(x.len(), blas_dsdot(&x, &y, &mut result))
}

#[inline]
pub(crate) fn sdsdot(
    q: &Queue,
    sb: ScalarArg<f32>,
    x: Vector<f32>,
    y: Vector<f32>,
    mut result: ViewMut<f32>,
) -> Result<()> {
    if x.is_empty() {
        return q.single_task(blas_assign(sb, &mut result));
    }
    q.launch(x.len(), blas_sdsdot(sb, &x, &y, &mut result))
}

#[device_fn]
fn is_zero<T: Field>(factor: T) -> bool {
    factor == T::ZERO
}
