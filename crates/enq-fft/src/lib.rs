//! Fast Fourier transforms on an enq queue: cuFFT or hipFFT on a GPU, and rustfft and realfft on the CPU.
//!
//! An [`Fft`] names the axes and the normalisation. Sizes, strides and the batch travel with the
//! tensors, and there is no plan to manage.
//!
//! ```
//! # #[cfg(feature = "cpu")] {
//! use enq_cpu::prelude::*;
//! use enq_fft::{Complex, Fft};
//!
//! let q = Queue::new(&enq_cpu::device()?)?;
//! let (x, mut spectrum) = (q.upload(&[1.0_f32, 2.0, 3.0, 4.0])?, q.zeros(3)?);
//! Fft::last(1).forward_real(&q, &x, &mut spectrum)?;
//! assert_eq!(q.download(&spectrum)?.wait()?[1], Complex::new(-2.0, 2.0));
//! # }
//! # Ok::<(), enq_core::Error>(())
//! ```
#![cfg_attr(not(all(feature = "cpu", any(feature = "cuda", feature = "hip"))), allow(dead_code))]

// The unit tests leave them out, because `tests/checks.rs` runs them.
#[cfg(all(feature = "checks", not(test)))]
pub mod checks;
#[cfg(feature = "cpu")]
mod cpu;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod kernels;
mod problem;
mod routines;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod vendor;

pub use enq_kit::tensor::{AsTensor, AsTensorMut, Tensor, TensorLayout, TensorMut};
pub use num_complex::Complex;
pub use routines::{Fft, Norm};
