//! cuSPARSE in `f64`, with every descriptor, buffer and analysis made before the timing.

use std::ffi::c_void;
use std::ptr::null_mut;

use anyhow::Result;
use cudarc::cusparse::sys::cudaDataType::CUDA_R_64F as F64;
use cudarc::cusparse::sys::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO as FROM_0;
use cudarc::cusparse::sys::cusparseIndexType_t::CUSPARSE_INDEX_32I as I32;
use cudarc::cusparse::sys::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as N;
use cudarc::cusparse::sys::cusparseOrder_t::{CUSPARSE_ORDER_COL, CUSPARSE_ORDER_ROW};
use cudarc::cusparse::sys::cusparseSpMMAlg_t::*;
use cudarc::cusparse::sys::cusparseSpMVAlg_t::*;
use cudarc::cusparse::sys::cusparseSpSVAlg_t::CUSPARSE_SPSV_ALG_DEFAULT as SPSV;
use cudarc::cusparse::sys::{
    cusparseDnMatDescr_t, cusparseDnVecDescr_t, cusparseHandle_t, cusparseSpMatDescr_t,
};
use enq::Layout;

use super::{Array, Stream, call};
use crate::contender::Runtime;

/// The algorithms for compressed rows, which [`Csr::spmv`] and [`Csr::spmm`] take by their number from 0.
pub(crate) const SPMV_ALGORITHMS: usize = 2;
pub(crate) const SPMM_ALGORITHMS: usize = 3;

/// A square matrix in compressed rows, and a handle on its stream.
pub(crate) struct Csr {
    stream: Stream,
    handle: cusparseHandle_t,
    starts: Array<u32>,
    columns: Array<u32>,
    values: Array<f64>,
}

/// One call, with its operands. It is valid as long as the matrix's stream or a clone lives.
pub(crate) struct Call(Box<dyn Fn() -> Result<()>>);

impl Call {
    pub(crate) fn enqueue(&self) -> Result<()> {
        self.0()
    }
}

