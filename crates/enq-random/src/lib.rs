//! Random numbers on an enq queue, from the counter-based generator Philox4x32-10.
//!
//! A [`Generator`] is a seed, a stream and a position. Each fill enqueues its work, and moves the
//! position past the numbers that it has taken. Kernels draw numbers of their own from [`Streams`].
//!
//! ```
//! # #[cfg(feature = "cpu")] {
//! use enq_cpu::prelude::*;
//! use enq_random::{self as random, Generator};
//!
//! let q = Queue::new(&enq_cpu::device()?)?;
//! let (mut rng, mut dice) = (Generator::new(7), q.zeros::<u8>(100)?);
//! random::integers(&q, &mut rng, 1..=6, &mut dice)?;
//! assert!(q.download(&dice)?.wait()?.iter().all(|eyes| (1..=6).contains(eyes)));
//! # }
//! # Ok::<(), enq_core::Error>(())
//! ```
//!
//! The manual's page "Random numbers" says which results are the same on every device.

// The unit tests leave them out, because `tests/checks.rs` runs them.
mod blocks;
#[cfg(all(feature = "checks", not(test)))]
pub mod checks;
#[cfg(feature = "cpu")]
mod cpu;
mod distributions;
mod generator;
#[cfg(feature = "gpu")]
mod kernels;

mod routines;
mod transforms;

pub use blocks::philox;
pub use generator::{Generator, Streams};
pub use routines::{
    bernoulli, bits, exponential, gamma, integers, lognormal, normal, poisson, uniform,
};
pub use transforms::RandomFloat;
