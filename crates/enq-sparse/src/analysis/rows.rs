//! The rows of `op(A)` on the device, and how a GPU's work-groups share them in a product.

use std::ops::Range;

use enq_core::{Device, Result};
use enq_kit::host::fallible;

use super::GROUP;
use super::table::{Part, Table};
use crate::structure::Lists;

/// The entries that a work-group multiplies at once, in a product with a vector.
pub(crate) const BLOCK: usize = 4 * GROUP;

/// A matrix of fewer entries stays in the cache, and a product's time is that of its longest wait.
const SMALL: usize = 1 << 18;

/// The operand of a product.
///
/// Its `Blocks` and `Pieces` are each four numbers: the first row, the number of rows, the first entry,
/// and the end of the entries. Those that have only a part of one row come first, and leave partial sums.
/// Each row that is split so is three numbers: the row, its first block or piece, and the end of those.
#[derive(Debug)]
pub(crate) struct Rows {
    pub(crate) table: Table,
    /// Whether it has no places, because its entries are the stored ones, in their order.
    pub(crate) is_direct: bool,
    pub(crate) rows: usize,
    pub(crate) entries: usize,
    /// The entries of its longest row.
    pub(crate) longest: usize,
    /// Whether neighbouring rows mostly have columns that are far apart.
    pub(crate) is_scattered: bool,
    /// The blocks that leave partial sums.
    pub(crate) split_blocks: usize,
    /// The pieces that leave partial sums.
    pub(crate) split_pieces: usize,
}

/// Blocks or pieces, as [`Rows`] describes them.
#[derive(Default)]
struct Shares {
    shares: Vec<[u32; 4]>,
    splits: Vec<[u32; 3]>,
}

impl Rows {
    pub(super) fn new(device: &Device, lists: &Lists, places: Option<&[u32]>) -> Result<Self> {
        let (rows, entries) = (lists.len(), lists.items.len());
        let longest = (0..rows).map(|row| lists.range(row).len()).max().unwrap_or(0);
        let (mut blocks, mut pieces) = (Shares::default(), Shares::default());
        let mut distances = None;
        if !device.has_host_memory() {
            // No work-group has much more than its share of a large matrix.
            let most = (entries / 1024).next_multiple_of(BLOCK).clamp(4 * BLOCK, 32 * BLOCK);
            if !are_short(rows, entries, longest) {
                blocks = Shares::of_long_rows(lists, BLOCK, most)?;
                // A small matrix gets smaller blocks, so that it reaches all multiprocessors.
                let even = entries / device.info().compute_units.max(1) as usize;
                blocks.add_blocks(lists, even.clamp(GROUP, BLOCK));
            }
            if places.is_none() && entries >= SMALL {
                distances = narrowed(lists, &blocks.shares)?;
            }
            pieces = Shares::of_long_rows(lists, long_row(rows, entries), most / 8)?;
        }
        let parts = [
            (Part::Starts, &lists.starts[..]),
            (Part::Columns, &lists.items),
            (Part::Distances, distances.as_deref().unwrap_or_default()),
            (Part::Places, places.unwrap_or_default()),
            (Part::Blocks, blocks.shares.as_flattened()),
            (Part::SplitBlocks, blocks.splits.as_flattened()),
            (Part::Pieces, pieces.shares.as_flattened()),
            (Part::SplitPieces, pieces.splits.as_flattened()),
        ];
        Ok(Self {
            table: Table::upload(device, &parts)?,
            is_direct: places.is_none(),
            rows,
            entries,
            longest,
            is_scattered: is_scattered(lists),
            split_blocks: blocks.partial(),
            split_pieces: pieces.partial(),
        })
    }

    /// The most entries of a row that is not among the pieces.
    pub(crate) fn long_row(&self) -> usize {
        long_row(self.rows, self.entries)
    }
}

