//! The CPU backend of enq. It re-exports the core, so a program needs no other enq crate.
//!
//! It is asynchronous as a GPU is: each stream has a thread, and a submission only enqueues.
//!
//! ```
//! use enq_cpu::prelude::*;
//!
//! let q = Queue::new(&enq_cpu::device()?)?;
//! let mut x = q.upload(&[1, 2, 3])?;
//! q.host_task(&mut x, |x| {
//!     x.reverse();
//!     Ok(())
//! })?;
//! assert_eq!(q.download(&x)?.wait()?, [3, 2, 1]);
//! # Ok::<(), enq_cpu::Error>(())
//! ```

mod backend;
mod compute;
mod memory;
mod priority;
mod stream;

pub use compute::on_compute_pool;
/// Names this backend in `queue.native::<Cpu, _>(..)`.
pub use enq_core::op::Host as Cpu;
pub use enq_core::*;
#[cfg(feature = "kernel")]
pub use enq_kernel::{self as kernel, device_fn, kernel};

/// The types and traits that most programs use.
pub mod prelude {
    pub use enq_core::prelude::*;
    #[cfg(feature = "kernel")]
    pub use enq_kernel::prelude::*;
}

/// The path that operators take unless a queue chooses: the `host-task` feature decides.
pub const DEFAULT_PATH: Path =
    if cfg!(feature = "host-task") { Path::HostTask } else { Path::Native };

/// Opens the CPU. Every call gives the same device while it is open.
pub fn device() -> Result<Device> {
    static OPEN: SharedDevices = SharedDevices::new();
    OPEN.get_or_open(0, || Ok(backend()))
}

/// A new instance of the backend, for [`Device::from_backend`] or for a backend that emulates a
/// device on host memory.
pub fn backend() -> Box<dyn enq_backend::Backend> {
    Box::new(backend::CpuBackend::new())
}
