//! What the checks of an operator crate are written with.
//!
//! An operator crate lists its checks as [`Case`](crate::Case)s, so that `enq check` and any test can run them on
//! any device. The helpers here cover what every operator must do, whatever it computes: refuse bad
//! arguments by name, pass failures on, and reach elements beyond 32-bit offsets.

mod arguments;
mod fusion;
mod large;
mod neighbours;
mod outputs;

pub use arguments::{is_refusal, refused, shape};
pub use fusion::{check_fuses, has_dependent_launch};
pub use large::{FAR, FarCall, NEAR, check_far_columns, holds_each, sized, with_huge};
pub use neighbours::scale_and_shift;
pub use outputs::{INPUT, OutputCall, check_outputs};

/// The result of a check. The error says what was wrong.
pub type Checked<T = ()> = Result<T, enq_core::BoxError>;

/// Returns a formatted message as the error, unless the condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! __operators_ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+).into());
        }
    };
}
#[doc(inline)]
pub use __operators_ensure as ensure;

/// Takes every outcome, and fails with the reasons of all those that failed.
pub fn all(outcomes: impl IntoIterator<Item = Checked>) -> Checked {
    let reasons: Vec<_> = outcomes.into_iter().filter_map(|o| Some(o.err()?.to_string())).collect();
    ensure!(reasons.is_empty(), "{}", reasons.join("\n"));
    Ok(())
}

/// Every pair of an item of `first` and an item of `second`.
pub fn pairs<A: Copy, B: Copy>(first: &[A], second: &[B]) -> Vec<(A, B)> {
    first.iter().flat_map(|&a| second.iter().map(move |&b| (a, b))).collect()
}