/// Whether a work-item for each row is the fastest way to multiply with a vector. Then there are no blocks.
fn are_short(rows: usize, entries: usize, longest: usize) -> bool {
    longest <= if entries < SMALL { 32 } else { 9 } && entries <= 9 * rows
}

/// The `Distances` for these `blocks`, or for a work-item to a row if there are none, if they all fit.
fn narrowed(lists: &Lists, blocks: &[[u32; 4]]) -> Result<Option<Vec<u32>>> {
    let mut words = fallible::zeros::<u32>(lists.items.len().div_ceil(2))?;
    let distances = bytemuck::cast_slice_mut::<u32, i16>(&mut words);
    let mut fits = |row: u32, entries: Range<usize>| {
        let mut pairs = distances[entries.clone()].iter_mut().zip(&lists.items[entries]);
        pairs.all(|(to, &column)| {
            i16::try_from(column as i32 - row as i32).map(|own| *to = own).is_ok()
        })
    };
    let all_fit = match blocks {
        [] => (0..lists.len()).all(|row| fits(row as u32, lists.range(row))),
        _ => blocks.iter().all(|&[row, _, start, end]| fits(row, start as usize..end as usize)),
    };
    Ok(all_fit.then_some(words))
}

/// Whether, in a sample of the rows, most entries have none close by in their own row or in the one before.
fn is_scattered(lists: &Lists) -> bool {
    const CLOSE: u32 = 256;
    let (mut alone, mut all) = (0, 0);
    for row in (1..lists.len()).step_by(1 + lists.len() / 256) {
        let (own, above) = (lists.list(row), lists.list(row - 1));
        for (k, &column) in own.iter().enumerate().take(64) {
            let next_above = above.get(above.partition_point(|&other| other + CLOSE < column));
            let is_close = |other: &u32| other.abs_diff(column) <= CLOSE;
            alone += usize::from(!next_above.into_iter().chain(own[..k].last()).any(is_close));
            all += 1;
        }
    }
    2 * alone > all
}

fn long_row(rows: usize, entries: usize) -> usize {
    (4 * entries / rows.max(1)).clamp(64, 512)
}

impl Shares {
    /// The rows of over `long` entries. Those of over `most` are split.
    fn of_long_rows(lists: &Lists, long: usize, most: usize) -> Result<Self> {
        let (mut all, mut whole) = (Self::default(), Vec::new());
        // Blocks are the more numerous. Two neighbours have a row or an entry for each work-item.
        fallible::check_room::<[u32; 4]>((lists.len() + lists.items.len()) / 32)?;
        for row in 0..lists.len() {
            let range = lists.range(row);
            let share = |start: usize, end: usize| [row as u32, 1, start as u32, end as u32];
            if range.len() > most {
                let (first, end) = (all.shares.len() as u32, range.end);
                all.shares.extend(range.step_by(most).map(|at| share(at, end.min(at + most))));
                all.splits.push([row as u32, first, all.shares.len() as u32]);
            } else if range.len() > long {
                whole.push(share(range.start, range.end));
            }
        }
        // The longest start first, so that none is left running alone at the end.
        whole.sort_by_key(|&[.., start, end]| std::cmp::Reverse(end - start));
        all.shares.append(&mut whole);
        Ok(all)
    }

    /// Adds the rows of up to [`BLOCK`] entries, in runs of about `wanted` entries and at most that many rows.
    fn add_blocks(&mut self, lists: &Lists, wanted: usize) {
        let mut first = 0;
        while first < lists.len() {
            let (start, most) = (lists.starts[first], wanted.min(lists.len() - first));
            let ends = &lists.starts[first + 1..][..most];
            let count = ends.partition_point(|&end| (end - start) as usize <= wanted).max(1);
            if (ends[count - 1] - start) as usize <= BLOCK {
                self.shares.push([first as u32, count as u32, start, ends[count - 1]]);
            }
            first += count;
        }
    }

    /// The number of those that leave partial sums.
    fn partial(&self) -> usize {
        self.splits.last().map_or(0, |&[.., end]| end as usize)
    }
}
