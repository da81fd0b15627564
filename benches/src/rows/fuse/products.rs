//! Chains of products, against the same chains in cuBLAS.

use std::ffi::c_void;
use std::rc::Rc;

use anyhow::Result;
use cudarc::cublas::sys::cublasComputeType_t::{self, CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F};
use cudarc::cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT;
use cudarc::cublas::sys::cublasHandle_t;
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cudaDataType::{self, CUDA_R_16F, CUDA_R_32F, CUDA_R_64F};
use enq::Layout::{self, ColMajor, RowMajor};
use enq::MatrixShape;
use enq::blas::Op::NoTrans;
use enq::blas::{Mixed, Scalar};
use enq::prelude::*;

use crate::contender::{Runtime, on_array};
use crate::harness::Contest;
use crate::raw::{Replay, call, cublas};
use crate::rows::{Bench, Row, batch, micros_each};
use crate::{check, random};

const GRAPH: &str = "cuBLAS in a graph";
/// The products of a batch of one shape.
const REPEATS: u32 = 50;
const BATCHES: u32 = 10;

/// The sizes `[m, n, k]` of a product, and the layout of its first matrix, which holds the weights.
type Shape = ([usize; 3], Layout);

#[rustfmt::skip]
pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![
        Row::cuda("fuse/gemm64", micros_each("us/command", batch::COMMANDS), GRAPH, batch::gemm::gemm64),
        Row::cuda("fuse/decode-products", micros_each("us/step", 1), GRAPH, decode),
    ];
    // These lie just inside the limits within which enq-blas prefers its own kernels.
    rows.extend([
        ([128, 128, 256], ColMajor), ([256, 256, 64], ColMajor), ([16, 16, 256], ColMajor),
        ([512, 1, 512], ColMajor), ([2048, 1, 2048], RowMajor), ([2048, 1, 1536], ColMajor),
        ([511, 1, 511], RowMajor), ([341, 1, 383], ColMajor), ([768, 8, 768], RowMajor),
    ].map(edge::<f32>));
    rows.extend([
        ([64, 64, 64], ColMajor), ([128, 128, 128], ColMajor), ([500, 1, 500], ColMajor),
        ([1536, 1, 1536], RowMajor),
    ].map(edge::<f64>));
    rows.extend([
        ([4096, 1, 8192], RowMajor), ([64, 1, 16384], RowMajor), ([768, 8, 768], RowMajor),
        ([768, 4, 3072], RowMajor), ([3072, 1, 768], ColMajor), ([768, 1, 3072], ColMajor),
        ([4096, 1, 1536], ColMajor), ([768, 8, 768], ColMajor),
    ].map(edge::<f16>));
    rows
}

/// One product, again and again. Each waits for the one before it, whose output it overwrites.
fn edge<T: Input>(shape @ ([m, n, k], layout): Shape) -> Row {
    let lines = if layout == RowMajor { "rows" } else { "columns" };
    let name = format!("fuse/product-edges/{}-{m}x{n}x{k}-{lines}", T::NAME);
    Row::cuda(&name, micros_each("us/command", REPEATS), GRAPH, move |bench| {
        Ok(chain::<T>(bench, &[shape], REPEATS)?.quick())
    })
}

/// The 49 products of a step of GPT-2 small, whose 247 MB of weights exceed the cache.
fn decode(bench: &Bench) -> Result<Contest> {
    let layer = [[2304, 1, 768], [768, 1, 768], [3072, 1, 768], [768, 1, 3072]];
    let sizes = layer.repeat(12).into_iter().chain([[50_257, 1, 768]]);
    chain::<f16>(bench, &Vec::from_iter(sizes.map(|sizes| (sizes, RowMajor))), 1)
}

/// A type of the matrices.
trait Input: Mixed<Self, Self::Sum> + Into<f64> {
    type Sum: Scalar;
    const NAME: &str;
    const CODES: (cudaDataType, cublasComputeType_t);
    const TOLERANCE: f64;

    fn rounded(value: f64) -> Self;
}

macro_rules! inputs {
    ($($ty:ty: $sum:ty, $codes:expr, $tolerance:expr, |$value:ident| $rounded:expr;)*) => {$(
        impl Input for $ty {
            type Sum = $sum;
            const NAME: &str = stringify!($ty);
            const CODES: (cudaDataType, cublasComputeType_t) = $codes;
            const TOLERANCE: f64 = $tolerance;

            fn rounded($value: f64) -> Self {
                $rounded
            }
        }
    )*};
}

inputs! {
    f16: f32, (CUDA_R_16F, CUBLAS_COMPUTE_32F), 2e-2, |value| f16::from_f64(value);
    f32: f32, (CUDA_R_32F, CUBLAS_COMPUTE_32F), 1e-5, |value| value as f32;
    f64: f64, (CUDA_R_64F, CUBLAS_COMPUTE_64F), 1e-13, |value| value;
}

