//! How work-items share a tensor. Each keeps to one column of vectors, so its channels never
//! change, and their coefficients or sums stay in registers. Layouts differ only in numbers.

use bytemuck::NoUninit;
use enq_kernel::prelude::*;

use crate::bnorm::geometry::{Geometry, MOST_CHANNELS};

pub(super) const GROUP: usize = 256;
/// The vectors of a tensor that a work-item has in flight at once.
pub(super) const LOADS: usize = 4;
/// The most vectors across a work-group. Its partial sums grow with this.
const WIDEST: usize = 32;
/// With fewer rows, a table with a column for each position costs more than narrow loads do.
const FEWEST_ROWS: usize = 32;

/// The tensor as `[outer][blocks][rows][lanes]` vectors. Rows are numbered through `outer`, and
/// columns through `blocks`. A work-group covers `width` lanes of one slice of the rows.
#[derive(Clone, Copy, Debug, KernelType, NoUninit)]
#[repr(C)]
pub(super) struct Tiling {
    /// The vectors of one block of one outer index, and those of the other blocks.
    slab: u64,
    gap: u64,
    lanes: u32,
    /// The vectors of a row of all blocks.
    pub(super) across: u32,
    pub(super) width: u32,
    pub(super) height: u32,
    /// The work-groups across one block, and across all.
    block_tiles: u32,
    tiles: u32,
    pub(super) slices: u32,
    pub(super) all_rows: u32,
    /// They divide by `rows`.
    multiplier: u32,
    shift: u32,
    /// From this row on, only the first `ragged` of each `batch_block` are not padding.
    first_ragged: u32,
    ragged: u32,
    batch_block: u32,
    /// The columns of elements that are not padding.
    pub(super) real_columns: u32,
    /// Each `period` channels are repeated `copies` times across the columns.
    period: u32,
    pub(super) copies: u32,
}

impl Tiling {
    /// For vectors of `len` elements, if rows can be joined so that they hold whole ones.
    pub(super) fn wide(geometry: Geometry, len: usize) -> Option<Self> {
        let Geometry { outer, blocks, rows, lanes: period, .. } = geometry;
        let copies = (1..=len).find(|copies| copies * period % len == 0)?;
        if copies > 1 && geometry.is_padded() {
            return None;
        }
        if rows % copies == 0 {
            let joined = Geometry { rows: rows / copies, lanes: period * copies, ..geometry };
            return Some(Self::new(joined, len, period, copies));
        }
        let lanes = blocks * rows * period;
        let joined = Geometry { outer: 1, blocks: 1, rows: outer, lanes, ..geometry };
        let pays = lanes % len == 0 && outer >= FEWEST_ROWS && lanes <= MOST_CHANNELS;
        pays.then(|| Self::new(joined, len, period, rows))
    }

    /// With one slice. The lanes of `geometry` are `copies` rows of `period` channels, joined.
    pub(super) fn new(geometry: Geometry, len: usize, period: usize, copies: usize) -> Self {
        let Geometry { outer, blocks, rows, channels, batch_block, ragged, .. } = geometry;
        // The limits of a geometry keep all of these within 32 bits.
        let lanes = geometry.lanes / len;
        let (all_rows, block_tiles) = (outer * rows, lanes.div_ceil(WIDEST));
        let (width, shift) = (lanes.div_ceil(block_tiles), rows.next_power_of_two().ilog2());
        Self {
            slab: (rows * lanes) as u64,
            gap: ((blocks - 1) * rows * lanes) as u64,
            lanes: lanes as u32,
            across: (blocks * lanes) as u32,
            width: width as u32,
            height: (GROUP / width) as u32,
            block_tiles: block_tiles as u32,
            tiles: (blocks * block_tiles) as u32,
            slices: 1,
            all_rows: all_rows as u32,
            multiplier: ((((1 << shift) - rows as u64) << 32) / rows as u64 + 1) as u32,
            shift,
            first_ragged: if ragged < batch_block { (all_rows - rows) as u32 } else { u32::MAX },
            ragged: ragged as u32,
            batch_block: batch_block as u32,
            real_columns: (channels * copies) as u32,
            period: period as u32,
            copies: copies as u32,
        }
    }

    /// With about `groups` work-groups, unless there are too few rows for that many.
    pub(super) fn sliced(self, groups: u32) -> Self {
        let steps = self.all_rows.div_ceil(self.height * LOADS as u32);
        let rounds = steps.div_ceil((groups / self.tiles).max(1));
        Self { slices: steps.div_ceil(rounds), ..self }
    }

