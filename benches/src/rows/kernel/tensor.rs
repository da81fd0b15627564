//! Kernels on tensor cores.

use std::rc::Rc;

use anyhow::{Result, ensure};
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N as N;
use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cudaDataType};
use enq::prelude::f16;
use enq_programs::bench::MICROS;

use super::{pick, sample, unwritten};
use crate::contender::{Runtime, on_array};
use crate::examples::{attention, mma_gemm};
use crate::harness::Contest;
use crate::raw::{self, Kernel, call, params};
use crate::rows::{Bench, Row, SAME};
use crate::{check, random};

const CALLS: u32 = 20;

pub(crate) fn rows() -> Vec<Row> {
    vec![
        Row::cuda("kernel/mma-gemm", MICROS, "cublasGemmEx", gemm),
        Row::cuda("kernel/attention", MICROS, SAME, causal_attention),
    ]
}

fn noise(name: &str, len: usize, scale: f32) -> Rc<[f16]> {
    random::f32s(name, len).iter().map(|x| f16::from_f32(x * scale)).collect()
}

fn gemm(bench: &Bench) -> Result<Contest> {
    const ORDER: usize = 4096;
    let [a, b] = ["a", "b"].map(|name| noise(name, ORDER * ORDER, 1.0));
    let (q, stream, unwritten) = (bench.queue()?, bench.stream()?, unwritten(a.len(), f16::NAN));
    let (x, y) = (q.upload(&a)?, q.upload(&b)?);
    let enq = on_array(&q, &unwritten, move |q, c| mma_gemm::multiply(q, [ORDER; 3], [&x, &y], c))?;

    let (handle, x, y) = (raw::cublas(&stream)?, stream.upload(&a)?, stream.upload(&b)?);
    let raw = on_array(&stream, &unwritten, move |_, c| {
        let (n, half) = (ORDER as i32, cudaDataType::CUDA_R_16F);
        let (sums, how) =
            (cublasComputeType_t::CUBLAS_COMPUTE_32F, cublasGemmAlgo_t::CUBLAS_GEMM_DFALT);
        let [one, zero] = [&1.0_f32, &0.0].map(|factor| std::ptr::from_ref(factor).cast());
        // To a column-major library, a row-major product is `Cᵀ = Bᵀ·Aᵀ`.
        let [a, b, c] = [&x, &y, &*c].map(|matrix| matrix.ptr().cast());
        // SAFETY: the handle is the stream's, and the matrices are of that order.
        unsafe {
            call!(cublas::cublasGemmEx(
                handle, N, N, n, n, n, one, b, half, n, a, half, n, zero, c, half, n, sums, how
            ))
        }
    })?;
    // Each element is rounded to 11 bits.
    Ok(Contest::new(CALLS, enq, raw, move |c| check::product(ORDER, [&b, &a, &c.array], 1e-3)))
}

pub(crate) const ATTENTION_SOURCE: &str = include_str!("attention.cu");

fn causal_attention(bench: &Bench) -> Result<Contest> {
    const HEADS: usize = 12;
    const TOKENS: usize = 4096;
    /// The queries and the threads of the baseline's blocks.
    const BLOCK: (usize, u32) = (128, 128);
    ensure!(bench.device.info().tensor_cores, "the baseline needs compute capability 8.0");
    // With these scores a few keys carry a row's weight, so a wrong weight shows in the result.
    let inputs = ["q", "k", "v"].map(|name| noise(name, HEADS * TOKENS * attention::WIDTH, 3.0));
    let (q, stream) = (bench.queue()?, bench.stream()?);
    let unwritten = unwritten(inputs[0].len(), f16::NAN);
    let [x, y, z] = [q.upload(&inputs[0])?, q.upload(&inputs[1])?, q.upload(&inputs[2])?];
    let enq =
        on_array(&q, &unwritten, move |q, out| attention::attend(q, TOKENS, [&x, &y, &z], out))?;

    let kernel = Kernel::compile(&stream, ATTENTION_SOURCE, "attention")?;
    let [x, y, z] =
        [stream.upload(&inputs[0])?, stream.upload(&inputs[1])?, stream.upload(&inputs[2])?];
    let raw = on_array(&stream, &unwritten, move |_, out| {
        let grid = [HEADS as u32, (TOKENS / BLOCK.0) as u32];
        // SAFETY: these are its parameters, and the arrays have that many heads and tokens.
        unsafe {
            kernel.launch_2d(
                grid,
                [BLOCK.1, 1],
                params![TOKENS as u32, x.ptr(), y.ptr(), z.ptr(), out.ptr()],
            )
        }
    })?;
    let rows = sample(HEADS * TOKENS, 48);
    let of_row =
        |&row: &usize| attention::plain_row(TOKENS, inputs.each_ref().map(|x| &x[..]), row);
    let want: Vec<_> = rows.iter().flat_map(of_row).collect();
    let columns = |row: &usize| row * attention::WIDTH..(row + 1) * attention::WIDTH;
    let at: Vec<_> = rows.iter().flat_map(columns).collect();
    Ok(Contest::new(CALLS, enq, raw, move |got| {
        ensure!(got.array.iter().all(|x| x.is_finite()), "some results are missing");
        check::close(&pick(&got.array, &at), &want, 1e-3)
    }))
}
