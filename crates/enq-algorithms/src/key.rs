//! The numbers that can be sorted, and the unsigned integers that are in the same order.

use enq_kernel::prelude::*;

/// The direction of a sort. In both, equal keys keep their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// The least key first.
    #[default]
    Ascending,
    /// The greatest key first.
    Descending,
}

/// An integer of up to 64 bits, or an `f16`, `bf16`, `f32` or `f64`.
pub trait Key: Real + sealed::Key {}

pub(crate) mod sealed {
    use enq_kernel::Int;

    pub trait Key {
        /// The unsigned integer of the same size.
        type Bits: Int + Ord;
        const IS_SIGNED: bool;
        const IS_FLOAT: bool;
    }
}

macro_rules! keys {
    ($($is_signed:literal, $is_float:literal: $($ty:ty = $bits:ty),*;)*) => {$($(
        impl Key for $ty {}

        impl sealed::Key for $ty {
            type Bits = $bits;
            const IS_SIGNED: bool = $is_signed;
            const IS_FLOAT: bool = $is_float;
        }
    )*)*};
}

keys! {
    false, false: u8 = u8, u16 = u16, u32 = u32, u64 = u64, usize = u64;
    true, false: i8 = u8, i16 = u16, i32 = u32, i64 = u64, isize = u64;
    true, true: f16 = u16, bf16 = u16, f32 = u32, f64 = u64;
}

/// Turns a key's bits into a code, an unsigned integer whose ascending order is the one asked for.
#[derive(Clone, Copy, Default, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Coding {
    /// The bits that are inverted in every key.
    pub(crate) always: u64,
    /// The bits that are also inverted if the sign bit is set: a float's magnitude.
    pub(crate) if_negative: u64,
}

impl Coding {
    pub(crate) fn of<K: Key>(order: Order) -> Self {
        let sign = 1_u64 << (8 * size_of::<K>() - 1);
        let ascending = if K::IS_SIGNED { sign } else { 0 };
        Self {
            always: if order == Order::Ascending { ascending } else { !ascending },
            if_negative: if K::IS_FLOAT { sign - 1 } else { 0 },
        }
    }
}

#[device_fn]
fn invert_if_negative<B: Int>(coding: Coding, bits: B) -> B {
    bits ^ if bits > B::MAX >> 1 { coding.if_negative as B } else { B::ZERO }
}

#[device_fn]
pub(crate) fn encode<B: Int>(coding: Coding, bits: B) -> B {
    invert_if_negative(coding, bits) ^ coding.always as B
}

#[device_fn]
pub(crate) fn decode<B: Int>(coding: Coding, code: B) -> B {
    invert_if_negative(coding, code ^ coding.always as B)
}
