//! The entries of a file as a list, from which a sparse matrix is made.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::entries::{self, Place};
use super::header::Header;
use super::lines::Lines;
use crate::dense::Value;
use crate::sparse::{MAX_ENTRIES, Sparse};

/// The entries that are not zero, in the order of the file.
struct List<T> {
    entries: Vec<([u32; 2], T)>,
    /// The position and the line of each entry that is not on the line after the one before it.
    jumps: Vec<(usize, u64)>,
}

pub(super) fn read_sparse<T: Value>(lines: &mut Lines, header: &Header) -> Result<Sparse<T>> {
    let image = entries::image::<T>(header.symmetry);
    let (mut list, mut next_line) = (List { entries: Vec::new(), jumps: Vec::new() }, 0);
    let (mut count, mut has_lower, mut has_upper) = (0, false, false);
    let read = entries::for_each(lines, header, |(row, col), value: T, line| {
        if value.is_zero() {
            return Ok(());
        }
        count += if image.is_some() && row != col { 2 } else { 1 };
        ensure!(count <= MAX_ENTRIES, "a sparse matrix may have at most {MAX_ENTRIES} entries");
        if std::mem::replace(&mut next_line, line + 1) != line {
            list.jumps.push((list.entries.len(), line));
        }
        (has_lower, has_upper) = (has_lower | (row > col), has_upper | (row < col));
        list.entries.push(([row as u32, col as u32], value));
        Ok(())
    });
    if let Err(error) = read {
        // A bad sum on an earlier line comes first.
        return list.check_sums(lines, header).and(Err(error));
    }
    let matrix = Sparse::from_entries(header.rows, header.cols, |take| {
        for &([row, col], value) in &list.entries {
            take(row as usize, col as usize, value);
            if let Some(image) = image.filter(|_| row != col) {
                take(col as usize, row as usize, image(value));
            }
        }
    })?;
    let may_list_both = image.is_some() && has_lower && has_upper && matrix.values().len() < count;
    if may_list_both || !matrix.values().iter().all(|value| value.is_finite()) {
        list.check_sums(lines, header)?;
    }
    Ok(matrix)
}

impl<T: Value> List<T> {
    /// Adds up the entries one by one, to find the first that the dense reader would refuse.
    fn check_sums(&self, lines: &mut Lines, header: &Header) -> Result<()> {
        let mut sums = HashMap::<Place, T>::new();
        for (position, &([row, col], value)) in self.entries.iter().enumerate() {
            let at = (row as usize, col as usize);
            let listed = |at| sums.get(&at).copied().unwrap_or(T::real(0.0));
            let sum = entries::sum(header.symmetry, at, value, listed)
                .inspect_err(|_| lines.blame(self.line(position)))?;
            sums.insert(at, sum);
        }
        Ok(())
    }

    fn line(&self, position: usize) -> u64 {
        let (first, line) = self.jumps[self.jumps.partition_point(|jump| jump.0 <= position) - 1];
        line + (position - first) as u64
    }
}
