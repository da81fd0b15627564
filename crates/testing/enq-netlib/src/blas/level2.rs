//! Level 2.

use enq::Layout::ColMajor;
use enq::prelude::*;

use super::{C, Real, Z};
use crate::frame::{Array, Int, Letter, export, short};

fn packed(n: Int<'_>) -> i32 {
    n * (n + 1) / 2
}

/// The lengths of `x` and `y`. Netlib's routines do not scale `y` for an empty matrix.
fn lengths(op: Letter<'_>, m: i32, n: i32) -> Option<(i32, i32)> {
    (m.min(n) > 0).then_some(if op.is("N") { (n, m) } else { (m, n) })
}

export! {
    [f32: "sgemv", f64: "dgemv", C: "cgemv", Z: "zgemv"]
    (op: Letter, m: Int, n: Int, alpha: &T, a: *mut T, lda: Int, x: *mut T, incx: Int, beta: &T, y: *mut T, incy: Int),
    refuses [1: !op.is("NTC"), 2: *m < 0, 3: *n < 0, 6: short(lda, m), 8: *incx == 0, 11: *incy == 0], |q| {
        let Some((of_x, of_y)) = lengths(op, *m, *n) else { return Ok(()) };
        let (a, x) = (Array::matrix(q, a, *m, *n, *lda)?, Array::vector(q, x, of_x, *incx)?);
        let mut y = Array::vector(q, y, of_y, *incy)?;
        blas::gemv(q, op.op(), *alpha, &a.m()?, &x.v()?, *beta, &mut y.v_mut()?)?;
        y.store(q)?
    }

    [f32: "sgbmv", f64: "dgbmv", C: "cgbmv", Z: "zgbmv"] (
        op: Letter, m: Int, n: Int, kl: Int, ku: Int, alpha: &T, a: *mut T, lda: Int,
        x: *mut T, incx: Int, beta: &T, y: *mut T, incy: Int
    ), refuses [
        1: !op.is("NTC"), 2: *m < 0, 3: *n < 0, 4: *kl < 0, 5: *ku < 0, 8: *lda <= kl + ku, 10: *incx == 0, 13: *incy == 0
    ], |q| {
        let Some((of_x, of_y)) = lengths(op, *m, *n) else { return Ok(()) };
        let (a, x) = (Array::matrix(q, a, kl + ku + 1, *n, *lda)?, Array::vector(q, x, of_x, *incx)?);
        let mut y = Array::vector(q, y, of_y, *incy)?;
        blas::gbmv(q, op.op(), *kl as usize, *ku as usize, *alpha, &a.m()?, &x.v()?, *beta, &mut y.v_mut()?)?;
        y.store(q)?
    }
}

