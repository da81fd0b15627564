//! LAPACK on an enq queue, for `f32`, `f64`, [`Complex32`] and [`Complex64`].
//!
//! Each routine checks its arguments, enqueues, and returns without waiting. Small matrices have enq's
//! own kernels and vector code. Others run on cuSOLVER on a CUDA device, on hipSOLVER on a HIP device,
//! and on [faer](https://docs.rs/faer) on any device with host memory. Factors are stored as LAPACK
//! stores them, in either layout, and scratch memory is the runtime's business.
//!
//! Whether a matrix was singular is known only once the device has got there, so a factorization
//! returns a [`Status`] to wait for. Later commands do not need that wait: what they make
//! of a failed factor is NaN. [`gecon`] and its kin say how far a solution can be trusted.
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
//! [`solve`], [`least_squares`], [`inverse`], [`symmetric_eigen`] and [`svd`] do a whole problem in
//! one call, on matrices of either layout. A routine that LAPACK names differently for complex
//! types, such as [`syevd`] and [`heevd`], is one function under both names.
//!
//! # Batches
//! In a routine's `_batch` form, every matrix argument is a
//! [batch](enq_core::MatrixShape::with_batch) of the same count. A view holds the elements of one
//! matrix after those of another, and so do pivots and a status.
//!
//! Its `_group` form runs several such batches, which may differ in sizes and modes. Each argument,
//! and the result if there is one, has one element for each group. All groups are checked before any
//! is enqueued.
//!
//! # Errors
//! A routine fails, with nothing enqueued, for the reasons that those of [`enq_blas`] do. It also fails
//! if [`sygvd`], a reduction or a routine that uses one is given a row-major matrix, or if a matrix is too
//! large: it may have 2³¹ − 1 rows and columns, and on a GPU it may span that many elements, and have
//! 32,766 eigenvalues or singular values.
//! A call whose scratch needs a size of over 32 bits there fails when it is issued.

#![cfg_attr(not(any(feature = "cuda", feature = "hip")), allow(unused))]

// The unit tests leave them out, because `tests/checks.rs` runs them.
#[cfg(all(feature = "checks", not(test)))]
pub mod checks;
mod compose;
#[cfg(feature = "cpu")]
mod cpu;
mod host;
mod indefinite;
#[cfg(feature = "gpu")]
mod kernels;
mod modes;
mod per_group;
mod pivots;
mod report;
mod routines;
mod scalar;
mod small;
mod step;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod vendor;

pub use enq_blas::{Complex32, Complex64, Diag, Op, Scalar, Side, Uplo};
pub use enq_kit::{NumericalError, Status, StatusFuture};
pub use modes::{Factor, Norm, Problem, Vectors};
pub use per_group::PerGroup;
pub use pivots::{Lu, Pivots};
pub use routines::condition::*;
pub use routines::drivers::*;
pub use routines::linear::*;
pub use routines::orthogonal::*;
pub use routines::spectral::*;
