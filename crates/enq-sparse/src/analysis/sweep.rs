//! The order in which a triangular system is solved.
//!
//! A row's *level* is the length of the longest chain of rows that it depends on. The rows of one level
//! are independent.

use enq_core::{Device, Error, Result};
use enq_kit::host::fallible;

use super::GROUP;
use super::selection::Selected;
use super::table::{Part, Table};
use crate::structure::Lists;

/// The entries of a row that a work-item holds at once.
pub(crate) const HELD: usize = 4;
/// The most work-items that share a row, as a power of two. A shuffle reaches 32 on every device.
const MAX_TEAM_BITS: u32 = 5;
/// The CPU shares levels between its cores if they have this many rows and entries on average.
const SHARED_LEVEL: usize = 1 << 15;

/// A triangular matrix, with its rows in an order in which each depends only on earlier ones.
///
/// Each row's entries are in that order too, without the one on the diagonal.
///
/// | | On a GPU | On the CPU |
/// |---|---|---|
/// | `Columns` are | positions in that order | the matrix's |
/// | `Blocks` are | four numbers: the first position, the number of rows, the bits of a team, and 0 | the starts of the levels, or none if one core does it all |
#[derive(Debug)]
pub(crate) struct Sweep {
    pub(crate) table: Table,
    pub(crate) rows: usize,
    pub(crate) levels: usize,
}

impl Sweep {
    pub(super) fn new(
        operation: &str,
        device: &Device,
        matrix: &Selected,
        is_lower: bool,
    ) -> Result<Self> {
        let (lists, rows) = (&matrix.rows, matrix.rows.len());
        let nth = |step: usize| if is_lower { step } else { rows - 1 - step };
        // The entries of a row, but for that on the diagonal, and the index of that one.
        let parts_of = |row: usize| {
            let range = lists.range(row);
            match is_lower {
                true => (range.start..range.end - 1, range.end - 1),
                false => (range.start + 1..range.end, range.start),
            }
        };
        let has_pivot =
            |row| !lists.range(row).is_empty() && lists.items[parts_of(row).1] == row as u32;
        if let Some(row) = (0..rows).find(|&row| !has_pivot(row)) {
            let problem = format!(
                "it is singular, as its row {row}, counted from 0, has no entry on the diagonal. Add \
                 one, or use `Diag::Unit`"
            );
            return Err(Error::invalid_argument(operation, "a", problem));
        }

        let mut level = fallible::zeros::<u32>(rows)?;
        for row in (0..rows).map(nth) {
            let above =
                lists.items[parts_of(row).0].iter().map(|&column| level[column as usize] + 1);
            level[row] = above.max().unwrap_or(0);
        }
        let levels = level.iter().max().map_or(0, |&last| last as usize + 1);
        let on_host = device.has_host_memory();
        let Lists { starts: mut blocks, items: mut order } =
            if on_host && rows + lists.items.len() < levels.saturating_mul(SHARED_LEVEL) {
                let items = fallible::collect((0..rows).map(|step| nth(step) as u32))?;
                Lists { starts: Vec::new(), items }
            } else {
                Lists::grouping(&level, levels)?
            };
        let team_bits = |row: u32| team_bits(parts_of(row as usize).0.len());
        if !on_host {
            // Rows that want equal teams become neighbours.
            for ends in blocks.windows(2) {
                order[ends[0] as usize..ends[1] as usize].sort_by_key(|&row| team_bits(row));
            }
            blocks = gpu_blocks(order.iter().map(|&row| team_bits(row)));
        }

        let mut position = level;
        order.iter().zip(0..).for_each(|(&row, at)| position[row as usize] = at);
        let mut entries = fallible::with_capacity::<[u32; 2]>(lists.items.len() - rows)?;
        let mut starts = fallible::with_capacity(rows + 1)?;
        for &row in &order {
            let first = entries.len();
            starts.push(first as u32);
            entries.extend(parts_of(row as usize).0.map(|k| [lists.items[k], matrix.places[k]]));
            entries[first..].sort_unstable_by_key(|&[column, _]| position[column as usize]);
        }
        starts.push(entries.len() as u32);
        let column = |column: u32| if on_host { column } else { position[column as usize] };
        let pivots = order.iter().map(|&row| matrix.places[parts_of(row as usize).1]);
        let parts = [
            (Part::Blocks, &blocks[..]),
            (Part::Order, &order),
            (Part::Pivots, &fallible::collect(pivots)?),
            (Part::Starts, &starts),
            (Part::Columns, &fallible::collect(entries.iter().map(|entry| column(entry[0])))?),
            (Part::Places, &fallible::collect(entries.iter().map(|entry| entry[1]))?),
        ];
        Ok(Self { table: Table::upload(device, &parts)?, rows, levels })
    }
}

/// The bits of the least team that holds so many entries at once, or of the largest.
fn team_bits(entries: usize) -> u32 {
    entries.div_ceil(HELD).next_power_of_two().ilog2().min(MAX_TEAM_BITS)
}

/// Cuts rows that want these teams into runs for one work-group. A run has the largest team of its rows.
fn gpu_blocks(wanted: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut blocks = Vec::<[u32; 4]>::new();
    for (bits, position) in wanted.zip(0..) {
        match blocks.last_mut() {
            Some([_, count, team, _]) if (*count + 1) << bits.max(*team) <= GROUP as u32 => {
                (*count, *team) = (*count + 1, bits.max(*team));
            }
            _ => blocks.push([position, 1, bits, 0]),
        }
    }
    blocks.into_flattened()
}
