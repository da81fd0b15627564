//! What `x[i]` becomes on the CPU. A bad index is a fault: the read gives zero, and the write goes
//! nowhere.
//!
//! The traits share their methods' names, so that rustc picks by the type of `x`.
#![expect(missing_docs, reason = "only generated code calls these")]

use std::cell::{Cell, OnceCell};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::panic::Location;

use enq_core::Element;
use enq_core::generated::IndexLimit;

use super::memory::{load_cell, store_cell, store_part_of_cell};
use super::{Atomic, AtomicType, Atomics, Cells, Local, NdCells};
use crate::cpu::{Check, Faults};
use crate::ir::Expr;
use crate::types::Owned;
pub use crate::types::associated::__Type;
use crate::types::ops::{self, Real};
use crate::{Int, VecN, Width};

/// The type of an index, or of its [`Expr`]. Once rustc has seen the whole function, `__default` makes
/// it `usize` if it is still any integer, where rustc's own default would be `i32`.
pub struct __SubscriptType<T>(PhantomData<fn(T) -> T>);

crate::ir::always_copy!(__SubscriptType<T>);

impl<T> __SubscriptType<T> {
    pub const NEW: Self = Self(PhantomData);

    #[inline(always)]
    pub fn __of(&self, index: T) -> T {
        index
    }
}

impl __SubscriptType<usize> {
    pub fn __default(&self) {}
}

impl __SubscriptType<Expr<usize>> {
    pub fn __default(&self) {}
}

/// rustc turns to this method for an index that has another type.
pub trait __HasType {
    fn __default(&self) {}
}

impl<T> __HasType for __SubscriptType<T> {}

/// Gives a place in the program's source. Only a method's call can have that place alone as its span.
pub struct __Here;

impl __Here {
    #[inline(always)]
    #[track_caller]
    pub fn location(self) -> &'static Location<'static> {
        Location::caller()
    }
}

/// One read, write or borrow of a place that has indices in it, such as `x[i].field[j]`.
pub struct __Access<'f> {
    faults: &'f Faults,
    site: &'static Location<'static>,
    /// Whether an index into an array was bad, so that the first element stands in for the place.
    out_of_bounds: Cell<bool>,
    /// The address and the size of what was written.
    written: Cell<(usize, usize)>,
    /// Whether the place's one index was checked beforehand.
    is_trusted: bool,
}

impl<'f> __Access<'f> {
    #[inline(always)]
    pub fn new(faults: &'f Faults, site: &'static Location<'static>) -> Self {
        Self {
            faults,
            site,
            out_of_bounds: Cell::new(false),
            written: Cell::new((0, 0)),
            is_trusted: false,
        }
    }

    /// # Safety
    /// - If `is_trusted`, the place has one index, and that is in bounds.
    #[inline(always)]
    pub unsafe fn trusting(self, is_trusted: bool) -> Self {
        Self { is_trusted, ..self }
    }

    /// Returns `index` if it is below `len`, and otherwise records a fault.
    #[inline(always)]
    pub(crate) fn check<I: Int>(&self, index: I, len: usize) -> Option<usize> {
        if self.is_trusted {
            let index = ops::cast(index);
            // SAFETY: the promise to `trusting`.
            unsafe { std::hint::assert_unchecked(index < len) };
            return Some(index);
        }
        // A negative index becomes huge.
        let index: u64 = ops::cast(index);
        if index < len as u64 {
            return Some(index as usize);
        }
        self.fail(index, Check::of_element::<I>(len, IndexLimit::Length));
        None
    }

    /// [`Self::check`], for the index or an end of the range of a part.
    #[inline(always)]
    pub(super) fn check_part(
        &self,
        index: impl Int,
        len: usize,
        limit: IndexLimit,
    ) -> Option<usize> {
        if ops::cast::<_, u64>(index) < len as u64 {
            return Some(ops::cast(index));
        }
        self.faults.bad_part(index, len, limit, self.site);
        None
    }

    /// Records that `index` has failed the `check` of an element.
    #[inline(always)]
    pub(super) fn fail(&self, index: u64, check: Check) {
        self.faults.bad_element(index, check, self.site);
    }

    /// Whether every index into an array so far was good. Cells may lie behind one.
    #[inline(always)]
    pub(super) fn is_in_bounds(&self) -> bool {
        !self.out_of_bounds.get()
    }

