//! cuRAND's Philox, through its host API.

use std::ptr::null_mut;

use anyhow::Result;
use cudarc::curand::sys::curandGenerator_t;
use cudarc::curand::sys::curandRngType_t::CURAND_RNG_PSEUDO_PHILOX4_32_10;
use enq::kit::vendor::Library;

use super::{Array, Stream, call};

// SAFETY: the names are those of NVIDIA's own library. enq does not use it, and so does not find it.
pub(super) static CURAND: Library = unsafe {
    let names =
        || ["", "/usr/local/cuda/lib64/"].map(|folder| format!("{folder}libcurand.so.10")).into();
    Library::new("cuRAND", names, "Install the CUDA toolkit, or put cuRAND on the loader's path")
};

/// A generator for one stream, valid as long as that or a clone lives.
pub(crate) struct Philox(curandGenerator_t);

impl Philox {
    pub(crate) fn new(stream: &Stream) -> Result<Self> {
        let mut generator = null_mut();
        // SAFETY: the pointer is to a local, and the stream is destroyed after the generator.
        unsafe {
            call!(curand::curandCreateGenerator(
                &raw mut generator,
                CURAND_RNG_PSEUDO_PHILOX4_32_10
            ))?;
            stream.at_end(move || call!(curand::curandDestroyGenerator(generator)));
            call!(curand::curandSetStream(generator, stream.raw.cast()))?;
        }
        Ok(Self(generator))
    }

    /// Enqueues filling an array of the generator's stream with values in `(0, 1]`.
    pub(crate) fn uniform(&self, x: &mut Array<f32>) -> Result<()> {
        // SAFETY: the array has that many elements.
        unsafe { call!(curand::curandGenerateUniform(self.0, x.ptr(), x.len())) }
    }

    /// The same with standard normal values.
    pub(crate) fn normal(&self, x: &mut Array<f32>) -> Result<()> {
        // SAFETY: as above.
        unsafe { call!(curand::curandGenerateNormal(self.0, x.ptr(), x.len(), 0.0, 1.0)) }
    }
}
