//! cuSOLVER's batched Jacobi solvers for square matrices of `f32` with no gaps, with their default settings.

use std::ptr::null_mut;

use anyhow::Result;
use cudarc::cusolver::sys::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER as LOWER;
use cudarc::cusolver::sys::cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR as VECTORS;
use cudarc::cusolver::sys::{cusolverDnHandle_t, gesvdjInfo_t, syevjInfo_t};

use super::{Array, Stream, call};

/// `gesvdjBatched` or `syevjBatched`, with the workspace for one shape.
pub(crate) struct Jacobi {
    handle: cusolverDnHandle_t,
    settings: (gesvdjInfo_t, syevjInfo_t),
    is_svd: bool,
    n: i32,
    work: Array<f32>,
    infos: Array<i32>,
}

impl Jacobi {
    #[rustfmt::skip]
    pub(crate) fn new(stream: &Stream, is_svd: bool, order: usize, count: usize) -> Result<Self> {
        let (handle, n, items) = (super::cusolver(stream)?, order.try_into()?, count.try_into()?);
        let (mut svd, mut eigen, mut len) = (null_mut(), null_mut(), 0);
        let a = stream.allocate::<f32>(order * order * count)?.ptr();
        // SAFETY: the handle is the stream's, `a` is a whole batch, and the other pointers are to locals.
        unsafe {
            call!(cusolver::cusolverDnCreateGesvdjInfo(&raw mut svd))?;
            stream.at_end(move || call!(cusolver::cusolverDnDestroyGesvdjInfo(svd)));
            call!(cusolver::cusolverDnCreateSyevjInfo(&raw mut eigen))?;
            stream.at_end(move || call!(cusolver::cusolverDnDestroySyevjInfo(eigen)));
            match is_svd {
                true => call!(cusolver::cusolverDnSgesvdjBatched_bufferSize(handle, VECTORS, n, n, a, n, a, a, n, a, n, &raw mut len, svd, items)),
                false => call!(cusolver::cusolverDnSsyevjBatched_bufferSize(handle, VECTORS, LOWER, n, a, n, a, &raw mut len, eigen, items)),
            }
        }?;
        let (work, infos) = (stream.allocate(len.try_into()?)?, stream.allocate(count)?);
        Ok(Self { handle, settings: (svd, eigen), is_svd, n, work, infos })
    }

    /// Eigenvectors replace the lower triangles `a`. An SVD spends `a`, and writes `u` and `v`.
    ///
    /// # Safety
    /// - Each address that it uses has a whole batch, in an array of the stream.
    #[rustfmt::skip]
    pub(crate) unsafe fn enqueue(&self, [a, u, v]: [*mut f32; 3], values: *mut f32) -> Result<()> {
        let Self { handle, settings: (svd, eigen), n, .. } = *self;
        let (work, len) = (self.work.ptr(), self.work.len() as i32);
        let (infos, items) = (self.infos.ptr(), self.infos.len() as i32);
        // SAFETY: the caller's promise, and the workspace has the size that cuSOLVER wants.
        unsafe {
            match self.is_svd {
                true => call!(cusolver::cusolverDnSgesvdjBatched(handle, VECTORS, n, n, a, n, values, u, n, v, n, work, len, infos, svd, items)),
                false => call!(cusolver::cusolverDnSsyevjBatched(handle, VECTORS, LOWER, n, a, n, values, work, len, infos, eigen, items)),
            }
        }
    }
}
