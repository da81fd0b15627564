//! Bad arguments fail at the call, by name, with nothing enqueued.

use enq::ErrorKind;
use enq::blas::{Complex32, Op, Side, Uplo};
use enq::lapack::Pivots;
use enq::prelude::*;
use enq_conformance::{Case, Target};

use super::{Checked, ensure, list};

pub(super) const LAPACK_CASES: &[Case] = list!("lapack", for_each_type:; once:
    bad_matrices_are_refused_by_name, wild_pivots_cannot_be_made_or_used);

const N: Op = Op::NoTrans;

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

fn bad_matrices_are_refused_by_name(target: &Target) -> Checked {
    let q = target.queue()?;
    let (input, mut output, mut tau) = (q.zeros::<Complex32>(32)?, q.zeros(32)?, q.zeros(2)?);
    let a = |rows, cols| input.matrix_with(shape(rows, cols));
    let (batch, by_rows) = (shape(2, 2).with_batch(3, 4), MatrixShape::row_major(2, 2));
    let (lower, left) = (Uplo::Lower, Side::Left);
    refused! { q:
        lapack::getrf(&q, &mut output.matrix_with_mut(batch)?) => "a", "3 matrices";
        lapack::getrf(&q, &mut output.matrix_with_mut(by_rows)?) => "a", "row-major";
        lapack::getrf(&q, &mut output.matrix_with_mut(shape(1 << 31, 0))?) => "a", "2147483648";
        lapack::potrf(&q, lower, &mut output.matrix_with_mut(shape(2, 3))?) => "a", "square";
        lapack::potrs(&q, lower, &a(3, 2)?, &mut output.matrix_with_mut(shape(3, 1))?) => "factor", "square";
        lapack::potrs(&q, lower, &a(3, 3)?, &mut output.matrix_with_mut(shape(2, 1))?) => "b", "2 rows";
        lapack::potrs(&q, lower, &a(2, 2)?, &mut output.matrix_with_mut(by_rows)?) => "b", "row-major";
        lapack::geqrf(&q, &mut output.matrix_with_mut(shape(4, 3))?, &mut tau) => "tau", "must have 3";
        lapack::unmqr(&q, left, Op::Trans, &a(3, 2)?, &tau, &mut output.matrix_with_mut(shape(3, 1))?) => "op", "Trans";
        lapack::unmqr(&q, left, N, &a(3, 1)?, &tau, &mut output.matrix_with_mut(shape(3, 1))?) => "tau", "2 elements";
        lapack::unmqr(&q, Side::Right, N, &a(3, 2)?, &tau, &mut output.matrix_with_mut(shape(3, 1))?) => "c", "1 columns";
    }
    Ok(())
}

fn wild_pivots_cannot_be_made_or_used(target: &Target) -> Checked {
    let q = target.queue()?;
    let (a, mut b) =
        (q.upload(&[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0])?, q.upload(&[1.0, 2.0, 3.0])?);
    let (a, mut column) = (a.matrix(3, 3)?, b.matrix_mut(3, 1)?);
    let (short, far) = (Pivots::new(&q, &[1, 2], 3)?, Pivots::new(&q, &[9, 9, 9], 9)?);
    refused! { q:
        Pivots::new(&q, &[2_147_480_000, 1, 1], 3) => "exchanges", "2147480000";
        Pivots::new(&q, &[-1, 2, 3], 3) => "exchanges", "-1";
        Pivots::new(&q, &[1, 0, 3], 3) => "exchanges", "row 2 is 0";
        Pivots::new(&q, &[1, 2, 4], 3) => "exchanges", "row 3 is 4";
        Pivots::new(&q, &[1, 2, 3, 3], 3) => "exchanges", "there are 4";
        Pivots::new(&q, &[1], 1 << 31) => "rows", "2147483648";
        lapack::getrs(&q, N, &a, &short, &mut column) => "pivots", "2 exchanges";
        lapack::getrs(&q, N, &a, &far, &mut column) => "pivots", "9 rows";
        lapack::laswp(&q, &far, &mut column) => "a", "must have 9";
    }
    lapack::getrs(&q, N, &a, &Pivots::new(&q, &[3, 3, 3], 3)?, &mut column)?;
    let got = q.download(&b)?.wait()?;
    ensure!(got == [3.0, 1.0, 2.0_f32], "with the pivots [3, 3, 3], getrs gave {got:?}");
    Ok(())
}
