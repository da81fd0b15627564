//! Calls whose time is the GPU's, each beside the cuBLAS call that does the same.
//!
//! In each `unsafe` block, the handle is the stream's and the arrays have the sizes given.

use std::rc::Rc;

use anyhow::Result;
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N as N, CUBLAS_OP_T as T};
use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cublasHandle_t, cudaDataType};
use enq::Element;
use enq::blas::{Op::NoTrans, Op::Trans, f16};
use enq::prelude::*;

use crate::contender::{Runtime, on_array};
use crate::harness::Contest;
use crate::raw::{self, Array, call};
use crate::rows::Bench;
use crate::{check, random};

/// The tolerance is too tight for TF32, so neither side can gain by using it.
const F32_TOLERANCE: f64 = 5e-5;

pub(super) fn gemm(bench: &Bench, layout: Layout) -> Result<Contest> {
    const ORDER: usize = 4096;
    let (inputs, shape) = (noise([ORDER * ORDER; 2]), MatrixShape::new(ORDER, ORDER, layout));
    // To a column-major library, a row-major product is `Cᵀ = Bᵀ·Aᵀ`.
    let [left, right] = if layout == Layout::ColMajor { [0, 1] } else { [1, 0] };
    contest(
        bench,
        (4, inputs.clone(), vec![f32::NAN; ORDER * ORDER]),
        move |q, [a, b], c| {
            let (a, b, mut c) =
                (a.matrix_with(shape)?, b.matrix_with(shape)?, c.matrix_with_mut(shape)?);
            blas::gemm(q, NoTrans, NoTrans, 1.0, &a, &b, 0.0, &mut c)
        },
        // SAFETY: see the module.
        move |handle, inputs, c| unsafe {
            raw::sgemm(handle, ORDER, [&inputs[left], &inputs[right], c])
        },
        move |c| check::product(ORDER, [&inputs[left], &inputs[right], c], F32_TOLERANCE),
    )
}

pub(super) fn gemm_f16(bench: &Bench) -> Result<Contest> {
    const ORDER: usize = 8192;
    let inputs = noise([ORDER * ORDER; 2])
        .map(|x| x.iter().copied().map(f16::from_f32).collect::<Rc<[_]>>());
    contest(
        bench,
        (8, inputs.clone(), vec![f16::NAN; ORDER * ORDER]),
        |q, [a, b], c| {
            let (a, b, mut c) =
                (a.matrix(ORDER, ORDER)?, b.matrix(ORDER, ORDER)?, c.matrix_mut(ORDER, ORDER)?);
            blas::gemm_mixed(q, NoTrans, NoTrans, 1.0_f32, &a, &b, 0.0, &mut c)
        },
        |handle, [a, b], c| {
            let (n, half, [a, b, c]) =
                (ORDER as i32, cudaDataType::CUDA_R_16F, [a, b, c].map(|x| x.ptr().cast()));
            let (compute, algorithm) =
                (cublasComputeType_t::CUBLAS_COMPUTE_32F, cublasGemmAlgo_t::CUBLAS_GEMM_DFALT);
            let [one, zero] = [&1.0_f32, &0.0].map(|factor| std::ptr::from_ref(factor).cast());
            // SAFETY: see the module.
            unsafe {
                call!(cublas::cublasGemmEx(
                    handle, N, N, n, n, n, one, a, half, n, b, half, n, zero, c, half, n, compute,
                    algorithm
                ))
            }
        },
        // Each element is rounded to 11 bits.
        move |c| check::product(ORDER, [&inputs[0], &inputs[1], c], 1e-3),
    )
}

pub(super) fn gemv_batch(bench: &Bench) -> Result<Contest> {
    const ORDER: usize = 256;
    const COUNT: usize = 1000;
    let inputs = noise([COUNT * ORDER * ORDER, COUNT * ORDER]);
    let want = times_vectors(ORDER, &inputs[0], &inputs[1]);
    let [matrices, vectors] =
        [ORDER, 1].map(|cols| MatrixShape::col_major(ORDER, cols).with_batch(COUNT, ORDER * cols));
    contest(
        bench,
        (50, inputs, vec![f32::NAN; COUNT * ORDER]),
        move |q, [a, x], y| {
            let (a, x, mut y) =
                (a.matrix_with(matrices)?, x.matrix_with(vectors)?, y.matrix_with_mut(vectors)?);
            blas::gemv_batch(q, NoTrans, 1.0, &a, &x, 0.0, &mut y)
        },
        |handle, [a, x], y| {
            let (n, len, [a, x, y]) = (ORDER as i32, ORDER as i64, [a, x, y].map(Array::ptr));
            // SAFETY: see the module.
            unsafe {
                call!(cublas::cublasSgemvStridedBatched(
                    handle,
                    N,
                    n,
                    n,
                    &1.0,
                    a,
                    n,
                    len * len,
                    x,
                    1,
                    len,
                    &0.0,
                    y,
                    1,
                    len,
                    COUNT as i32
                ))
            }
        },
        move |y| check::close(y, &want, F32_TOLERANCE),
    )
}

