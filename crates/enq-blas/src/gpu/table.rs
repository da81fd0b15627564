//! The functions that cuBLAS and hipBLAS have in common, and a stream's handle.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr;

use enq_core::op::{InitContext, Interop, State};
use enq_core::{BoxError, Result};

use crate::internal::vendor::{Binder, Codes, Function, In, Opaque, Out, Status, Typed, stems};
use crate::{Op, Scalar};

/// A GPU vendor's BLAS.
pub(crate) trait Vendor: 'static {
    type Backend: Interop<Stream = Opaque>;

    const CODES: Codes;
    /// The size of every handle's workspace, on which the bits depend; 0 leaves it to the library.
    const WORKSPACE_BYTES: usize;

    /// Fails if the library is missing, or cannot make a handle.
    fn table() -> Result<&'static Table>;
}

/// A mode, by the vendor's number.
type Mode = c_int;
type SetMode = unsafe extern "C" fn(Opaque, Mode) -> Status;
type Dot = unsafe extern "C" fn(Opaque, i64, In, i64, In, i64, Out) -> Status;
#[rustfmt::skip]
type Gemv = unsafe extern "C" fn(Opaque, Mode, i64, i64, In, In, i64, In, i64, In, Out, i64) -> Status;
#[rustfmt::skip]
type Gemm = unsafe extern "C" fn(Opaque, Mode, Mode, i64, i64, i64, In, In, i64, In, i64, In, Out, i64) -> Status;
#[rustfmt::skip]
type Geam = unsafe extern "C" fn(Opaque, Mode, Mode, i64, i64, In, In, i64, In, In, i64, Out, i64) -> Status;
#[rustfmt::skip]
type Trsm = unsafe extern "C" fn(Opaque, Mode, Mode, Mode, Mode, i64, i64, In, In, i64, Out, i64) -> Status;

/// The routines are the forms with 64-bit sizes, so no size is ever narrowed.
pub(crate) struct Table {
    create: Function<unsafe extern "C" fn(*mut Opaque) -> Status>,
    destroy: Function<unsafe extern "C" fn(Opaque) -> Status>,
    set_stream: Function<unsafe extern "C" fn(Opaque, Opaque) -> Status>,
    set_workspace: Function<unsafe extern "C" fn(Opaque, Out, usize) -> Status>,
    set_pointer_mode: Function<SetMode>,
    set_atomics_mode: Function<SetMode>,
    pub(super) axpy: Typed<unsafe extern "C" fn(Opaque, i64, In, In, i64, Out, i64) -> Status>,
    pub(super) scal: Typed<unsafe extern "C" fn(Opaque, i64, In, Out, i64) -> Status>,
    dotu: Typed<Dot>,
    dotc: Typed<Dot>,
    pub(super) nrm2: Typed<unsafe extern "C" fn(Opaque, i64, In, i64, Out) -> Status>,
    pub(super) gemv: Typed<Gemv>,
    pub(super) gemm: Typed<Gemm>,
    pub(super) geam: Typed<Geam>,
    pub(super) trsm: Typed<Trsm>,
}

impl Table {
    /// `version` is what the library adds to the names of its classic functions.
    ///
    /// # Safety
    /// - The binder's library has these signatures.
    pub(crate) unsafe fn new(binder: &mut Binder, version: &str) -> Self {
        let (classic, wide) = (|name: &str| [name, version].concat(), [version, "_64"].concat());
        let same = |name| stems(name, name);
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                create: binder.function(&classic("Create")),
                destroy: binder.function(&classic("Destroy")),
                set_stream: binder.function(&classic("SetStream")),
                set_workspace: binder.function(&classic("SetWorkspace")),
                set_pointer_mode: binder.function(&classic("SetPointerMode")),
                set_atomics_mode: binder.function("SetAtomicsMode"),
                axpy: binder.typed(same("axpy"), &wide),
                scal: binder.typed(same("scal"), &wide),
                dotu: binder.typed(stems("dot", "dotu"), &wide),
                dotc: binder.typed(stems("dot", "dotc"), &wide),
                nrm2: binder.typed(["Snrm2", "Dnrm2", "Scnrm2", "Dznrm2"].map(Into::into), &wide),
                gemv: binder.typed(same("gemv"), &wide),
                gemm: binder.typed(same("gemm"), &wide),
                geam: binder.typed(same("geam"), "_64"),
                trsm: binder.typed(same("trsm"), &wide),
            }
        }
    }

    /// Fails unless the library has what every call needs.
    pub(crate) fn usable<V: Vendor>(self) -> Result<Self> {
        self.create.require()?;
        self.destroy.require()?;
        self.set_stream.require()?;
        self.set_pointer_mode.require()?;
        self.set_atomics_mode.require()?;
        if V::WORKSPACE_BYTES > 0 {
            self.set_workspace.require()?;
        }
        Ok(self)
    }

    pub(super) fn dot(&self, conjugate: bool) -> &Typed<Dot> {
        if conjugate { &self.dotc } else { &self.dotu }
    }

    /// Fails unless the library has `routine`, and what makes the copies that `ops` may need.
    pub(super) fn with_copies<T: Scalar, F: Copy>(
        &self,
        routine: &Typed<F>,
        ops: &[Op],
    ) -> Result<()> {
        if T::IS_COMPLEX && ops.contains(&Op::ConjTrans) {
            self.geam.of::<T>().require()?;
        }
        routine.of::<T>().require()
    }
}

/// Where the scalars of a call are, results included. Both vendors number them so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalars {
    OnHost = 0,
    OnDevice = 1,
}

/// The handle of one stream. Its math mode stays the default, which has no TF32.
pub(super) struct Handle<V> {
    raw: Opaque,
    pub(super) table: &'static Table,
    vendor: PhantomData<fn() -> V>,
}

// SAFETY: a handle may be used by any thread, one at a time.
unsafe impl<V> Send for Handle<V> {}

impl<V> Handle<V> {
    /// The vendor's handle, which no call gets without saying where its scalars are.
    #[inline]
    pub(super) fn with(&mut self, scalars: Scalars) -> Result<Opaque> {
        // SAFETY: the handle is alive, and borrowed exclusively.
        self.table.set_pointer_mode.call(|set| unsafe { set(self.raw, scalars as Mode) })?;
        Ok(self.raw)
    }
}

impl<V: Vendor> State for Handle<V> {
    type Key = ();

    fn init(cx: &mut InitContext<'_>, (): &()) -> Result<Self, BoxError> {
        const ATOMICS_NOT_ALLOWED: Mode = 0;
        let (table, stream) = (V::table()?, cx.stream::<V::Backend>()?);
        // Before the handle, whose destruction waits for the device.
        let bytes = V::WORKSPACE_BYTES;
        let workspace = (bytes > 0).then(|| cx.workspace(bytes)).transpose()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the device is current, and the stream and the workspace outlive the state.
        unsafe {
            table.create.call(|create| create(&raw mut raw))?;
            let handle = Self { raw, table, vendor: PhantomData };
            table.set_atomics_mode.call(|set| set(raw, ATOMICS_NOT_ALLOWED))?;
            // Setting the stream resets the workspace.
            table.set_stream.call(|set| set(raw, stream))?;
            if let Some(workspace) = workspace {
                table.set_workspace.call(|set| set(raw, workspace.cast(), bytes))?;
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
