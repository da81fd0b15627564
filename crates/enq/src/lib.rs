//! Kernels, vendor-library calls and host code on one asynchronous queue.
//!
//! This crate gathers the core, the backends and the operators, and chooses a device at run time.
//!
//! ```
//! # #[cfg(all(feature = "cpu", feature = "lapack"))] {
//! use enq::blas::Op;
//! use enq::prelude::*;
//!
//! let q = Queue::new(&enq::default_device()?)?;
//! let (mut a, mut b) = (q.upload(&[0.0, 2.0, 4.0, 0.0])?, q.upload(&[8.0, 2.0])?);
//!
//! let lu = lapack::getrf(&q, &mut a.matrix_mut(2, 2)?)?;
//! lapack::getrs(&q, Op::NoTrans, &a.matrix(2, 2)?, lu.pivots(), &mut b.matrix_mut(2, 1)?)?;
//!
//! // Nothing has blocked so far.
//! assert_eq!(q.download(&b)?.wait()?, [1.0, 2.0]);
//! lu.status().wait()?;
//! # }
//! # Ok::<(), enq::Error>(())
//! ```
//!
//! A program that knows its backend can do without this crate: each backend crate re-exports the
//! core, and works with the operator crates directly.
//!
//! # Features
//!
//! | Feature | Default | Effect |
//! |---|---|---|
//! | `cpu`, `cuda`, `hip` | yes | builds that backend, and the operators' code for it |
//! | `level-zero` | no | a stub: one emulated device, on which operators run their CPU code as host tasks |
//! | `kernel` | yes | `#[kernel]`, and the module `kernel` |
//! | `f16` | yes | `f16` and `bf16` in kernels and in the prelude. Every operator turns it on |
//! | `blas`, `lapack`, `eltwise`, `dnn` | yes | that operator crate, as the module of the same name. `lapack` turns on `blas`, and `dnn` turns on `eltwise` |
//! | `sparse`, `fft`, `random`, `algorithms` | no | the same. `sparse` turns on `blas`, and the others `kernel` |
//! | `kit` | yes | the module `kit`, for writing operators |
//! | `gpu` | with `cuda` or `hip` | the operators' portable kernels, for a GPU backend from another crate |
//! | `cuda-13` | yes | picks the bindings of cudarc, which run on CUDA 12 and 13 alike. Turn it off if another dependency picks a version |
//! | `cpu-host-task`, `cuda-host-task`, `hip-host-task` | no | makes [`Path::HostTask`] the default path on that backend, if it is built. Cargo unifies features, so only programs should enable these |

mod backends;
mod select;
#[cfg(all(test, feature = "cpu", feature = "kernel", feature = "lapack"))]
mod troubleshooting;

pub use backends::{BackendInfo, VendorLibrary, backends};
#[cfg(feature = "algorithms")]
pub use enq_algorithms as algorithms;
#[cfg(feature = "blas")]
pub use enq_blas as blas;
pub use enq_core::*;
#[cfg(feature = "cpu")]
pub use enq_cpu::Cpu;
#[cfg(feature = "cuda")]
pub use enq_cuda::Cuda;
#[cfg(feature = "dnn")]
pub use enq_dnn as dnn;
#[cfg(feature = "eltwise")]
pub use enq_eltwise as eltwise;
#[cfg(feature = "fft")]
pub use enq_fft as fft;
#[cfg(feature = "hip")]
pub use enq_hip::Hip;
#[cfg(feature = "kernel")]
pub use enq_kernel::{self as kernel, device_fn, kernel};
#[cfg(feature = "kit")]
pub use enq_kit as kit;
#[cfg(feature = "lapack")]
pub use enq_lapack as lapack;
#[cfg(feature = "random")]
pub use enq_random as random;
#[cfg(feature = "sparse")]
pub use enq_sparse as sparse;
pub use select::{default_device, device};

/// The types, traits and operator modules that most programs use.
pub mod prelude {
    pub use enq_core::prelude::*;
    #[cfg(feature = "kernel")]
    pub use enq_kernel::prelude::*;

    #[cfg(feature = "algorithms")]
    pub use crate::algorithms;
    #[cfg(feature = "blas")]
    pub use crate::blas;
    #[cfg(feature = "dnn")]
    pub use crate::dnn;
    #[cfg(feature = "eltwise")]
    pub use crate::eltwise;
    #[cfg(feature = "fft")]
    pub use crate::fft;
    #[cfg(feature = "lapack")]
    pub use crate::lapack;
    #[cfg(feature = "random")]
    pub use crate::random;
    #[cfg(feature = "sparse")]
    pub use crate::sparse;
}

/// The programs in the manual are tests.
#[cfg(all(doctest, feature = "cpu", feature = "kernel", feature = "lapack", feature = "dnn"))]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/guide.md")]
#[doc = include_str!("../../../docs/porting.md")]
#[doc = include_str!("../../../docs/troubleshooting.md")]
#[doc = include_str!("../../../docs/backends.md")]
#[doc = include_str!("../../../docs/operators.md")]
#[doc = include_str!("../../../docs/blas.md")]
#[doc = include_str!("../../../docs/lapack.md")]
#[doc = include_str!("../../../docs/bnorm.md")]
#[doc = include_str!("../../../docs/eltwise.md")]
#[doc = include_str!("../../../docs/batches.md")]
#[doc = include_str!("../../../docs/kernels.md")]
#[doc = include_str!("../../../docs/methods.md")]
#[doc = include_str!("../../../docs/reductions.md")]
#[doc = include_str!("../../../docs/closures.md")]
#[doc = include_str!("../../../docs/tensor-cores.md")]
#[doc = include_str!("../../../docs/progress.md")]
#[doc = include_str!("../../../docs/tracing.md")]
mod manual {}

#[cfg(all(doctest, feature = "cpu", feature = "kernel", feature = "algorithms"))]
#[doc = include_str!("../../../docs/algorithms.md")]
mod manual_of_algorithms {}

#[cfg(all(doctest, feature = "cpu", feature = "kernel", feature = "random"))]
#[doc = include_str!("../../../docs/random.md")]
mod manual_of_random {}

#[cfg(all(doctest, feature = "cpu", feature = "kernel", feature = "fft"))]
#[doc = include_str!("../../../docs/fft.md")]
mod manual_of_fft {}

#[cfg(all(doctest, feature = "cpu", feature = "kernel", feature = "sparse"))]
#[doc = include_str!("../../../docs/sparse.md")]
mod manual_of_sparse {}

#[cfg(all(doctest, feature = "cpu", feature = "kernel", feature = "sparse"))]
#[doc = include_str!("../../../docs/solvers.md")]
mod manual_of_solvers {}
