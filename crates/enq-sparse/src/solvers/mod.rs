//! Iterative solvers of `A·x = b`, and their preconditioners.
//!
//! A [`Solver`] runs CG, BiCGSTAB or restarted GMRES over any [`Operator`]: a sparse matrix, a dense
//! one, or [your own](from_fn). A preconditioner is an operator too, which multiplies by an
//! approximate inverse: [`Identity`], [`Jacobi`], [`BlockJacobi`], [`Ic0`], [`Ilu0`] or your own.
//!
//! The scalars of an iteration stay on the device. Once it converges, a flag there freezes `x` and
//! the count, and the host looks at that flag [every so often](Solver::check_every). So
//! [`Solver::solve`] blocks, and [`Solver::solve_async`] is its form for an executor.

mod bicgstab;
mod block_jacobi;
mod cg;
mod drive;
mod factors;
mod gmres;
mod incomplete;
mod jacobi;
mod number;
mod operator;
mod recurrence;
mod report;
mod solver;

pub use enq_kit::{NumericalError, Status};

pub use block_jacobi::BlockJacobi;
pub use incomplete::{Ic0, Ilu0};
pub use jacobi::Jacobi;
pub use operator::{Form, FromFn, Identity, Operator, from_fn};
pub use report::{Outcome, Progress, Report};
pub use solver::Solver;
