//! How a solve went.

use std::fmt;

/// How a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The true residual `b − A·x` meets the tolerance.
    Converged,
    /// The iterations ran out.
    NoConvergence,
    /// The true residual has stopped falling. The tolerance is beyond the precision, the system has
    /// no solution, or GMRES needs a longer cycle.
    Stagnation,
    /// The method would divide by zero, even after a restart, or an operator gave NaN or an
    /// infinity during an iteration.
    Breakdown,
    /// CG met a direction in which the matrix or the preconditioner is not positive.
    NotPositiveDefinite,
    /// `b` or `b − A·x` holds NaN or an infinity, or its norm overflows.
    NotFinite,
}

/// The result of a solve. As an error, it says why the solve did not converge.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use = "nothing else says whether the solve converged"]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub outcome: Outcome,
    /// The iterations that went into `x`.
    pub iterations: u64,
    /// `‖b − A·x‖₂ / ‖b‖₂`, computed from the final `x`. It is never NaN, but may be infinite.
    pub residual: f64,
}

/// How far a solve has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The iterations so far.
    pub iterations: u64,
    /// `‖b − A·x‖₂ / ‖b‖₂`, as the method's own recurrence has it.
    pub residual: f64,
}

impl Report {
    /// The report, as an error unless the solve converged.
    ///
    /// # Errors
    /// For any outcome but [`Outcome::Converged`].
    pub fn converged(self) -> Result<Self, Self> {
        if self.outcome == Outcome::Converged { Ok(self) } else { Err(self) }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, advice) = match self.outcome {
            Outcome::Converged => ("converged", ""),
            Outcome::NoConvergence => {
                ("did not converge", ". Allow more iterations, or use a stronger preconditioner")
            }
            Outcome::Stagnation => {
                ("stagnated", ". Raise the tolerance, or use a stronger preconditioner")
            }
            Outcome::Breakdown => ("broke down", ". Check the preconditioner, or use GMRES"),
            Outcome::NotPositiveDefinite => (
                "found that the matrix or the preconditioner is not positive definite",
                ". Use BiCGSTAB or GMRES",
            ),
            Outcome::NotFinite => ("met NaN or an infinity", ". Check A, b and the first x"),
        };
        let Self { iterations, residual, .. } = self;
        write!(
            f,
            "the solver {what}: at iteration {iterations} the relative residual is {residual:.1e}{advice}"
        )
    }
}

impl std::error::Error for Report {}
