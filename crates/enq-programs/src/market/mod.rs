//! Matrix Market files, read into dense or sparse matrices, and written from dense ones.
//!
//! Reading has two steps. [`Reader::open`] stops after the size line, so that the caller can
//! refuse a matrix that is too large; [`Reader::read`] and [`Reader::read_sparse`] allocate.

mod entries;
#[cfg(test)]
mod fuzz;
mod header;
mod lines;
mod list;
mod number;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::dense::{Dense, Value};
use crate::sparse::Sparse;
use header::{Format, Header, Symmetry};
use lines::Lines;

/// A file whose header has been read.
pub struct Reader {
    lines: Lines,
    header: Header,
}

impl Reader {
    /// Opens `path`, plain or gzip, and reads up to its size line.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        Self::new(name, file)
    }

    fn new(name: String, bytes: impl Read + 'static) -> Result<Self> {
        let mut lines = Lines::new(name, bytes)?;
        let header = Header::read(&mut lines).with_context(|| lines.place())?;
        Ok(Self { lines, header })
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.header.rows, self.header.cols)
    }

    pub fn is_complex(&self) -> bool {
        self.header.field == header::Field::Complex
    }

    /// For a coordinate file that counts its entries, the most that its matrix can have.
    pub fn most_entries(&self) -> Option<u64> {
        let images = if self.header.symmetry == Symmetry::General { 1 } else { 2 };
        let listed = self.header.entries.filter(|_| self.header.format == Format::Coordinate);
        listed.map(|listed| listed.saturating_mul(images))
    }

    /// The file and the line that was read last: the size line.
    pub fn place(&self) -> String {
        self.lines.place()
    }

    /// Reads the entries.
    pub fn read<T: Value>(mut self) -> Result<Dense<T>> {
        entries::read_dense(&mut self.lines, &self.header).with_context(|| self.place())
    }

    /// Reads the entries that are not zero, in memory that grows with their number and the rows.
    pub fn read_sparse<T: Value>(mut self) -> Result<Sparse<T>> {
        list::read_sparse(&mut self.lines, &self.header).with_context(|| self.place())
    }
}

/// Writes `matrix` in the array format, with the digits that read back as the same bits.
pub fn write<T: Value>(out: &mut impl Write, matrix: &Dense<T>) -> io::Result<()> {
    let field = if T::COMPLEX { "complex" } else { "real" };
    writeln!(out, "%%MatrixMarket matrix array {field} general")?;
    writeln!(out, "{} {}", matrix.rows(), matrix.cols())?;
    for value in matrix.values() {
        if T::COMPLEX {
            writeln!(out, "{:e} {:e}", value.re(), value.im())?;
        } else {
            writeln!(out, "{:e}", value.re())?;
        }
    }
    out.flush()
}
