//! Level 1 over vectors far larger than the caches: enq's kernels beside cuBLAS's.
//!
//! In each `unsafe` block, the handle is the stream's and the arrays have `LEN` elements.

use std::rc::Rc;

use anyhow::{Result, ensure};
use cudarc::cublas::sys::cublasHandle_t;
use cudarc::cublas::sys::cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE;
use enq::prelude::*;

use super::large::contest;
use crate::harness::Contest;
use crate::raw::call;
use crate::rows::Bench;
use crate::{check, random};

const LEN: usize = 1 << 25;
const N: i32 = LEN as i32;
/// The random elements that fill a vector, over and over.
const PERIOD: usize = 1 << 14;
const CALLS: u32 = 8;

fn vector() -> Rc<[f32]> {
    random::f32s("x", PERIOD).repeat(LEN / PERIOD).into()
}

fn sum_of_squares(x: &[f32]) -> f64 {
    x.iter().map(|&x| f64::from(x).powi(2)).sum()
}

/// Makes the handle's reductions leave their results on the device, as enq's do.
///
/// # Safety
/// - The handle is alive.
unsafe fn keep_results(handle: cublasHandle_t) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { call!(cublas::cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_DEVICE)) }
}

pub(super) fn axpy(bench: &Bench) -> Result<Contest> {
    const ALPHA: f32 = 0.5;
    let x = vector();
    let want: Vec<_> = x[..PERIOD].iter().map(|&x| f64::from(CALLS as f32 * ALPHA * x)).collect();
    contest(
        bench,
        (CALLS, [x, Rc::from([0.0])], vec![0.0; LEN]),
        |q, [x, _], y| blas::axpy(q, ALPHA, x, y),
        // SAFETY: see the module.
        |handle, [x, _], y| unsafe {
            call!(cublas::cublasSaxpy_v2(handle, N, &ALPHA, x.ptr(), 1, y.ptr(), 1))
        },
        move |y| {
            check::close(&y[..PERIOD], &want, 1e-6)?;
            check::close(&y[LEN - PERIOD..], &want, 1e-6)
        },
    )
}

pub(super) fn dot(bench: &Bench) -> Result<Contest> {
    let x = vector();
    let want = [sum_of_squares(&x)];
    contest(
        bench,
        (CALLS, [x.clone(), x], vec![f32::NAN]),
        |q, [x, y], result| blas::dot(q, x, y, result),
        // SAFETY: see the module.
        |handle, [x, y], result| unsafe {
            keep_results(handle)?;
            call!(cublas::cublasSdot_v2(handle, N, x.ptr(), 1, y.ptr(), 1, result.ptr()))
        },
        move |got| check::close(got, &want, 1e-4),
    )
}

pub(super) fn nrm2(bench: &Bench) -> Result<Contest> {
    let x = vector();
    let want = [sum_of_squares(&x).sqrt()];
    contest(
        bench,
        (CALLS, [x, Rc::from([0.0])], vec![f32::NAN]),
        |q, [x, _], result| blas::nrm2(q, x, result),
        // SAFETY: see the module.
        |handle, [x, _], result| unsafe {
            keep_results(handle)?;
            call!(cublas::cublasSnrm2_v2(handle, N, x.ptr(), 1, result.ptr()))
        },
        move |got| check::close(got, &want, 1e-4),
    )
}

/// The index is kept in the bits of two floats. cuBLAS counts from 1, so its vector starts one later.
pub(super) fn iamax(bench: &Bench) -> Result<Contest> {
    const LARGEST: usize = LEN - 12_345;
    let mut x = vector().to_vec();
    x[LARGEST] = -7.0;
    let shifted = [&x[1..], &[0.0]].concat();
    contest(
        bench,
        (CALLS, [x.into(), shifted.into()], vec![0.0; 2]),
        |q, [x, _], index| blas::iamax(q, x, &mut index.cast_mut()?),
        // SAFETY: see the module.
        |handle, [_, x], index| unsafe {
            keep_results(handle)?;
            call!(cublas::cublasIsamax_v2(handle, N, x.ptr(), 1, index.ptr().cast()))
        },
        |got| {
            let index = got[0].to_bits() as usize;
            ensure!(index == LARGEST, "the index is {index}, and not {LARGEST}");
            Ok(())
        },
    )
}
