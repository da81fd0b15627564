//! Bad arguments fail at the call, by name, with nothing enqueued.

use enq_blas::checks::rig::list;
use enq_conformance::operators::{Checked, ensure, refused, shape};
use enq_conformance::{Case, Target};
use enq_core::prelude::*;

use crate::{self as lapack, Complex32, Diag, Factor, Op, Pivots, Side, Uplo, Vectors};

pub(super) const CASES: &[Case] = list!("lapack", for_each_type:; once:
    bad_matrices_are_refused_by_name, wild_pivots_cannot_be_made_or_used);

const N: Op = Op::NoTrans;

fn bad_matrices_are_refused_by_name(target: &Target) -> Checked {
    let q = target.queue()?;
    let (input, mut output, mut tau) = (q.zeros::<Complex32>(32)?, q.zeros(32)?, q.zeros(2)?);
    let (mut other, mut reals, mut integers) = (q.zeros(32)?, q.zeros::<f32>(3)?, q.zeros(2)?);
    let a = |rows, cols| input.matrix_with(shape(rows, cols));
    let (batch, by_rows) = (shape(2, 2).with_batch(3, 4), MatrixShape::row_major(2, 2));
    let (lower, left) = (Uplo::Lower, Side::Left);
    refused! { q:
        lapack::getrf(&q, &mut output.matrix_with_mut(batch)?) => "a", "3 matrices";
        lapack::getrf(&q, &mut output.matrix_with_mut(shape(1 << 31, 0))?) => "a", "2147483648";
        lapack::potrf(&q, lower, &mut output.matrix_with_mut(shape(2, 3))?) => "a", "square";
        lapack::potrs(&q, lower, &a(3, 2)?, &mut output.matrix_with_mut(shape(3, 1))?) => "factor", "square";
        lapack::potrs(&q, lower, &a(3, 3)?, &mut output.matrix_with_mut(shape(2, 1))?) => "b", "2 rows";
        lapack::orgtr(&q, lower, &mut output.matrix_with_mut(by_rows)?, &tau) => "a", "row-major";
        lapack::geqrf(&q, &mut output.matrix_with_mut(shape(4, 3))?, &mut tau) => "tau", "must have 3";
        lapack::unmqr(&q, left, Op::Trans, &a(3, 2)?, &tau, &mut output.matrix_with_mut(shape(3, 1))?) => "op", "Trans";
        lapack::unmqr(&q, left, N, &a(3, 1)?, &tau, &mut output.matrix_with_mut(shape(3, 1))?) => "tau", "2 elements";
        lapack::unmqr(&q, Side::Right, N, &a(3, 2)?, &tau, &mut output.matrix_with_mut(shape(3, 1))?) => "c", "1 columns";
        lapack::potrf(&q, lower, &mut reals.slice_mut(1..3)?.into_cast::<Complex32>()?.into_matrix(1, 1)?) => "a", "multiple";
        lapack::potri(&q, lower, &mut output.matrix_with_mut(shape(2, 3))?) => "factor", "square";
        lapack::trtrs(&q, lower, N, Diag::Unit, &a(3, 3)?, &mut output.matrix_with_mut(shape(2, 1))?) => "b", "must have 3, the rows of `a`";
        lapack::sytrf(&q, lower, &mut output.matrix_with_mut(shape(3, 3))?, &mut integers) => "pivots", "2 elements, and must have 3";
        lapack::hetrf(&q, lower, &mut output.matrix_with_mut(shape(2, 1))?, &mut integers) => "a", "square";
        lapack::ungqr(&q, &mut output.matrix_with_mut(shape(2, 3))?, &tau) => "a", "3 columns, and may have 2";
        lapack::gerqf(&q, &mut output.matrix_with_mut(shape(1, 3))?, &mut tau) => "tau", "must have 1";
        lapack::unmrq(&q, left, N, &a(2, 3)?, &tau, &mut output.matrix_with_mut(shape(2, 3))?) => "c", "must have 3, the columns of `rq`";
        lapack::ungtr(&q, lower, &mut output.matrix_with_mut(shape(2, 2))?, &tau) => "tau", "must have 1";
        lapack::unmtr(&q, left, lower, Op::Trans, &a(3, 3)?, &tau, &mut output.matrix_with_mut(shape(3, 1))?) => "op", "Trans";
        lapack::ungbr(&q, Factor::Q, 3, &mut output.matrix_with_mut(shape(4, 4))?, &tau) => "tau", "must have 3";
        lapack::ungbr(&q, Factor::P, 2, &mut output.matrix_with_mut(shape(1, 4))?, &tau) => "tau", "2 to 4 vectors, not 1";
        lapack::heevd(&q, Vectors::No, lower, &mut output.matrix_with_mut(shape(2, 2))?, &mut reals) => "w", "3 elements";
        lapack::gesvd(&q, &mut output.matrix_with_mut(shape(5, 3))?, &mut reals, Some(other.matrix_with_mut(shape(5, 4))?), None) => "u", "must have 5, the rows of `a`, or 3";
        lapack::svd(&q, &a(3, 5)?, &mut reals, None, Some(other.matrix_with_mut(shape(3, 3))?)) => "vt", "3 columns";
        lapack::solve(&q, &a(2, 3)?, &mut output.matrix_with_mut(by_rows)?) => "a", "square";
        lapack::least_squares(&q, &a(3, 2)?, &a(3, 1)?, &mut output.matrix_with_mut(by_rows)?) => "x", "must have 1, the columns of `b`";
        lapack::potrs_batch(&q, lower, &a(2, 2)?, &mut output.matrix_with_mut(batch)?) => "b", "3 matrices, and must have 1";
        lapack::geqrf_batch(&q, &mut output.matrix_with_mut(batch)?, &mut tau) => "tau", "must have 6";
        lapack::potrf_group(&q, &[lower], &mut [output.matrix_with_mut(batch)?, other.matrix_with_mut(batch)?]) => "a", "2 groups";
        lapack::potrf_group(&q, &[lower; 2], &mut [output.matrix_with_mut(batch)?, other.matrix_with_mut(shape(2, 3))?]) => "a[1]", "square";
    }
    Ok(())
}

