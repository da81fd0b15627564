//! Conjugate gradients. For a Hermitian matrix, all of their scalars are real.
//!
//! The textbook's iteration is three kernels, because the direction cannot turn before the new
//! `rᴴ·M·r` has been summed. Where the preconditioner is diagonal, that value can be predicted from a
//! sum that is taken together with `pᴴ·A·p`, which leaves two kernels. The prediction only turns the
//! direction, and the next step has the sum itself. This is Meurant's CG.

use bytemuck::{Pod, Zeroable};
use enq_core::{AsView, AsViewMut, Buffer, Queue, Result};
use enq_kernel::prelude::*;

use super::Form;
use super::number::Field;
use super::recurrence::{
    BROKEN, Cycle, INDEFINITE, RUNNING, Recurrence, Tally, corrected, observe, real_product,
};
use crate::Scalar;

/// Up to this order, launches cost more than memory traffic, and so two kernels are faster than three.
const SMALL: usize = 1 << 17;

struct Cg<T: Field> {
    direction: Buffer<T>,
    /// `A·p`, and after that `M·r`.
    product: Buffer<T>,
    /// `rᴴ·r`, `rᴴ·M·r`, `pᴴ·A·p`, and the sum of [`cg_bend`].
    sums: Buffer<f64>,
    step: Buffer<Step>,
}

/// The scalars with which an iteration updates its vectors.
#[derive(Clone, Copy, Pod, Zeroable, KernelType)]
#[repr(C)]
struct Step {
    /// The step along `p`, which is 0 once the cycle has stopped.
    alpha: f64,
    /// The same for `x`, which is not scaled as the residual is.
    alpha_of_x: f64,
    beta: f64,
    /// The `rᴴ·M·r` that gave `alpha`.
    weighted: f64,
}

pub(super) fn allocate<T: Field>(
    q: &Queue,
    order: usize,
    _: usize,
) -> Result<Box<dyn Recurrence<T>>> {
    let (direction, product) = (q.zeros(order)?, q.zeros(order)?);
    Ok(Box::new(Cg { direction, product, sums: q.zeros(4)?, step: q.zeros(1)? }))
}

