//! Where the matrices of a work-group lie in local memory, and how wide their copies can be.

use enq_core::bytemuck::NoUninit;
use enq_core::{Layout, MatrixShape};
use enq_kernel::KernelType;

/// The bytes of the widest access.
pub(super) const WIDE: usize = 16;
/// The bytes of all the banks of local memory.
const BANKS: usize = 128;

/// The distances between an operand's elements, in elements. Any may be negative, or 0 if it is only read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, KernelType)]
#[repr(C)]
pub struct Strides {
    /// From a row to the next.
    pub down: i64,
    /// From a column to the next.
    pub across: i64,
    /// From a matrix to the next.
    pub batch: i64,
}

// SAFETY: three numbers of one size.
unsafe impl NoUninit for Strides {}

/// The matrices that a tile is made for. A vector is a matrix of one column.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// The size of an element: 1, 2, 4, 8 or 16.
    pub element_bytes: usize,
    /// The rows of each matrix, from 1 to 1,024.
    pub rows: usize,
    /// The columns of each matrix, from 1 to 1,024.
    pub cols: usize,
    /// The matrices.
    pub count: usize,
    /// Where their elements are.
    pub strides: Strides,
    /// The address of the first element of the first. Only its alignment matters.
    pub address: usize,
}

impl Operand {
    /// The matrices of this shape that start at `address`.
    pub fn of_matrix(shape: MatrixShape, element_bytes: usize, address: usize) -> Self {
        let [ld, batch] = [shape.leading_dimension(), shape.batch_stride()].map(|n| n as i64);
        let (down, across) = if shape.layout() == Layout::ColMajor { (1, ld) } else { (ld, 1) };
        let (rows, cols, count) = (shape.rows(), shape.cols(), shape.batch_count());
        Self { element_bytes, rows, cols, count, strides: Strides { down, across, batch }, address }
    }

    /// For a column-major tile that the kernel works in, and neither loads nor stores.
    pub fn scratch(element_bytes: usize, rows: usize, cols: usize) -> Self {
        let strides = Strides { down: 1, across: rows as i64, batch: 0 };
        Self { element_bytes, rows, cols, count: 0, strides, address: 0 }
    }
}

/// How many work-items share a matrix, and what neighbours among them take. It only decides the padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    /// They take neighbouring rows.
    Rows(usize),
    /// They take neighbouring columns.
    Columns(usize),
    /// They take rows at one time and columns at another. This padding mostly rules out wide accesses.
    Both(usize),
}

/// The matrices of a work-group in local memory. They keep the layout that they have in the operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, KernelType)]
#[repr(C)]
pub struct Tile {
    /// The rows of each matrix.
    pub rows: u32,
    /// The columns of each matrix.
    pub cols: u32,
    /// The matrices of a work-group.
    pub slots: u32,
    /// Where it starts. This and the next two count elements.
    pub(super) offset: u32,
    /// The distance between lines, which are the columns of a column-major tile and else the rows.
    pub(super) line_pitch: u32,
    /// The distance between matrices.
    pub(super) slot_pitch: u32,
    pub(super) is_row_major: bool,
    /// Whether the operand has no gaps, so that its strides are not needed.
    pub(super) is_dense: bool,
    /// Whether it is copied [`WIDE`] bytes at a time.
    pub(super) is_wide: bool,
    /// Whether the elements of a line are neighbours in the operand.
    pub(super) has_dense_lines: bool,
}

// SAFETY: six numbers of four bytes, and four of one.
unsafe impl NoUninit for Tile {}

impl Tile {
    pub(super) const NONE: Self = Self {
        rows: 0,
        cols: 0,
        slots: 0,
        offset: 0,
        line_pitch: 0,
        slot_pitch: 0,
        is_row_major: false,
        is_dense: false,
        is_wide: false,
        has_dense_lines: false,
    };

