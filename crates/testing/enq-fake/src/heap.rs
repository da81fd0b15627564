//! An allocator that counts. A test installs it with `#[global_allocator]`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

/// The system's allocator, counted.
#[derive(Default)]
pub struct Counting {
    live_bytes: AtomicUsize,
}

impl Counting {
    /// One for a `static`.
    pub const fn new() -> Self {
        Self { live_bytes: AtomicUsize::new(0) }
    }

    /// The bytes that the whole process holds, with the memory of fake devices.
    pub fn live_bytes(&self) -> usize {
        self.live_bytes.load(Ordering::Relaxed)
    }

    /// How often this thread allocates during `code`, outside the calls of a fake driver.
    pub fn allocations_in(&self, code: impl FnOnce()) -> u64 {
        let before = ALLOCATIONS.get();
        code();
        ALLOCATIONS.get() - before
    }
}

pub(crate) fn uncounted<R>(code: impl FnOnce() -> R) -> R {
    let before = ALLOCATIONS.get();
    let result = code();
    ALLOCATIONS.set(before);
    result
}

// SAFETY: it is the system's allocator. The trait's other methods go through these two.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let ptr = unsafe { System.alloc(layout) };
        if !ptr.is_null() {
            ALLOCATIONS.set(ALLOCATIONS.get() + 1);
            self.live_bytes.fetch_add(layout.size(), Ordering::Relaxed);
        }
        ptr
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        self.live_bytes.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(ptr, layout) };
    }
}
