//! Sparse matrices and iterative solvers on an enq queue.

// The unit tests leave them out, because `tests/checks.rs` runs them.
#[cfg(all(feature = "checks", not(test)))]
pub mod checks;
