//! Sparse matrices and iterative solvers on an enq queue, for `f32`, `f64` and their complex numbers.
//!
//! A [`SparseMatrix`] is a [`Structure`], which is checked once, and values that may change. A
//! [`SparseView`] reads it as general, symmetric, Hermitian or triangular. Each routine checks its
//! arguments, enqueues, and returns without waiting, and gives the same bits every time.
//!
//! ```
//! # #[cfg(feature = "cpu")] {
//! use enq_cpu::prelude::*;
//! use enq_sparse::{Base, Op, SparseMatrix, Uplo, spmv};
//!
//! let q = Queue::new(&enq_cpu::device()?)?;
//! let a = SparseMatrix::from_coo(&q, [2, 2], Base::One, &[1, 2, 2], &[1, 1, 2], &[4.0, 1.0, 3.0])?;
//! let (x, mut y) = (q.upload(&[1.0, 10.0])?, q.zeros(2)?);
//!
//! spmv(&q, Op::NoTrans, 1.0, &a.symmetric(Uplo::Lower), &x, 0.0, &mut y)?;
//! assert_eq!(q.download(&y)?.wait()?, [14.0, 31.0]);
//! # }
//! # Ok::<(), enq_cpu::Error>(())
//! ```
//!
//! # Errors
//! A routine fails, with nothing enqueued, if the shapes do not agree, if an argument belongs to
//! another device, or if this crate was built without the feature for the queue's device.

#![cfg_attr(not(all(feature = "cpu", feature = "cuda")), allow(unused))]

mod analysis;
// The unit tests leave them out, because `tests/checks.rs` runs them.
#[cfg(all(feature = "checks", not(test)))]
pub mod checks;
#[cfg(feature = "cpu")]
mod cpu;
mod field;
mod formulas;
#[cfg(feature = "gpu")]
mod kernels;
mod matrix;
mod problem;
mod routines;
mod slice;
pub mod solvers;
mod structure;
#[cfg(feature = "cuda")]
mod vendor;
mod view;

pub use enq_blas::Scalar;
pub use enq_kit::{Diag, Op, Uplo};
pub use matrix::SparseMatrix;
pub use routines::conversions::{diagonal, to_dense, to_general};
pub use routines::products::{spmm, spmv};
pub use routines::triangular::spsv;
pub use slice::{SparseSlice, SparseSliceArgs};
pub use structure::{Base, Index, Structure};
pub use view::{AsSparse, Kind, SparseView};
