//! The core's wrapper of a [`Backend`]. It pools markers, and remembers whether the device is lost.

mod cores;
mod counts;
mod marker;
mod owner;

use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use enq_backend::{Backend, Code, CurrentGuard, KernelInfo, RawFunction, RawMarker, RawModule};

pub use self::cores::{Chunks, Cores};
pub use self::counts::Object;
use self::counts::ObjectCounts;
pub(crate) use self::marker::Marker;
pub(crate) use self::owner::Owner;
use crate::failure::Failure;
use crate::scope::refuse_in_native;
use crate::sync::{AtomicU64, Mutex, Ordering, RwLock, RwLockReadGuard};
use crate::{Error, ErrorKind, Result, exit, worker};

pub(crate) struct Driver {
    backend: ManuallyDrop<Box<dyn Backend>>,
    lost: OnceLock<Failure>,
    /// The pool of plain markers, and the pool of timed ones.
    idle_markers: Mutex<[Vec<RawMarker>; 2]>,
    frees: AtomicU64,
    /// Each capture holds this lock for reading. A destructor that would invalidate a capture holds
    /// it for writing.
    captures: RwLock<()>,
    pub(crate) objects: ObjectCounts,
}

impl Driver {
    pub(crate) fn new(backend: Box<dyn Backend>) -> Self {
        let backend = ManuallyDrop::new(backend);
        Self {
            backend,
            lost: OnceLock::new(),
            idle_markers: Mutex::default(),
            frees: AtomicU64::new(0),
            captures: RwLock::default(),
            objects: ObjectCounts::default(),
        }
    }

    #[inline]
    pub(crate) fn backend(&self) -> &dyn Backend {
        &**self.backend
    }

    /// Makes the device current on this thread, until the result is dropped.
    #[inline(always)]
    pub(crate) fn bind(&self) -> Result<CurrentGuard<'_>> {
        CurrentGuard::new(self.backend()).map_err(|error| self.note(error))
    }

    #[inline]
    pub(crate) fn is_lost(&self) -> bool {
        self.lost.get().is_some()
    }

    /// Why the device was lost, if it was.
    pub(crate) fn loss(&self) -> Option<&Failure> {
        self.lost.get()
    }

    /// Fails if the device is lost. The error must be returned to the program, because the loss
    /// counts as seen from then on.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |lost| Err(lost.mark_seen()))
    }

    /// As [`Driver::check`], but the loss does not count as seen. Use it where the error may never
    /// reach the program.
    pub(crate) fn check_quietly(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |lost| Err(lost.error().clone()))
    }

    /// # Safety
    /// - As for [`Backend::load`].
    pub(crate) unsafe fn load(&self, code: Code<'_>) -> Result<RawModule> {
        self.may_load()?;
        // SAFETY: the caller's promise.
        unsafe { self.load_unseen(code) }
    }

    /// As [`Driver::load`], for a runtime thread whose errors may never reach the program.
    ///
    /// # Safety
    /// - As for [`Backend::load`].
    pub(crate) unsafe fn load_unseen(&self, code: Code<'_>) -> Result<RawModule> {
        self.check_quietly()?;
        // SAFETY: the caller's promise.
        let module = unsafe { self.backend().load(code) };
        exit::run_before_library_teardown::<RawModule>();
        module.map_err(|error| self.note(error))
    }

    /// # Safety
    /// - As for [`Backend::function`].
    pub(crate) unsafe fn function(
        &self,
        module: RawModule,
        name: &str,
    ) -> Result<(RawFunction, KernelInfo)> {
        self.may_load()?;
        // SAFETY: the caller's promise.
        unsafe { self.backend().function(module, name) }.map_err(|error| self.note(error))
    }

    fn may_load(&self) -> Result<()> {
        refuse_in_native("loading a kernel").and_then(|()| self.check())
    }

    /// How many allocations have been freed. While this number stays the same, each address belongs
    /// to the same allocation.
    pub(crate) fn frees(&self) -> u64 {
        self.frees.load(Ordering::Acquire)
    }

    /// Call this before an allocation is freed.
    pub(crate) fn count_free(&self) {
        self.frees.fetch_add(1, Ordering::AcqRel);
    }

    /// Runs `destructor`, which may wait for the whole device, while no stream is capturing.
    pub(crate) fn between_captures(&self, destructor: impl FnOnce()) {
        let _alone = self.captures.write();
        destructor();
    }

    /// Returns a guard to hold during a capture, or `None` while [`Driver::between_captures`] is
    /// running a destructor.
    pub(crate) fn permit_capture(&self) -> Option<RwLockReadGuard<'_, ()>> {
        self.captures.try_read()
    }

    /// Marks the device as lost, and returns the first cause. Every failure of a marker or a wait
    /// comes here, because nothing can be ordered without them.
    #[cold]
    pub(crate) fn lose(&self, cause: Error) -> Error {
        let lost = self.lost.get_or_init(|| {
            Failure::new(match cause.kind() {
                ErrorKind::DeviceLost { .. } => cause,
                _ => Error::device_lost(cause.to_string()),
            })
        });
        lost.error().clone()
    }

    /// Returns `error`, after marking the device as lost if the error says that it is.
    #[cold]
    pub(crate) fn note(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::DeviceLost { .. } => self.lose(error),
            _ => error,
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let backend = unsafe { ManuallyDrop::take(&mut self.backend) };
        let markers = std::mem::take(&mut *self.idle_markers.lock());
        worker::destroy(move || {
            for marker in markers.into_iter().flatten() {
                // SAFETY: an idle marker is this backend's, and nobody else has it.
                unsafe { backend.destroy_marker(marker) };
            }
        });
    }
}
