//! Short names for the bounds of the algorithms. Each is implemented for every type that qualifies.

use enq_core::Element;
use enq_kernel::{AtomicType, DeviceFn, Int, KernelType, Reduction};

/// What a buffer can hold and a kernel can use: a number, a vector, an array of those, or a struct that
/// derives `KernelType` and `bytemuck::Pod`.
pub trait KernelElement: KernelType + Element {}

impl<T: KernelType + Element> KernelElement for T {}

/// An operation that combines two `T`s: `Sum`, `Product`, `Min`, `Max`, `BitAnd`, `BitOr`, `BitXor`, or a
/// function marked `#[reduction(identity = ..)]`.
pub trait Operation<T>: Reduction<T, Input = T, Output = T, Total: Element> {}

impl<T, R: Reduction<T, Input = T, Output = T, Total: Element>> Operation<T> for R {}

/// `name::function()`, for a `#[device_fn] fn name(T) -> U`.
pub trait Function<T, U>: DeviceFn<Signature = fn(T) -> U, OnCpu: Fn(T) -> U> {}

impl<T, U, F: DeviceFn<Signature = fn(T) -> U, OnCpu: Fn(T) -> U>> Function<T, U> for F {}

/// `name::function()`, for a `#[device_fn] fn name(A, B) -> U`.
pub trait BinaryFunction<A, B, U>:
    DeviceFn<Signature = fn(A, B) -> U, OnCpu: Fn(A, B) -> U>
{
}

impl<A, B, U, F> BinaryFunction<A, B, U> for F where
    F: DeviceFn<Signature = fn(A, B) -> U, OnCpu: Fn(A, B) -> U>
{
}

/// An integer of 32 or 64 bits.
pub trait Counter: Int + AtomicType {}

impl<C: Int + AtomicType> Counter for C {}
