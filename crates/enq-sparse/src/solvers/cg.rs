//! Conjugate gradients. For a Hermitian matrix, all of their scalars are real.
//!
//! Each reduction makes the device wait, and the textbook's iteration has two. Where the
//! preconditioner is diagonal, the next `rᴴ·M·r` follows from sums that can be taken together with
//! `pᴴ·A·p`, which leaves one reduction and two kernels. That value only turns the direction, and is
//! computed afresh for the next step, so the convergence stays the textbook's. This is Chen and
//! Carson's predict-and-recompute CG.

use bytemuck::{Pod, Zeroable};
use enq_core::{AsView, AsViewMut, Buffer, Queue, Result, View};
use enq_kernel::prelude::*;

use super::Form;
use super::number::Field;
use super::recurrence::{
    BROKEN, Cycle, INDEFINITE, RUNNING, Recurrence, Tally, corrected, observe, real_product,
};
use crate::Scalar;

struct Cg<T: Field> {
    direction: Buffer<T>,
    /// `A·p`, and before that `M·r`.
    product: Buffer<T>,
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
    /// `rᴴ·M·r`, which is 0 before the first iteration.
    weighted: f64,
}

pub(super) fn allocate<T: Field>(
    q: &Queue,
    order: usize,
    _: usize,
) -> Result<Box<dyn Recurrence<T>>> {
    let (direction, product) = (q.zeros(order)?, q.zeros(order)?);
    Ok(Box::new(Cg { direction, product, sums: q.zeros(5)?, step: q.zeros(1)? }))
}

