//! Memory that any work-item may write.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::Location;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use enq_core::Element;

use super::indexing::__Access;
use super::{Atomic, AtomicType};
use crate::KernelType;
use crate::cpu::Faults;
use crate::ir::{Memory, Ty};
use crate::types::{handle_type, owned};

/// What `atomic(i)` works on.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no atomic elements",
    note = "`Cells`, `Local` and `Atomics` of integers and floats of 32 and 64 bits have"
)]
#[doc(hidden)]
pub trait Shared {
    type Element;
    fn checked_atomic(
        self,
        index: impl crate::Int,
        site: &'static Location<'static>,
        faults: &Faults,
    ) -> Atomic<Self::Element>;
}

macro_rules! slices {
    ($($(#[$doc:meta])* $name:ident = $memory:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<T> {
            /// Valid for `len` elements while the kernel runs, and only kernel code has one.
            pub(crate) ptr: *mut T,
            pub(crate) len: usize,
        }

        handle_type!([T: KernelType] $name<T> = Ty::Slice(T::ty().into(), Memory::$memory););
        owned!([T: KernelType] $name<T> = Self { ptr: std::ptr::null_mut(), len: 0 });

        impl<T> $name<T> {
            /// The number of elements.
            #[inline(always)]
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether it has no elements.
            #[inline(always)]
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }

            /// One element, for atomic operations.
            pub fn atomic(self, index: impl crate::Int) -> Atomic<T>
            where
                T: AtomicType,
            {
                self.checked_atomic(index, Location::caller(), &Faults::default())
            }

            #[inline(always)]
            pub(crate) fn place(self, index: impl crate::Int, access: &__Access<'_>) -> Option<*mut T> {
                access.check(index, self.len).map(|index| self.ptr.wrapping_add(index))
            }
        }

        impl<T: AtomicType> Shared for $name<T> {
            type Element = T;

            #[inline(always)]
            fn checked_atomic(self, index: impl crate::Int, site: &'static Location<'static>, faults: &Faults) -> Atomic<T> {
                Atomic(self.place(index, &__Access::new(faults, site)))
            }
        }
    )*};
}

slices! {
    /// A buffer that any work-item may read with `x[i]` and write with `x[i] = value`. The launcher
    /// takes `&mut` of a buffer or a view.
    ///
    /// A race gives unspecified values, never undefined behaviour. Work-items may write different parts of
    /// one element at once. Where each work-item writes one element, `&mut T` is faster.
    Cells = Global;
    /// A work-group's own memory, used as [`Cells`] are. It starts as zeros.
    ///
    /// As a kernel's parameter it is sized at launch: the launcher takes its length.
    /// [`Group::local`](super::Group::local) gives one of a fixed length.
    Local = Local;
    /// A buffer whose `x[i]` is an [`Atomic`]. The launcher takes `&mut` of a buffer or a view.
    Atomics = Atomic;
}

/// Calls `$word!` with the atomic integer that is as wide as `$ty` is aligned, up to 8 bytes.
macro_rules! by_alignment {
    ($ty:ty, $word:ident) => {
        match align_of::<$ty>() {
            1 => $word!(AtomicU8, u8),
            2 => $word!(AtomicU16, u16),
            4 => $word!(AtomicU32, u32),
            _ => $word!(AtomicU64, u64),
        }
    };
}

/// # Safety
/// - `ptr` is valid, and every access that may race with this one is a cell's of the same type.
#[inline(always)]
pub(super) unsafe fn load_cell<T: Element>(ptr: *mut T) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    macro_rules! words {
        ($atomic:ty, $word:ty) => {
            for i in 0..size_of::<T>() / size_of::<$word>() {
                // SAFETY: the caller's promise; `T` is a whole number of aligned words.
                unsafe {
                    value
                        .as_mut_ptr()
                        .cast::<$word>()
                        .add(i)
                        .write(<$atomic>::from_ptr(ptr.cast::<$word>().add(i)).load(Relaxed))
                };
            }
        };
    }
    by_alignment!(T, words);
    // SAFETY: every byte was written, and any bytes are a `T`.
    unsafe { value.assume_init() }
}

/// # Safety
/// - As for [`load_cell`].
#[inline(always)]
pub(super) unsafe fn store_cell<T: Element>(ptr: *mut T, value: T) {
    macro_rules! words {
        ($atomic:ty, $word:ty) => {
            for i in 0..size_of::<T>() / size_of::<$word>() {
                // SAFETY: the caller's promise; `T` is a whole number of aligned words, and no padding.
                unsafe { <$atomic>::from_ptr(ptr.cast::<$word>().add(i)).store((&raw const value).cast::<$word>().add(i).read(), Relaxed) };
            }
        };
    }
    by_alignment!(T, words);
}

/// Stores these bytes of `value`, and leaves the others, which another work-item may be writing.
///
/// # Safety
/// - As for [`load_cell`].
#[inline(always)]
pub(super) unsafe fn store_part_of_cell<T: Element>(ptr: *mut T, value: T, bytes: Range<usize>) {
    macro_rules! words {
        ($atomic:ty, $word:ty) => {{
            const WIDTH: usize = size_of::<$word>();
            for i in bytes.start / WIDTH..bytes.end.min(size_of::<T>()).div_ceil(WIDTH) {
                let is_own =
                    |byte: usize| if bytes.contains(&(i * WIDTH + byte)) { u8::MAX } else { 0 };
                let mask = <$word>::from_ne_bytes(std::array::from_fn(is_own));
                // SAFETY: as in `store_cell`.
                let (word, new) = unsafe {
                    (
                        <$atomic>::from_ptr(ptr.cast::<$word>().add(i)),
                        (&raw const value).cast::<$word>().add(i).read(),
                    )
                };
                // Rust does not allow a narrower access to race with one of the whole word.
                if mask == <$word>::MAX {
                    word.store(new, Relaxed);
                } else {
                    let _ =
                        word.fetch_update(Relaxed, Relaxed, |old| Some(old & !mask | new & mask));
                }
            }
        }};
    }
    by_alignment!(T, words);
}
