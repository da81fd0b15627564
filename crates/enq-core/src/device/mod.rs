//! An open device, with the pools that its queues share.

mod fused_kernels;
mod idle_streams;
mod kernel_cache;
mod recipe;

use std::fmt;
use std::sync::{Arc, PoisonError, Weak};

use enq_backend::{Backend, MemoryKind};

pub(crate) use self::fused_kernels::{Compilation, CompiledKernel};
pub(crate) use self::idle_streams::IdleStream;
use self::idle_streams::IdleStreams;
use self::kernel_cache::KernelCache;
pub(crate) use self::recipe::{KernelSource, Recipe, UnitKernel};
use crate::driver::Driver;
use crate::pool::{Block, Pool, PoolStats, Reuse};
use crate::scope::refuse_in_native;
use crate::sync::Mutex;
use crate::timeline::SyncPoint;
use crate::{BackendId, DeviceId, DeviceInfo, Error, Result, exit, worker};

/// A handle to an open device. Clones are cheap, and equal.
///
/// The device stays open while a handle, a buffer, a queue or unfinished work needs it.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    info: DeviceInfo,
    driver: Arc<Driver>,
    memory: Arc<Pool>,
    pinned: Arc<Pool>,
    idle_streams: Mutex<IdleStreams>,
    kernels: KernelCache,
    /// The destructors of objects that were still in use when the device was lost. They run when it
    /// closes.
    postponed: Mutex<Vec<Destructor>>,
}

type Destructor = Box<dyn FnOnce(&Driver) + Send>;

/// How much memory enq holds for a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// The device's own memory.
    pub device: PoolStats,
    /// Page-locked host memory: pinned buffers, and transfers in flight.
    pub pinned: PoolStats,
}

impl Device {
    /// Opens a device of its own on `backend`. This is for backend crates, which usually go
    /// through [`SharedDevices`].
    pub fn from_backend(backend: Box<dyn Backend>) -> Result<Self> {
        worker::refuse_if_forked()?;
        worker::watch_for_forks();
        worker::start()?;
        exit::run_before_library_teardown::<Self>();
        let info = backend.info().clone();
        let driver = Arc::new(Driver::new(backend));
        let pinned_limit = if info.host_memory { info.memory_bytes } else { usize::MAX };
        Ok(Self(Arc::new(Inner {
            memory: Pool::new(&driver, MemoryKind::Device, info.memory_bytes),
            pinned: Pool::new(&driver, MemoryKind::Pinned, pinned_limit),
            idle_streams: Mutex::default(),
            kernels: KernelCache::default(),
            postponed: Mutex::default(),
            info,
            driver,
        })))
    }

    /// The device's description and capabilities.
    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// The name that selects it, such as `cuda:0`.
    #[inline]
    pub fn id(&self) -> DeviceId {
        self.info().id
    }

    /// Its backend.
    #[inline]
    pub fn backend(&self) -> BackendId {
        self.id().backend
    }

    /// Whether host code can address its memory and run on its streams.
    #[inline]
    pub fn has_host_memory(&self) -> bool {
        self.info().host_memory
    }

    /// How much memory enq holds for it.
    pub fn memory_stats(&self) -> MemoryStats {
        MemoryStats { device: self.0.memory.stats(), pinned: self.0.pinned.stats() }
    }

