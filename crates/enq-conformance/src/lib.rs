//! The cases that every enq backend must pass.

mod case;

pub use case::{Case, Outcome, Target, skip};

/// Every case of the suite.
pub fn cases() -> Vec<Case> {
    Vec::new()
}
