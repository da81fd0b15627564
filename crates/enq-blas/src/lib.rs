//! BLAS on an enq queue, for `f32`, `f64`, [`Complex32`] and [`Complex64`].
//!
//! Each routine checks its arguments, enqueues, and returns without waiting. On a GPU, level 1
//! is kernels of enq's own, which a batch fuses. So are small and thin products, which it patches,
//! batches of small matrices, and much of level 2. Most of the rest runs on cuBLAS or hipBLAS;
//! [`Queue::with_provider`](enq_core::Queue::with_provider) can ask for those libraries throughout. Any
//! other GPU gets the routines that are kernels. A device with host memory runs [faer](https://docs.rs/faer).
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
//! If `beta` is 0, the output is not read. Any size may be 0, and an empty product still scales its
//! output. Of a symmetric, Hermitian or triangular matrix, only the triangle `uplo` is touched, and
//! the diagonal of a Hermitian one is taken as real.
//!
//! # Batches
//! A routine's `_batch` form takes matrices whose shapes are
//! [batches](enq_core::MatrixShape::with_batch) of one count, and for a vector a batch of matrices
//! of one column. An input with a stride of 0 is the same for all.
//!
//! Its `_group` form takes a slice for each vector or matrix. The items may be in any buffers, and
//! have any sizes and layouts. Those of one shape at equal distances in the same buffers cost least.
//! For groups with different modes or factors, make a call for each.
//!
//! [`matmul`] takes tensors, for batches of batches.
//!
//! # Bands and packed triangles
//! A band is passed as the matrix that stores it. If that is column-major, it has a column for each
//! column of the band, and `A[i, j]` is in row `ku + i − j`. If it is row-major, it has a row for
//! each row, and `A[i, j]` is in column `kl + j − i`. A symmetric, Hermitian or triangular band has
//! only the side `uplo`, so the storage's size says how wide it is.
//!
//! A packed triangle is a view of `n·(n + 1)/2` elements: its columns, or its rows, in turn.
//!
//! # Errors
//! A routine fails, with nothing enqueued, if the shapes do not agree, if an argument belongs to
//! another device, if the vendor's library or function is missing, or if this crate was built
//! without the feature for the queue's device.

#![cfg_attr(not(all(feature = "cpu", any(feature = "cuda", feature = "hip"))), allow(unused))]

// The unit tests leave them out, because `tests/checks.rs` runs them.
#[cfg(all(feature = "checks", not(test)))]
pub mod checks;
#[cfg(feature = "cpu")]
mod cpu;
mod encoder;
mod formulas;
#[cfg(feature = "gpu")]
mod kernels;
mod problem;
mod routines;
mod scalar;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod vendor;

pub use enq_kit::{Diag, Op, Side, Uplo};
pub use half::{bf16, f16};
pub use num_complex::{Complex32, Complex64};
pub use routines::extensions::*;
pub use routines::level1::*;
pub use routines::level2::*;
pub use routines::level3::*;
pub use routines::matmul::matmul;
pub use scalar::{Byte, Mixed, Numeric, Scalar, Tf32};