/// The symmetric or the Hermitian routines.
macro_rules! self_adjoint {
    ($($mv:ident $mvs:tt $bmv:ident $bmvs:tt $pmv:ident $pmvs:tt
       $r:ident $rs:tt $pr:ident $prs:tt $r2:ident $r2s:tt $pr2:ident $pr2s:tt;)*) => {$(export! {
        $mvs (uplo: Letter, n: Int, alpha: &T, a: *mut T, lda: Int, x: *mut T, incx: Int, beta: &T, y: *mut T, incy: Int),
        refuses [1: !uplo.is("UL"), 2: *n < 0, 5: short(lda, n), 7: *incx == 0, 10: *incy == 0], |q| {
            let (a, x) = (Array::matrix(q, a, *n, *n, *lda)?, Array::vector(q, x, *n, *incx)?);
            let mut y = Array::vector(q, y, *n, *incy)?;
            blas::$mv(q, uplo.uplo(), *alpha, &a.m()?, &x.v()?, *beta, &mut y.v_mut()?)?;
            y.store(q)?
        }

        $bmvs (uplo: Letter, n: Int, k: Int, alpha: &T, a: *mut T, lda: Int, x: *mut T, incx: Int, beta: &T, y: *mut T, incy: Int),
        refuses [1: !uplo.is("UL"), 2: *n < 0, 3: *k < 0, 6: lda <= k, 8: *incx == 0, 11: *incy == 0], |q| {
            let (a, x) = (Array::matrix(q, a, k + 1, *n, *lda)?, Array::vector(q, x, *n, *incx)?);
            let mut y = Array::vector(q, y, *n, *incy)?;
            blas::$bmv(q, uplo.uplo(), *alpha, &a.m()?, &x.v()?, *beta, &mut y.v_mut()?)?;
            y.store(q)?
        }

        $pmvs (uplo: Letter, n: Int, alpha: &T, a: *mut T, x: *mut T, incx: Int, beta: &T, y: *mut T, incy: Int),
        refuses [1: !uplo.is("UL"), 2: *n < 0, 6: *incx == 0, 9: *incy == 0], |q| {
            let (a, x) = (Array::vector(q, a, packed(n), 1)?, Array::vector(q, x, *n, *incx)?);
            let mut y = Array::vector(q, y, *n, *incy)?;
            blas::$pmv(q, ColMajor, uplo.uplo(), *alpha, &a.buffer, &x.v()?, *beta, &mut y.v_mut()?)?;
            y.store(q)?
        }

        $rs (uplo: Letter, n: Int, alpha: &Real<T>, x: *mut T, incx: Int, a: *mut T, lda: Int),
        refuses [1: !uplo.is("UL"), 2: *n < 0, 5: *incx == 0, 7: short(lda, n)], |q| {
            let (x, mut a) = (Array::vector(q, x, *n, *incx)?, Array::matrix(q, a, *n, *n, *lda)?);
            blas::$r(q, uplo.uplo(), *alpha, &x.v()?, &mut a.m_mut()?)?;
            a.store(q)?
        }

        $prs (uplo: Letter, n: Int, alpha: &Real<T>, x: *mut T, incx: Int, a: *mut T),
        refuses [1: !uplo.is("UL"), 2: *n < 0, 5: *incx == 0], |q| {
            let (x, mut a) = (Array::vector(q, x, *n, *incx)?, Array::vector(q, a, packed(n), 1)?);
            blas::$pr(q, ColMajor, uplo.uplo(), *alpha, &x.v()?, &mut a.buffer)?;
            a.store(q)?
        }

        $r2s (uplo: Letter, n: Int, alpha: &T, x: *mut T, incx: Int, y: *mut T, incy: Int, a: *mut T, lda: Int),
        refuses [1: !uplo.is("UL"), 2: *n < 0, 5: *incx == 0, 7: *incy == 0, 9: short(lda, n)], |q| {
            let (x, y) = (Array::vector(q, x, *n, *incx)?, Array::vector(q, y, *n, *incy)?);
            let mut a = Array::matrix(q, a, *n, *n, *lda)?;
            blas::$r2(q, uplo.uplo(), *alpha, &x.v()?, &y.v()?, &mut a.m_mut()?)?;
            a.store(q)?
        }

        $pr2s (uplo: Letter, n: Int, alpha: &T, x: *mut T, incx: Int, y: *mut T, incy: Int, a: *mut T),
        refuses [1: !uplo.is("UL"), 2: *n < 0, 5: *incx == 0, 7: *incy == 0], |q| {
            let (x, y) = (Array::vector(q, x, *n, *incx)?, Array::vector(q, y, *n, *incy)?);
            let mut a = Array::vector(q, a, packed(n), 1)?;
            blas::$pr2(q, ColMajor, uplo.uplo(), *alpha, &x.v()?, &y.v()?, &mut a.buffer)?;
            a.store(q)?
        }
    })*};
}

self_adjoint! {
    symv [f32: "ssymv", f64: "dsymv"] sbmv [f32: "ssbmv", f64: "dsbmv"] spmv [f32: "sspmv", f64: "dspmv"]
    syr [f32: "ssyr", f64: "dsyr"] spr [f32: "sspr", f64: "dspr"]
    syr2 [f32: "ssyr2", f64: "dsyr2"] spr2 [f32: "sspr2", f64: "dspr2"];

    hemv [C: "chemv", Z: "zhemv"] hbmv [C: "chbmv", Z: "zhbmv"] hpmv [C: "chpmv", Z: "zhpmv"]
    her [C: "cher", Z: "zher"] hpr [C: "chpr", Z: "zhpr"]
    her2 [C: "cher2", Z: "zher2"] hpr2 [C: "chpr2", Z: "zhpr2"];
}

