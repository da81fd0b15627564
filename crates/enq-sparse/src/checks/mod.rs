//! The checks of this crate, for any device.

use enq_conformance::Case;

/// The cases that `enq check sparse/` runs.
pub fn cases() -> Vec<Case> {
    Vec::new()
}
