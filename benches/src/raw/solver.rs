//! cuSOLVER's and cuBLAS's factorizations, for the baselines. Matrices are square, of `f64`, and
//! have no gaps.

use anyhow::{Result, ensure};
use cudarc::cusolver::sys::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER as LOWER;
use cudarc::cusolver::sys::cusolverDnHandle_t;
use cudarc::cusolver::sys::cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR as VECTORS;

use super::{Array, Pinned, Stream, call};
use crate::contender::Site;

/// A factorization that is timed alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Routine {
    Getrf,
    Potrf,
    Geqrf,
    Syevd,
}

/// A handle, with all the memory that one routine needs for one order.
pub(crate) struct Solver {
    handle: cusolverDnHandle_t,
    routine: Routine,
    n: i32,
    work: Array<f64>,
    pivots: Array<i32>,
    info: Array<i32>,
    landing: Pinned<i32>,
}

impl Solver {
    pub(crate) fn new(stream: &Stream, routine: Routine, order: usize) -> Result<Self> {
        let (handle, n, mut len) = (super::cusolver(stream)?, order.try_into()?, 0);
        let (a, size) = (stream.allocate::<f64>(order * order)?.ptr(), &raw mut len);
        // SAFETY: the handle is the stream's, `a` has n·n elements, and `len` is a local.
        unsafe {
            match routine {
                Routine::Getrf => {
                    call!(cusolver::cusolverDnDgetrf_bufferSize(handle, n, n, a, n, size))
                }
                Routine::Potrf => {
                    call!(cusolver::cusolverDnDpotrf_bufferSize(handle, LOWER, n, a, n, size))
                }
                Routine::Geqrf => {
                    call!(cusolver::cusolverDnDgeqrf_bufferSize(handle, n, n, a, n, size))
                }
                Routine::Syevd => {
                    call!(cusolver::cusolverDnDsyevd_bufferSize(
                        handle, VECTORS, LOWER, n, a, n, a, size
                    ))
                }
            }
        }?;
        let (work, pivots) = (stream.allocate(len.try_into()?)?, stream.allocate(order)?);
        Ok(Self {
            handle,
            routine,
            n,
            work,
            pivots,
            info: stream.allocate(1)?,
            landing: stream.pinned()?,
        })
    }

    /// Enqueues the routine. `geqrf` and `syevd` write their vector just after the matrix.
    ///
    /// # Safety
    /// - `a` is the stream's, and has n·(n + 1) elements.
    pub(crate) unsafe fn factor(&self, a: *mut f64) -> Result<()> {
        let Self { handle, n, .. } = *self;
        let (work, len, info) = (self.work.ptr(), self.work.len() as i32, self.info.ptr());
        let after = a.wrapping_add((n * n) as usize);
        // SAFETY: the caller's promise, and each array has the size that cuSOLVER wants.
        unsafe {
            match self.routine {
                Routine::Getrf => call!(cusolver::cusolverDnDgetrf(
                    handle,
                    n,
                    n,
                    a,
                    n,
                    work,
                    self.pivots.ptr(),
                    info
                )),
                Routine::Potrf => {
                    call!(cusolver::cusolverDnDpotrf(handle, LOWER, n, a, n, work, len, info))
                }
                Routine::Geqrf => {
                    call!(cusolver::cusolverDnDgeqrf(handle, n, n, a, n, after, work, len, info))
                }
                Routine::Syevd => {
                    call!(cusolver::cusolverDnDsyevd(
                        handle, VECTORS, LOWER, n, a, n, after, work, len, info
                    ))
                }
            }
        }
    }

    /// Enqueues the solution for the column just after a Cholesky factor.
    ///
    /// # Safety
    /// - As for [`factor`](Self::factor).
    pub(crate) unsafe fn potrs(&self, a: *mut f64) -> Result<()> {
        let (n, b) = (self.n, a.wrapping_add((self.n * self.n) as usize));
        // SAFETY: the caller's promise.
        unsafe {
            call!(cusolver::cusolverDnDpotrs(self.handle, LOWER, n, 1, a, n, b, n, self.info.ptr()))
        }
    }

    /// Waits for the last call's `info`, and fails unless it is 0.
    pub(crate) fn read_info(&mut self) -> Result<()> {
        let info = self.landing.fetch(&self.info)?;
        ensure!(info == 0, "cuSOLVER set info to {info}");
        Ok(())
    }
}

/// Gives what enqueues the vendor's batched `getrf` or `potrf` of `count` matrices in an array.
/// That must be the same array each time: its addresses are uploaded once.
pub(crate) fn batched(
    stream: &Stream,
    routine: Routine,
    order: usize,
    count: usize,
) -> Result<impl FnMut(&Stream, &mut Array<f64>) -> Result<()> + use<>> {
    let (blas, solver) = (super::cublas(stream)?, super::cusolver(stream)?);
    let (pivots, infos) = (stream.allocate::<i32>(order * count)?, stream.allocate::<i32>(count)?);
    let (n, items, mut addresses) = (order.try_into()?, count.try_into()?, None);
    Ok(move |stream: &Stream, array: &mut Array<f64>| {
        ensure!(array.len() == order * order * count, "the array is not the batch");
        let address = |item| array.ptr().wrapping_add(item * order * order) as u64;
        let addresses = match &mut addresses {
            Some(addresses) => addresses,
            none => none.insert(stream.upload(&(0..count).map(address).collect::<Vec<_>>())?),
        };
        let (a, infos) = (addresses.ptr().cast::<*mut f64>(), infos.ptr());
        // SAFETY: the handles are the stream's, and each array has a part for each matrix.
        unsafe {
            match routine {
                Routine::Getrf => {
                    call!(cublas::cublasDgetrfBatched(blas, n, a, n, pivots.ptr(), infos, items))
                }
                _ => call!(cusolver::cusolverDnDpotrfBatched(solver, LOWER, n, a, n, infos, items)),
            }
        }
    })
}