/// A batch makes each product `repeats` times. A product's second matrix is the start of the result of
/// the one before it.
fn chain<T: Input>(bench: &Bench, shapes: &[Shape], repeats: u32) -> Result<Contest> {
    let (q, stream) = (bench.queue()?, bench.stream()?);
    let start = noise::<T>("start", shapes[0].0[1] * shapes[0].0[2], 1.0);
    let (mut on_queue, mut on_stream, mut want) = (Vec::new(), Vec::new(), start.clone());
    for (index, &shape @ ([m, _, k], _)) in shapes.iter().enumerate() {
        let weights = noise::<T>(&format!("weights {index}"), m * k, (3.0 / k as f64).sqrt());
        on_queue.push((shape, q.upload(&weights)?));
        on_stream.push((shape, stream.upload(&weights)?));
        want = reference(shape, &weights, &want);
    }
    let len = shapes.iter().map(|([m, n, _], _)| m * n).max().unwrap_or(0);
    let unwritten: Rc<[T]> = vec![T::rounded(f64::NAN); len].into();
    // Two arrays take turns, so that the last product writes the one that is checked.
    let count = shapes.len();
    let writes_checked = move |index: usize| (count - index) % 2 == 1;

    let (first, mut other) = (q.upload(&start)?, q.zeros::<T>(len)?);
    let enq = on_array(&q, &unwritten, move |q, checked| {
        Ok(q.batch(|q| {
            for (index, (([m, n, k], layout), a)) in on_queue.iter().enumerate() {
                let (x, y) = match writes_checked(index) {
                    true => (&other, &mut *checked),
                    false => (&*checked, &mut other),
                };
                let x = if index == 0 { &first } else { x };
                let a = a.matrix_with(MatrixShape::new(*m, *k, *layout))?;
                let x = x.slice(..k * n)?.into_matrix_with(MatrixShape::col_major(*k, *n))?;
                let mut y =
                    y.slice_mut(..m * n)?.into_matrix_with(MatrixShape::col_major(*m, *n))?;
                let (one, zero) = (<T::Sum as Scalar>::ONE, <T::Sum as Scalar>::ZERO);
                for _ in 0..repeats {
                    blas::gemm_mixed::<T, T, T::Sum>(
                        q, NoTrans, NoTrans, one, &a, &x, zero, &mut y,
                    )?;
                }
            }
            Ok(())
        })?)
    })?;

    let (first, other) = (stream.upload(&start)?, stream.allocate::<T>(len)?);
    let (handle, mut replay) = (cublas(&stream)?, Replay::Uncaptured);
    let raw = on_array(&stream, &unwritten, move |stream, checked| {
        replay.run(stream, || {
            for (index, (shape, a)) in on_stream.iter().enumerate() {
                let (x, y) =
                    if writes_checked(index) { (&other, &*checked) } else { (&*checked, &other) };
                let matrices = [a, if index == 0 { &first } else { x }, y].map(|array| array.ptr());
                // SAFETY: the arrays are the stream's, and each is as long as the product needs.
                (0..repeats).try_for_each(|_| unsafe { raw_product(handle, *shape, matrices) })?;
            }
            Ok(())
        })
    })?;
    let want: Vec<f64> = want.into_iter().map(Into::into).collect();
    Ok(Contest::new(BATCHES, enq, raw, move |got| {
        check::close(&got.array[..want.len()], &want, T::TOLERANCE)
    }))
}

/// Random numbers up to `scale`. They repeat after a prime count, so that a large matrix is quick to make.
fn noise<T: Input>(name: &str, len: usize, scale: f64) -> Vec<T> {
    let period = random::f64s(name, len.min(100_003));
    let period = Vec::from_iter(period.iter().map(|value| T::rounded(value * scale)));
    period.into_iter().cycle().take(len).collect()
}

fn reference<T: Input>(([m, n, k], layout): Shape, a: &[T], x: &[T]) -> Vec<T> {
    let column = |x: &[T]| -> Vec<f64> {
        let x: Vec<f64> = x.iter().map(|&x| x.into()).collect();
        let dot =
            |row: &[T]| row.iter().zip(&x).map(|(&a, x)| x * Into::<f64>::into(a)).sum::<f64>();
        if layout == RowMajor {
            a.chunks(k).take(m).map(dot).collect()
        } else {
            check::times(a, &x)
        }
    };
    x.chunks(k).take(n).flat_map(column).map(T::rounded).collect()
}

/// # Safety
/// - The matrices belong to the handle's stream, and have the elements that `shape` needs.
unsafe fn raw_product<T: Input>(
    handle: cublasHandle_t,
    (sizes, layout): Shape,
    matrices: [*mut T; 3],
) -> Result<()> {
    let ([m, n, k], [a, b, c]) =
        (sizes.map(|size| size as i32), matrices.map(|x| x.cast::<c_void>()));
    let (op, ld) = if layout == RowMajor { (CUBLAS_OP_T, k) } else { (CUBLAS_OP_N, m) };
    let (factors, (ty, sums)) = ([<T::Sum as Scalar>::ONE, <T::Sum as Scalar>::ZERO], T::CODES);
    let [one, zero] = factors.each_ref().map(|factor| std::ptr::from_ref(factor).cast::<c_void>());
    // SAFETY: the caller's promise.
    unsafe {
        call!(cublas::cublasGemmEx(
            handle,
            op,
            CUBLAS_OP_N,
            m,
            n,
            k,
            one,
            a,
            ty,
            ld,
            b,
            ty,
            k,
            zero,
            c,
            ty,
            m,
            sums,
            CUBLAS_GEMM_DFALT
        ))
    }
}
