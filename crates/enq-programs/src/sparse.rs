//! A sparse matrix on the host.

use anyhow::{Context, Result, ensure};

use crate::dense::{Dense, Value};

/// The most entries of a matrix, whose positions must fit signed 32-bit indices.
pub const MAX_ENTRIES: usize = i32::MAX as usize;

/// A matrix in compressed rows. Each row has its columns in ascending order, and stores no zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse<T> {
    cols: usize,
    starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Value> Sparse<T> {
    /// The matrix of the rows, columns and values that `entries` lists to its argument, in any
    /// order. It is called twice. Repeats are summed in their order.
    pub fn from_entries(
        rows: usize,
        cols: usize,
        entries: impl Fn(&mut dyn FnMut(usize, usize, T)),
    ) -> Result<Self> {
        let too_large = || format!("a {rows} x {cols} matrix is too large for the host");
        let mut starts: Vec<u32> = enq::fallible::zeros(rows + 1).with_context(too_large)?;
        let mut count = 0;
        entries(&mut |row, _, _| {
            starts[row + 1] = starts[row + 1].wrapping_add(1);
            count += 1;
        });
        ensure!(count <= MAX_ENTRIES, "a sparse matrix may have at most {MAX_ENTRIES} entries");
        // Each row's start is kept one place late, so that placing its entries makes it the row's end.
        starts[1..].iter_mut().fold(0, |start, len| start + std::mem::replace(len, start));
        let mut columns = enq::fallible::zeros(count).with_context(too_large)?;
        let mut values = enq::fallible::zeros(count).with_context(too_large)?;
        entries(&mut |row, col, value| {
            let at = starts[row + 1] as usize;
            (columns[at], values[at]) = (col as u32, value);
            starts[row + 1] += 1;
        });
        let mut matrix = Self { cols, starts, columns, values };
        matrix.sort_and_sum();
        Ok(matrix)
    }

    fn sort_and_sum(&mut self) {
        let (mut row, mut start, mut kept) = (Vec::new(), 0, 0);
        for end in &mut self.starts[1..] {
            row.clear();
            row.extend((start..*end as usize).map(|at| (self.columns[at], self.values[at])));
            row.sort_by_key(|entry| entry.0);
            for repeats in row.chunk_by(|one, other| one.0 == other.0) {
                let sum = repeats[1..].iter().fold(repeats[0].1, |sum, entry| sum + entry.1);
                (self.columns[kept], self.values[kept]) = (repeats[0].0, sum);
                kept += usize::from(!sum.is_zero());
            }
            start = std::mem::replace(end, kept as u32) as usize;
        }
        self.columns.truncate(kept);
        self.values.truncate(kept);
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Where each row starts among the entries, and then their number.
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }

    pub fn columns(&self) -> &[u32] {
        &self.columns
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The column and the value of each entry of a row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        let entries = self.starts[row] as usize..self.starts[row + 1] as usize;
        entries.map(|at| (self.columns[at] as usize, self.values[at]))
    }

    /// The row, the column and the value of each entry.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, T)> {
        (0..self.rows()).flat_map(|row| self.row(row).map(move |(col, value)| (row, col, value)))
    }

    pub fn get(&self, row: usize, col: usize) -> T {
        let (start, end) = (self.starts[row] as usize, self.starts[row + 1] as usize);
        let found = self.columns[start..end].binary_search(&(col as u32));
        found.map_or(T::real(0.0), |at| self.values[start + at])
    }

    /// The first place, on or below the diagonal, where a square matrix differs from its adjoint.
    pub fn first_asymmetry(&self) -> Option<(usize, usize)> {
        let differing = self.entries().filter(|&(i, j, value)| value != self.get(j, i).conj());
        differing.map(|(i, j, _)| (i.min(j), i.max(j))).min().map(|(col, row)| (row, col))
    }

    pub fn to_dense(&self) -> Result<Dense<T>> {
        let mut dense = Dense::zeros(self.rows(), self.cols)?;
        self.entries().for_each(|(row, col, value)| dense[(row, col)] = value);
        Ok(dense)
    }
}
