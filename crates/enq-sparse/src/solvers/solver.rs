//! A method and its settings.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use enq_core::{AsView, AsViewMut, Queue, Result};

use super::drive::{Settings, Solve, Waiting};
use super::number::{instance, is_single};
use super::recurrence::Allocate;
use super::{Operator, Progress, Report, bicgstab, cg, gmres};
use crate::Scalar;

/// An iterative method and its settings. It holds no memory, and can solve any number of systems.
#[derive(Clone, Copy, Debug)]
#[must_use = "it does nothing until it solves"]
pub struct Solver<T: Scalar> {
    allocate: Allocate<T>,
    settings: Settings,
}

impl<T: Scalar> Solver<T> {
    /// Conjugate gradients, for a matrix and a preconditioner that are symmetric or Hermitian, and
    /// positive definite.
    pub fn cg() -> Self {
        Self::new("sparse::cg", instance!(cg::allocate as Allocate<T>), None)
    }

    /// BiCGSTAB, for any square matrix. An iteration has two products. It is preconditioned on the
    /// right, so its residual is that of the system itself.
    pub fn bicgstab() -> Self {
        Self::new("sparse::bicgstab", instance!(bicgstab::allocate as Allocate<T>), None)
    }

    /// GMRES, for any square matrix. It starts afresh after each `restart` iterations, and keeps as
    /// many vectors; 30 is usual. It is preconditioned on the right.
    pub fn gmres(restart: usize) -> Self {
        Self::new("sparse::gmres", instance!(gmres::allocate as Allocate<T>), Some(restart))
    }

    fn new(name: &'static str, allocate: Allocate<T>, restart: Option<usize>) -> Self {
        let tolerance = if is_single::<T>() { 1e-5 } else { 1e-10 };
        let (max_iterations, check_every) = (None, None);
        Self {
            allocate,
            settings: Settings { name, restart, tolerance, max_iterations, check_every },
        }
    }

    /// The solve has converged once `‖b − A·x‖₂ ≤ tolerance·‖b‖₂`. The default is 10⁻¹⁰ in double
    /// precision, and 10⁻⁵ in single.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.settings.tolerance = tolerance;
        self
    }

    /// The most iterations. The default is 1000, and 20 more for each row.
    pub fn max_iterations(mut self, iterations: u64) -> Self {
        self.settings.max_iterations = Some(iterations);
        self
    }

    /// The most iterations between two looks of the host. This changes the time, and never the result.
    /// The default is 2 on the CPU. On a GPU it is 32, or 8 with a preconditioner that is not diagonal.
    pub fn check_every(mut self, iterations: u64) -> Self {
        self.settings.check_every = Some(iterations);
        self
    }

    /// Solves `A·x = b`, starting from what `x` holds, and blocks until that has ended.
    /// `preconditioner` multiplies by an approximate inverse of `A`.
    ///
    /// # Errors
    /// A bad argument, with nothing enqueued, or a failure of an operator or of the queue. A solve
    /// that does not converge is no error: see [`Report::converged`].
    pub fn solve(
        &self,
        q: &Queue,
        a: &(impl Operator<T> + ?Sized),
        preconditioner: &(impl Operator<T> + ?Sized),
        b: &impl AsView<T>,
        x: &mut impl AsViewMut<T>,
    ) -> Result<Report> {
        self.solve_with_progress(q, a, preconditioner, b, x, |_| {})
    }

    /// [`solve`](Self::solve), which also calls `progress` at each look of the host.
    pub fn solve_with_progress(
        &self,
        q: &Queue,
        a: &(impl Operator<T> + ?Sized),
        preconditioner: &(impl Operator<T> + ?Sized),
        b: &impl AsView<T>,
        x: &mut impl AsViewMut<T>,
        mut progress: impl FnMut(Progress),
    ) -> Result<Report> {
        let operators: (&dyn Operator<T>, &dyn Operator<T>) = (&a, &preconditioner);
        let progress: &mut dyn FnMut(Progress) = &mut progress;
        let solve = Solve::new(q, self.settings, self.allocate, operators, b.view(), x.view_mut())?;
        let mut run = pin!(solve.run(Waiting::Blocks, progress));
        // It waits by blocking, so it is ready when it is first polled.
        loop {
            if let Poll::Ready(report) = run.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                return report;
            }
        }
    }

    /// [`solve`](Self::solve) as a future, for any executor. It gives the same bits. If it is
    /// dropped, the iterations that it has enqueued still run.
    pub async fn solve_async(
        &self,
        q: &Queue,
        a: &(impl Operator<T> + ?Sized),
        preconditioner: &(impl Operator<T> + ?Sized),
        b: &impl AsView<T>,
        x: &mut impl AsViewMut<T>,
    ) -> Result<Report> {
        let operators = (a, preconditioner);
        let solve = Solve::new(q, self.settings, self.allocate, operators, b.view(), x.view_mut())?;
        solve.run(Waiting::Yields, |_| {}).await
    }
}
