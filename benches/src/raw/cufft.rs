//! cuFFT, with a plan that is made once and owns its work area.

use std::ptr::null_mut;

use anyhow::Result;
use cudarc::cufft::sys::{cufftHandle, cufftType};

use super::{Array, Stream, call};

/// The sign of the exponent.
pub(crate) const FORWARD: i32 = -1;
pub(crate) const INVERSE: i32 = 1;

/// A plan for `batch` dense transforms in `f32`, valid as long as its stream or a clone lives.
pub(crate) struct Plan {
    handle: cufftHandle,
    is_real: bool,
}

impl Plan {
    pub(crate) fn new(
        stream: &Stream,
        lens: &[usize],
        batch: usize,
        is_real: bool,
    ) -> Result<Self> {
        let (mut handle, mut lens) = (0, Vec::from_iter(lens.iter().map(|&len| len as i32)));
        let ty = if is_real { cufftType::CUFFT_R2C } else { cufftType::CUFFT_C2C };
        let (rank, lens, none, batch) =
            (lens.len() as i32, lens.as_mut_ptr(), null_mut(), batch as i32);
        // SAFETY: the pointers are to locals, and the stream is destroyed after the plan.
        unsafe {
            call!(cufft::cufftPlanMany(
                &raw mut handle,
                rank,
                lens,
                none,
                1,
                0,
                none,
                1,
                0,
                ty,
                batch
            ))?;
            stream.at_end(move || call!(cufft::cufftDestroy(handle)));
            call!(cufft::cufftSetStream(handle, stream.raw.cast()))?;
        }
        Ok(Self { handle, is_real })
    }

    /// Enqueues the transform. A real one is always forward.
    ///
    /// # Safety
    /// - The arrays are of the plan's stream, and have its sizes.
    pub(crate) unsafe fn run(&self, x: &Array<f32>, y: &Array<f32>, sign: i32) -> Result<()> {
        let (plan, x, y) = (self.handle, x.ptr(), y.ptr());
        // SAFETY: the caller's promise.
        unsafe {
            match self.is_real {
                true => call!(cufft::cufftExecR2C(plan, x, y.cast())),
                false => call!(cufft::cufftExecC2C(plan, x.cast(), y.cast(), sign)),
            }
        }
    }
}