pub(super) fn gemm_batch(bench: &Bench) -> Result<Contest> {
    const ORDER: usize = 64;
    const COUNT: usize = 2000;
    const EACH: usize = ORDER * ORDER;
    let (inputs, shape) =
        (noise([COUNT * EACH; 2]), MatrixShape::col_major(ORDER, ORDER).with_batch(COUNT, EACH));
    contest(
        bench,
        (50, inputs.clone(), vec![f32::NAN; COUNT * EACH]),
        move |q, [a, b], c| {
            let (a, b, mut c) =
                (a.matrix_with(shape)?, b.matrix_with(shape)?, c.matrix_with_mut(shape)?);
            blas::gemm_batch(q, NoTrans, NoTrans, 1.0, &a, &b, 0.0, &mut c)
        },
        |handle, [a, b], c| {
            let (n, each, [a, b, c]) = (ORDER as i32, EACH as i64, [a, b, c].map(Array::ptr));
            // SAFETY: see the module.
            unsafe {
                call!(cublas::cublasSgemmStridedBatched(
                    handle,
                    N,
                    N,
                    n,
                    n,
                    n,
                    &1.0,
                    a,
                    n,
                    each,
                    b,
                    n,
                    each,
                    &0.0,
                    c,
                    n,
                    each,
                    COUNT as i32
                ))
            }
        },
        move |c| {
            let item = |index| [&inputs[0], &inputs[1], c].map(|all| &all[index * EACH..][..EACH]);
            (0..COUNT).try_for_each(|index| check::product(ORDER, item(index), F32_TOLERANCE))
        },
    )
}

/// enq's own kernel, which also serves every other copy of a matrix.
pub(super) fn transpose(bench: &Bench) -> Result<Contest> {
    const ORDER: usize = 4096;
    let inputs = noise([ORDER * ORDER, 1]);
    let want: Vec<_> =
        (0..ORDER * ORDER).map(|at| inputs[0][at / ORDER + at % ORDER * ORDER]).collect();
    contest(
        bench,
        (50, inputs, vec![f32::NAN; ORDER * ORDER]),
        |q, [a, _], c| {
            blas::omatcopy(
                q,
                Trans,
                1.0,
                &a.matrix(ORDER, ORDER)?,
                &mut c.matrix_mut(ORDER, ORDER)?,
            )
        },
        |handle, [a, _], c| {
            let (n, a, c) = (ORDER as i32, a.ptr(), c.ptr());
            // SAFETY: see the module.
            unsafe { call!(cublas::cublasSgeam(handle, T, N, n, n, &1.0, a, n, &0.0, c, n, c, n)) }
        },
        move |c| check::equal(c, &want),
    )
}

/// Sets up a contest of a call with two inputs and one output, which each round restores.
pub(super) fn contest<E: Element>(
    bench: &Bench,
    (calls, [a, b], unwritten): (u32, [Rc<[E]>; 2], Vec<E>),
    ours: impl Fn(&Queue, &[Buffer<E>; 2], &mut Buffer<E>) -> enq::Result<()> + 'static,
    theirs: impl Fn(cublasHandle_t, &[Array<E>; 2], &Array<E>) -> Result<()> + 'static,
    check: impl Fn(&[E]) -> Result<()> + 'static,
) -> Result<Contest> {
    let (q, stream, unwritten) = (bench.queue()?, bench.stream()?, Rc::from(unwritten));
    let inputs = [q.upload(&a)?, q.upload(&b)?];
    let enq = on_array(&q, &unwritten, move |q, c| Ok(ours(q, &inputs, c)?))?;
    let (handle, inputs) = (raw::cublas(&stream)?, [stream.upload(&a)?, stream.upload(&b)?]);
    let raw = on_array(&stream, &unwritten, move |_, c| theirs(handle, &inputs, c))?;
    Ok(Contest::new(calls, enq, raw, move |got| check(&got.array)))
}

fn noise([of_a, of_b]: [usize; 2]) -> [Rc<[f32]>; 2] {
    [random::f32s("a", of_a), random::f32s("b", of_b)]
}

/// Each square, column-major matrix of `a`, times its vector of `x`.
pub(super) fn times_vectors<E: Copy + Into<f64>>(order: usize, a: &[E], x: &[E]) -> Vec<f64> {
    let mut y = vec![0.0; x.len()];
    for (index, (column, &x)) in a.chunks(order).zip(x).enumerate() {
        let sums = &mut y[index / order * order..][..order];
        sums.iter_mut().zip(column).for_each(|(sum, &a)| *sum += a.into() * x.into());
    }
    y
}