fn wild_pivots_cannot_be_made_or_used(target: &Target) -> Checked {
    let q = target.queue()?;
    let (a, mut b) =
        (q.upload(&[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0])?, q.upload(&[1.0, 2.0, 3.0])?);
    let (a, mut column) = (a.matrix(3, 3)?, b.matrix_mut(3, 1)?);
    let (short, far) = (Pivots::new(&q, &[1, 2], 3)?, Pivots::new(&q, &[9, 9, 9], 9)?);
    let two = Pivots::new_batch(&q, &[3; 6], 3, 2)?;
    refused! { q:
        Pivots::new(&q, &[2_147_480_000, 1, 1], 3) => "exchanges", "2147480000";
        Pivots::new(&q, &[-1, 2, 3], 3) => "exchanges", "-1";
        Pivots::new(&q, &[1, 0, 3], 3) => "exchanges", "row 2 is 0";
        Pivots::new(&q, &[1, 2, 4], 3) => "exchanges", "row 3 is 4";
        Pivots::new(&q, &[1, 2, 3, 3], 3) => "exchanges", "there are 4";
        Pivots::new(&q, &[1], 1 << 31) => "rows", "2147483648";
        lapack::getrs(&q, N, &a, &short, &mut column) => "pivots", "2 exchanges";
        lapack::getrs(&q, N, &a, &far, &mut column) => "pivots", "9 rows";
        Pivots::new_batch(&q, &[2, 2, 2, 1], 2, 2) => "exchanges", "row 2 is 1";
        Pivots::new_batch(&q, &[2, 2, 2], 2, 2) => "exchanges", "there are 3";
        lapack::getrs(&q, N, &a, &two, &mut column) => "pivots", "2 matrices";
        lapack::getrs_batch(&q, N, &a, &two, &mut column) => "pivots", "2 matrices";
        lapack::laswp(&q, &far, &mut column) => "a", "must have 9";
    }
    lapack::getrs(&q, N, &a, &Pivots::new(&q, &[3, 3, 3], 3)?, &mut column)?;
    let got = q.download(&b)?.wait()?;
    ensure!(got == [3.0, 1.0, 2.0_f32], "with the pivots [3, 3, 3], getrs gave {got:?}");
    Ok(())
}
