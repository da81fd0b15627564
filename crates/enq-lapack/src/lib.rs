//! LAPACK on an enq queue, for `f32`, `f64`, [`Complex32`] and [`Complex64`].
//!
//! Each routine checks its arguments, enqueues, and returns without waiting. It runs on cuSOLVER on
//! a CUDA device, on hipSOLVER on a HIP device, and on [faer](https://docs.rs/faer) on any device
//! with host memory. Factors are stored as LAPACK stores them, and scratch memory is the runtime's
//! business.
//!
//! Whether a matrix was singular is known only once the device has got there, so a factorization
//! returns a [`Status`] to wait for. Later commands do not need that wait.
//!
//! ```
//! # #[cfg(feature = "cpu")] {
//! use enq_cpu::prelude::*;
//! use enq_lapack::{self as lapack, Op};
//!
//! let q = Queue::new(&enq_cpu::device()?)?;
//! let (mut a, mut b) = (q.upload(&[0.0, 2.0, 4.0, 0.0])?, q.upload(&[8.0, 2.0])?);
//!
//! let lu = lapack::getrf(&q, &mut a.matrix_mut(2, 2)?)?;
//! lapack::getrs(&q, Op::NoTrans, &a.matrix(2, 2)?, lu.pivots(), &mut b.matrix_mut(2, 1)?)?;
//! assert_eq!(q.download(&b)?.wait()?, [1.0, 2.0]);
//! lu.status().wait()?;
//! # }
//! # Ok::<(), enq_cpu::Error>(())
//! ```
//!
//! # Errors
//! A routine fails, with nothing enqueued, for the reasons that those of [`enq_blas`] do, and also
//! if a matrix is row-major or too large: it may have 2³¹ − 1 rows and columns, and on a GPU it may
//! span that many elements.

#![cfg_attr(not(any(feature = "cpu", feature = "cuda", feature = "hip")), allow(unused))]

#[cfg(feature = "cpu")]
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod gpu;
#[cfg(feature = "hip")]
mod hip;
mod pivots;
mod routines;
mod status;
mod validate;

pub use enq_blas::{Complex32, Complex64, Op, Scalar, Side, Uplo};
pub use pivots::{Lu, Pivots};
pub use routines::{geqrf, getrf, getrs, laswp, ormqr, ormqr as unmqr, potrf, potrs};
pub use status::{NumericalError, Status, StatusFuture};
