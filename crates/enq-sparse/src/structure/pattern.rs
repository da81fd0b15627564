//! Compressed rows on the host, and sorting a program's entries into them.

use std::ops::Range;

use enq_core::Result;
use enq_kit::host::fallible;

/// Lists of numbers, one after another: the columns of each row, for example.
#[derive(Debug, Default)]
pub(crate) struct Lists {
    /// Where each list starts, and where the last ends.
    pub(crate) starts: Vec<u32>,
    pub(crate) items: Vec<u32>,
}

impl Lists {
    /// For each key under `count`, the indices at which `keys` has it, in ascending order.
    pub(crate) fn grouping(keys: &[u32], count: usize) -> Result<Self> {
        let mut starts = fallible::zeros::<u32>(count + 1)?;
        let mut items = fallible::zeros::<u32>(keys.len())?;
        keys.iter().for_each(|&key| starts[key as usize] += 1);
        let mut total = 0;
        for end in &mut starts {
            total += *end;
            *end = total;
        }
        // Each list is filled from its end, which leaves its start behind.
        for (index, &key) in keys.iter().enumerate().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = index as u32;
        }
        Ok(Self { starts, items })
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        let copy = |numbers: &[u32]| fallible::collect(numbers.iter().copied());
        Ok(Self { starts: copy(&self.starts)?, items: copy(&self.items)? })
    }

    /// The number of lists.
    pub(crate) fn len(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    #[inline]
    pub(crate) fn range(&self, list: usize) -> Range<usize> {
        self.starts[list] as usize..self.starts[list + 1] as usize
    }

    #[inline]
    pub(crate) fn list(&self, list: usize) -> &[u32] {
        &self.items[self.range(list)]
    }

    /// The list that each item is in.
    pub(crate) fn owners(&self) -> Result<Vec<u32>> {
        let mut owners = fallible::zeros(self.items.len())?;
        (0..self.len()).for_each(|list| owners[self.range(list)].fill(list as u32));
        Ok(owners)
    }
}

/// Compressed rows whose columns ascend.
#[derive(Debug)]
pub(super) struct Pattern {
    pub(super) rows: Lists,
    /// For each entry, the program's entries that are summed into it. It is `None` if they are the same.
    pub(super) sources: Option<Lists>,
}

impl Pattern {
    pub(super) fn from_csr(rows: Lists) -> Result<Self> {
        if (0..rows.len()).all(|row| rows.list(row).is_sorted_by(|a, b| a < b)) {
            return Ok(Self { rows, sources: None });
        }
        let items = fallible::collect(0..rows.items.len() as u32)?;
        Self::merging(Lists { starts: rows.starts, items }, &rows.items)
    }

    /// `given` lists the indices into `columns` of each row's entries.
    pub(super) fn merging(mut given: Lists, columns: &[u32]) -> Result<Self> {
        let mut rows = Lists {
            starts: fallible::with_capacity(given.starts.len())?,
            items: fallible::with_capacity(columns.len())?,
        };
        let mut starts = fallible::with_capacity(columns.len() + 1)?;
        for row in 0..given.len() {
            let (range, mut last) = (given.range(row), None);
            given.items[range.clone()].sort_unstable_by_key(|&k| (columns[k as usize], k));
            rows.starts.push(rows.items.len() as u32);
            for k in range {
                let column = columns[given.items[k] as usize];
                if last.replace(column) != Some(column) {
                    rows.items.push(column);
                    starts.push(k as u32);
                }
            }
        }
        rows.starts.push(rows.items.len() as u32);
        rows.items.shrink_to_fit();
        starts.push(columns.len() as u32);
        let is_as_given = rows.items.len() == columns.len() && given.items.is_sorted();
        Ok(Self { rows, sources: (!is_as_given).then_some(Lists { starts, items: given.items }) })
    }
}
