//! How thin products load their operands.
//!
//! Their loops load at the end of one turn what the next turn uses. With the loads and their uses in one
//! block, ptxas saves registers by waiting for each load before it starts the next.

use enq_kernel::prelude::*;
use enq_kernel::{VecN, Width};
use enq_kit::kernel::{Ptr, ptr};

use super::{Product, line};

/// The `N` columns of `B` that the work-groups of one pass take.
#[device_fn]
pub(super) fn columns_of<T: KernelType, const N: usize>(p: &Product, pass: u32) -> [Ptr<T>; N] {
    let mut columns = [Ptr::<T>::new(0_u64); N];
    #[unroll]
    for j in 0..N {
        columns[j] = line::<T>(&p.b, pass * N as u32 + j as u32);
    }
    columns
}

/// The values numbered `first`, `first + every` and so on, of those that lie `step` apart from `start` on.
/// From the number `end` on they are zeros. All are loaded before any is used, so that the loads overlap.
#[device_fn]
pub(super) fn load<T: Number, const N: usize>(
    start: Ptr<T>,
    step: i64,
    first: u32,
    every: u32,
    end: u32,
) -> [T; N] {
    let (mut values, mut index) = ([T::ZERO; N], first as i64 * step);
    #[unroll]
    for i in 0..N {
        if first + i as u32 * every < end {
            values[i] = start[index];
        }
        index += every as i64 * step;
    }
    values
}

/// [`load`] for each of the `columns`, which it takes as arrays of `V`s.
#[device_fn]
pub(super) fn load_each<T: KernelType, V: Number, const COUNT: usize, const N: usize>(
    columns: [Ptr<T>; N],
    step: i64,
    first: u32,
    every: u32,
    end: u32,
) -> [[V; COUNT]; N] {
    let mut values = [[V::ZERO; COUNT]; N];
    #[unroll]
    for j in 0..N {
        values[j] = load::<V, COUNT>(ptr::cast::<T, V>(columns[j]), step, first, every, end);
    }
    values
}

/// One pack, element by element, for an operand that is misaligned, is strided or ends inside a pack. It
/// has the numbers from `first` on, which count as they do for [`load`].
#[device_fn]
pub(super) fn gather<T: Float, W: Width>(
    start: Ptr<T>,
    step: i64,
    first: u32,
    end: u32,
) -> VecN<T, W> {
    let (mut pack, mut index) = (VecN::<T, W>::splat(T::ZERO), first as i64 * step);
    #[unroll]
    for i in 0..const { W::LANES as u32 } {
        if first + i < end {
            pack[i] = start[index];
        }
        index += step;
    }
    pack
}
