//! What `x[i]` becomes on the CPU. A bad index is a fault; the read gives zero, or an array's first
//! element, and the write goes nowhere, or there.
//!
//! The traits share their methods' names, so that rustc picks by the type of `x`.
#![expect(missing_docs, reason = "only generated code calls these")]

use std::ops::{Deref, DerefMut};

use enq_core::Element;

use super::memory::{load_cell, store_cell};
use super::{Atomic, AtomicType, Atomics, Cells, Local, Shared};
use crate::cpu::Faults;
use crate::types::ops::Real;
use crate::{Int, VecN, Width};

pub trait __Indexed<T> {
    fn __at(&self, index: impl Int, faults: &Faults) -> &T;
}

pub trait __IndexedMut<T> {
    fn __at_mut(&mut self, index: impl Int, faults: &Faults) -> &mut T;

    #[inline(always)]
    fn __update(&mut self, index: impl Int, faults: &Faults) -> &mut T {
        self.__at_mut(index, faults)
    }

    #[inline(always)]
    fn __set(&mut self, index: impl Int, value: T, faults: &Faults) {
        *self.__at_mut(index, faults) = value;
    }
}

pub trait __Loaded<T> {
    fn __at(&self, index: impl Int, faults: &Faults) -> __Value<T>;
}

pub trait __Stored<T: Copy>: __Loaded<T> + Copy {
    fn __write(self, index: usize, value: T);
    fn __len(self) -> usize;

    #[inline(always)]
    fn __set(&self, index: impl Int, value: T, faults: &Faults) {
        if let Some(index) = faults.check(index, self.__len()) {
            self.__write(index, value);
        }
    }

    #[inline(always)]
    fn __update(&self, index: impl Int, faults: &Faults) -> __Update<T, Self> {
        __Update {
            cells: *self,
            index: faults.check(index, self.__len()),
            value: self.__at(index, faults).0,
        }
    }
}

/// An element that was read.
pub struct __Value<T>(T);

/// An element that was read, and is written back when this is dropped.
pub struct __Update<T: Copy, C: __Stored<T>> {
    cells: C,
    index: Option<usize>,
    value: T,
}

impl<T, const N: usize> __Indexed<T> for [T; N] {
    #[inline(always)]
    fn __at(&self, index: impl Int, faults: &Faults) -> &T {
        const { assert!(N > 0, "an array in kernel code needs an element") };
        &self[faults.check(index, N).unwrap_or(0)]
    }
}

impl<T, const N: usize> __IndexedMut<T> for [T; N] {
    #[inline(always)]
    fn __at_mut(&mut self, index: impl Int, faults: &Faults) -> &mut T {
        const { assert!(N > 0, "an array in kernel code needs an element") };
        &mut self[faults.check(index, N).unwrap_or(0)]
    }
}

impl<T: Real, W: Width> __Indexed<T> for VecN<T, W> {
    #[inline(always)]
    fn __at(&self, index: impl Int, faults: &Faults) -> &T {
        &self[faults.check(index, W::LANES).unwrap_or(0)]
    }
}

impl<T: Real, W: Width> __IndexedMut<T> for VecN<T, W> {
    #[inline(always)]
    fn __at_mut(&mut self, index: impl Int, faults: &Faults) -> &mut T {
        &mut self[faults.check(index, W::LANES).unwrap_or(0)]
    }
}

impl<T: Element> __Indexed<T> for [T] {
    #[inline(always)]
    fn __at(&self, index: impl Int, faults: &Faults) -> &T {
        faults.check(index, self.len()).map_or(zero(), |index| &self[index])
    }
}

#[inline(always)]
fn zero<'a, T: Element>() -> &'a T {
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
    ($($name:ident: $load:path, $store:path;)*) => {$(
        impl<T: Element> __Loaded<T> for $name<T> {
            #[inline(always)]
            fn __at(&self, index: impl Int, faults: &Faults) -> __Value<T> {
                // SAFETY: the index was checked. Other threads only reach it as a cell or an atomic.
                __Value(self.place(index, faults).map_or(T::zeroed(), |ptr| unsafe { $load(ptr) }))
            }
        }

        impl<T: Element> __Stored<T> for $name<T> {
            #[inline(always)]
            fn __write(self, index: usize, value: T) {
                if index < self.len {
                    // SAFETY: as for the load.
                    unsafe { $store(self.ptr.add(index), value) };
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
    Cells: load_cell, store_cell;
    Local: std::ptr::read, std::ptr::write;
}

impl<T: AtomicType> __Loaded<Atomic<T>> for Atomics<T> {
    #[inline(always)]
    fn __at(&self, index: impl Int, faults: &Faults) -> __Value<Atomic<T>> {
        __Value(self.checked_atomic(index, faults))
    }
}

impl<T> Deref for __Value<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Copy, C: __Stored<T>> Deref for __Update<T, C> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Copy, C: __Stored<T>> DerefMut for __Update<T, C> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: Copy, C: __Stored<T>> Drop for __Update<T, C> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(index) = self.index {
            self.cells.__write(index, self.value);
        }
    }
}
