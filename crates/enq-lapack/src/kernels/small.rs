//! What the kernels for small matrices share. Their groups have a work-item for each row, and are one
//! sub-group on every GPU.

use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;

/// The largest order that those kernels take.
pub(super) const SMALL_ORDER: usize = 32;

/// A small factorization keeps what is left of each row at the start of an array, so that its loop over
/// the columns need not be unrolled, which would take seconds to compile. That loop has one copy for each
/// multiple of this many columns that may be left.
pub(super) const STAGE_COLUMNS: usize = 8;

/// A row of a small matrix, for a work-item's registers: the `len` elements from the offset `first` on,
/// which are `step` apart, and then `rest`.
#[device_fn]
pub(super) fn load_row<T: Number>(
    a: Ptr<T>,
    first: i64,
    step: i64,
    len: u32,
    rest: T,
) -> [T; SMALL_ORDER] {
    let (mut row, mut offset) = ([rest; SMALL_ORDER], first);
    #[unroll]
    for j in 0..SMALL_ORDER as u32 {
        if j < len {
            row[j] = a[offset];
        }
        offset += step;
    }
    row
}

/// The first row for which `condition` holds, counted from 1, or else 0.
#[device_fn]
pub(super) fn first_row_with(g: Group, condition: bool) -> i32 {
    let rows = g.ballot(condition);
    if rows == 0 { 0 } else { rows.trailing_zeros() as i32 + 1 }
}

/// The largest `value` of all rows. It has fewer instructions than `sub_group_reduce`, which must serve
/// a sub-group of any size.
#[device_fn]
pub(super) fn largest_of_rows<I: Int>(g: Group, value: I) -> I {
    let mut largest = value;
    #[unroll]
    for bit in 0..const { SMALL_ORDER.ilog2() } {
        largest = largest.max(g.shuffle_xor(largest, 1 << bit));
    }
    largest
}
