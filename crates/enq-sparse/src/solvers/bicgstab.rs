//! BiCGSTAB, preconditioned on the right.

use enq_core::{AsViewMut, Buffer, Queue, Result};
use enq_kernel::prelude::*;

use super::number::Field;
use super::recurrence::{
    BROKEN, Cycle, RUNNING, Recurrence, Tally, corrected, observe, real_product,
};
use crate::Scalar;

/// The names are van der Vorst's, with `y = M·p` and `z = M·s`. The residual holds `s` in between.
struct Bicgstab<T: Field> {
    /// The shadow residual, `p`, `v`, `t`, `y` and `z`.
    vectors: [Buffer<T>; 6],
    /// ρ, α, ω, β, and the latest inner product.
    scalars: Buffer<T>,
    norm: Buffer<T::Real>,
    squares: Buffer<f64>,
}

pub(super) fn allocate<T: Field>(
    q: &Queue,
    order: usize,
    _: usize,
) -> Result<Box<dyn Recurrence<T>>> {
    let vector = || q.zeros(order);
    Ok(Box::new(Bicgstab {
        vectors: [vector()?, vector()?, vector()?, vector()?, vector()?, vector()?],
        scalars: q.zeros(5)?,
        norm: q.zeros(1)?,
        squares: q.zeros(1)?,
    }))
}

impl<T: Field> Recurrence<T> for Bicgstab<T> {
    fn begin(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()> {
        let [shadow, p, ..] = &mut self.vectors;
        cycle.q.copy(&*cycle.r, shadow)?;
        cycle.q.copy(&*cycle.r, p)?;
        cycle.q.fill(&mut self.scalars, <T as Scalar>::ONE)
    }

    fn iterate(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()> {
        let Self { vectors: [shadow, p, v, t, y, z], scalars, norm, squares } = self;
        let [mut rho, mut alpha, mut omega, mut beta, mut inner] = scalars.scalars_mut()?;
        let (q, n) = (cycle.q, p.len());
        cycle.precondition(p, y)?;
        cycle.multiply(y, v)?;
        q.launch(n, inner_product::<T>(&*shadow, &*v, &mut inner))?;
        enq_blas::nrm2(q, &*v, norm)?;
        q.single_task(bicgstab_alpha::<T>(&rho, &inner, &*norm, &mut *cycle.tally, &mut alpha))?;
        q.launch(n, bicgstab_halfway::<T>(&alpha, &*v, &mut *cycle.r))?;

        cycle.precondition(&*cycle.r, z)?;
        cycle.multiply(z, t)?;
        q.launch(n, inner_product::<T>(&*t, &*cycle.r, &mut inner))?;
        enq_blas::nrm2(q, &*t, norm)?;
        q.single_task(bicgstab_omega::<T>(&inner, &*norm, &mut omega))?;
        let Cycle { x, r, tally, .. } = cycle;
        q.launch(n, bicgstab_advance::<T>(&**tally, &alpha, &omega, &*y, &*z, &mut *x))?;
        q.launch(n, bicgstab_residual::<T>(&omega, &*t, &mut **r, &mut *squares))?;
        q.launch(n, inner_product::<T>(&*shadow, &**r, &mut inner))?;
        let turn = bicgstab_beta::<T>(
            &inner,
            &*squares,
            &alpha,
            &omega,
            &mut **tally,
            &mut rho,
            &mut beta,
        );
        q.single_task(turn)?;
        q.launch(n, bicgstab_turn::<T>(&beta, &omega, &**r, &*v, &mut *p))
    }
}

#[kernel]
fn inner_product<T: ComplexField>(x: &T, y: &T, sum: Reducer<T, Sum>) {
    sum.combine((*x).conj() * *y);
}

/// `a / b`, without the square of `b`, which may be out of range.
#[device_fn]
fn quotient<T: ComplexField>(a: T, b: T) -> T {
    (a * b.conj().unscale(b.norm())).unscale(b.norm())
}

/// `inner` is the product of `v` with the shadow, whose norm is 1.
#[kernel]
fn bicgstab_alpha<T: ComplexField>(
    rho: T,
    inner: T,
    norm_of_v: T::Part,
    tally: &mut Tally,
    alpha: &mut T,
) {
    let found = quotient(rho, inner);
    let is_sound = found.is_finite() && inner.norm().to_f64() > tally.epsilon * norm_of_v.to_f64();
    if tally.state == RUNNING && !is_sound {
        tally.state = BROKEN;
    }
    *alpha = if tally.state == RUNNING { found } else { T::ZERO };
}

#[kernel]
fn bicgstab_halfway<T: ComplexField>(alpha: T, v: &T, r: &mut T) {
    *r = *r - alpha * *v;
}

#[kernel]
fn bicgstab_omega<T: ComplexField>(inner: T, norm_of_t: T::Part, omega: &mut T) {
    let found = inner.unscale(norm_of_t).unscale(norm_of_t);
    *omega = if found.is_finite() { found } else { T::ZERO };
}

#[kernel]
fn bicgstab_advance<T: ComplexField>(tally: Tally, alpha: T, omega: T, y: &T, z: &T, x: &mut T) {
    let moved = corrected(*x, (alpha * *y + omega * *z).scale(tally.scale as T::Part));
    *x = if tally.state == RUNNING { moved } else { *x };
}

#[kernel]
fn bicgstab_residual<T: ComplexField>(omega: T, t: &T, r: &mut T, squares: Reducer<f64, Sum>) {
    *r = *r - omega * *t;
    squares.combine(real_product(*r, *r));
}

#[kernel]
fn bicgstab_beta<T: ComplexField>(
    next_rho: T,
    squares: f64,
    alpha: T,
    omega: T,
    tally: &mut Tally,
    rho: &mut T,
    beta: &mut T,
) {
    if tally.state == RUNNING {
        tally.iterations += 1;
    }
    observe(tally, squares.sqrt());
    let found = quotient(next_rho, *rho) * quotient(alpha, omega);
    let is_sound = found.is_finite() && next_rho.norm().to_f64() > tally.epsilon * tally.residual;
    if tally.state == RUNNING && !is_sound {
        tally.state = BROKEN;
    }
    *beta = if tally.state == RUNNING { found } else { T::ZERO };
    *rho = next_rho;
}

#[kernel]
fn bicgstab_turn<T: ComplexField>(beta: T, omega: T, r: &T, v: &T, p: &mut T) {
    *p = *r + beta * (*p - omega * *v);
}
