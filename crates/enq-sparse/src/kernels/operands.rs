//! How unchecked kernels reach their operands.

use enq_core::{Element, ScalarArg, Value, View};
use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

use crate::analysis::Offsets;
use crate::field::Field;
use crate::formulas::{INDEX, ZERO, entry, updated};

/// What a launch passes for the two parameters of a [`factor`].
pub(super) fn factor_arguments<T: Element>(
    scalar: ScalarArg<'_, T>,
) -> (Value<T>, Option<View<'_, T>>) {
    (Value(scalar.on_host().unwrap_or(T::zeroed())), scalar.on_device())
}

/// A scalar that is on the device if it has an address.
#[device_fn]
pub(super) fn factor<T: Field>(value: T, address: Ptr<T>) -> T {
    if ptr::is_null(address) { value } else { address[0] }
}

/// The entries of an operand.
///
/// A kernel takes several at once, in stages: [`locate`], [`stored`] and [`factors`], and [`value_of`]. No
/// stage uses what it loads, so all its loads are in flight together.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Entries<T> {
    pub(super) columns: Ptr<u32>,
    pub(super) places: Ptr<u32>,
    pub(super) values: Ptr<T>,
    pub(super) reading: u32,
    /// Whether it has no places.
    pub(super) is_direct: bool,
    /// Whether `columns` are really distances, of 16 bits.
    pub(super) is_narrow: bool,
}

/// The entries of the table at `indices`.
#[device_fn]
pub(super) fn entries<T: Field>(
    indices: Ptr<u32>,
    offsets: &Offsets,
    values: Ptr<T>,
    reading: u32,
    is_direct: bool,
) -> Entries<T> {
    let (columns, places) =
        (ptr::offset(indices, offsets.columns), ptr::offset(indices, offsets.places));
    Entries { columns, places, values, reading, is_direct, is_narrow: false }
}

/// Entries that lie a `step` apart, from `first` on.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Run<const N: usize> {
    first: u32,
    step: u32,
    pub(super) columns: [u32; N],
    /// That of a 0 if the entry does not exist, or if the operand has no places.
    pub(super) places: [u32; N],
    pub(super) exists: [bool; N],
}

/// A run of up to `count` entries before `end`.
#[device_fn]
pub(super) fn locate<T: Field, const N: usize>(
    a: &Entries<T>,
    count: u32,
    first: u32,
    step: u32,
    end: u32,
) -> Run<N> {
    let mut run = Run { first, step, columns: [0; N], places: [ZERO; N], exists: [false; N] };
    let (columns, places) =
        (ptr::offset(a.columns, first as i64), ptr::offset(a.places, first as i64));
    let narrow = ptr::offset(ptr::cast::<u32, i16>(a.columns), first as i64);
    #[unroll]
    for j in 0..N {
        let distance = j as u32 * step;
        run.exists[j] = ((j as u32) < count) & (first + distance < end);
        if run.exists[j] {
            run.columns[j] = if a.is_narrow { narrow[distance] as u32 } else { columns[distance] };
            if !a.is_direct {
                run.places[j] = places[distance];
            }
        }
    }
    run
}

/// The stored value at each place, or 0.
#[device_fn]
pub(super) fn stored<T: Field, const N: usize>(a: &Entries<T>, run: &Run<N>) -> [T; N] {
    let (mut values, first) = ([T::ZERO; N], ptr::offset(a.values, run.first as i64));
    #[unroll]
    for j in 0..N {
        if a.is_direct && run.exists[j] {
            values[j] = first[j as u32 * run.step];
        } else if !a.is_direct && run.places[j] < ZERO {
            values[j] = a.values[run.places[j] & INDEX];
        }
    }
    values
}

/// The element of a vector for each entry, or 0 where there is none.
#[device_fn]
pub(super) fn factors<T: Field, const N: usize>(x: Ptr<T>, step: i64, run: &Run<N>) -> [T; N] {
    let mut elements = [T::ZERO; N];
    #[unroll]
    for j in 0..N {
        if run.exists[j] {
            elements[j] = x[run.columns[j] as i32 as i64 * step];
        }
    }
    elements
}

/// The value of the entry at `place`, from what is [`stored`] there.
#[device_fn]
pub(super) fn value_of<T: Field>(a: &Entries<T>, stored: T, place: u32) -> T {
    if a.is_direct { stored } else { entry(stored, place, a.reading) }
}

/// `a·b + c`. A complex product is not fused.
#[device_fn]
pub(super) fn multiply_add<T: Field>(a: T, b: T, c: T) -> T {
    if T::IS_COMPLEX { a * b + c } else { a.mul_add(b, c) }
}

/// Gives an element of the output its new value. It is not read if `beta` is 0.
#[device_fn]
pub(super) fn update<T: Field>(element: Ptr<T>, alpha: T, sum: T, beta: T) {
    let old = if beta == T::ZERO { T::ZERO } else { element[0] };
    element[0] = updated(alpha, sum, beta, old);
}

/// The sum over the lanes whose numbers differ only in the bits `low..high`, which are at most 5.
#[device_fn]
pub(super) fn team_sum<T: Field>(g: Group, #[uniform] low: u32, #[uniform] high: u32, own: T) -> T {
    let mut sum = own;
    for bit in low..high {
        sum += g.shuffle_xor(sum, 1 << bit);
    }
    sum
}
