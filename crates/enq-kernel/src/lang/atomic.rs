//! Atomic operations and fences.

use std::any::Any;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::cpu::Faults;
use crate::ir::{self, Constant, Expr, Ty};
use crate::types::ops::{Bits, Comparable, Int, Number, Real};
use crate::types::{handle_type, kernel_type, owned};

/// What an atomic operation orders, as in Rust. Where Rust would panic, as for a `Release` load, it
/// is `SeqCst`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[non_exhaustive]
pub enum MemoryOrder {
    /// Nothing but the element itself.
    Relaxed,
    /// Later accesses stay after it.
    Acquire,
    /// Earlier accesses stay before it.
    Release,
    /// Both.
    AcqRel,
    /// Both, and all such operations fall into one order.
    SeqCst,
}

/// The work-items among which an operation is atomic, and orders memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[non_exhaustive]
pub enum MemoryScope {
    /// Those of the work-group: the default for local memory.
    WorkGroup,
    /// Those of the device: the default for buffers.
    Device,
    /// Those of every device, and the host.
    System,
}

macro_rules! enums {
    ($($name:ident::$zero:ident)*) => {$(
        kernel_type!([] $name = Ty::Int { bits: 32, signed: false }, Self::$zero, |value| Constant::Bits(*value as u64));

        impl Comparable for $name {
            fn equal(a: Self, b: Self) -> bool {
                a == b
            }
        }
    )*};
}

enums!(MemoryOrder::Relaxed MemoryScope::WorkGroup);

impl MemoryOrder {
    #[inline(always)]
    fn of_update(self) -> Ordering {
        match self {
            Self::Relaxed => Ordering::Relaxed,
            Self::Acquire => Ordering::Acquire,
            Self::Release => Ordering::Release,
            Self::AcqRel => Ordering::AcqRel,
            Self::SeqCst => Ordering::SeqCst,
        }
    }

    /// For a load or a store, whose own direction is `allowed`.
    #[inline(always)]
    fn of_access(self, allowed: Self) -> Ordering {
        if self == Self::Relaxed || self == allowed { self.of_update() } else { Ordering::SeqCst }
    }
}

/// Orders this work-item's accesses before and after it, for those in `scope`.
#[inline(always)]
pub fn fence(order: MemoryOrder, _scope: MemoryScope) {
    if order != MemoryOrder::Relaxed {
        std::sync::atomic::fence(order.of_update());
    }
}

/// Kernel code calls [`fence()`] as it does a device function: through a type of the same name.
#[doc(hidden)]
#[derive(Debug)]
#[expect(non_camel_case_types, reason = "it is imported with the function")]
pub struct fence {}

#[doc(hidden)]
impl fence {
    /// It may be called by any work-item alone.
    pub const RECURSION_IS_NOT_ALLOWED_IN_KERNEL_CODE: u8 = u8::MAX;
    pub const __EFFECTS: u8 = crate::cpu::split::HAS_ATOMICS;

    #[inline(always)]
    pub fn __with(_: &Faults) -> Self {
        Self {}
    }

    /// Generated code takes the first part of what a device function returns.
    #[inline(always)]
    pub fn __enq_run(self, order: MemoryOrder, scope: MemoryScope) -> ((),) {
        fence(order, scope);
        ((),)
    }

    pub fn __call(
        function: impl Fn(MemoryOrder, MemoryScope) + 'static,
        order: Expr<MemoryOrder>,
        scope: Expr<MemoryScope>,
    ) -> Expr<()> {
        ir::confirm_callee("fence", function.type_id(), fence.type_id());
        ir::op(ir::Op::Fence, &[order.id(), scope.id()])
    }
}

/// The numbers of 32 and 64 bits.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no atomic operations",
    note = "integers and floats of 32 and 64 bits have"
)]
pub trait AtomicType: Real {}

impl AtomicType for i32 {}
impl AtomicType for u32 {}
impl AtomicType for i64 {}
impl AtomicType for u64 {}
impl AtomicType for isize {}
impl AtomicType for usize {}
impl AtomicType for f32 {}
impl AtomicType for f64 {}