    /// Limits the device memory that enq reserves from now on; `None` is the device's size. An
    /// allocation that would pass the limit first frees pooled memory, and then fails.
    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        let all = self.info().memory_bytes;
        self.0.memory.set_limit(bytes.map_or(all, |bytes| bytes.min(all)));
    }

    /// Gives back to the driver the pooled memory whose commands have finished, and the streams and
    /// vendor handles of dropped queues. Drivers may wait for the whole device to do that.
    pub fn trim(&self) -> Result<()> {
        refuse_in_native("trimming")?;
        self.driver().check()?;
        self.destroy_idle_streams();
        self.0.memory.trim();
        self.0.pinned.trim();
        Ok(())
    }

    #[inline]
    pub(crate) fn driver(&self) -> &Arc<Driver> {
        &self.0.driver
    }

    #[inline]
    pub(crate) fn kernels(&self) -> &KernelCache {
        &self.0.kernels
    }

    pub(crate) fn pool(&self, kind: MemoryKind) -> &Arc<Pool> {
        match kind {
            MemoryKind::Pinned => &self.0.pinned,
            _ => &self.0.memory,
        }
    }

    pub(crate) fn acquire(
        &self,
        kind: MemoryKind,
        bytes: usize,
        reuse: Reuse<'_>,
    ) -> Result<Block> {
        let reclaim = || {
            self.destroy_idle_streams();
            // Objects that wait to be destroyed may hold memory of this device, or of an earlier
            // opening of the same GPU.
            worker::wait_for_destructors(0);
        };
        let mut block = self.pool(kind).acquire(bytes, reuse, reclaim)?;
        block.uses.reset_if_idle();
        Ok(block)
    }

    /// Fails unless `other` is this device.
    #[inline]
    pub(crate) fn check_same(&self, other: &Self) -> Result<()> {
        if self == other { Ok(()) } else { Err(Error::wrong_device(self.id(), other.id())) }
    }

    /// Runs `destructor` on a runtime thread, once the commands `uses` have finished. A lost device
    /// may still be running them, so there the destructor is postponed until the device closes.
    pub(crate) fn destroy_after(
        &self,
        uses: impl IntoIterator<Item = SyncPoint, IntoIter: Send> + Send + 'static,
        destructor: impl FnOnce(&Driver) + Send + 'static,
    ) {
        let device = self.clone();
        worker::spawn_future(async move {
            for point in uses {
                // The wait fails only if the device is lost, which is checked below.
                let _ = point.settled().await;
            }
            match device.driver().is_lost() {
                false => worker::destroy(move || destructor(device.driver())),
                true => device.0.postponed.lock().push(Box::new(destructor)),
            }
        });
    }
}

/// Every scheduler holds the device until its work has finished, so nothing is in flight here.
impl Drop for Inner {
    fn drop(&mut self) {
        let streams = std::mem::take(&mut self.idle_streams.lock().streams);
        let pools = [self.memory.clone(), self.pinned.clone()];
        let (driver, postponed) =
            (self.driver.clone(), std::mem::take(&mut *self.postponed.lock()));
        let modules = self.kernels.take_modules();
        worker::destroy(move || {
            // SAFETY: they are this device's, and nothing is in flight.
            modules.into_iter().for_each(|module| unsafe { driver.backend().unload(module) });
            postponed.into_iter().for_each(|destructor| destructor(&driver));
            drop(streams);
            pools.iter().for_each(|pool| pool.clear());
        });
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id(), self.info().name)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

/// A backend crate's table of open devices, so that opening one twice gives the same [`Device`].
#[derive(Debug, Default)]
pub struct SharedDevices(std::sync::Mutex<Vec<(u32, Weak<Inner>)>>);

impl SharedDevices {
    /// An empty table, for a `static`.
    pub const fn new() -> Self {
        Self(std::sync::Mutex::new(Vec::new()))
    }

    /// The device numbered `ordinal` if it is open; otherwise a new one, on what `open` returns.
    pub fn get_or_open(
        &self,
        ordinal: u32,
        open: impl FnOnce() -> Result<Box<dyn Backend>>,
    ) -> Result<Device> {
        worker::refuse_if_forked()?;
        let mut table = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = table.iter().find(|(number, _)| *number == ordinal);
        if let Some(inner) = entry.and_then(|(_, inner)| inner.upgrade()) {
            return Ok(Device(inner));
        }
        let device = Device::from_backend(open()?)?;
        table.retain(|(number, _)| *number != ordinal);
        table.push((ordinal, Arc::downgrade(&device.0)));
        Ok(device)
    }
}
