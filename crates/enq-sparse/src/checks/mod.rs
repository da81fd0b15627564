//! The checks of this crate, for any device. The routines are compared with plain loops, on small whole
//! numbers, so that every result is exact.

mod batches;
mod conversions;
mod reference;
mod refusals;
mod routines;
mod solvers;

use enq_conformance::Case;

/// The cases that `enq check sparse/` runs.
pub fn cases() -> Vec<Case> {
    [routines::CASES, conversions::CASES, refusals::CASES, batches::CASES, solvers::CASES].concat()
}
