//! The host's part of a solve: it enqueues iterations, looks at their tally, and judges each cycle
//! by the true residual. What it enqueues depends only on values that the device has computed, so the
//! ranks of a distributed solve make the same calls.

use std::collections::VecDeque;

use enq_core::{AsView, AsViewMut, Buffer, Download, Element, Error, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;

use super::number::{epsilon, narrow, widen};
use super::recurrence::{
    Allocate, BROKEN, Cycle, INDEFINITE, MET, RUNNING, Recurrence, Tally, reset_tally,
};
use super::{Form, Operator, Outcome, Progress, Report};
use crate::Scalar;

/// The longest cycle of GMRES. One work-item keeps its triangle, in a time that grows as the square.
const MAX_RESTART: usize = 4096;
/// The intervals of a cycle start from this and double, so that the device starts early, and a quick
/// solve wastes little.
const FIRST_INTERVAL: u64 = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) name: &'static str,
    pub(super) restart: Option<usize>,
    pub(super) tolerance: f64,
    pub(super) max_iterations: Option<u64>,
    pub(super) check_every: Option<u64>,
}

/// How the host waits for the device.
#[derive(Clone, Copy)]
pub(super) enum Waiting {
    Blocks,
    Yields,
}

/// A solve whose arguments have been checked.
pub(super) struct Solve<'a, T: Scalar, A: ?Sized, M: ?Sized> {
    q: &'a Queue,
    operators: (&'a A, &'a M),
    b: View<'a, T>,
    x: ViewMut<'a, T>,
    r: Buffer<T>,
    /// The norms of `r`, of `b` and of the first guess.
    norms: Buffer<T::Real>,
    tally: Buffer<Tally>,
    recurrence: Box<dyn Recurrence<T>>,
    tolerance: f64,
    max_iterations: u64,
    longest_cycle: u64,
    interval: u64,
}

impl Settings {
    fn check(&self, shapes: [Option<[usize; 2]>; 2], order: usize, unknowns: usize) -> Result<()> {
        let refuse =
            |argument: &str, why: String| Err(Error::invalid_argument(self.name, argument, why));
        if unknowns != order {
            return refuse(
                "x",
                format!("it has {unknowns} elements, and must have {order}, as `b` has"),
            );
        }
        for (argument, shape) in ["a", "preconditioner"].into_iter().zip(shapes) {
            if let Some([rows, cols]) = shape.filter(|&shape| shape != [order; 2]) {
                let rule = format!("{order} x {order}, by the length of `b`");
                return refuse(argument, format!("it is {rows} x {cols}, and must be {rule}"));
            }
        }
        if !(0.0..f64::INFINITY).contains(&self.tolerance) {
            let why = format!("it is {}, and must be finite and not negative", self.tolerance);
            return refuse("tolerance", why);
        }
        if let Some(restart) = self.restart.filter(|&it| it == 0 || it.min(order) > MAX_RESTART) {
            return refuse("restart", format!("it is {restart}, and must be 1 to {MAX_RESTART}"));
        }
        if self.check_every == Some(0) {
            return refuse("check_every", "it is 0, and must be at least 1".into());
        }
        Ok(())
    }
}

impl Waiting {
    async fn read<T: Element>(self, download: Download<T>) -> Result<Vec<T>> {
        match self {
            Self::Blocks => download.wait(),
            Self::Yields => download.await,
        }
    }
}

impl<'a, T: Scalar, A: Operator<T> + ?Sized, M: Operator<T> + ?Sized> Solve<'a, T, A, M> {
    pub(super) fn new(
        q: &'a Queue,
        settings: Settings,
        allocate: Allocate<T>,
        operators: (&'a A, &'a M),
        b: View<'a, T>,
        x: ViewMut<'a, T>,
    ) -> Result<Self> {
        let order = b.len();
        settings.check([operators.0.shape(), operators.1.shape()], order, x.len())?;
        let longest_cycle = settings.restart.map_or(u32::MAX as usize, |it| it.min(order));
        let interval = match operators.1.form() {
            _ if q.device().has_host_memory() => 2,
            Form::General => 8,
            _ => 32,
        };
        Ok(Self {
            r: q.zeros(order)?,
            norms: q.zeros(3)?,
            tally: q.zeros(1)?,
            recurrence: allocate(q, order, longest_cycle)?,
            tolerance: settings.tolerance,
            max_iterations: settings.max_iterations.unwrap_or(1000 + 20 * order as u64),
            longest_cycle: longest_cycle as u64,
            interval: settings.check_every.unwrap_or(interval),
            q,
            operators,
            b,
            x,
        })
    }

