//! The types that name a backend to a native closure.

use enq_backend::RawStream;

use crate::{DeviceInfo, Error, Result};

/// Names the devices that a native closure is written for, and the type of their streams.
/// Backend crates implement it, as in `queue.native::<Cuda, _>(..)`.
pub trait Interop: 'static {
    /// The backend's own name for a stream.
    type Stream;

    /// Fails unless the closure can run on this device.
    fn check(device: &DeviceInfo) -> Result<()>;

    /// Translates a stream of a device that passed [`check`](Self::check).
    fn stream(raw: RawStream) -> Self::Stream;
}

/// Any device with host memory, such as the CPU. Its closures use
/// [`Context::enqueue`](super::Context::enqueue).
#[derive(Debug)]
pub enum Host {}

impl Interop for Host {
    type Stream = ();

    #[inline]
    fn check(device: &DeviceInfo) -> Result<()> {
        match device.host_memory {
            true => Ok(()),
            false => Err(Error::wrong_backend(crate::BackendId::CPU, device.id.backend)),
        }
    }

    #[inline]
    fn stream(_: RawStream) {}
}

/// Any device at all. Its closures use only the portable methods of [`Context`](super::Context).
#[derive(Debug)]
pub enum AnyBackend {}

impl Interop for AnyBackend {
    type Stream = RawStream;

    #[inline]
    fn check(_: &DeviceInfo) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn stream(raw: RawStream) -> RawStream {
        raw
    }
}
