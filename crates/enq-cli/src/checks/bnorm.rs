//! Batch normalization.

use enq_conformance::Case;

pub(super) fn cases() -> Vec<Case> {
    Vec::new()
}
