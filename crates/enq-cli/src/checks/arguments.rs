//! Bad arguments fail at the call, by name, with nothing enqueued.

use enq::ErrorKind;
use enq::blas::{Complex32, Diag, Op, Side, Uplo};
use enq::lapack::Pivots;
use enq::prelude::*;
use enq_conformance::{Case, Target};

use super::rig::all;
use super::{Checked, ensure, list};

pub(super) const BLAS_CASES: &[Case] = list!("blas", for_each_type:; once: bad_shapes_are_refused_by_name, misaligned_complex_views_are_refused);
pub(super) const LAPACK_CASES: &[Case] = list!("lapack", for_each_type:; once:
    bad_matrices_are_refused_by_name, wild_pivots_cannot_be_made_or_used);

const N: Op = Op::NoTrans;

/// Checks that each call is refused for the argument named, in words that include the text given.
macro_rules! refused {
    ($q:ident: $($call:expr => $argument:literal, $text:literal;)*) => {{
        let before = $q.stats().commands;
        all([$(is_refusal(stringify!($call), $call.map(drop), $argument, $text)),*])?;
        let enqueued = $q.stats().commands - before;
        ensure!(enqueued == 0, "refused calls enqueued {enqueued} commands");
        $q.wait()?;
    }};
}

fn is_refusal(call: &str, outcome: enq::Result<()>, name: &str, text: &str) -> Checked {
    let is_right = outcome.as_ref().is_err_and(|error| {
        matches!(error.kind(), ErrorKind::InvalidArgument { argument, problem, .. }
            if argument == name && problem.contains(text))
    });
    ensure!(is_right, "`{call}` gave {outcome:?}, which should refuse `{name}` with {text:?}");
    Ok(())
}

fn shape(rows: usize, cols: usize) -> MatrixShape {
    MatrixShape::col_major(rows, cols)
}

/// A GPU would be lost over one.
fn misaligned_complex_views_are_refused(target: &Target) -> Checked {
    let q = target.queue()?;
    let (mut reals, mut good) = (q.zeros::<f32>(3)?, q.zeros::<Complex32>(1)?);
    let mut odd = reals.slice_mut(1..)?.into_cast::<Complex32>()?;
    refused! { q:
        blas::scal(&q, Complex32::I, &mut odd) => "a view", "multiple";
        blas::scal(&q, &odd, &mut good) => "a view", "multiple";
        lapack::potrf(&q, Uplo::Lower, &mut odd.matrix_mut(1, 1)?) => "a view", "multiple";
    }
    Ok(())
}

fn bad_shapes_are_refused_by_name(target: &Target) -> Checked {
    let q = target.queue()?;
    let (input, mut output) = (q.zeros::<f32>(32)?, q.zeros::<f32>(32)?);
    let (x, a) = (|len| input.slice(..len), |rows, cols| input.matrix_with(shape(rows, cols)));
    let batch = shape(2, 2).with_batch(3, 4);
    let (lower, unit) = (Uplo::Lower, Diag::Unit);
    refused! { q:
        blas::axpy(&q, 1.0, &x(3)?, &mut output.slice_mut(..4)?) => "y", "4 elements, and must have 3";
        blas::axpy(&q, x(2)?, &x(3)?, &mut output.slice_mut(..3)?) => "alpha", "2 elements";
        blas::scal(&q, x(0)?, &mut output) => "alpha", "0 elements";
        blas::dot(&q, &x(3)?, &x(0)?, &mut output.slice_mut(..1)?) => "y", "0 elements";
        blas::dotc(&q, &x(0)?, &x(0)?, &mut output) => "result", "32 elements";
        blas::nrm2(&q, &x(3)?, &mut output.slice_mut(..0)?) => "result", "0 elements";
        blas::gemv(&q, N, 1.0, &a(2, 3)?, &x(2)?, 0.0, &mut output.slice_mut(..2)?) => "x", "must have 3";
        blas::gemv(&q, Op::Trans, 1.0, &a(2, 3)?, &x(2)?, 0.0, &mut output.slice_mut(..2)?) => "y", "must have 3";
        blas::gemv(&q, N, 1.0, &a(2, 2)?, &x(2)?, x(2)?, &mut output.slice_mut(..2)?) => "beta", "2 elements";
        blas::gemv(&q, N, 1.0, &input.matrix_with(batch)?, &x(2)?, 0.0, &mut output.slice_mut(..2)?) => "a", "3 matrices";
        blas::gemm(&q, N, N, 1.0, &a(2, 3)?, &a(4, 2)?, 0.0, &mut output.matrix_with_mut(shape(2, 2))?) => "b", "4 rows";
        blas::gemm(&q, N, N, 1.0, &a(2, 3)?, &a(3, 2)?, 0.0, &mut output.matrix_with_mut(shape(5, 2))?) => "c", "5 rows";
        blas::gemm(&q, N, N, 1.0, &a(2, 3)?, &a(3, 2)?, 0.0, &mut output.matrix_with_mut(shape(2, 0))?) => "c", "0 columns";
        blas::gemm(&q, N, N, 1.0, &a(2, 2)?, &a(2, 2)?, 0.0, &mut output.matrix_with_mut(batch)?) => "c", "3 matrices";
        blas::trsm(&q, Side::Left, lower, N, unit, 1.0, &a(2, 3)?, &mut output.matrix_with_mut(shape(2, 2))?) => "a", "square";
        blas::trsm(&q, Side::Right, lower, N, unit, 1.0, &a(2, 2)?, &mut output.matrix_with_mut(shape(2, 3))?) => "b", "3 columns";
    }
    Ok(())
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