impl<T: Field> Recurrence<T> for Cg<T> {
    fn begin(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()> {
        cycle.q.single_task(cg_reset(&mut self.step))?;
        cycle.q.fill(&mut self.direction, <T as Scalar>::ZERO)?;
        self.measure(cycle)?;
        self.turn(cycle)
    }

    fn iterate(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()> {
        let Self { direction: p, product: s, sums, step } = self;
        let (q, n, form) = (cycle.q, p.len(), cycle.preconditioner.form());
        let [squares, weighted, mut curvature, mut bend] = sums.scalars_mut()?;
        let weighted = if let Form::Identity = form { &squares } else { &weighted };
        let predicts = n <= SMALL && !matches!(form, Form::General);
        cycle.multiply(p, s)?;
        q.launch(n, real_dot::<T>(&*p, &*s, &mut curvature))?;
        let tally = &mut *cycle.tally;
        if predicts {
            match &form {
                Form::Diagonal(m) => q.launch(n, cg_bend::<T, true>(&*step, m, &*s, &mut bend)),
                _ => q.launch(n, cg_bend::<T, false>(&*step, &*s, &*s, &mut bend)),
            }?;
            q.single_task(cg_predict(&squares, weighted, &curvature, &bend, tally, &mut *step))?;
        } else {
            q.single_task(cg_alpha(weighted, &curvature, tally, &mut *step))?;
        }
        q.launch(n, cg_residual::<T>(&*step, &*s, &mut *cycle.r))?;
        self.measure(cycle)?;
        if !predicts {
            let [squares, weighted, _, _] = self.sums.scalars()?;
            let weighted = if let Form::Identity = form { &squares } else { &weighted };
            q.single_task(cg_beta(squares, weighted, &mut *cycle.tally, &mut self.step))?;
        }
        q.launch(n, cg_advance::<T>(&self.step, &self.direction, &mut cycle.x))?;
        self.turn(cycle)
    }
}

impl<T: Field> Cg<T> {
    /// Sums `rᴴ·r`. With a preconditioner, it also makes `M·r` and sums `rᴴ·M·r`.
    fn measure(&mut self, cycle: &Cycle<'_, T>) -> Result<()> {
        let [mut squares, mut weighted, _, _] = self.sums.scalars_mut()?;
        let (q, r) = (cycle.q, &*cycle.r);
        if !matches!(cycle.preconditioner.form(), Form::Identity) {
            cycle.precondition(r, &mut self.product)?;
            q.launch(r.len(), real_dot::<T>(r, &self.product, &mut weighted))?;
        }
        q.launch(r.len(), real_dot::<T>(r, r, &mut squares))
    }

    /// `p ← M·r + β·p`.
    fn turn(&mut self, cycle: &Cycle<'_, T>) -> Result<()> {
        let is_plain = matches!(cycle.preconditioner.form(), Form::Identity);
        let z = if is_plain { &*cycle.r } else { &self.product };
        cycle.q.launch(z.len(), cg_turn::<T>(&self.step, z, &mut self.direction))
    }
}

#[kernel]
fn cg_reset(step: &mut Step) {
    *step = Step { alpha: 1.0, alpha_of_x: 0.0, beta: 0.0, weighted: 0.0 };
}

#[kernel]
fn real_dot<T: ComplexField>(x: &T, y: &T, sum: Reducer<f64, Sum>) {
    sum.combine(real_product(*x, *y));
}

/// The term in α² of `(r − α·s)ᴴ·M·(r − α·s)`, where `s = A·p`. It is taken for the α of the last
/// iteration, which keeps the squares in range whatever the scale of `A`. Unless `WEIGHTED`, `M` is 1.
#[kernel]
fn cg_bend<T: ComplexField, const WEIGHTED: bool>(
    last: Step,
    m: &T,
    s: &T,
    bend: Reducer<f64, Sum>,
) {
    let weight = if WEIGHTED { (*m).re().to_f64() } else { 1.0 };
    let change = (*s).scale(last.alpha as T::Part);
    bend.combine(weight * real_product(change, change));
}

/// Takes α, and counts the iteration, unless the tally has stopped or must stop.
#[device_fn]
fn take_alpha(weighted: f64, curvature: f64, tally: &mut Tally, step: &mut Step) {
    let alpha = weighted / curvature;
    if tally.state == RUNNING {
        if curvature <= 0.0 || weighted <= 0.0 {
            tally.state = INDEFINITE;
        } else if alpha > 0.0 && alpha.is_finite() {
            tally.iterations += 1;
        } else {
            tally.state = BROKEN;
        }
    }
    step.alpha = if tally.state == RUNNING { alpha } else { 0.0 };
    step.alpha_of_x = step.alpha * tally.scale;
    step.weighted = weighted;
}

#[kernel]
fn cg_alpha(weighted: f64, curvature: f64, tally: &mut Tally, step: &mut Step) {
    take_alpha(weighted, curvature, tally, step);
}

#[kernel]
fn cg_beta(squares: f64, weighted: f64, tally: &mut Tally, step: &mut Step) {
    observe(tally, squares.sqrt());
    step.beta = if tally.state == RUNNING { weighted / step.weighted } else { 0.0 };
}

/// Looks at the residual that the last iteration has left, and then takes both α and β.
#[kernel]
fn cg_predict(
    squares: f64,
    weighted: f64,
    curvature: f64,
    bend: f64,
    tally: &mut Tally,
    step: &mut Step,
) {
    let unscaled = bend / step.alpha;
    let beta = weighted / curvature / step.alpha * (unscaled / curvature) - 1.0;
    observe(tally, squares.sqrt());
    take_alpha(weighted, curvature, tally, step);
    // In the first iteration the squares may be out of range. The next direction is then the residual.
    let is_sound = tally.state == RUNNING && bend > 1e-290 && beta > 0.0 && beta.is_finite();
    step.beta = if is_sound { beta } else { 0.0 };
}

#[kernel]
fn cg_residual<T: ComplexField>(step: Step, s: &T, r: &mut T) {
    let rest = *r - (*s).scale(step.alpha as T::Part);
    *r = if step.alpha == 0.0 { *r } else { rest };
}

#[kernel]
fn cg_advance<T: ComplexField>(step: Step, p: &T, x: &mut T) {
    let moved = corrected(*x, (*p).scale(step.alpha_of_x as T::Part));
    *x = if step.alpha == 0.0 { *x } else { moved };
}

#[kernel]
fn cg_turn<T: ComplexField>(step: Step, z: &T, p: &mut T) {
    *p = *z + (*p).scale(step.beta as T::Part);
}
