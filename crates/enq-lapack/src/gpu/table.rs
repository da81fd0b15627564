//! The functions that cuSOLVER and hipSOLVER have in common, and a stream's handle.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr;

use enq_blas::internal::vendor::{Binder, Codes, Function, In, Opaque, Out, Status, Typed, stems};
use enq_core::op::{InitContext, Interop, State};
use enq_core::{BoxError, Result};

/// A GPU vendor's LAPACK.
pub(crate) trait Vendor: 'static {
    type Backend: Interop<Stream = Opaque>;

    const CODES: Codes;
    /// The number of the mode in which results repeat.
    const DETERMINISTIC: c_int;
    /// Whether `ormqr` changes the reflectors and `tau` while it works, and then restores them.
    const WRITES_REFLECTORS: bool = false;

    /// Fails if the library is missing, or cannot make a handle.
    fn table() -> Result<&'static Table>;
}

/// A size, or a mode by the vendor's number.
type Int = c_int;
/// The address of `info`, of pivots, or of a size that is asked for.
type Ints = *mut c_int;
/// Asks for the scratch of a factorization, by two sizes or by a triangle and a size.
type FactorSize = unsafe extern "C" fn(Opaque, Int, Int, In, Int, Ints) -> Status;
type Getrf = unsafe extern "C" fn(Opaque, Int, Int, Out, Int, Out, Ints, Ints) -> Status;
type Getrs = unsafe extern "C" fn(Opaque, Int, Int, Int, In, Int, In, Out, Int, Ints) -> Status;
type Laswp = unsafe extern "C" fn(Opaque, Int, Out, Int, Int, Int, In, Int) -> Status;
type Potrf = unsafe extern "C" fn(Opaque, Int, Int, Out, Int, Out, Int, Ints) -> Status;
type Potrs = unsafe extern "C" fn(Opaque, Int, Int, Int, In, Int, Out, Int, Ints) -> Status;
type Geqrf = unsafe extern "C" fn(Opaque, Int, Int, Out, Int, Out, Out, Int, Ints) -> Status;
#[rustfmt::skip]
type OrmqrSize = unsafe extern "C" fn(Opaque, Int, Int, Int, Int, Int, In, Int, In, In, Int, Ints) -> Status;
#[rustfmt::skip]
type Ormqr = unsafe extern "C" fn(Opaque, Int, Int, Int, Int, Int, In, Int, In, Out, Int, Out, Int, Ints) -> Status;

pub(crate) struct Table {
    create: Function<unsafe extern "C" fn(*mut Opaque) -> Status>,
    destroy: Function<unsafe extern "C" fn(Opaque) -> Status>,
    set_stream: Function<unsafe extern "C" fn(Opaque, Opaque) -> Status>,
    set_deterministic_mode: Function<unsafe extern "C" fn(Opaque, Int) -> Status>,
    pub(super) getrf_size: Typed<FactorSize>,
    pub(super) getrf: Typed<Getrf>,
    pub(super) getrs: Typed<Getrs>,
    pub(crate) laswp: Typed<Laswp>,
    pub(super) potrf_size: Typed<FactorSize>,
    pub(super) potrf: Typed<Potrf>,
    pub(super) potrs: Typed<Potrs>,
    pub(super) geqrf_size: Typed<FactorSize>,
    pub(super) geqrf: Typed<Geqrf>,
    pub(super) ormqr_size: Typed<OrmqrSize>,
    pub(super) ormqr: Typed<Ormqr>,
}

impl Table {
    /// # Safety
    /// - The binder's library has these signatures.
    pub(crate) unsafe fn new(binder: &mut Binder) -> Self {
        let (same, size) = (|name| stems(name, name), "_bufferSize");
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                create: binder.function("Create"),
                destroy: binder.function("Destroy"),
                set_stream: binder.function("SetStream"),
                set_deterministic_mode: binder.function("SetDeterministicMode"),
                getrf_size: binder.typed(same("getrf"), size),
                getrf: binder.typed(same("getrf"), ""),
                getrs: binder.typed(same("getrs"), ""),
                laswp: binder.typed(same("laswp"), ""),
                potrf_size: binder.typed(same("potrf"), size),
                potrf: binder.typed(same("potrf"), ""),
                potrs: binder.typed(same("potrs"), ""),
                geqrf_size: binder.typed(same("geqrf"), size),
                geqrf: binder.typed(same("geqrf"), ""),
                ormqr_size: binder.typed(stems("ormqr", "unmqr"), size),
                ormqr: binder.typed(stems("ormqr", "unmqr"), ""),
            }
        }
    }

    /// Fails unless the library has what every call needs.
    pub(crate) fn usable(self) -> Result<Self> {
        self.create.require()?;
        self.destroy.require()?;
        self.set_stream.require().map(|()| self)
    }
}

/// The handle of one stream. No call changes its modes.
pub(super) struct Handle<V> {
    pub(super) raw: Opaque,
    pub(super) table: &'static Table,
    /// Device memory for an `info` that only repeats the function's status.
    pub(super) unused_info: Ints,
    vendor: PhantomData<fn() -> V>,
}

// SAFETY: a handle may be used by any thread, one at a time.
unsafe impl<V> Send for Handle<V> {}

impl<V: Vendor> State for Handle<V> {
    type Key = ();

    fn init(cx: &mut InitContext<'_>, (): &()) -> Result<Self, BoxError> {
        let (table, stream) = (V::table()?, cx.stream::<V::Backend>()?);
        let unused_info = cx.workspace(size_of::<Int>())?.cast();
        let mut raw = ptr::null_mut();
        // SAFETY: the device is current, and the stream outlives the state.
        unsafe {
            table.create.call(|create| create(&raw mut raw))?;
            let handle = Self { raw, table, unused_info, vendor: PhantomData };
            table.set_stream.call(|set| set(raw, stream))?;
            // The first releases for CUDA 12 and ROCm 6 have no such mode to set.
            if table.set_deterministic_mode.require().is_ok() {
                table.set_deterministic_mode.call(|set| set(raw, V::DETERMINISTIC))?;
            }
            Ok(handle)
        }
    }
}

impl<V> Drop for Handle<V> {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again. Only a lost device makes this fail.
        let _ = self.table.destroy.call(|destroy| unsafe { destroy(self.raw) });
    }
}
