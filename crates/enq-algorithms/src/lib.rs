//! Reductions, scans, sorts and their kin on an enq queue.
//!
//! ```
//! use enq_algorithms::{Order, argsort, inclusive_sum};
//! use enq_cpu::prelude::*;
//!
//! let q = Queue::new(&enq_cpu::device()?)?;
//! let x = q.upload(&[3.0_f32, 1.0, 2.0])?;
//! let (mut sums, mut ranks) = (q.zeros(3)?, q.zeros::<u32>(3)?);
//! inclusive_sum(&q, &x, &mut sums)?;
//! argsort(&q, Order::Ascending, &x, &mut ranks)?;
//! assert_eq!(q.download(&sums)?.wait()?, [3.0, 4.0, 6.0]);
//! assert_eq!(q.download(&ranks)?.wait()?, [1, 2, 0]);
//! # Ok::<(), enq_cpu::Error>(())
//! ```
//!
//! Every function enqueues its work and returns. Results and counts stay on the device, and repeat bit
//! for bit. A bad argument fails the call with nothing enqueued. The manual's page "Parallel algorithms"
//! has the rules.
// With no device's code, a call is only checked and refused.
#![cfg_attr(not(any(feature = "cpu", feature = "gpu")), allow(unused))]

mod bins;
mod bounds;
// The unit tests leave them out, because `tests/checks.rs` runs them.
#[cfg(all(feature = "checks", not(test)))]
pub mod checks;
#[cfg(feature = "cpu")]
mod cpu;
mod kernels;
mod key;
mod lines;
mod routines;

pub use bounds::{BinaryFunction, Counter, Function, KernelElement, Operation};
pub use enq_kit::tensor::{Tensor, TensorLayout};
pub use key::{Key, Order};
pub use routines::axes::*;
pub use routines::gather::*;
pub use routines::histogram::*;
pub use routines::reduce::*;
pub use routines::scan::*;
pub use routines::segments::*;
pub use routines::select::*;
pub use routines::sort::*;