impl Csr {
    pub(crate) fn upload(
        stream: &Stream,
        starts: &[u32],
        columns: &[u32],
        values: &[f64],
    ) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the pointer is to a local, and the stream is destroyed after the handle.
        unsafe {
            call!(cusparse::cusparseCreate(&raw mut handle))?;
            stream.at_end(move || call!(cusparse::cusparseDestroy(handle)));
            call!(cusparse::cusparseSetStream(handle, stream.raw.cast()))?;
        }
        let (starts, columns) = (stream.upload(starts)?, stream.upload(columns)?);
        Ok(Self { stream: stream.clone(), handle, starts, columns, values: stream.upload(values)? })
    }

    /// `y ← alpha·A·x`, preprocessed.
    ///
    /// # Safety
    /// - `x` and `y` are different arrays of the matrix's stream, with an element for each row.
    pub(crate) unsafe fn spmv(
        &self,
        algorithm: usize,
        alpha: f64,
        x: *mut f64,
        y: *mut f64,
    ) -> Result<Call> {
        let how = [CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2][algorithm];
        let (handle, a, x, y) = (self.handle, self.descriptor()?, self.vector(x)?, self.vector(y)?);
        // SAFETY: the caller's promise, and all that the calls use belongs to the stream.
        unsafe {
            let work = self.buffer(|bytes| {
                call!(cusparse::cusparseSpMV_bufferSize(
                    handle,
                    N,
                    at(&alpha),
                    a,
                    x,
                    at(&0.0),
                    y,
                    F64,
                    how,
                    bytes
                ))
            })?;
            call!(cusparse::cusparseSpMV_preprocess(
                handle,
                N,
                at(&alpha),
                a,
                x,
                at(&0.0),
                y,
                F64,
                how,
                work
            ))?;
            Ok(Call(Box::new(move || {
                call!(cusparse::cusparseSpMV(
                    handle,
                    N,
                    at(&alpha),
                    a,
                    x,
                    at(&0.0),
                    y,
                    F64,
                    how,
                    work
                ))
            })))
        }
    }

    /// `c ← alpha·A·b`, preprocessed, for dense matrices of so many columns in this layout.
    ///
    /// # Safety
    /// - `b` and `c` are different arrays of the matrix's stream, with `cols` elements for each row.
    pub(crate) unsafe fn spmm(
        &self,
        algorithm: usize,
        alpha: f64,
        (cols, layout): (usize, Layout),
        [b, c]: [*mut f64; 2],
    ) -> Result<Call> {
        let how =
            [CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3][algorithm];
        let (handle, a) = (self.handle, self.descriptor()?);
        let (b, c) = (self.matrix(b, cols, layout)?, self.matrix(c, cols, layout)?);
        // SAFETY: the caller's promise, and all that the calls use belongs to the stream.
        unsafe {
            let work = self.buffer(|bytes| {
                call!(cusparse::cusparseSpMM_bufferSize(
                    handle,
                    N,
                    N,
                    at(&alpha),
                    a,
                    b,
                    at(&0.0),
                    c,
                    F64,
                    how,
                    bytes
                ))
            })?;
            call!(cusparse::cusparseSpMM_preprocess(
                handle,
                N,
                N,
                at(&alpha),
                a,
                b,
                at(&0.0),
                c,
                F64,
                how,
                work
            ))?;
            Ok(Call(Box::new(move || {
                call!(cusparse::cusparseSpMM(
                    handle,
                    N,
                    N,
                    at(&alpha),
                    a,
                    b,
                    at(&0.0),
                    c,
                    F64,
                    how,
                    work
                ))
            })))
        }
    }

    /// Solving `A·y = alpha·x`, analysed. The matrix is lower triangular, as a new descriptor says.
    ///
    /// # Safety
    /// - As for [`spmv`](Self::spmv).
    pub(crate) unsafe fn spsv(&self, alpha: f64, x: *mut f64, y: *mut f64) -> Result<Call> {
        let (handle, a, x, y) = (self.handle, self.descriptor()?, self.vector(x)?, self.vector(y)?);
        let mut plan = null_mut();
        // SAFETY: the caller's promise, and all that the calls use belongs to the stream.
        unsafe {
            call!(cusparse::cusparseSpSV_createDescr(&raw mut plan))?;
            self.stream.at_end(move || call!(cusparse::cusparseSpSV_destroyDescr(plan)));
            let work = self.buffer(|bytes| {
                call!(cusparse::cusparseSpSV_bufferSize(
                    handle,
                    N,
                    at(&alpha),
                    a,
                    x,
                    y,
                    F64,
                    SPSV,
                    plan,
                    bytes
                ))
            })?;
            call!(cusparse::cusparseSpSV_analysis(
                handle,
                N,
                at(&alpha),
                a,
                x,
                y,
                F64,
                SPSV,
                plan,
                work
            ))?;
            Ok(Call(Box::new(move || {
                call!(cusparse::cusparseSpSV_solve(handle, N, at(&alpha), a, x, y, F64, SPSV, plan))
            })))
        }
    }

    fn order(&self) -> i64 {
        self.starts.len() as i64 - 1
    }

    /// A new one for each call, because a descriptor remembers only one preprocessing.
    fn descriptor(&self) -> Result<cusparseSpMatDescr_t> {
        let (mut a, n, entries) = (null_mut(), self.order(), self.values.len() as i64);
        let (starts, columns) = (self.starts.ptr().cast(), self.columns.ptr().cast());
        let values = self.values.ptr().cast();
        // SAFETY: the pointer is to a local, and the function only records the others.
        unsafe {
            call!(cusparse::cusparseCreateCsr(
                &raw mut a, n, n, entries, starts, columns, values, I32, I32, FROM_0, F64
            ))?;
            self.stream.at_end(move || call!(cusparse::cusparseDestroySpMat(a)));
        }
        Ok(a)
    }

    fn vector(&self, first: *mut f64) -> Result<cusparseDnVecDescr_t> {
        let mut x = null_mut();
        // SAFETY: as in `descriptor`.
        unsafe {
            call!(cusparse::cusparseCreateDnVec(&raw mut x, self.order(), first.cast(), F64))?;
            self.stream.at_end(move || call!(cusparse::cusparseDestroyDnVec(x)));
        }
        Ok(x)
    }

    fn matrix(&self, first: *mut f64, cols: usize, layout: Layout) -> Result<cusparseDnMatDescr_t> {
        let (mut b, rows, cols) = (null_mut(), self.order(), cols as i64);
        let (ld, order) = match layout {
            Layout::ColMajor => (rows, CUSPARSE_ORDER_COL),
            Layout::RowMajor => (cols, CUSPARSE_ORDER_ROW),
        };
        // SAFETY: as in `descriptor`.
        unsafe {
            call!(cusparse::cusparseCreateDnMat(
                &raw mut b,
                rows,
                cols,
                ld,
                first.cast(),
                F64,
                order
            ))?;
            self.stream.at_end(move || call!(cusparse::cusparseDestroyDnMat(b)));
        }
        Ok(b)
    }

    /// Device memory of the size that `ask` stores.
    fn buffer(&self, ask: impl FnOnce(*mut usize) -> Result<()>) -> Result<*mut c_void> {
        let mut bytes = 0;
        ask(&raw mut bytes)?;
        Ok(self.stream.allocate::<u8>(bytes)?.ptr().cast())
    }
}

/// A scalar on the host.
fn at(scalar: &f64) -> *const c_void {
    std::ptr::from_ref(scalar).cast()
}
