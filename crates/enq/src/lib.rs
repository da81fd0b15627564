//! Kernels, vendor-library calls and host code on one asynchronous queue.
//!
//! This crate gathers the core, the backends and the operators, and chooses a device at run time.
//!
//! # Features
//!
//! | Feature | Default | Effect |
//! |---|---|---|
//! | `cpu`, `cuda` | yes | builds that backend, and the operators' code for it |
//! | `kernel` | yes | `#[kernel]`, and the module `kernel` |
//! | `cuda-13` | yes | picks the bindings of cudarc, which run on CUDA 12 and 13 alike. Turn it off if another dependency picks a version |
//! | `cpu-host-task`, `cuda-host-task` | no | builds that backend, with [`Path::HostTask`] as its default path. Cargo unifies features, so only programs should enable these |

mod backends;
mod select;

pub use backends::{BackendInfo, VendorLibrary, backends};
pub use enq_blas as blas;
pub use enq_core::*;
#[cfg(feature = "cpu")]
pub use enq_cpu::Cpu;
#[cfg(feature = "cuda")]
pub use enq_cuda::Cuda;
#[cfg(feature = "kernel")]
pub use enq_kernel::{self as kernel, device_fn, kernel};
pub use enq_lapack as lapack;
pub use select::{default_device, device};

/// The types, traits and operator modules that most programs use.
pub mod prelude {
    pub use enq_core::prelude::*;
    #[cfg(feature = "kernel")]
    pub use enq_kernel::prelude::*;

    pub use crate::{blas, lapack};
}
