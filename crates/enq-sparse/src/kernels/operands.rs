//! How unchecked kernels reach their operands.

use enq_core::{Element, ScalarArg, Value, View};
use enq_kernel::prelude::*;
use enq_kit::kernel::{Ptr, ptr};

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

/// The value of the entry at `place`. If the operand is `DIRECT`, that is only an index.
#[device_fn]
pub(super) fn value_at<T: Field, const DIRECT: bool>(values: Ptr<T>, place: u32, reading: u32) -> T {
    if DIRECT {
        values[place]
    } else {
        entry(if place < ZERO { values[place & INDEX] } else { T::ZERO }, place, reading)
    }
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
