//! The solvers and their preconditioners. Each solution is checked by its residual on the host.

mod outcomes;
mod preconditioners;
mod solutions;

use enq_blas::checks::dense::Number;
use enq_conformance::operators::Checked;
use enq_conformance::{Case, Target, skip};
use enq_core::prelude::*;
use num_complex::{Complex32, Complex64};

use crate::solvers::{Operator, Report, Solver};
use crate::{Base, SparseMatrix};

pub(super) const CASES: &[Case] = &[
    Case::new("sparse/solvers-each-method-and-preconditioner-f64", solutions::each_pair::<f64>),
    Case::new(
        "sparse/solvers-each-method-and-preconditioner-c32",
        solutions::each_pair::<Complex32>,
    ),
    Case::new("sparse/solvers-any-operator-at-any-scale", solutions::any_operator_at_any_scale),
    Case::new("sparse/solvers-cg-takes-the-textbooks-iterations", solutions::textbook_iterations),
    Case::new("sparse/solvers-the-same-bits-however-it-runs", solutions::same_bits),
    Case::new("sparse/solvers-an-iteration-of-cg-is-two-kernels", solutions::two_kernels),
    Case::new("sparse/solvers-each-failure-has-its-outcome", outcomes::failures),
    Case::new("sparse/solvers-trivial-and-bad-arguments", outcomes::arguments),
    Case::new("sparse/preconditioners-invert-what-they-keep", preconditioners::exact),
    Case::new("sparse/preconditioners-report-bad-pivots", preconditioners::failures),
];

fn queue(target: &Target) -> Checked<Queue> {
    if target.device().info().launch_limits.is_none() {
        return Err(skip("the solvers need a device that runs kernels"));
    }
    Ok(target.queue()?)
}

/// A square matrix on the host, as a list of rows, columns and values.
#[derive(Clone)]
struct System {
    order: usize,
    entries: Vec<(usize, usize, Complex64)>,
}

impl System {
    fn from_rows<const N: usize>(rows: [[f64; N]; N]) -> Self {
        let places = (0..N).flat_map(|i| (0..N).map(move |j| (i, j)));
        let stored = places.filter(|&(i, j)| i == j || rows[i][j] != 0.0);
        Self { order: N, entries: stored.map(|(i, j)| (i, j, rows[i][j].into())).collect() }
    }

    /// Diffusion on a grid, with a varying diagonal. It is Hermitian and positive definite but for
    /// `drift`, and complex if `T` is.
    fn grid<T: Number>([width, height]: [usize; 2], drift: f64) -> Self {
        let link = -Complex64::cis(if T::IS_COMPLEX { 0.7 } else { 0.0 });
        let (order, mut entries) = (width * height, Vec::new());
        for i in 0..order {
            entries.push((i, i, (4.0 + (i % 5) as f64 / 4.0).into()));
            let left = (i % width > 0).then(|| i - 1);
            for j in [left, i.checked_sub(width)].into_iter().flatten() {
                entries.extend([(i, j, link * (1.0 + drift)), (j, i, link.conj() * (1.0 - drift))]);
            }
        }
        Self { order, entries }
    }

    fn upload<T: Number>(&self, q: &Queue) -> Checked<SparseMatrix<T>> {
        let (rows, columns): (Vec<_>, Vec<_>) =
            self.entries.iter().map(|&(i, j, _)| (i, j)).unzip();
        let values = Vec::from_iter(self.entries.iter().map(|entry| T::narrow(entry.2)));
        Ok(SparseMatrix::from_coo(q, [self.order; 2], Base::Zero, &rows, &columns, &values)?)
    }

    fn times<T: Number>(&self, x: &[T]) -> Vec<Complex64> {
        let mut y = vec![Complex64::ZERO; self.order];
        self.entries.iter().for_each(|&(i, j, value)| y[i] += value * x[j].widen());
        y
    }

    /// `‖b − A·x‖₂ / ‖b‖₂`.
    fn residual<T: Number>(&self, b: &[T], x: &[T]) -> f64 {
        let errors = self.times(x).into_iter().zip(b).map(|(y, b)| (b.widen() - y).norm());
        errors.fold(0.0, f64::hypot) / b.iter().map(|b| b.widen().norm()).fold(0.0, f64::hypot)
    }
}

fn right_side<T: Number>(order: usize) -> Vec<T> {
    (0..order).map(|i| T::narrow(Complex64::cis(i as f64 * i as f64))).collect()
}

fn methods<T: Number>() -> [(&'static str, Solver<T>); 3] {
    [("cg", Solver::cg()), ("bicgstab", Solver::bicgstab()), ("gmres", Solver::gmres(7))]
}

/// Solves from zero.
fn solve<T: Number>(
    q: &Queue,
    solver: Solver<T>,
    [a, preconditioner]: [&dyn Operator<T>; 2],
    b: &[T],
) -> Checked<(Report, Vec<T>)> {
    let mut x = q.zeros(b.len())?;
    let report = solver.solve(q, a, preconditioner, &q.upload(b)?, &mut x)?;
    Ok((report, q.download(&x)?.wait()?))
}
