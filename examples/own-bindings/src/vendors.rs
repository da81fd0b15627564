//! The program's own bindings, as native commands.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use cublas_sys::cublasOperation_t::CUBLAS_OP_N;
use cublas_sys::*;
use cudnn_sys::*;
use enq_cuda::op::{self, Call, InitContext, State};
use enq_cuda::prelude::*;
use enq_cuda::view::{RawView, RawViewMut};
use enq_cuda::{BoxError, Cuda, Error, Result};

/// Calls a function and checks its status as an integer: the crates' enums lack today's numbers.
macro_rules! call {
    (@type $argument:expr) => { _ };
    ($function:ident($($argument:expr),*)) => {{
        let _checks_the_arguments = || $function($($argument),*);
        let function: unsafe extern "C" fn($(call!(@type $argument)),*) -> c_int =
            std::mem::transmute($function as *const ());
        match function($($argument),*) {
            0 => Ok(()),
            status => Err(BoxError::from(format!("{} gave {status}", stringify!($function)))),
        }
    }};
}

/// enq makes one of these for each stream, and drops it after its work.
struct Handles {
    blas: cublasHandle_t,
    dnn: cudnnHandle_t,
    tensor: cudnnTensorDescriptor_t,
}

// SAFETY: any thread may use them, one at a time.
unsafe impl Send for Handles {}

impl State for Handles {
    type Key = ();

    fn init(cx: &mut InitContext<'_>, (): &()) -> Result<Self, BoxError> {
        let stream = cx.stream::<Cuda>()?;
        let mut new = Self { blas: null_mut(), dnn: null_mut(), tensor: null_mut() };
        // SAFETY: the device is current, and the stream outlives its states.
        unsafe {
            call!(cublasCreate_v2(&raw mut new.blas))?;
            call!(cublasSetStream_v2(new.blas, stream.cast::<cublas_sys::Struct_CUstream_st>()))?;
            call!(cudnnCreate(&raw mut new.dnn))?;
            call!(cudnnSetStream(new.dnn, stream.cast::<cudnn_sys::Struct_CUstream_st>()))?;
            call!(cudnnCreateTensorDescriptor(&raw mut new.tensor))?;
        }
        Ok(new)
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: each is destroyed once, if it was made.
        unsafe {
            (!self.tensor.is_null()).then(|| call!(cudnnDestroyTensorDescriptor(self.tensor)));
            (!self.dnn.is_null()).then(|| call!(cudnnDestroy(self.dnn)));
            (!self.blas.is_null()).then(|| call!(cublasDestroy_v2(self.blas)));
        }
    }
}

/// A square, column-major matrix of this order.
pub const ORDER: usize = 64;
const N: c_int = ORDER as c_int;

fn check_lengths(operation: &str, lengths: &[usize]) -> Result<()> {
    match lengths.iter().all(|&len| len == ORDER * ORDER) {
        true => Ok(()),
        false => Err(Error::invalid_argument(operation, "a matrix", "it is not of `ORDER`")),
    }
}

/// Enqueues `c ← a·b`.
pub fn gemm(q: &Queue, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>) -> Result<()> {
    check_lengths("gemm", &[a.len(), b.len(), c.len()])?;
    let call =
        Call::<Cuda, (RawView<f32>, RawView<f32>, RawViewMut<f32>), Handles>::new("gemm", |cx| {
            let ((a, b, c), handle, [one, zero]) = (cx.args(), cx.state().blas, [1.0_f32, 0.0]);
            let (a, b, c, op) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), CUBLAS_OP_N);
            let (one, zero) = (&raw const one, &raw const zero);
            // SAFETY: the lengths were checked, and cuBLAS has read the scalars when it returns.
            unsafe { call!(cublasSgemm_v2(handle, op, op, N, N, N, one, a, N, b, N, zero, c, N)) }
        });
    // SAFETY: it only enqueues, on the stream of its handle.
    unsafe { op::submit(q, call, (a, b, c)) }
}

/// Enqueues the softmax of each column of `x`.
pub fn softmax(q: &Queue, x: &Buffer<f32>, y: &mut Buffer<f32>) -> Result<()> {
    check_lengths("softmax", &[x.len(), y.len()])?;
    let call = Call::<Cuda, (RawView<f32>, RawViewMut<f32>), Handles>::new("softmax", |cx| {
        let ((x, y), &mut Handles { dnn, tensor, .. }) = (cx.args(), cx.state());
        let (format, ty) =
            (cudnnTensorFormat_t::CUDNN_TENSOR_NCHW, cudnnDataType_t::CUDNN_DATA_FLOAT);
        let how = cudnnSoftmaxAlgorithm_t::CUDNN_SOFTMAX_ACCURATE;
        let (over, factors) = (cudnnSoftmaxMode_t::CUDNN_SOFTMAX_MODE_INSTANCE, [1.0_f32, 0.0]);
        let [one, zero] =
            factors.each_ref().map(|factor| std::ptr::from_ref(factor).cast::<c_void>());
        let (x, y) = (x.as_ptr().cast::<c_void>(), y.as_mut_ptr().cast::<c_void>());
        // SAFETY: as in `gemm`. cuDNN 9 still has these two signatures.
        unsafe {
            call!(cudnnSetTensor4dDescriptor(tensor, format, ty, N, N, 1_i32, 1_i32))?;
            call!(cudnnSoftmaxForward(dnn, how, over, one, tensor, x, zero, tensor, y))
        }
    });
    // SAFETY: it only enqueues, on the stream of its handle.
    unsafe { op::submit(q, call, (x, y)) }
}