    pub(super) async fn run(
        mut self,
        waiting: Waiting,
        mut progress: impl FnMut(Progress),
    ) -> Result<Report> {
        let (mut iterations, mut last, mut patience) = (0, None::<Tally>, Patience::default());
        // No residual shows a NaN in the guess at an empty column of `A`.
        enq_blas::nrm2(self.q, &self.x.view(), &mut self.norms.slice_mut(2..)?)?;
        loop {
            let norms = waiting.read(self.measure()?).await?;
            let [r, b, guess] = [norms[0], norms[1], norms[2]].map(|norm| widen(norm).re);
            if b == 0.0 {
                self.q.fill(&mut self.x, T::ZERO)?;
                return Ok(Report { outcome: Outcome::Converged, iterations, residual: 0.0 });
            }
            let is_finite = r.is_finite() && b.is_finite() && guess.is_finite();
            let residual = if is_finite { r / b } else { f64::INFINITY };
            let outcome = match last {
                _ if !is_finite => Some(Outcome::NotFinite),
                _ if residual <= self.tolerance => Some(Outcome::Converged),
                Some(Tally { state: INDEFINITE, .. }) => Some(Outcome::NotPositiveDefinite),
                _ if iterations >= self.max_iterations => Some(Outcome::NoConvergence),
                _ => last.and_then(|last| patience.judge(&last, r)),
            };
            if let Some(outcome) = outcome {
                return Ok(Report { outcome, iterations, residual });
            }
            // A recurrence that has claimed too much aims lower the next time.
            let margin = if last.is_some_and(|last| last.state == MET) { 0.5 } else { 1.0 };
            let goal = (margin * self.tolerance / residual).max(epsilon::<T>());
            self.enqueue(|recurrence, cycle| {
                // The reciprocal of a tiny norm would overflow.
                let root: T = narrow(r.sqrt().recip().into());
                (0..2).try_for_each(|_| enq_blas::scal(cycle.q, root, cycle.r))?;
                cycle.q.single_task(reset_tally(r, goal, epsilon::<T>(), &mut *cycle.tally))?;
                recurrence.begin(cycle)
            })?;
            let most = self.longest_cycle.min(self.max_iterations - iterations);
            let seen = |tally: &Tally| {
                let iterations = iterations + u64::from(tally.iterations);
                progress(Progress { iterations, residual: residual * tally.residual });
            };
            let tally = self.iterate(most, waiting, seen).await?;
            self.enqueue(|recurrence, cycle| recurrence.end(cycle, tally.iterations as usize))?;
            (iterations, last) = (iterations + u64::from(tally.iterations), Some(tally));
        }
    }

    /// Runs a cycle until it stops, or for `most` iterations, which is at least 1.
    async fn iterate(
        &mut self,
        most: u64,
        waiting: Waiting,
        mut seen: impl FnMut(&Tally),
    ) -> Result<Tally> {
        // A GPU gets a second interval to work on while the host looks at the first, unless the
        // residual falls so fast that the second would be wasted.
        let deepest = if self.q.device().has_host_memory() { 1 } else { 2 };
        let (mut looks, mut depth, mut left, mut earlier) = (VecDeque::new(), 1, most, 1.0);
        if self.interval > FIRST_INTERVAL {
            depth = deepest;
        }
        loop {
            while looks.len() < depth && left > 0 {
                let count = left.min(self.interval).min(FIRST_INTERVAL.max(most - left));
                self.enqueue(|recurrence, cycle| {
                    (0..count).try_for_each(|_| recurrence.iterate(cycle))
                })?;
                looks.push_back(self.q.download(&self.tally)?);
                left -= count;
            }
            let look = looks.pop_front().map_or_else(|| self.q.download(&self.tally), Ok)?;
            let tally = waiting.read(look).await?[0];
            seen(&tally);
            if tally.state != RUNNING || (left == 0 && looks.is_empty()) {
                return Ok(tally);
            }
            let expected = tally.residual * (tally.residual / earlier);
            (depth, earlier) = (if expected > tally.goal { deepest } else { 1 }, tally.residual);
        }
    }

    /// Enqueues `r ← b − A·x`, and the download of the norms.
    fn measure(&mut self) -> Result<Download<T::Real>> {
        let (q, one) = (self.q, T::ONE);
        self.operators.0.apply(q, &self.x.view(), &mut self.r.view_mut())?;
        enq_blas::axpby(q, one, &self.b, -one, &mut self.r)?;
        enq_blas::nrm2(q, &self.r, &mut self.norms.slice_mut(..1)?)?;
        enq_blas::nrm2(q, &self.b, &mut self.norms.slice_mut(1..2)?)?;
        q.download(&self.norms)
    }

    /// Enqueues some of the recurrence's commands as a batch.
    fn enqueue(
        &mut self,
        commands: impl FnOnce(&mut dyn Recurrence<T>, &mut Cycle<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let Self { q, operators: (a, preconditioner), x, r, tally, recurrence, .. } = self;
        let mut cycle = Cycle { q, a, preconditioner, x: x.view_mut(), r, tally };
        q.batch(|_| Ok(commands(&mut **recurrence, &mut cycle)?))
    }
}

/// Decides when restarts have stopped helping.
#[derive(Default)]
struct Patience {
    /// The least norm of the true residual at the start of a cycle.
    best: Option<f64>,
    /// The cycles in a row that have not improved on it.
    failures: u32,
}

impl Patience {
    /// Gives up, or not, after a cycle that has left a true residual of this `norm`.
    fn judge(&mut self, tally: &Tally, norm: f64) -> Option<Outcome> {
        let slightly = 1.0 - tally.epsilon.sqrt();
        let (needed, tries, outcome) = match tally.state {
            MET => (0.5, 2, Outcome::Stagnation),
            BROKEN if tally.iterations == 0 => return Some(Outcome::Breakdown),
            // BiCGSTAB's residual may rise for long before it falls.
            BROKEN => (slightly, 8, Outcome::Breakdown),
            _ => (slightly, 1, Outcome::Stagnation),
        };
        let best = self.best.map_or(tally.scale, |best| best.min(tally.scale));
        self.best = Some(best);
        self.failures = if norm < needed * best { 0 } else { self.failures + 1 };
        (self.failures >= tries).then_some(outcome)
    }
}
