//! The memory of a split kernel: its variables that outlive a region, and its local arrays.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

use enq_core::Element;

use super::Turn;
use crate::cpu::groups::NoRoom;
use crate::{KernelType, Local};

/// Arrays start on a cache line, so that no vector straddles two.
const CACHE_LINE: usize = 64;

/// One allocation. Where it is made and freed inline, the compiler knows that no other pointer leads
/// into it, and vectorises without checks for overlap.
struct Block {
    start: *mut u8,
    layout: Layout,
}

impl Block {
    #[inline(always)]
    fn layout<T>(len: usize) -> Result<Layout, NoRoom> {
        let bytes = size_of::<T>().saturating_mul(len);
        Layout::from_size_align(bytes.max(1), align_of::<T>().max(CACHE_LINE))
            .or(Err(NoRoom(bytes)))
    }

    #[inline(always)]
    fn new(layout: Layout) -> Result<Self, NoRoom> {
        // SAFETY: no layout here has the size 0.
        let start = unsafe { alloc(layout) };
        if start.is_null() { Err(NoRoom(layout.size())) } else { Ok(Self { start, layout }) }
    }
}

impl Drop for Block {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.start, self.layout) };
    }
}

/// A variable that lives across a barrier, with an element for each work-item.
pub struct PerItem<T>(Block, PhantomData<*mut T>);

/// Room for a region's copy of a small variable, which the compiler can then keep in registers.
#[repr(align(64))]
pub struct WorkingCopy(MaybeUninit<[u8; 64]>);

impl WorkingCopy {
    pub const NEW: Self = Self(MaybeUninit::uninit());
}

impl<T> PerItem<T> {
    /// A larger variable is used where it lies.
    const IS_COPIED: bool =
        size_of::<T>() <= size_of::<WorkingCopy>() && align_of::<T>() <= align_of::<WorkingCopy>();

    #[inline(always)]
    pub(super) fn new(len: usize) -> Result<Self, NoRoom> {
        Ok(Self(Block::new(Block::layout::<T>(len)?)?, PhantomData))
    }

    #[inline(always)]
    pub(super) fn element(&self, index: usize) -> *mut T {
        self.0.start.cast::<T>().wrapping_add(index)
    }
}

// Values are moved through pointers here. Unoptimised code would keep each `T` on the stack.
impl<T: Copy> PerItem<T> {
    #[inline(always)]
    pub unsafe fn set(&self, turn: &Turn, value: &T) {
        // SAFETY: each work-item has an element, and `value` is a variable of its region.
        unsafe { self.element(turn.index()).copy_from_nonoverlapping(value, 1) };
    }

    /// The work-item's variable. A change lasts only if it is then given to [`close`](Self::close).
    #[inline(always)]
    pub unsafe fn open<'a>(&'a self, turn: &Turn, copy: &'a mut WorkingCopy) -> &'a mut T {
        let (element, copy) = (self.element(turn.index()), copy.0.as_mut_ptr().cast::<T>());
        // SAFETY: the element was set, and has no other reference. The copy is made only if it fits.
        unsafe {
            if Self::IS_COPIED {
                copy.copy_from_nonoverlapping(element, 1);
                &mut *copy
            } else {
                &mut *element
            }
        }
    }

    #[inline(always)]
    pub unsafe fn close(&self, turn: &Turn, opened: &T) {
        if Self::IS_COPIED {
            // SAFETY: the caller's promise, and `opened` is the copy.
            unsafe { self.set(turn, opened) };
        }
    }
}

/// What the work-items pass to a collective, or to a function that is split too.
#[derive(Clone, Copy)]
pub enum Argument<'a, T> {
    Common(T),
    Each(&'a PerItem<T>),
}

impl<T: Copy> Argument<'_, T> {
    /// # Safety
    /// - The work-item with this index has set its value.
    #[inline(always)]
    pub(super) unsafe fn at(&self, index: usize) -> T {
        match self {
            Self::Common(value) => *value,
            // SAFETY: the caller's promise.
            Self::Each(values) => unsafe { *values.element(index) },
        }
    }

    #[inline(always)]
    pub unsafe fn get(&self, turn: &Turn) -> T {
        // SAFETY: a work-item that has a turn has reached the call.
        unsafe { self.at(turn.index()) }
    }
}

/// An array that the kernel itself asks for with `g.local()`.
pub struct LocalArray<T, const N: usize>(PerItem<T>);

impl<T: KernelType + Element, const N: usize> LocalArray<T, N> {
    #[inline(always)]
    pub fn new() -> Result<Self, NoRoom> {
        const { assert!(align_of::<T>() <= 16, "local memory is aligned to at most 16 bytes") };
        PerItem::new(N).map(Self)
    }

    #[inline(always)]
    pub fn clear(&self) {
        // SAFETY: it has so many elements, and zeros are one.
        unsafe { self.0.element(0).write_bytes(0, N) };
    }

    /// The kernel has cleared it, and does not keep the result beyond its work-group.
    #[inline(always)]
    pub unsafe fn get(&self) -> Local<T> {
        Local { ptr: self.0.element(0), len: N }
    }
}

/// Gives back, when it is dropped, the arrays that were taken from the pool after it was made.
pub struct Mark<'a>(&'a Pool, usize);

impl Drop for Mark<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.taken.set(self.1);
    }
}

/// The arrays of the functions that a kernel calls. They are used as a stack, and kept between calls.
#[derive(Default)]
pub(super) struct Pool {
    blocks: RefCell<Vec<Block>>,
    /// How many blocks the running calls have.
    taken: Cell<usize>,
    failure: Cell<Option<NoRoom>>,
}

impl Pool {
    #[inline(always)]
    pub(super) fn mark(&self) -> Mark<'_> {
        Mark(self, self.taken.get())
    }

    /// An array that lasts as long as the latest [`Mark`]. If there is no room, the pool has failed.
    #[inline(always)]
    pub(super) fn take<T>(&self, len: usize) -> Option<ManuallyDrop<PerItem<T>>> {
        let block = Block::layout::<T>(len).and_then(|layout| self.next_block(layout));
        let block = block.inspect_err(|&failure| self.failure.set(Some(failure))).ok()?;
        Some(ManuallyDrop::new(PerItem(ManuallyDrop::into_inner(block), PhantomData)))
    }

    fn next_block(&self, layout: Layout) -> Result<ManuallyDrop<Block>, NoRoom> {
        let (mut blocks, index) = (self.blocks.borrow_mut(), self.taken.get());
        let fits = |own: Layout| own.size() >= layout.size() && own.align() >= layout.align();
        match blocks.get_mut(index) {
            Some(block) if fits(block.layout) => {}
            Some(block) => *block = Block::new(layout)?,
            None => blocks.push(Block::new(layout)?),
        }
        self.taken.set(index + 1);
        Ok(ManuallyDrop::new(Block { start: blocks[index].start, layout }))
    }

    #[inline(always)]
    pub(super) fn check(&self) -> Result<(), NoRoom> {
        self.failure.get().map_or(Ok(()), Err)
    }
}
