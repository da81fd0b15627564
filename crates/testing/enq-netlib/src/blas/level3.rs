//! Level 3.

use enq::prelude::*;

use super::{C, Real, Z};
use crate::frame::{Array, Int, Letter, export, short};

/// The stored rows and columns of a matrix that has these after `op`.
fn before<'a>(op: Letter<'_>, rows: Int<'a>, cols: Int<'a>) -> (Int<'a>, Int<'a>) {
    if op.is("N") { (rows, cols) } else { (cols, rows) }
}

fn order<'a>(side: Letter<'_>, m: Int<'a>, n: Int<'a>) -> Int<'a> {
    if side.is("L") { m } else { n }
}

export! {
    [f32: "sgemm", f64: "dgemm", C: "cgemm", Z: "zgemm"] (
        op_a: Letter, op_b: Letter, m: Int, n: Int, k: Int, alpha: &T, a: *mut T, lda: Int,
        b: *mut T, ldb: Int, beta: &T, c: *mut T, ldc: Int
    ), refuses [
        1: !op_a.is("NTC"), 2: !op_b.is("NTC"), 3: *m < 0, 4: *n < 0, 5: *k < 0,
        8: short(lda, before(op_a, m, k).0), 10: short(ldb, before(op_b, k, n).0), 13: short(ldc, m)
    ], |q| {
        let (of_a, of_b) = (before(op_a, m, k), before(op_b, k, n));
        let (a, b) = (Array::matrix(q, a, *of_a.0, *of_a.1, *lda)?, Array::matrix(q, b, *of_b.0, *of_b.1, *ldb)?);
        let mut c = Array::matrix(q, c, *m, *n, *ldc)?;
        blas::gemm(q, op_a.op(), op_b.op(), *alpha, &a.m()?, &b.m()?, *beta, &mut c.m_mut()?)?;
        c.store(q)?
    }
}

macro_rules! self_adjoint {
    ($($routine:ident $names:tt)*) => {$(export! {
        $names (
            side: Letter, uplo: Letter, m: Int, n: Int, alpha: &T, a: *mut T, lda: Int,
            b: *mut T, ldb: Int, beta: &T, c: *mut T, ldc: Int
        ), refuses [
            1: !side.is("LR"), 2: !uplo.is("UL"), 3: *m < 0, 4: *n < 0,
            7: short(lda, order(side, m, n)), 9: short(ldb, m), 12: short(ldc, m)
        ], |q| {
            let a = Array::matrix(q, a, *order(side, m, n), *order(side, m, n), *lda)?;
            let (b, mut c) = (Array::matrix(q, b, *m, *n, *ldb)?, Array::matrix(q, c, *m, *n, *ldc)?);
            blas::$routine(q, side.side(), uplo.uplo(), *alpha, &a.m()?, &b.m()?, *beta, &mut c.m_mut()?)?;
            c.store(q)?
        }
    })*};
}

self_adjoint!(symm [f32: "ssymm", f64: "dsymm", C: "csymm", Z: "zsymm"] hemm [C: "chemm", Z: "zhemm"]);

/// The updates of rank k and 2k, with the ops that they allow, and the type of `beta`.
macro_rules! updates {
    ($($ops:literal, $factor:ty: $single:ident $singles:tt $double:ident $doubles:tt;)*) => {$(export! {
        $singles (uplo: Letter, op: Letter, n: Int, k: Int, alpha: &$factor, a: *mut T, lda: Int, beta: &$factor, c: *mut T, ldc: Int),
        refuses [1: !uplo.is("UL"), 2: !op.is($ops), 3: *n < 0, 4: *k < 0, 7: short(lda, before(op, n, k).0), 10: short(ldc, n)], |q| {
            let (rows, cols) = before(op, n, k);
            let (a, mut c) = (Array::matrix(q, a, *rows, *cols, *lda)?, Array::matrix(q, c, *n, *n, *ldc)?);
            blas::$single(q, uplo.uplo(), op.op(), *alpha, &a.m()?, *beta, &mut c.m_mut()?)?;
            c.store(q)?
        }

        $doubles (
            uplo: Letter, op: Letter, n: Int, k: Int, alpha: &T, a: *mut T, lda: Int,
            b: *mut T, ldb: Int, beta: &$factor, c: *mut T, ldc: Int
        ), refuses [
            1: !uplo.is("UL"), 2: !op.is($ops), 3: *n < 0, 4: *k < 0,
            7: short(lda, before(op, n, k).0), 9: short(ldb, before(op, n, k).0), 12: short(ldc, n)
        ], |q| {
            let (rows, cols) = before(op, n, k);
            let (a, b) = (Array::matrix(q, a, *rows, *cols, *lda)?, Array::matrix(q, b, *rows, *cols, *ldb)?);
            let mut c = Array::matrix(q, c, *n, *n, *ldc)?;
            blas::$double(q, uplo.uplo(), op.op(), *alpha, &a.m()?, &b.m()?, *beta, &mut c.m_mut()?)?;
            c.store(q)?
        }
    })*};
}

updates! {
    "NTC", T: syrk [f32: "ssyrk", f64: "dsyrk"] syr2k [f32: "ssyr2k", f64: "dsyr2k"];
    "NT", T: syrk [C: "csyrk", Z: "zsyrk"] syr2k [C: "csyr2k", Z: "zsyr2k"];
    "NC", Real<T>: herk [C: "cherk", Z: "zherk"] her2k [C: "cher2k", Z: "zher2k"];
}

macro_rules! triangular {
    ($($routine:ident $names:tt)*) => {$(export! {
        $names (side: Letter, uplo: Letter, op: Letter, diag: Letter, m: Int, n: Int, alpha: &T, a: *mut T, lda: Int, b: *mut T, ldb: Int),
        refuses [
            1: !side.is("LR"), 2: !uplo.is("UL"), 3: !op.is("NTC"), 4: !diag.is("UN"), 5: *m < 0, 6: *n < 0,
            9: short(lda, order(side, m, n)), 11: short(ldb, m)
        ], |q| {
            let a = Array::matrix(q, a, *order(side, m, n), *order(side, m, n), *lda)?;
            let mut b = Array::matrix(q, b, *m, *n, *ldb)?;
            blas::$routine(q, side.side(), uplo.uplo(), op.op(), diag.diag(), *alpha, &a.m()?, &mut b.m_mut()?)?;
            b.store(q)?
        }
    })*};
}

triangular! {
    trmm [f32: "strmm", f64: "dtrmm", C: "ctrmm", Z: "ztrmm"]
    trsm [f32: "strsm", f64: "dtrsm", C: "ctrsm", Z: "ztrsm"]
}
