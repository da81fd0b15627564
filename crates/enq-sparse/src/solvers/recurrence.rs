//! What the methods have in common on the device.
//!
//! A solve is a series of *cycles*. Each starts from the true residual, scaled to a norm of 1 so that
//! no square overflows, and adds a correction to `x` until its [`Tally`] stops it.

use bytemuck::{Pod, Zeroable};
use enq_core::{AsView, AsViewMut, Buffer, Queue, Result, ViewMut};
use enq_kernel::prelude::*;

use super::Operator;
use crate::Scalar;

/// The vectors and scalars of a method, and the commands that advance them. None waits.
pub(super) trait Recurrence<T: Scalar>: Send {
    /// Starts a cycle from the residual.
    fn begin(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()>;

    /// An iteration. Once the tally has stopped, it changes neither that nor `x`.
    fn iterate(&mut self, cycle: &mut Cycle<'_, T>) -> Result<()>;

    /// Ends a cycle in which so many iterations counted, so that `x` has their correction.
    fn end(&mut self, _cycle: &mut Cycle<'_, T>, _iterations: usize) -> Result<()> {
        Ok(())
    }
}

/// Makes a method's recurrence for an order, and for cycles of at most so many iterations.
pub(super) type Allocate<T> = fn(&Queue, usize, usize) -> Result<Box<dyn Recurrence<T>>>;

/// What a recurrence works on.
pub(super) struct Cycle<'a, T: Scalar> {
    pub(super) q: &'a Queue,
    pub(super) a: &'a dyn Operator<T>,
    pub(super) preconditioner: &'a dyn Operator<T>,
    pub(super) x: ViewMut<'a, T>,
    /// The scaled residual.
    pub(super) r: &'a mut Buffer<T>,
    pub(super) tally: &'a mut Buffer<Tally>,
}

impl<T: Scalar> Cycle<'_, T> {
    pub(super) fn multiply(&self, x: &impl AsView<T>, y: &mut impl AsViewMut<T>) -> Result<()> {
        self.a.apply(self.q, &x.view(), &mut y.view_mut())
    }

    pub(super) fn precondition(&self, x: &impl AsView<T>, y: &mut impl AsViewMut<T>) -> Result<()> {
        self.preconditioner.apply(self.q, &x.view(), &mut y.view_mut())
    }
}

/// The values of [`Tally::state`]. Any but the first freezes the cycle.
pub(super) const RUNNING: u32 = 0;
/// By the recurrence, the residual has met the goal.
pub(super) const MET: u32 = 1;
pub(super) const BROKEN: u32 = 2;
pub(super) const INDEFINITE: u32 = 3;

/// The state of a cycle, which the host looks at.
#[derive(Clone, Copy, Debug, Pod, Zeroable, KernelType)]
#[repr(C)]
pub(super) struct Tally {
    /// The norm of the true residual at the start. The norms below are relative to it.
    pub(super) scale: f64,
    pub(super) goal: f64,
    pub(super) residual: f64,
    /// The precision of the vectors.
    pub(super) epsilon: f64,
    pub(super) iterations: u32,
    pub(super) state: u32,
}

/// Records the norm of the residual in a running tally, and stops it at the goal or on divergence.
#[device_fn]
pub(super) fn observe(tally: &mut Tally, residual: f64) {
    if tally.state == RUNNING {
        if residual * tally.epsilon < 1.0 {
            tally.residual = residual;
        } else {
            tally.state = BROKEN;
        }
        if residual <= tally.goal {
            tally.state = MET;
        }
    }
}

#[kernel]
pub(super) fn reset_tally(scale: f64, goal: f64, epsilon: f64, tally: &mut Tally) {
    *tally = Tally { scale, goal, residual: 1.0, epsilon, iterations: 0, state: RUNNING };
}

/// The real part of `conj(x)·y`, in double precision.
#[device_fn]
pub(super) fn real_product<T: ComplexField>(x: T, y: T) -> f64 {
    let real = x.re().to_f64() * y.re().to_f64();
    if T::IS_COMPLEX { real + x.im().to_f64() * y.im().to_f64() } else { real }
}

/// `x + correction`, or `x` if that is not finite: no failure leaves NaN in a solution.
#[device_fn]
pub(super) fn corrected<T: ComplexField>(x: T, correction: T) -> T {
    let sum = x + correction;
    if sum.is_finite() { sum } else { x }
}
