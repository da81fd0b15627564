//! Addresses that operators' kernels follow without a check. `enq-kit` has their API.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::Location;

use enq_core::Element;

use super::indexing::{__Access, __Loaded, __Stored, __Value};
use super::{Atomic, AtomicType, Cells, Shared};
use crate::cpu::Faults;
use crate::ir::{Constant, Ty};
use crate::types::associated::New;
use crate::types::kernel_type;
use crate::types::places::Indexable;
use crate::{Int, KernelType};

/// The address of a `T` on a GPU. Kernel code reads `p[i]`, writes `p[i] = value` and takes
/// `p.atomic(i)`, for an index of any integer type, which may be negative and is not checked.
///
/// It is plain data, so it can be a parameter, a field or an element. Only the `unsafe` launch of
/// `enq_kit::kernel` runs a kernel that follows one. Any other launch refuses that kernel, and a device
/// function that does so on the host panics.
#[repr(transparent)]
pub struct Ptr<T> {
    /// The address, which is 0 for none.
    pub address: u64,
    element: PhantomData<fn() -> T>,
}

impl<T> Ptr<T> {
    /// The `T` at `address`.
    #[inline(always)]
    pub const fn new(address: u64) -> Self {
        Self { address, element: PhantomData }
    }

    /// One element, for atomic operations.
    pub fn atomic(self, index: impl Int) -> Atomic<T>
    where
        T: AtomicType,
    {
        self.checked_atomic(index, Location::caller(), &Faults::default())
    }

    /// What the derive of `KernelType` gives each field.
    #[doc(hidden)]
    pub fn __enq_field_address(&self) -> PhantomData<Self> {
        PhantomData
    }

    /// What it is on the host: no elements, so that every access is a fault.
    #[inline(always)]
    fn on_host(self) -> Cells<T> {
        Cells { ptr: std::ptr::null_mut(), len: 0 }
    }
}

kernel_type!([T: KernelType] Ptr<T> = Ty::Address(T::ty().into()), Self::new(0), |ptr| Constant::parts(&[ptr.address]));

// SAFETY: it is a `u64`.
unsafe impl<T> bytemuck::Zeroable for Ptr<T> {}

// SAFETY: it is a `u64`.
unsafe impl<T: 'static> bytemuck::Pod for Ptr<T> {}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> fmt::Debug for Ptr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ptr({:#x})", self.address)
    }
}

impl<T> New<(u64,)> for Ptr<T> {
    #[inline(always)]
    fn of((address,): (u64,)) -> Self {
        Self::new(address)
    }
}

impl<T> Indexable for Ptr<T> {}

impl<T: Element> __Loaded<T> for Ptr<T> {
    #[inline(always)]
    fn __at(&self, index: impl Int, access: &__Access<'_>) -> __Value<T> {
        self.on_host().__at(index, access)
    }
}

impl<T: Element> __Stored<T> for Ptr<T> {
    #[inline(always)]
    fn __write(self, _: usize, _: T, _: Range<usize>) {}

    #[inline(always)]
    fn __len(self) -> usize {
        0
    }
}

impl<T: AtomicType> Shared for Ptr<T> {
    type Element = T;

    #[inline(always)]
    fn checked_atomic(
        self,
        index: impl Int,
        site: &'static Location<'static>,
        faults: &Faults,
    ) -> Atomic<T> {
        self.on_host().checked_atomic(index, site, faults)
    }
}