impl<T: Field> Recurrence<T> for Cg<T> {
    fn begin(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()> {
        cycle.q.single_task(cg_reset(&mut self.step))?;
        match cycle.preconditioner.form() {
            Form::General => cycle.q.fill(&mut self.direction, <T as Scalar>::ZERO),
            _ => cycle.precondition(&*cycle.r, &mut self.direction),
        }
    }

    fn iterate(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()> {
        match cycle.preconditioner.form() {
            Form::General => self.textbook(cycle),
            Form::Identity => self.predicted::<false>(cycle, None),
            Form::Diagonal(weights) => self.predicted::<true>(cycle, Some(weights)),
        }
    }
}

impl<T: Field> Cg<T> {
    fn textbook(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()> {
        let Self { direction: p, product, sums, step } = self;
        let (q, n) = (cycle.q, p.len());
        let [mut squares, mut weighted, mut curvature, _, _] = sums.scalars_mut()?;
        cycle.precondition(&*cycle.r, product)?;
        q.launch(n, real_dot::<T>(&*cycle.r, &*cycle.r, &mut squares))?;
        q.launch(n, real_dot::<T>(&*cycle.r, &*product, &mut weighted))?;
        q.single_task(cg_beta(&squares, &weighted, &mut *cycle.tally, &mut *step))?;
        q.launch(n, cg_turn::<T>(&*step, &*product, &mut *p))?;
        cycle.multiply(p, product)?;
        q.launch(n, real_dot::<T>(&*p, &*product, &mut curvature))?;
        q.single_task(cg_alpha(&curvature, &mut *cycle.tally, &mut *step))?;
        q.launch(n, cg_advance::<T>(&*step, &*p, &*product, &mut cycle.x, &mut *cycle.r))
    }

    fn predicted<const WEIGHTED: bool>(
        &mut self,
        cycle: &mut Cycle<'_, T>,
        weights: Option<View<'_, T>>,
    ) -> Result<()> {
        let Self { direction: p, product: s, sums, step } = self;
        let (q, n) = (cycle.q, p.len());
        let [mut squares, mut weighted, mut curvature, mut slope, mut bend] = sums.scalars_mut()?;
        cycle.multiply(p, s)?;
        q.launch(n, real_dot::<T>(&*p, &*s, &mut curvature))?;
        q.launch(n, real_dot::<T>(&*cycle.r, &*cycle.r, &mut squares))?;
        // Without weights, the kernels ignore these.
        let m = weights.as_ref().map_or(cycle.r.view(), AsView::view);
        q.launch(n, cg_parabola::<T, WEIGHTED>(&*step, &m, &*cycle.r, &*s, &mut slope, &mut bend))?;
        if WEIGHTED {
            q.launch(n, weighted_squares::<T>(&m, &*cycle.r, &mut weighted))?;
        }
        let weighted = if WEIGHTED { &weighted } else { &squares };
        let tally = &mut *cycle.tally;
        q.single_task(cg_predict(
            &squares, weighted, &curvature, &slope, &bend, tally, &mut *step,
        ))?;
        q.launch(n, cg_advance::<T>(&*step, &*p, &*s, &mut cycle.x, &mut *cycle.r))?;
        match &weights {
            Some(m) => q.launch(n, cg_turn_weighted::<T>(&*step, m, &*cycle.r, &mut *p)),
            None => q.launch(n, cg_turn::<T>(&*step, &*cycle.r, &mut *p)),
        }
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

#[kernel]
fn weighted_squares<T: ComplexField>(m: &T, r: &T, sum: Reducer<f64, Sum>) {
    sum.combine((*m).re().to_f64() * real_product(*r, *r));
}

/// The terms of `(r − α·s)ᴴ·M·(r − α·s)` in α and α², where `s = A·p`. They are taken for the α of the
/// last iteration, which keeps the squares in range whatever the scale of `A`.
#[kernel]
fn cg_parabola<T: ComplexField, const WEIGHTED: bool>(
    last: Step,
    m: &T,
    r: &T,
    s: &T,
    slope: Reducer<f64, Sum>,
    bend: Reducer<f64, Sum>,
) {
    let weight = if WEIGHTED { (*m).re().to_f64() } else { 1.0 };
    let change = (*s).scale(last.alpha as T::Part);
    slope.combine(weight * real_product(*r, change));
    bend.combine(weight * real_product(change, change));
}

/// Takes α, and counts the iteration, unless the tally has stopped or must stop.
#[device_fn]
fn take_alpha(curvature: f64, tally: &mut Tally, step: &mut Step) {
    let alpha = step.weighted / curvature;
    if tally.state == RUNNING {
        if curvature <= 0.0 || step.weighted <= 0.0 {
            tally.state = INDEFINITE;
        } else if alpha > 0.0 && alpha.is_finite() {
            tally.iterations += 1;
        } else {
            tally.state = BROKEN;
        }
    }
    step.alpha = if tally.state == RUNNING { alpha } else { 0.0 };
    step.alpha_of_x = step.alpha * tally.scale;
}

#[kernel]
fn cg_alpha(curvature: f64, tally: &mut Tally, step: &mut Step) {
    take_alpha(curvature, tally, step);
}

#[kernel]
fn cg_beta(squares: f64, weighted: f64, tally: &mut Tally, step: &mut Step) {
    observe(tally, squares.sqrt());
    let is_turned = tally.state == RUNNING && step.weighted > 0.0;
    step.beta = if is_turned { weighted / step.weighted } else { 0.0 };
    step.weighted = weighted;
}

#[kernel]
fn cg_predict(
    squares: f64,
    weighted: f64,
    curvature: f64,
    slope: f64,
    bend: f64,
    tally: &mut Tally,
    step: &mut Step,
) {
    let (mut own_tally, mut own_step) = (*tally, *step);
    // Each division takes long for one work-item, so none of these waits for another.
    let (alpha, per_last, per_weighted) =
        (weighted / curvature, own_step.alpha.recip(), weighted.recip());
    observe(&mut own_tally, squares.sqrt());
    own_step.weighted = weighted;
    take_alpha(curvature, &mut own_tally, &mut own_step);
    let ratio = alpha * per_last;
    let beta = 1.0 + ratio * (ratio * bend - 2.0 * slope) * per_weighted;
    // In the first iteration the squares may be out of range. The next direction is then the residual.
    let is_sound = own_tally.state == RUNNING && bend > 1e-290 && beta > 0.0 && beta.is_finite();
    own_step.beta = if is_sound { beta } else { 0.0 };
    *tally = own_tally;
    *step = own_step;
}

#[kernel]
fn cg_advance<T: ComplexField>(step: Step, p: &T, s: &T, x: &mut T, r: &mut T) {
    let moved = corrected(*x, (*p).scale(step.alpha_of_x as T::Part));
    let rest = *r - (*s).scale(step.alpha as T::Part);
    *x = if step.alpha == 0.0 { *x } else { moved };
    *r = if step.alpha == 0.0 { *r } else { rest };
}

#[kernel]
fn cg_turn<T: ComplexField>(step: Step, z: &T, p: &mut T) {
    *p = *z + (*p).scale(step.beta as T::Part);
}

#[kernel]
fn cg_turn_weighted<T: ComplexField>(step: Step, m: &T, r: &T, p: &mut T) {
    *p = *m * *r + (*p).scale(step.beta as T::Part);
}
