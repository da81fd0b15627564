//! The iterative methods, with their preconditioners and their progress bar.

use std::fmt::{self, Display};

use anyhow::Result;
use clap::ValueEnum;
use enq::prelude::*;
use enq::sparse::solvers::{
    BlockJacobi, Ic0, Identity, Ilu0, Jacobi, NumericalError, Operator, Outcome, Progress, Solver,
};
use indicatif::ProgressBar;
use serde::Serialize;

use super::attempt::{DeviceSystem, Number, OnDevice};
use super::method::{Failure, Method};

const TOLERANCE: f64 = 1e-10;
/// Rounding may keep an ill-conditioned system from the default tolerance. Below this residual, its
/// backward error then decides.
const TOLERABLE_STAGNATION: f64 = 1e-6;

/// The options of the iterative methods.
#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Iterative methods")]
pub(super) struct Settings {
    /// The preconditioner [default: jacobi]
    #[arg(long, value_enum)]
    pub(super) preconditioner: Option<Preconditioner>,
    /// Stop once the residual is at most this, relative to the right-hand side [default: 1e-10]
    #[arg(long, value_name = "T", value_parser = tolerance, allow_negative_numbers = true)]
    pub(super) tolerance: Option<f64>,
    /// Give up after this many [default: 1000 and 20 for each row]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) max_iterations: Option<u64>,
    /// The iterations after which GMRES starts afresh
    #[arg(long, value_name = "N", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    restart: u16,
    /// The rows in a block of block-jacobi
    #[arg(long, value_name = "N", default_value_t = 8)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    block_size: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Preconditioner {
    /// None
    None,
    /// The diagonal
    Jacobi,
    /// The blocks on the diagonal
    BlockJacobi,
    /// Incomplete Cholesky with no fill, for a positive definite matrix
    Ic0,
    /// Incomplete LU with no fill
    Ilu0,
}

/// What an iterative method reports, each the largest over the right-hand sides.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Iterated {
    pub(super) preconditioner: Preconditioner,
    pub(super) iterations: u64,
    /// ‖b − A·x‖₂ / ‖b‖₂.
    pub(super) residual: f64,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let found = text.parse().ok().filter(|&value: &f64| value > 0.0 && value < 1.0);
    found.ok_or("it must be a number above 0 and below 1")
}

impl Settings {
    pub(super) fn chosen_preconditioner(&self) -> Preconditioner {
        self.preconditioner.unwrap_or(Preconditioner::Jacobi)
    }

    /// Whether the preconditioner can be made only from a sparse matrix.
    pub(super) fn needs_sparse(&self) -> bool {
        !matches!(self.chosen_preconditioner(), Preconditioner::None | Preconditioner::Jacobi)
    }

    /// Solves for each column of `x`, which starts as zeros, and waits.
    pub(super) fn solve<T: Number>(
        &self,
        q: &Queue,
        method: Method,
        system: &DeviceSystem<T>,
        x: &mut Buffer<T>,
        shows_progress: bool,
    ) -> Result<Result<Iterated, Failure>> {
        let (order, goal) = (system.rows, self.tolerance.unwrap_or(TOLERANCE));
        let solver = match method {
            Method::Bicgstab => Solver::bicgstab(),
            Method::Gmres => Solver::gmres(self.restart.into()),
            _ => Solver::cg(),
        };
        let solver =
            self.max_iterations.map_or(solver, |most| solver.max_iterations(most)).tolerance(goal);
        let bar = match shows_progress {
            true => enq_programs::progress(format!("solving by {method}"), Some(100)),
            false => ProgressBar::hidden(),
        };
        let a: &dyn Operator<T> = match &system.a {
            OnDevice::Dense(a) => &a.matrix(order, order)?,
            OnDevice::Sparse(a) => a,
        };
        let inverse = match self.precondition(q, system)? {
            Ok(inverse) => inverse,
            Err(failure) => return Ok(Err(failure)),
        };
        let preconditioner = self.chosen_preconditioner();
        let mut worst = Iterated { preconditioner, iterations: 0, residual: 0.0 };
        for side in 0..system.nrhs {
            let show = |Progress { iterations, residual, .. }| {
                let done = side as f64 + (residual.ln() / goal.ln()).clamp(0.0, 1.0);
                bar.set_position((100.0 * done / system.nrhs as f64) as u64);
                bar.set_message(format!(
                    "{method}: iteration {iterations}, residual {residual:.1e}"
                ));
            };
            let column = side * order..(side + 1) * order;
            let (b, mut x) = (system.b.slice(column.clone())?, x.slice_mut(column)?);
            let report = solver.solve_with_progress(q, a, &*inverse, &b, &mut x, show)?;
            let (iterations, residual) = (report.iterations, report.residual);
            match report.outcome {
                Outcome::Converged => {}
                Outcome::Stagnation
                    if self.tolerance.is_none() && residual <= TOLERABLE_STAGNATION => {}
                Outcome::NotPositiveDefinite => {
                    return Ok(Err(Failure::Indefinite(iterations + 1)));
                }
                Outcome::NotFinite => return Ok(Err(Failure::Overflow)),
                _ => return Ok(Err(Failure::Unconverged(report))),
            }
            worst.iterations = worst.iterations.max(iterations);
            worst.residual = worst.residual.max(residual);
        }
        Ok(Ok(worst))
    }

    fn precondition<T: Number>(
        &self,
        q: &Queue,
        system: &DeviceSystem<T>,
    ) -> Result<Result<Box<dyn Operator<T>>, Failure>> {
        let (kind, order) = (self.chosen_preconditioner(), system.rows);
        let a = match &system.a {
            _ if kind == Preconditioner::None => return Ok(Ok(Box::new(Identity))),
            OnDevice::Dense(a) => {
                let jacobi = Jacobi::from_diagonal(q, &a.matrix(order, order)?.diagonal()?)?;
                return Ok(Ok(Box::new(jacobi)));
            }
            OnDevice::Sparse(a) => a,
        };
        let (starts, columns) = (a.structure().starts(), a.structure().columns());
        let has_diagonal = |row: &usize| {
            columns[starts[*row] as usize..starts[row + 1] as usize].contains(&(*row as u32))
        };
        let (status, inverse): (_, Box<dyn Operator<T>>) = match kind {
            Preconditioner::None | Preconditioner::Jacobi => {
                return Ok(Ok(Box::new(Jacobi::new(q, a)?)));
            }
            Preconditioner::BlockJacobi => {
                let made = BlockJacobi::new(q, a, self.block_size.into())?;
                (made.status().clone(), Box::new(made))
            }
            Preconditioner::Ic0 | Preconditioner::Ilu0 => {
                if let Some(row) = (0..order).find(|row| !has_diagonal(row)) {
                    let zero = NumericalError::Singular { pivot: row + 1 };
                    return Ok(Err(Failure::Preconditioner(kind, zero)));
                }
                if kind == Preconditioner::Ic0 {
                    let made = Ic0::new(q, a)?;
                    (made.status().clone(), Box::new(made))
                } else {
                    let made = Ilu0::new(q, a)?;
                    (made.status().clone(), Box::new(made))
                }
            }
        };
        Ok(status.wait_each()?[0]
            .map(|()| inverse)
            .map_err(|error| Failure::Preconditioner(kind, error)))
    }
}

impl Display for Preconditioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Jacobi => "Jacobi",
            Self::BlockJacobi => "block-Jacobi",
            Self::Ic0 => "IC(0)",
            Self::Ilu0 => "ILU(0)",
        })
    }
}