macro_rules! triangular {
    ($($dense:ident $denses:tt $band:ident $bands:tt $packed:ident $packeds:tt;)*) => {$(export! {
        $denses (uplo: Letter, op: Letter, diag: Letter, n: Int, a: *mut T, lda: Int, x: *mut T, incx: Int),
        refuses [1: !uplo.is("UL"), 2: !op.is("NTC"), 3: !diag.is("UN"), 4: *n < 0, 6: short(lda, n), 8: *incx == 0], |q| {
            let (a, mut x) = (Array::matrix(q, a, *n, *n, *lda)?, Array::vector(q, x, *n, *incx)?);
            blas::$dense(q, uplo.uplo(), op.op(), diag.diag(), &a.m()?, &mut x.v_mut()?)?;
            x.store(q)?
        }

        $bands (uplo: Letter, op: Letter, diag: Letter, n: Int, k: Int, a: *mut T, lda: Int, x: *mut T, incx: Int),
        refuses [1: !uplo.is("UL"), 2: !op.is("NTC"), 3: !diag.is("UN"), 4: *n < 0, 5: *k < 0, 7: lda <= k, 9: *incx == 0], |q| {
            let (a, mut x) = (Array::matrix(q, a, k + 1, *n, *lda)?, Array::vector(q, x, *n, *incx)?);
            blas::$band(q, uplo.uplo(), op.op(), diag.diag(), &a.m()?, &mut x.v_mut()?)?;
            x.store(q)?
        }

        $packeds (uplo: Letter, op: Letter, diag: Letter, n: Int, a: *mut T, x: *mut T, incx: Int),
        refuses [1: !uplo.is("UL"), 2: !op.is("NTC"), 3: !diag.is("UN"), 4: *n < 0, 7: *incx == 0], |q| {
            let (a, mut x) = (Array::vector(q, a, packed(n), 1)?, Array::vector(q, x, *n, *incx)?);
            blas::$packed(q, ColMajor, uplo.uplo(), op.op(), diag.diag(), &a.buffer, &mut x.v_mut()?)?;
            x.store(q)?
        }
    })*};
}

triangular! {
    trmv [f32: "strmv", f64: "dtrmv", C: "ctrmv", Z: "ztrmv"]
    tbmv [f32: "stbmv", f64: "dtbmv", C: "ctbmv", Z: "ztbmv"]
    tpmv [f32: "stpmv", f64: "dtpmv", C: "ctpmv", Z: "ztpmv"];

    trsv [f32: "strsv", f64: "dtrsv", C: "ctrsv", Z: "ztrsv"]
    tbsv [f32: "stbsv", f64: "dtbsv", C: "ctbsv", Z: "ztbsv"]
    tpsv [f32: "stpsv", f64: "dtpsv", C: "ctpsv", Z: "ztpsv"];
}

macro_rules! general_updates {
    ($($routine:ident $names:tt)*) => {$(export! {
        $names (m: Int, n: Int, alpha: &T, x: *mut T, incx: Int, y: *mut T, incy: Int, a: *mut T, lda: Int),
        refuses [1: *m < 0, 2: *n < 0, 5: *incx == 0, 7: *incy == 0, 9: short(lda, m)], |q| {
            let (x, y) = (Array::vector(q, x, *m, *incx)?, Array::vector(q, y, *n, *incy)?);
            let mut a = Array::matrix(q, a, *m, *n, *lda)?;
            blas::$routine(q, *alpha, &x.v()?, &y.v()?, &mut a.m_mut()?)?;
            a.store(q)?
        }
    })*};
}

general_updates!(ger [f32: "sger", f64: "dger"] geru [C: "cgeru", Z: "zgeru"] gerc [C: "cgerc", Z: "zgerc"]);
