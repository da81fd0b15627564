//! Level 2. A conjugate that the library has no op for is moved from the matrix to the vectors.

use enq_core::Result;

use super::{Gpu, Prepared};
use crate::operand::{Factor, Operand, Storage};
use crate::problem::{Kind, Problem};

pub(super) fn gemv(gpu: &mut Gpu<'_, '_>, p: &Problem) -> Result<()> {
    let call = match p.a.storage {
        Storage::Band => vendor!(gpu, p, gbmv, |{alpha, a, b, beta, c}, t|
            t.op(a), a.stored().m(), a.stored().n(), a.stored().below as i64, a.stored().above as i64,
            alpha.read(), a.read(), a.ld(), b.read(), b.ld(), beta.read(), c.write(), c.ld()),
        _ if p.a.listed => vendor!(gpu, p, gemv_listed, |{alpha, a, b, beta, c}, t|
            t.op(a), a.stored().m(), a.stored().n(), alpha.read(), a.read(), a.ld(), b.read(), b.ld(),
            beta.read(), c.write(), c.ld(), c.count as i64),
        _ if p.c.count > 1 => vendor!(gpu, p, gemv_strided, |{alpha, a, b, beta, c}, t|
            t.op(a), a.stored().m(), a.stored().n(), alpha.read(), a.read(), a.ld(), a.stride as i64,
            b.read(), b.ld(), b.stride as i64, beta.read(), c.write(), c.ld(), c.stride as i64, c.count as i64),
        _ => vendor!(gpu, p, gemv, |{alpha, a, b, beta, c}, t|
            t.op(a), a.stored().m(), a.stored().n(), alpha.read(), a.read(), a.ld(), b.read(), b.ld(),
            beta.read(), c.write(), c.ld()),
    }?;
    if p.a.lacks_op() { conjugated(gpu, call, p) } else { gpu.submit(call, p) }
}

pub(super) fn hemv(gpu: &mut Gpu<'_, '_>, p: &Problem) -> Result<()> {
    let call = match p.a.storage {
        Storage::Dense => vendor!(gpu, p, hemv, |{alpha, a, b, beta, c}, t|
            t.uplo(a), a.n(), alpha.read(), a.read(), a.ld(), b.read(), b.ld(), beta.read(), c.write(), c.ld()),
        Storage::Band => vendor!(gpu, p, hbmv, |{alpha, a, b, beta, c}, t|
            t.uplo(a), a.n(), width(a), alpha.read(), a.read(), a.ld(), b.read(), b.ld(),
            beta.read(), c.write(), c.ld()),
        Storage::Packed => vendor!(gpu, p, hpmv, |{alpha, a, b, beta, c}, t|
            t.uplo(a), a.n(), alpha.read(), a.read(), b.read(), b.ld(), beta.read(), c.write(), c.ld()),
    }?;
    // The transpose of a Hermitian matrix is its conjugate.
    if p.a.row_major && p.a.ty.is_complex() {
        conjugated(gpu, call, p)
    } else {
        gpu.submit(call, p)
    }
}

/// A product with the conjugate of what `call` multiplies by: `conj(S)·x` is `conj(S·conj(x))`.
fn conjugated(gpu: &mut Gpu<'_, '_>, call: Prepared, p: &Problem) -> Result<()> {
    let (x, product) = (gpu.plain_vector(p.b.conj_if(true))?, gpu.work.temporary_like(p.c)?);
    let (b, c) = (gpu.listed_like(x, p.a)?, gpu.listed_like(product, p.a)?);
    let (alpha, beta) = (Factor::one(c.ty), Factor::zero(c.ty));
    gpu.submit(call, &Problem { alpha, a: Operand { conj: false, ..p.a }, b, beta, c, ..*p })?;
    gpu.combine(&Problem { a: product.conj_if(true), b: p.c, kind: Kind::Combine, ..*p })
}

pub(super) fn triangular(gpu: &mut Gpu<'_, '_>, p: &Problem) -> Result<()> {
    macro_rules! by_storage {
        ($dense:ident, $band:ident, $packed:ident) => {
            match p.a.storage {
                Storage::Dense => vendor!(gpu, p, $dense, |{a, c}, t|
                    t.uplo(a), t.op(a), t.diag(a), a.n(), a.read(), a.ld(), c.write(), c.ld()),
                Storage::Band => vendor!(gpu, p, $band, |{a, c}, t|
                    t.uplo(a), t.op(a), t.diag(a), a.n(), width(a), a.read(), a.ld(), c.write(), c.ld()),
                Storage::Packed => vendor!(gpu, p, $packed, |{a, c}, t|
                    t.uplo(a), t.op(a), t.diag(a), a.n(), a.read(), c.write(), c.ld()),
            }
        };
    }
    let call = if p.kind == Kind::Trmv {
        by_storage!(trmv, tbmv, tpmv)
    } else {
        by_storage!(trsv, tbsv, tpsv)
    }?;
    if !p.a.lacks_op() {
        return gpu.submit(call, p);
    }
    let c = gpu.plain_vector(p.c.conj_if(true))?;
    gpu.submit(call, &Problem { a: p.a.conj_if(true), c, ..*p })?;
    gpu.combine(&Problem::copy(c.conj_if(true), p.c))
}

pub(super) fn ger(gpu: &mut Gpu<'_, '_>, p: &Problem) -> Result<()> {
    let (a, b) = if p.c.row_major { (p.b, p.a) } else { (p.a, p.b) };
    let call = match b.conj {
        true => vendor!(gpu, p, gerc, |{alpha, a, b, c}, _|
            a.m(), b.m(), alpha.read(), a.read(), a.ld(), b.read(), b.ld(), c.write(), c.ld()),
        false => vendor!(gpu, p, geru, |{alpha, a, b, c}, _|
            a.m(), b.m(), alpha.read(), a.read(), a.ld(), b.read(), b.ld(), c.write(), c.ld()),
    }?;
    let a = gpu.plain_vector(a)?;
    gpu.submit(call, &Problem { a, b, ..*p })
}

pub(super) fn update(gpu: &mut Gpu<'_, '_>, p: &Problem) -> Result<()> {
    let call = match (p.kind, p.c.storage) {
        (Kind::Her, Storage::Packed) => vendor!(gpu, p, hpr, |{alpha, a, c}, t|
            t.uplo(c), c.n(), alpha.read(), a.read(), a.ld(), c.write()),
        (Kind::Her, _) => vendor!(gpu, p, her, |{alpha, a, c}, t|
            t.uplo(c), c.n(), alpha.read(), a.read(), a.ld(), c.write(), c.ld()),
        (_, Storage::Packed) => vendor!(gpu, p, hpr2, |{alpha, a, b, c}, t|
            t.uplo(c), c.n(), alpha.read(), a.read(), a.ld(), b.read(), b.ld(), c.write()),
        _ => vendor!(gpu, p, her2, |{alpha, a, b, c}, t|
            t.uplo(c), c.n(), alpha.read(), a.read(), a.ld(), b.read(), b.ld(), c.write(), c.ld()),
    }?;
    let (a, b) = super::level3::hermitian_terms(p);
    let (a, b) = (gpu.plain_vector(a)?, gpu.plain_vector(b)?);
    gpu.submit(call, &Problem { a, b, ..*p })
}

/// The diagonals beside the main one in half a band.
fn width(a: &Operand) -> i64 {
    a.below.max(a.above) as i64
}