    pub(super) fn range(self) -> NdRange {
        NdRange::groups(self.slices as usize * self.tiles as usize, GROUP)
    }
}

/// A work-item's part: `LOADS` rows that lie `height` apart from `row` on, then again `step` later.
#[derive(Clone, Copy, Debug, KernelType)]
#[repr(C)]
pub(super) struct Place {
    /// The index of its vector in row 0.
    base: u64,
    /// `all_rows` or more if it has nothing to do.
    pub(super) row: u32,
    pub(super) step: u32,
    pub(super) column: u32,
    pub(super) slice: u32,
    /// The first column of its work-group, and how many that has.
    pub(super) left: u32,
    pub(super) columns: u32,
}

#[device_fn]
pub(super) fn place(t: Tiling, group: u32, item: u32) -> Place {
    let (slice, tile) = (group / t.tiles, group % t.tiles);
    let (block, first) = (tile / t.block_tiles, tile % t.block_tiles * t.width);
    let (down, across) = (item / t.width, item % t.width);
    let (columns, span) = (t.width.min(t.lanes - first), t.height * LOADS as u32);
    Place {
        base: block as u64 * t.slab + (first + across) as u64,
        row: if down < t.height && across < columns { slice * span + down } else { t.all_rows },
        step: t.slices * span,
        column: block * t.lanes + first + across,
        slice,
        left: block * t.lanes + first,
        columns,
    }
}

/// The index of the work-item's vector in `row`.
#[device_fn]
pub(super) fn index(t: Tiling, at: Place, row: u32) -> u64 {
    let outer = (row.mul_high(t.multiplier) + row) >> t.shift;
    at.base + row as u64 * t.lanes as u64 + outer as u64 * t.gap
}

#[device_fn]
pub(super) fn is_padding(t: Tiling, row: u32) -> bool {
    row >= t.first_ragged && row % t.batch_block >= t.ragged
}

/// The column of elements that holds a copy of a channel.
#[device_fn]
pub(super) fn column_of(t: Tiling, channel: u32, copy: u32) -> u32 {
    (channel / t.period * t.copies + copy) * t.period + channel % t.period
}

#[device_fn]
pub(super) fn channel_of(t: Tiling, column: u32) -> u32 {
    column / (t.period * t.copies) * t.period + column % t.period
}

#[cfg(test)]
mod tests {
    use enq_eltwise::TensorLayout;

    use super::*;

    /// The channel that the kernels see at each place; `None` for padding.
    fn seen(t: Tiling, len: usize, places: usize) -> Vec<Vec<Option<usize>>> {
        let mut seen = vec![Vec::new(); places];
        for item in 0..t.slices * t.tiles * GROUP as u32 {
            let at = place(t, item / GROUP as u32, item % GROUP as u32);
            let firsts = (at.row..t.all_rows).step_by(at.step as usize);
            let rows =
                firsts.flat_map(|first| (0..LOADS as u32).map(move |k| first + k * t.height));
            for row in rows.filter(|&row| row < t.all_rows) {
                for lane in 0..len {
                    let column = at.column * len as u32 + lane as u32;
                    let channel = channel_of(t, column);
                    assert!((0..t.copies).any(|copy| column_of(t, channel, copy) == column));
                    let is_real = column < t.real_columns && !is_padding(t, row);
                    seen[index(t, at, row) as usize * len + lane]
                        .push(is_real.then_some(channel as usize));
                }
            }
        }
        seen
    }

    #[test]
    fn work_items_visit_each_place_once_and_know_its_channel() {
        for dims in [[1, 1, 1], [33, 8, 7], [5, 3, 8], [3, 300, 2], [2, 2, 2200], [7, 18, 12]] {
            for tag in ["abx", "axb", "bax", "aBx2b", "aBx16b", "ABx4a16b", "Abx2a"] {
                let layout = TensorLayout::from_tag(&dims, tag).unwrap();
                let mut want = vec![vec![None]; layout.storage_len()];
                for i in 0..layout.len() {
                    let index = [i / dims[2] / dims[1], i / dims[2] % dims[1], i % dims[2]];
                    want[layout.offset(&index).unwrap()] = vec![Some(index[1])];
                }
                let geometry = Geometry::new(&layout).unwrap();
                let wide =
                    [4, 8].into_iter().filter_map(|len| Some((Tiling::wide(geometry, len)?, len)));
                for (t, len) in wide.chain([(Tiling::new(geometry, 1, geometry.lanes, 1), 1)]) {
                    assert!(seen(t.sliced(5), len, want.len()) == want, "{dims:?} {tag} {t:?}");
                }
            }
        }
    }
}
