//! Restarted GMRES, preconditioned on the right.
//!
//! It orthogonalizes by classical Gram–Schmidt, twice. That is four products with the basis at any
//! step, and as accurate as Householder's reflections.

use enq_blas::gemv;
use enq_core::Result;
use enq_core::prelude::*;
use enq_kernel::prelude::*;

use super::Form;
use super::number::Field;
use super::recurrence::{BROKEN, Cycle, MET, RUNNING, Recurrence, Tally, corrected, observe};
use crate::{Op, Scalar};

struct Gmres<T: Field> {
    /// An orthonormal basis of the Krylov space, with a column for each step.
    basis: Buffer<T>,
    /// A preconditioned vector.
    z: Buffer<T>,
    /// The coefficients of the two passes of Gram–Schmidt.
    passes: [Buffer<T>; 2],
    /// The norm of what they leave.
    norm: Buffer<T::Real>,
    /// The Hessenberg matrix, rotated into a triangle and packed by columns.
    triangle: Buffer<T>,
    /// The cosine and the sine of each rotation.
    rotations: Buffer<T>,
    /// The rotated right side of the problem of least squares, and at the end its solution.
    side: Buffer<T>,
    steps: usize,
}

pub(super) fn allocate<T: Field>(
    q: &Queue,
    order: usize,
    restart: usize,
) -> Result<Box<dyn Recurrence<T>>> {
    Ok(Box::new(Gmres {
        basis: q.zeros(order.saturating_mul(restart))?,
        z: q.zeros(order)?,
        passes: [q.zeros(restart)?, q.zeros(restart)?],
        norm: q.zeros(1)?,
        triangle: q.zeros(restart * (restart + 1) / 2)?,
        rotations: q.zeros(2 * restart)?,
        side: q.zeros(restart + 1)?,
        steps: 0,
    }))
}

impl<T: Field> Recurrence<T> for Gmres<T> {
    fn begin(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()> {
        self.steps = 0;
        cycle.q.fill(&mut self.norm, <T::Real as Scalar>::ONE)?;
        cycle.q.fill(&mut self.side, <T as Scalar>::ONE)
    }

    /// Between steps, the residual's buffer holds the next vector of the basis, not yet normalized.
    fn iterate(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()> {
        let Self { basis, z, passes, norm, triangle, rotations, side, steps } = self;
        let (q, n, step) = (cycle.q, z.len(), *steps);
        let (zero, one) = (<T as Scalar>::ZERO, <T as Scalar>::ONE);
        *steps += 1;
        let mut newest = basis.slice_mut(step * n..*steps * n)?;
        q.launch(n, gmres_extend::<T>(&*cycle.tally, &*norm, &*cycle.r, &mut newest))?;
        let newest = if let Form::Identity = cycle.preconditioner.form() {
            newest.view()
        } else {
            cycle.precondition(&newest, z)?;
            z.view()
        };
        cycle.a.apply(q, &newest, &mut cycle.r.view_mut())?;

        let known = basis.slice(..*steps * n)?;
        let known = known.matrix(n, *steps)?;
        for pass in passes.iter_mut() {
            let mut pass = pass.slice_mut(..*steps)?;
            gemv(q, Op::ConjTrans, one, &known, &*cycle.r, zero, &mut pass)?;
            gemv(q, Op::NoTrans, -one, &known, &pass, one, &mut *cycle.r)?;
        }
        enq_blas::nrm2(q, &*cycle.r, norm)?;
        let ([first, second], tally) = (&*passes, &mut *cycle.tally);
        q.single_task(gmres_rotate::<T>(
            step, first, second, &*norm, tally, triangle, rotations, side,
        ))
    }

    fn end(&mut self, cycle: &mut Cycle<'_, T>, steps: usize) -> Result<()> {
        let Self { basis, z, triangle, side, .. } = self;
        let (q, n) = (cycle.q, z.len());
        if steps == 0 {
            return Ok(());
        }
        q.single_task(gmres_substitute::<T>(steps, &*triangle, &mut *side))?;
        let (known, weights) = (basis.slice(..steps * n)?, side.slice(..steps)?);
        let (zero, one) = (<T as Scalar>::ZERO, <T as Scalar>::ONE);
        gemv(q, Op::NoTrans, one, &known.matrix(n, steps)?, &weights, zero, &mut *cycle.r)?;
        cycle.precondition(&*cycle.r, z)?;
        q.launch(n, gmres_advance::<T>(&*cycle.tally, &*z, &mut cycle.x))
    }
}

#[kernel]
fn gmres_extend<T: ComplexField>(tally: Tally, norm: T::Part, w: &T, v: &mut T) {
    let unit = (*w).unscale(norm);
    *v = if tally.state == RUNNING { unit } else { T::ZERO };
}

/// Adds column `step` of the Hessenberg matrix to the triangle. It has the sums of the two passes, and
/// then `below`. A rotation by the cosine `c` and the real sine `s` is `[conj(c), s; −s, c]`.
#[kernel]
fn gmres_rotate<T: ComplexField>(
    step: usize,
    first: &[T],
    second: &[T],
    below: T::Part,
    tally: &mut Tally,
    triangle: Cells<T>,
    rotations: Cells<T>,
    side: Cells<T>,
) {
    if tally.state != RUNNING {
        return;
    }
    let start = step * (step + 1) / 2;
    let mut last = first[0] + second[0];
    let mut largest = below.max(last.l1_norm());
    for row in 0..step {
        let (cosine, sine) = (rotations[2 * row], rotations[2 * row + 1]);
        let next = first[row + 1] + second[row + 1];
        triangle[start + row] = cosine.conj() * last + sine * next;
        last = cosine * next - sine * last;
        largest = largest.max(next.l1_norm());
    }
    let (pivot, noise) = (last.norm().hypot(below), tally.epsilon * largest.to_f64());
    if pivot.is_finite() && pivot.to_f64() > noise {
        let (cosine, sine, rest) = (last.unscale(pivot), below / pivot, side[step]);
        triangle[start + step] = T::from_real(pivot);
        rotations[2 * step] = cosine;
        rotations[2 * step + 1] = T::from_real(sine);
        side[step] = cosine.conj() * rest;
        side[step + 1] = rest.scale(-sine);
        tally.iterations += 1;
        observe(tally, (rest.norm() * sine).to_f64());
        // The space holds the solution, and a further vector would be noise.
        if below.to_f64() <= noise {
            tally.state = MET;
        }
    } else {
        tally.state = BROKEN;
    }
}

/// Solves with the first `steps` columns of the triangle, whose diagonal is real.
#[kernel]
fn gmres_substitute<T: ComplexField>(steps: usize, triangle: &[T], side: Cells<T>) {
    for row in (0..steps).rev() {
        let mut rest = side[row];
        for col in row + 1..steps {
            rest = rest - triangle[col * (col + 1) / 2 + row] * side[col];
        }
        side[row] = rest.unscale(triangle[row * (row + 3) / 2].re());
    }
}

#[kernel]
fn gmres_advance<T: ComplexField>(tally: Tally, z: &T, x: &mut T) {
    *x = corrected(*x, (*z).scale(tally.scale as T::Part));
}
