//! Checking that bad arguments fail at the call, by name, with nothing enqueued.

use enq::ErrorKind;
use enq::prelude::*;

use super::{Checked, ensure};

/// Checks that each call is refused for the argument named, in words that include the text given.
macro_rules! refused {
    ($q:ident: $($call:expr => $argument:literal, $text:literal;)*) => {{
        let before = $q.stats().commands;
        $crate::checks::rig::all([$($crate::checks::arguments::is_refusal(stringify!($call), $call.map(drop), $argument, $text)),*])?;
        let enqueued = $q.stats().commands - before;
        $crate::checks::ensure!(enqueued == 0, "refused calls enqueued {enqueued} commands");
        $q.wait()?;
    }};
}
pub(super) use refused;

pub(super) fn is_refusal(call: &str, outcome: enq::Result<()>, name: &str, text: &str) -> Checked {
    let is_right = outcome.as_ref().is_err_and(|error| {
        matches!(error.kind(), ErrorKind::InvalidArgument { argument, problem, .. }
            if argument == name && problem.contains(text))
    });
    ensure!(is_right, "`{call}` gave {outcome:?}, which should refuse `{name}` with {text:?}");
    Ok(())
}

pub(super) fn shape(rows: usize, cols: usize) -> MatrixShape {
    MatrixShape::col_major(rows, cols)
}
