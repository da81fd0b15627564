//! A stub of a Level Zero backend for enq. **It runs nothing on Intel's GPUs.**
//!
//! It reports whether a Level Zero loader and devices are present, and offers one emulated device
//! on host memory. That device has buffers, copies, events and host tasks, so operators run their
//! CPU code on it. Whatever else is asked of it is [`ErrorKind::Unsupported`].
//!
//! ```
//! use enq_level_zero_stub::prelude::*;
//!
//! let q = Queue::new(&enq_level_zero_stub::device()?)?;
//! let mut x = q.upload(&[1, 2, 3])?;
//! q.host_task(&mut x, |x| {
//!     x.reverse();
//!     Ok(())
//! })?;
//! assert_eq!(q.download(&x)?.wait()?, [3, 2, 1]);
//! # Ok::<(), enq_level_zero_stub::Error>(())
//! ```

mod backend;
mod loader;

pub use enq_core::*;
#[doc(hidden)]
pub use loader::LOADER;

/// Opens the emulated device, which is always there. Every call gives the same one while it is open.
pub fn device() -> Result<Device> {
    static OPEN: SharedDevices = SharedDevices::new();
    OPEN.get_or_open(0, || Ok(Box::new(backend::Emulated::new(&real_device_count()))))
}

/// The number of real Level Zero devices, none of which this crate can use. It is 0 if the loader
/// finds no driver, and an error if there is no loader.
pub fn real_device_count() -> Result<u32> {
    loader::device_count(&LOADER)
}
