//! BLAS on an enq queue, for `f32`, `f64`, [`Complex32`] and [`Complex64`].
//!
//! Each routine checks its arguments, enqueues, and returns without waiting. It runs on cuBLAS on
//! a CUDA device, on hipBLAS on a HIP device, and on [faer](https://docs.rs/faer) on any device
//! with host memory.
//!
//! Sizes, strides and layouts travel with the views: matrices may be column-major or row-major, in
//! any mix, and vectors may be strided or reversed. A factor such as `alpha` is a value or a view of
//! one element, and reductions write to a view, so one call can feed the next with no wait.
//!
//! ```
//! # #[cfg(feature = "cpu")] {
//! use enq_blas::{self as blas, Op};
//! use enq_cpu::prelude::*;
//!
//! let q = Queue::new(&enq_cpu::device()?)?;
//! let (a, x) = (q.upload(&[1.0, 2.0, 3.0, 4.0])?, q.upload(&[1.0, 1.0])?);
//! let (mut y, mut dot) = (q.zeros::<f64>(2)?, q.zeros(1)?);
//!
//! blas::gemv(&q, Op::NoTrans, 1.0, &a.matrix(2, 2)?, &x, 0.0, &mut y)?;
//! blas::dot(&q, &x, &y, &mut dot)?;
//! blas::scal(&q, &dot, &mut y)?;
//! assert_eq!(q.download(&y)?.wait()?, [40.0, 60.0]);
//! # }
//! # Ok::<(), enq_cpu::Error>(())
//! ```
//!
//! # Errors
//! A routine fails, with nothing enqueued, if the shapes do not agree, if a matrix is a batch, if an
//! argument belongs to another device, if the vendor's library or function is missing, or if this
//! crate was built without the feature of the queue's backend.

#![cfg_attr(not(any(feature = "cpu", feature = "cuda", feature = "hip")), allow(unused))]

#[cfg(feature = "cpu")]
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod gpu;
#[cfg(feature = "hip")]
mod hip;
#[doc(hidden)]
pub mod internal;
mod modes;
mod routines;
mod scalar;
mod validate;

pub use modes::{Diag, Op, Side, Uplo};
pub use num_complex::{Complex32, Complex64};
pub use routines::{axpy, dot, dotc, gemm, gemv, nrm2, scal, trsm};
pub use scalar::Scalar;
