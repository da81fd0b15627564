//! The cases that every enq backend must pass.

mod case;
#[expect(dead_code, unused_imports)]
mod fixture;

pub use case::{Case, Outcome, Target, skip};
pub use fixture::Gate;
#[doc(hidden)]
pub use fixture::twins::{SOURCE, TWINS, Twin};

/// Every case of the suite.
pub fn cases() -> Vec<Case> {
    Vec::new()
}
