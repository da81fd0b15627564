//! The arithmetic that host code and kernels share.
//!
//! An entry of a view has a *place*: the index of its stored value, with two flags above that. A
//! *reading* says what a call does to all stored values.

use enq_kernel::prelude::*;

use crate::field::Field;

/// The bits of a place that hold its index.
pub(crate) const INDEX: u32 = (1 << 30) - 1;
/// The flags of an entry that is stored on the other side of the diagonal.
pub(crate) const MIRRORED: u32 = 1 << 30;
/// The flags of an entry on the diagonal of a symmetric or Hermitian view.
pub(crate) const DIAGONAL: u32 = 2 << 30;
/// The place of a 0 that is not stored. All lesser places are of stored values.
pub(crate) const ZERO: u32 = 3 << 30;
/// The place of a 1 that is not stored.
pub(crate) const ONE: u32 = ZERO + 1;

/// In a reading: every entry is conjugated.
pub(crate) const CONJUGATE: u32 = 1;
/// In a reading: mirrored entries are conjugated, and those on the diagonal are taken as real.
pub(crate) const HERMITIAN: u32 = 2;

/// The value of the entry at `place`. If that has no stored value, `stored` is 0. It needs no branch.
#[device_fn]
pub(crate) fn entry<T: Field>(stored: T, place: u32, reading: u32) -> T {
    let (flags, is_hermitian) = (place & !INDEX, reading & HERMITIAN != 0);
    let conjugates = (reading & CONJUGATE != 0) != (is_hermitian & (flags == MIRRORED));
    let (re, im, zero) = (stored.re(), stored.im(), 0.0 as T::Part);
    let im = if conjugates { -im } else { im };
    let is_real = (flags == ZERO) | (is_hermitian & (flags == DIAGONAL));
    T::from_parts(if place == ONE { 1.0 as T::Part } else { re }, if is_real { zero } else { im })
}

/// [`entry`], which loads the stored value if there is one.
#[device_fn]
pub(crate) fn entry_at<T: Field>(values: &[T], place: u32, reading: u32) -> T {
    entry(if place < ZERO { values[place & INDEX] } else { T::ZERO }, place, reading)
}

/// Element `index` of a [`Gather`](crate::problem::Gather). The sum of one entry is that entry, even if it is −0.
#[device_fn]
pub(crate) fn gathered<T: Field>(
    starts: &[u32],
    places: &[u32],
    values: &[T],
    reading: u32,
    index: u32,
) -> T {
    let (first, end) =
        if starts.is_empty() { (index, index + 1) } else { (starts[index], starts[index + 1]) };
    let mut sum = entry_at(values, places[first], reading);
    for k in first + 1..end {
        sum += entry_at(values, places[k], reading);
    }
    sum
}

/// The index of `column` among the ascending `columns[first..end]`, or `end` if it is not there.
#[device_fn]
pub(crate) fn find(columns: &[u32], first: u32, end: u32, column: u32) -> u32 {
    let (mut low, mut high) = (first, end);
    while low < high {
        let middle = low + (high - low) / 2;
        if columns[middle] < column {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if low < end && columns[low] == column { low } else { end }
}

/// `x`, or its conjugate.
#[device_fn]
pub(crate) fn conjugate_if<T: Field>(conjugates: bool, x: T) -> T {
    if T::IS_COMPLEX && conjugates { x.conj() } else { x }
}

/// `factor·x`. With a factor of 0 it is 0, and with 1 it is `x`, whatever that is.
#[device_fn]
pub(crate) fn term<T: Field>(factor: T, x: T) -> T {
    if factor == T::ZERO {
        T::ZERO
    } else if T::IS_COMPLEX && factor == T::ONE {
        x
    } else {
        factor * x
    }
}

/// `alpha·sum + beta·old`, of [`term`]s.
#[device_fn]
pub(crate) fn updated<T: Field>(alpha: T, sum: T, beta: T, old: T) -> T {
    if beta == T::ZERO { term(alpha, sum) } else { term(alpha, sum) + term(beta, old) }
}

/// `x / divisor`. A complex divisor is scaled first, so that its square cannot overflow.
#[device_fn]
pub(crate) fn quotient<T: Field>(x: T, divisor: T) -> T {
    if !T::IS_COMPLEX {
        x / divisor
    } else if divisor == T::ONE {
        x
    } else {
        let size = divisor.re().abs().max(divisor.im().abs());
        x.unscale(size) / divisor.unscale(size)
    }
}
