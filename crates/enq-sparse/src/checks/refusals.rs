//! Bad arguments, and outputs that an earlier command failed to write.

use enq_conformance::operators::{Checked, OutputCall, check_outputs, refused, shape};
use enq_conformance::{Case, Target};
use enq_core::prelude::*;
use enq_core::{Layout, Result};

use crate::Base::{One, Zero};
use crate::Op::{NoTrans, Trans};
use crate::Uplo::Lower;
use crate::{Diag, SparseMatrix, Structure, diagonal, spmm, spmv, spsv, to_dense};

pub(super) const CASES: &[Case] = &[
    Case::new("sparse/a-bad-index-names-its-entry", bad_indices),
    Case::new("sparse/bad-arguments-are-refused-by-name", bad_arguments),
    Case::new("sparse/only-overwritten-outputs-lose-a-failure", |target| {
        check_outputs(target, CALLS)
    }),
];

fn bad_indices(target: &Target) -> Checked {
    let q = target.queue()?;
    let coo =
        |base, rows: &[i64], columns: &[i64]| Structure::from_coo(&q, [2, 3], base, rows, columns);
    let csr = |base, starts: &[i32], columns: &[i32]| {
        Structure::from_csr(&q, [2, 3], base, starts, columns)
    };
    refused! { q:
        coo(Zero, &[0, 1, 2], &[0, 0, 0]) => "rows", "entry 2 has the index 2, and the matrix has 2 rows";
        coo(One, &[1, 1], &[3, 0]) => "columns", "entry 1 has the index 0";
        coo(Zero, &[-1], &[0]) => "rows", "entry 0 has the index -1";
        coo(Zero, &[0], &[1 << 32]) => "columns", "entry 0 has the index 4294967296";
        coo(Zero, &[0], &[0, 1]) => "columns", "must have 1";
        csr(Zero, &[0, 1, 2], &[0, 3]) => "columns", "entry 1 has the index 3";
        csr(Zero, &[0, 1], &[0]) => "starts", "must have 3";
        csr(One, &[0, 1, 2], &[1]) => "starts", "element 0 is 0, and must be 1";
        csr(Zero, &[0, 3, 2], &[0, 1]) => "starts", "element 1 is 3";
        csr(Zero, &[0, -1, 2], &[0, 1]) => "starts", "element 1 is -1";
        csr(Zero, &[0, 1, 1], &[0, 1]) => "starts", "element 2 is 1, and must be 2";
        Structure::from_csr(&q, [3, 3], Zero, &[0, 2, 1, 2], &[0, 1]) => "starts", "element 2 is 1";
        Structure::from_coo::<u32>(&q, [usize::MAX, 1], Zero, &[], &[]) => "size", "rows, and may have";
        Structure::from_coo::<u32>(&q, [1, 1 << 31], Zero, &[], &[]) => "size", "columns, and may have";
        SparseMatrix::from_coo(&q, [1, 1], Zero, &[0], &[0], &[1.0, 2.0]) => "values", "must have 1";
        SparseMatrix::from_dense(&q, [2, 2], Layout::ColMajor, &[1.0]) => "elements", "must have 4";
    }
    Ok(())
}

fn bad_arguments(target: &Target) -> Checked {
    let q = target.queue()?;
    let mut wide = SparseMatrix::from_coo(&q, [2, 3], Zero, &[0, 0], &[2, 2], &[1.0, 1.0])?;
    let square = SparseMatrix::from_coo(&q, [2, 2], Zero, &[0, 1], &[0, 0], &[1.0, 1.0])?;
    let (two, three, six) = (q.zeros::<f64>(2)?, q.zeros::<f64>(3)?, q.zeros::<f64>(6)?);
    let (mut y, mut c) = (q.zeros::<f64>(2)?, q.zeros::<f64>(6)?);
    let (b, batch) = (six.matrix(3, 2)?, six.matrix_with(shape(3, 1).with_batch(2, 3))?);
    refused! { q:
        spmv(&q, NoTrans, 1.0, &wide, &two, 0.0, &mut y) => "x", "must have 3, the columns of `a`";
        spmv(&q, Trans, 1.0, &wide, &two, 0.0, &mut y) => "y", "must have 3, the columns of `a`";
        spmv(&q, NoTrans, &two, &wide, &three, 0.0, &mut y) => "alpha", "a scalar must have 1";
        spmv(&q, NoTrans, 1.0, &wide.symmetric(Lower), &three, 0.0, &mut y) => "a", "square";
        spmm(&q, NoTrans, Trans, 1.0, &wide, &b, 0.0, &mut c.matrix_mut(2, 3)?) => "b", "2 columns";
        spmm(&q, NoTrans, NoTrans, 1.0, &wide, &b, 0.0, &mut c.matrix_mut(2, 3)?) => "c", "3 columns";
        spmm(&q, NoTrans, NoTrans, 1.0, &wide, &b, 0.0, &mut c.matrix_mut(3, 2)?) => "c", "3 rows";
        spmm(&q, NoTrans, NoTrans, 1.0, &wide, &batch, 0.0, &mut y.matrix_mut(2, 1)?) => "b", "no batch";
        spsv(&q, NoTrans, 1.0, &square, &two, &mut y) => "a", "not a triangular view";
        spsv(&q, Trans, 1.0, &square.triangular(Lower, Diag::NonUnit), &two, &mut y) => "a", "row 1";
        spsv(&q, NoTrans, 1.0, &square.triangular(Lower, Diag::Unit), &three, &mut y) => "x", "must have 2";
        diagonal(&q, &wide, &mut c) => "d", "must have 2";
        to_dense(&q, &wide, &mut c.matrix_mut(3, 2)?) => "dense", "3 rows";
        wide.structure().with_values(&two) => "values", "must have 1";
        wide.set_values(&q, &three) => "values", "must have 2";
    }
    Ok(())
}

/// Twice the identity.
fn twice(q: &Queue) -> Result<SparseMatrix<f32>> {
    SparseMatrix::from_csr(q, [4, 4], Zero, &[0, 1, 2, 3, 4], &[0, 1, 2, 3], &[2.0; 4])
}

const CALLS: &[OutputCall] = &[
    (
        "spmv, β = 0",
        |q, x, y| spmv(q, NoTrans, 1.0, &twice(q)?, x, 0.0, y),
        Some(&[8.0, 0.0, 0.0, 2.0]),
    ),
    ("spmv, β = 1", |q, x, y| spmv(q, NoTrans, 1.0, &twice(q)?, x, 1.0, y), None),
    (
        "spsv",
        |q, x, y| spsv(q, NoTrans, 1.0, &twice(q)?.triangular(Lower, Diag::NonUnit), x, y),
        Some(&[2.0, 0.0, 0.0, 0.5]),
    ),
    ("diagonal", |q, _, y| diagonal(q, &twice(q)?, y), Some(&[2.0; 4])),
];
