//! Device functions on a [`Ptr`]. None of them touches memory.

use enq_kernel::{KernelType, device_fn};

use super::Ptr;

/// The address `count` elements after `first`, or before it if `count` is negative.
#[device_fn]
pub fn offset<T: KernelType>(first: Ptr<T>, count: i64) -> Ptr<T> {
    Ptr::new(first.address + (count * const { size_of::<T>() as i64 }) as u64)
}

/// The same address, as that of a `U`.
#[device_fn]
pub fn cast<T: KernelType, U: KernelType>(ptr: Ptr<T>) -> Ptr<U> {
    Ptr::new(ptr.address)
}

/// Whether its address is 0, as when the launch passed `None` for it.
#[device_fn]
pub fn is_null<T: KernelType>(ptr: Ptr<T>) -> bool {
    ptr.address == 0
}