    /// The tile that starts at the byte `start`, and its bytes. No device has room for that of a bad operand.
    pub(super) fn new(
        operand: &Operand,
        lanes: Lanes,
        slots: u32,
        group_size: u32,
        start: usize,
    ) -> (Self, usize) {
        let Operand { element_bytes, rows, cols, count, strides, address } = *operand;
        let has_size = [rows, cols].iter().all(|size| (1..=1024).contains(size));
        if !has_size || !WIDE.is_multiple_of(element_bytes) {
            return (Self::NONE, usize::MAX);
        }
        let is_row_major =
            cols > 1 && (rows == 1 || strides.across.unsigned_abs() < strides.down.unsigned_abs());
        let (len, lines, step, line_stride) = match is_row_major {
            true => (cols, rows, strides.across, strides.down),
            false => (rows, cols, strides.down, strides.across),
        };
        let (size, piece) = (len * lines, WIDE / element_bytes);
        let (line_pitch, slot_pitch) = pitches(lanes, is_row_major, [len, lines], element_bytes);

        let has_dense_lines = len == 1 || step == 1;
        let is_packed = has_dense_lines && (lines == 1 || line_stride == len as i64);
        let is_dense = is_packed && (count == 1 || strides.batch == size as i64);
        let is_whole = |elements: usize| elements.is_multiple_of(piece);
        let has_whole_lines =
            has_dense_lines && is_whole(len) && is_whole(line_stride.unsigned_abs() as usize);
        let has_whole_matrices = (has_whole_lines || is_packed && is_whole(size))
            && (count == 1 || is_whole(strides.batch.unsigned_abs() as usize));
        let has_whole_groups =
            is_dense && is_whole(slots as usize * size) && is_whole(count % piece * size);
        let has_whole_pads =
            is_whole(line_pitch - len) && is_whole(slot_pitch - lines * line_pitch);
        let has_whole_units = has_whole_matrices || has_whole_groups && slot_pitch == size;
        let is_wide = address.is_multiple_of(WIDE) && has_whole_pads && has_whole_units;

        // Every work-item takes part in the last turn of a load, which may therefore pass the last slot.
        let turn = group_size as usize * if is_wide { piece } else { 1 };
        let copied = (slots as usize * size).next_multiple_of(turn);
        let end = copied / size * slot_pitch + (copied % size).div_ceil(len) * line_pitch;
        let [rows, cols, offset, line_pitch, slot_pitch] =
            [rows, cols, start / element_bytes, line_pitch, slot_pitch].map(|n| n as u32);
        let tile = Self {
            rows,
            cols,
            slots,
            offset,
            line_pitch,
            slot_pitch,
            is_row_major,
            is_dense,
            is_wide,
            has_dense_lines,
        };
        (tile, (end * element_bytes).next_multiple_of(WIDE))
    }
}

/// The distances between `lines` of `len` elements, and between matrices, at which work-items use different banks.
fn pitches(
    lanes: Lanes,
    is_row_major: bool,
    [len, lines]: [usize; 2],
    element_bytes: usize,
) -> (usize, usize) {
    let (Lanes::Rows(team) | Lanes::Columns(team) | Lanes::Both(team)) = lanes;
    let (team, piece) = (team.clamp(1, BANKS).next_power_of_two(), WIDE / element_bytes);
    let crosses_lines = team > 1 && lines > 1;
    // The width is the number of elements in the banks that one team uses at once.
    let (line_pitch, width) = match lanes {
        Lanes::Both(_) => (len | usize::from(crosses_lines), team),
        // Padding comes in whole pieces. Sizes that are not whole pieces spread over the banks by themselves.
        _ if !(len * lines).is_multiple_of(piece) => return (len, len * lines),
        Lanes::Rows(_) | Lanes::Columns(_) => {
            let pads_lines = crosses_lines
                && matches!(lanes, Lanes::Rows(_)) == is_row_major
                && len.is_multiple_of(piece);
            if pads_lines {
                (odd_multiple(len, piece), team * piece)
            } else {
                (len, team.max(piece))
            }
        }
    };
    let size = lines * line_pitch;
    (line_pitch, if width * element_bytes < BANKS { odd_multiple(size, width) } else { size })
}

/// The least odd multiple of `unit` that is at least `least`.
fn odd_multiple(least: usize, unit: usize) -> usize {
    (least.div_ceil(unit) | 1) * unit
}
