//! A real matrix in compressed rows.

use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};

/// A real matrix in compressed rows.
#[derive(Clone)]
pub struct Matrix {
    cols: usize,
    starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Matrix {
    /// The matrix whose rows have these columns and values. In each row the columns must ascend,
    /// and there must be fewer than 2³¹ rows, columns and entries, or an analysis panics.
    pub fn from_rows(
        cols: usize,
        rows: impl Iterator<Item = impl Iterator<Item = (usize, f64)>>,
    ) -> Self {
        let mut matrix = Self { cols, starts: vec![0], columns: Vec::new(), values: Vec::new() };
        for row in rows {
            for (col, value) in row {
                matrix.columns.push(col as u32);
                matrix.values.push(value);
            }
            matrix.starts.push(matrix.values.len() as u32);
        }
        matrix
    }

    pub(crate) fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn cols(&self) -> usize {
        self.cols
    }

    pub(crate) fn entries(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn is_wide(&self) -> bool {
        self.rows() < self.cols
    }

    pub(crate) fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, f64)> {
        let entries = self.starts[row] as usize..self.starts[row + 1] as usize;
        entries.map(|at| (self.columns[at] as usize, self.values[at]))
    }

    /// The transpose, whose columns ascend even if these do not.
    pub(crate) fn transposed(&self) -> Self {
        let mut starts = vec![0; self.cols + 1];
        self.columns.iter().for_each(|&col| starts[col as usize + 1] += 1);
        // Each row's start is kept one place late, so that placing its entries makes it the row's end.
        starts[1..].iter_mut().fold(0, |start, len| start + std::mem::replace(len, start));
        let (mut columns, mut values) = (vec![0; self.entries()], vec![0.0; self.entries()]);
        for row in 0..self.rows() {
            for (col, value) in self.row(row) {
                let at = starts[col + 1] as usize;
                (columns[at], values[at]) = (row as u32, value);
                starts[col + 1] += 1;
            }
        }
        Self { cols: self.rows(), starts, columns, values }
    }

    /// The same arrays as compressed columns, which is how faer takes the transpose.
    pub(crate) fn as_transpose(&self) -> SparseColMatRef<'_, u32, f64> {
        let Self { cols, starts, columns, values } = self;
        let pattern =
            SymbolicSparseColMatRef::new_checked(*cols, self.rows(), starts, None, columns);
        SparseColMatRef::new(pattern, values)
    }

    /// `y ← A·x`.
    pub(crate) fn multiply(&self, x: &[f64], y: &mut [f64]) {
        for (row, y) in y[..self.rows()].iter_mut().enumerate() {
            *y = self.row(row).map(|(col, value)| value * x[col]).sum();
        }
    }

    /// The largest sum of the magnitudes in a column.
    pub(crate) fn one_norm(&self) -> f64 {
        let mut sums = vec![0.0; self.cols];
        for (&col, value) in self.columns.iter().zip(&self.values) {
            sums[col as usize] += value.abs();
        }
        sums.into_iter().fold(0.0, f64::max)
    }
}
