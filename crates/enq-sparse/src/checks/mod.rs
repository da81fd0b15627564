//! The checks of this crate, for any device.

mod solvers;

use enq_conformance::Case;

/// The cases that `enq check sparse/` runs.
pub fn cases() -> Vec<Case> {
    solvers::CASES.to_vec()
}
