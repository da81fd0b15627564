//! Where the elements of an operand are.

use enq_kernel::device_fn;

use crate::step::Dims;

/// The least and the greatest `row − column` of some elements, as [`Modes::band`](crate::step::Modes::band) gives them.
pub(super) type Band = [i64; 2];

/// The offset of element `(i, j)` of matrix `item` from the operand's address.
#[device_fn]
pub(super) fn at(d: &Dims, i: i64, j: i64, item: i64) -> i64 {
    d.start + item * d.stride + i * d.down + j * d.across
}

/// The elements of all the matrices.
#[device_fn]
pub(super) fn element_count(d: &Dims) -> i64 {
    d.rows * d.cols * d.count
}

/// The row, the column and the matrix of an element, given its `index` in column-major order.
#[device_fn]
pub(super) fn position(d: &Dims, index: i64) -> (i64, i64, i64) {
    let column = index / d.rows;
    let item = column / d.cols;
    (index - column * d.rows, column - item * d.cols, item)
}

#[device_fn]
pub(super) fn is_in_band(band: Band, i: i64, j: i64) -> bool {
    i - j >= band[0] && i - j <= band[1]
}

/// Whether the band is all of matrices with no gaps, so that an element's index is its offset.
#[device_fn]
pub(super) fn is_packed(d: &Dims, band: Band) -> bool {
    let has_no_gaps =
        d.down == 1 && d.across == d.rows && (d.count == 1 || d.stride == d.rows * d.cols);
    has_no_gaps && band[0] == i64::MIN && band[1] == i64::MAX
}