    #[inline(always)]
    pub fn read<T: Owned>(&self, place: &T) -> T {
        let value = *place;
        if self.out_of_bounds.get() { T::__zero() } else { value }
    }

    #[inline(always)]
    pub fn write<T>(&self, place: &mut T, value: T) {
        if !self.out_of_bounds.get() {
            *place = value;
            self.written.set((std::ptr::from_mut(place).addr(), size_of::<T>()));
        }
    }

    #[inline(always)]
    pub fn borrow<'a, T: Owned>(&self, place: &'a T, zero: &'a OnceCell<T>) -> &'a T {
        if self.out_of_bounds.get() { zero.get_or_init(T::__zero) } else { place }
    }

    #[inline(always)]
    pub fn borrow_mut<'a, T: Owned>(&self, place: &'a mut T, zero: &'a mut Option<T>) -> &'a mut T {
        if self.out_of_bounds.get() { zero.insert(T::__zero()) } else { place }
    }

    /// The element of an array of `len` that `index` leads to.
    #[inline(always)]
    fn element(&self, index: impl Int, len: usize) -> usize {
        let index = self.check(index, len);
        self.out_of_bounds.set(self.out_of_bounds.get() | index.is_none());
        index.unwrap_or(0)
    }
}

pub trait __Indexed<T> {
    fn __at(&self, index: impl Int, access: &__Access<'_>) -> &T;

    #[inline(always)]
    fn __get(&self, index: impl Int, access: &__Access<'_>) -> T
    where
        T: Copy,
    {
        *self.__at(index, access)
    }
}

pub trait __IndexedMut<T> {
    fn __at_mut(&mut self, index: impl Int, access: &__Access<'_>) -> &mut T;

    #[inline(always)]
    fn __update(&mut self, index: impl Int, access: &__Access<'_>) -> &mut T {
        self.__at_mut(index, access)
    }

    #[inline(always)]
    fn __set(&mut self, index: impl Int, value: T, access: &__Access<'_>) {
        access.write(self.__at_mut(index, access), value);
    }
}

/// An array of cells or the like, whose elements are written through without changing the array.
pub trait __Handles<H>: __Indexed<H> {
    #[inline(always)]
    fn __update(&self, index: impl Int, access: &__Access<'_>) -> &H {
        self.__at(index, access)
    }
}

impl<T, const N: usize> __Handles<Cells<T>> for [Cells<T>; N] {}
impl<T, const N: usize> __Handles<Local<T>> for [Local<T>; N] {}
impl<T, const M: usize, const N: usize> __Handles<NdCells<T, M>> for [NdCells<T, M>; N] {}

pub trait __Loaded<T> {
    fn __at(&self, index: impl Int, access: &__Access<'_>) -> __Value<T>;

    #[inline(always)]
    fn __get(&self, index: impl Int, access: &__Access<'_>) -> T {
        self.__at(index, access).0
    }
}

pub trait __Stored<T: Copy>: __Loaded<T> + Copy {
    /// Stores `value`, of which only these bytes have changed.
    fn __write(self, index: usize, value: T, bytes: Range<usize>);
    fn __len(self) -> usize;

    #[inline(always)]
    fn __set(&self, index: impl Int, value: T, access: &__Access<'_>) {
        if let Some(index) = access.check(index, self.__len()).filter(|_| access.is_in_bounds()) {
            self.__write(index, value, 0..size_of::<T>());
        }
    }

    #[inline(always)]
    fn __update<'a>(&self, index: impl Int, access: &'a __Access<'a>) -> __Update<'a, T, Self> {
        __Update {
            cells: *self,
            index: access.check(index, self.__len()),
            value: self.__at(index, access).0,
            access,
        }
    }
}

/// An element that was read.
pub struct __Value<T>(pub(super) T);

/// An element that was read. The part of it that `access` writes is stored when this is dropped.
pub struct __Update<'a, T: Copy, C: __Stored<T>> {
    pub(super) cells: C,
    pub(super) index: Option<usize>,
    pub(super) value: T,
    pub(super) access: &'a __Access<'a>,
}

impl<T, const N: usize> __Indexed<T> for [T; N] {
    #[inline(always)]
    fn __at(&self, index: impl Int, access: &__Access<'_>) -> &T {
        const { assert!(N > 0, "an array in kernel code needs an element") };
        &self[access.element(index, N)]
    }
}

impl<T, const N: usize> __IndexedMut<T> for [T; N] {
    #[inline(always)]
    fn __at_mut(&mut self, index: impl Int, access: &__Access<'_>) -> &mut T {
        const { assert!(N > 0, "an array in kernel code needs an element") };
        &mut self[access.element(index, N)]
    }
}

impl<T: Real, W: Width> __Indexed<T> for VecN<T, W> {
    #[inline(always)]
    fn __at(&self, index: impl Int, access: &__Access<'_>) -> &T {
        &self[access.element(index, W::LANES)]
    }
}

impl<T: Real, W: Width> __IndexedMut<T> for VecN<T, W> {
    #[inline(always)]
    fn __at_mut(&mut self, index: impl Int, access: &__Access<'_>) -> &mut T {
        &mut self[access.element(index, W::LANES)]
    }
}

impl<T: Element> __Indexed<T> for [T] {
    #[inline(always)]
    fn __at(&self, index: impl Int, access: &__Access<'_>) -> &T {
        access.check(index, self.len()).map_or(zero(), |index| &self[index])
    }

    /// A choice between two values becomes a masked load, where one between two addresses is a gather.
    #[inline(always)]
    fn __get(&self, index: impl Int, access: &__Access<'_>) -> T {
        match access.check(index, self.len()) {
            // SAFETY: the index was checked.
            Some(index) => unsafe { *self.as_ptr().add(index) },
            None => T::zeroed(),
        }
    }
}

#[inline(always)]
pub(super) fn zero<'a, T: Element>() -> &'a T {
    #[repr(align(256))]
    struct Zeros([u8; 4096]);
    static ZEROS: Zeros = Zeros([0; 4096]);
    const {
        assert!(
            size_of::<T>() <= 4096 && align_of::<T>() <= 256,
            "a slice's element has at most 4,096 bytes"
        )
    };
    bytemuck::from_bytes(&ZEROS.0[..size_of::<T>()])
}

macro_rules! cells {
    ($($name:ident: $load:path, |$ptr:ident, $value:ident, $bytes:pat_param| $store:expr;)*) => {$(
        impl<T: Element> __Loaded<T> for $name<T> {
            #[inline(always)]
            fn __at(&self, index: impl Int, access: &__Access<'_>) -> __Value<T> {
                // SAFETY: the index was checked. Other threads only reach it as a cell or an atomic.
                __Value(self.place(index, access).map_or(T::zeroed(), |ptr| unsafe { $load(ptr) }))
            }
        }

        impl<T: Element> __Stored<T> for $name<T> {
            #[inline(always)]
            fn __write(self, index: usize, $value: T, $bytes: Range<usize>) {
                if index < self.len {
                    let $ptr = self.ptr.wrapping_add(index);
                    // SAFETY: as for the load.
                    unsafe { $store };
                }
            }

            #[inline(always)]
            fn __len(self) -> usize {
                self.len
            }
        }
    )*};
}

// One thread runs all of a work-group, so nothing races for local memory.
cells! {
    Cells: load_cell, |ptr, value, bytes| match bytes.len() == size_of::<T>() {
        true => store_cell(ptr, value),
        false => store_part_of_cell(ptr, value, bytes),
    };
    Local: std::ptr::read, |ptr, value, _| ptr.write(value);
}

impl<T: AtomicType> __Loaded<Atomic<T>> for Atomics<T> {
    #[inline(always)]
    fn __at(&self, index: impl Int, access: &__Access<'_>) -> __Value<Atomic<T>> {
        __Value(Atomic(self.place(index, access)))
    }
}

impl<T> Deref for __Value<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Copy, C: __Stored<T>> Deref for __Update<'_, T, C> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Copy, C: __Stored<T>> DerefMut for __Update<'_, T, C> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: Copy, C: __Stored<T>> Drop for __Update<'_, T, C> {
    #[inline(always)]
    fn drop(&mut self) {
        let (address, len) = self.access.written.get();
        if let Some(index) = self.index.filter(|_| len > 0) {
            let is_whole = len == size_of::<T>();
            let start = if is_whole { 0 } else { address - (&raw const self.value).addr() };
            self.cells.__write(index, self.value, start..start + len);
        }
    }
}
