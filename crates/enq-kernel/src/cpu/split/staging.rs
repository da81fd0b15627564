//! Stores to `Cells` that wait for the end of their region.
//!
//! A cell is stored atomically, so that a race is harmless, and a loop with an atomic store does not
//! vectorise. So the region writes each work-item's index and value to arrays, and they are stored after it.

use std::ops::Range;

use enq_core::Element;

use super::{PerItem, Turn};
use crate::Cells;
use crate::cpu::groups::NoRoom;
use crate::lang::indexing::{__Access, __Loaded, __Stored, __Value};

/// The index of a work-item that has stored nothing.
const NOTHING: usize = usize::MAX;
/// So many work-items are looked at together, and mostly store to neighbouring cells.
const RUN: usize = 16;

pub struct Staging<T> {
    indices: PerItem<usize>,
    values: PerItem<T>,
    /// The work-items, rounded up to whole runs.
    len: usize,
}

/// What a work-item has in place of the `Cells`, in a region that stores at most once to them.
#[derive(Clone, Copy)]
pub struct Staged<T> {
    cells: Cells<T>,
    /// Where the index and the value go. Without it, they are stored at once.
    slot: Option<(*mut usize, *mut T)>,
}

impl<T> Staging<T> {
    #[inline(always)]
    pub(super) fn new(len: usize) -> Result<Self, NoRoom> {
        let len = len.next_multiple_of(RUN);
        let own = Self { indices: PerItem::new(len)?, values: PerItem::new(len)?, len };
        // SAFETY: it has so many elements. These bytes make `NOTHING`.
        unsafe { own.indices.element(0).write_bytes(u8::MAX, len) };
        Ok(own)
    }
}

impl<T: Element> Staging<T> {
    /// A large element gains nothing from waiting.
    const IS_SMALL: bool = size_of::<T>() <= 16;

    /// `may_wait` says that the region has nothing that orders memory.
    #[inline(always)]
    pub unsafe fn stage(&self, turn: &Turn, cells: Cells<T>, may_wait: bool) -> Staged<T> {
        let slot = (self.indices.element(turn.index()), self.values.element(turn.index()));
        Staged { cells, slot: (may_wait && Self::IS_SMALL).then_some(slot) }
    }

    #[inline(always)]
    pub unsafe fn store(&self, cells: Cells<T>, may_wait: bool) {
        let mut start = if may_wait && Self::IS_SMALL { 0 } else { self.len };
        while start < self.len {
            // SAFETY: the arrays hold whole runs, and every index has a value.
            let indices = unsafe { &mut *self.indices.element(start).cast::<[usize; RUN]>() };
            let (first, values) = (indices[0], self.values.element(start));
            let (mut gaps, mut all) = (0, NOTHING);
            for (lane, index) in indices.iter().enumerate() {
                gaps |= index ^ first.wrapping_add(lane);
                all &= index;
            }
            // SAFETY: `Staged` has written a value beside each index that it has checked.
            unsafe {
                if gaps == 0 && first != NOTHING {
                    let run = Cells { ptr: cells.ptr.add(first), len: RUN };
                    for lane in 0..RUN {
                        run.__write(lane, *values.add(lane), 0..size_of::<T>());
                    }
                } else if all != NOTHING {
                    for (lane, &index) in indices.iter().enumerate().filter(|own| *own.1 != NOTHING)
                    {
                        cells.__write(index, *values.add(lane), 0..size_of::<T>());
                    }
                }
            }
            *indices = [NOTHING; RUN];
            start += RUN;
        }
    }
}

impl<T: Element> __Loaded<T> for Staged<T> {
    #[inline(always)]
    fn __at(&self, index: impl crate::Int, access: &__Access<'_>) -> __Value<T> {
        self.cells.__at(index, access)
    }
}

impl<T: Element> __Stored<T> for Staged<T> {
    #[inline(always)]
    fn __write(self, index: usize, value: T, bytes: Range<usize>) {
        match self.slot {
            // SAFETY: the slot is this work-item's, and the region does not outlive it.
            Some(slot) if index < self.cells.len => unsafe { (*slot.0, *slot.1) = (index, value) },
            _ => self.cells.__write(index, value, bytes),
        }
    }

    #[inline(always)]
    fn __len(self) -> usize {
        self.cells.len
    }
}

impl<T> crate::__private::Length for Staged<T> {
    #[inline(always)]
    fn length(&self) -> usize {
        self.cells.len
    }
}