/// One element of [`Atomics`](super::Atomics), or what `atomic(i)` gives for cells and local memory.
/// Each operation that writes returns the value from before.
#[derive(Clone, Copy, Debug)]
pub struct Atomic<T>(
    /// `None` after a bad index: then it reads as zero, and writes are dropped.
    pub(super) Option<*mut T>,
);

handle_type!([T: AtomicType] Atomic<T> = Ty::Atomic(T::ty().into()););
owned!([T: AtomicType] Atomic<T> = Self(None));

/// Evaluates `$body` with `$atomic` as the element's atomic integer and `$word` as its type.
macro_rules! on_word {
    ($this:expr, |$atomic:ident| $body:expr) => {
        match $this.0 {
            None => T::ZERO,
            Some(ptr) if size_of::<T>() == 4 => {
                // SAFETY: the element is valid and aligned to its size, and any access that races
                // with this one is atomic and as wide.
                let $atomic = unsafe { AtomicU32::from_ptr(ptr.cast()) };
                bytemuck::cast::<u32, T>($body)
            }
            Some(ptr) => {
                // SAFETY: as above.
                let $atomic = unsafe { AtomicU64::from_ptr(ptr.cast()) };
                bytemuck::cast::<u64, T>($body)
            }
        }
    };
}

impl<T: AtomicType> Atomic<T> {
    /// The same element, for operations among the work-items of `scope`.
    #[inline(always)]
    #[must_use]
    pub fn scoped(self, _scope: MemoryScope) -> Self {
        self
    }

    /// Reads it. A loop that waits for another work-item must read with this.
    #[inline(always)]
    pub fn load(self, order: MemoryOrder) -> T {
        on_word!(self, |atomic| atomic.load(order.of_access(MemoryOrder::Acquire)))
    }

    /// Writes it.
    #[inline(always)]
    pub fn store(self, value: T, order: MemoryOrder) {
        on_word!(self, |atomic| {
            atomic.store(bytemuck::cast(value), order.of_access(MemoryOrder::Release));
            0
        });
    }

    /// Replaces it.
    #[inline(always)]
    pub fn swap(self, value: T, order: MemoryOrder) -> T {
        on_word!(self, |atomic| atomic.swap(bytemuck::cast(value), order.of_update()))
    }

    /// Replaces it if it has the bits of `expected`. So it was replaced if those are returned.
    #[inline(always)]
    pub fn compare_and_swap(self, expected: T, value: T, order: MemoryOrder) -> T {
        let failure = order.of_access(MemoryOrder::Acquire);
        on_word!(self, |atomic| {
            let outcome = atomic.compare_exchange(
                bytemuck::cast(expected),
                bytemuck::cast(value),
                order.of_update(),
                failure,
            );
            outcome.unwrap_or_else(|found| found)
        })
    }

    #[inline(always)]
    fn update(self, value: T, order: MemoryOrder, combine: impl Fn(T, T) -> T) -> T {
        on_word!(self, |atomic| {
            let next = |old| Some(bytemuck::cast(combine(bytemuck::cast(old), value)));
            atomic
                .fetch_update(order.of_update(), Ordering::Relaxed, next)
                .unwrap_or_else(|old| old)
        })
    }
}

macro_rules! updates {
    ($bound:ident: $($(#[$doc:meta])* $name:ident $combine:path;)*) => {
        impl<T: AtomicType + $bound> Atomic<T> {$(
            $(#[$doc])*
            #[inline(always)]
            pub fn $name(self, value: T, order: MemoryOrder) -> T {
                self.update(value, order, $combine)
            }
        )*}
    };
}

updates! { Real:
    /// Adds to it. The rounding of a float's sum depends on the order in which work-items arrive.
    fetch_add Number::add;
    /// Subtracts from it.
    fetch_sub Number::sub;
    /// Keeps the lesser.
    fetch_min Real::min;
    /// Keeps the greater.
    fetch_max Real::max;
}

updates! { Int:
    /// Keeps the bits that both have.
    fetch_and Bits::and;
    /// Keeps the bits that either has.
    fetch_or Bits::or;
    /// Keeps the bits that only one has.
    fetch_xor Bits::xor;
}
