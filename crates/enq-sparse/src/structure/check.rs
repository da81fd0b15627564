//! Checking a program's indices, and turning them into 32-bit ones from 0.

use enq_core::{Error, Result};
use enq_kit::host::fallible;

use super::{Base, Index, Structure};

/// The checks of one constructor.
#[derive(Clone, Copy)]
pub(super) struct Check {
    operation: &'static str,
    base: u64,
}

impl Check {
    /// Fails unless the matrix is within [`Structure::MAX_SIZE`].
    pub(super) fn new(
        operation: &'static str,
        [rows, cols]: [usize; 2],
        entries: usize,
        base: Base,
    ) -> Result<Self> {
        let (check, most) = (Self { operation, base: base as u64 }, Structure::MAX_SIZE);
        let sizes =
            [("size", rows, "rows"), ("size", cols, "columns"), ("columns", entries, "entries")];
        match sizes.into_iter().find(|&(_, count, _)| count > most) {
            None => Ok(check),
            Some((argument, count, what)) => Err(check.invalid(
                argument,
                format!("it has {count} {what}, and may have {most}. Split the matrix into blocks"),
            )),
        }
    }

    pub(super) fn invalid(self, argument: &str, problem: String) -> Error {
        Error::invalid_argument(self.operation, argument, problem)
    }

    /// The indices along an axis of `size` rows or columns. An error counts entries from 0, as the slice does.
    pub(super) fn indices<I: Index>(
        self,
        argument: &str,
        indices: &[I],
        size: usize,
    ) -> Result<Vec<u32>> {
        let from_zero = |index: &I| index.widened().wrapping_sub(self.base);
        let Some(entry) = indices.iter().position(|index| from_zero(index) >= size as u64) else {
            return fallible::collect(indices.iter().map(|index| from_zero(index) as u32));
        };
        let (index, base) = (indices[entry], self.base);
        let problem = format!(
            "entry {entry} has the index {index}, and the matrix has {size} {argument}, counted from \
             {base}. Check the size and the base"
        );
        Err(self.invalid(argument, problem))
    }

    /// The starts of so many `rows`, which must rise from the base to the end of the `entries`.
    pub(super) fn starts<I: Index>(
        self,
        starts: &[I],
        rows: usize,
        entries: usize,
    ) -> Result<Vec<u32>> {
        if starts.len() != rows + 1 {
            let (has, wanted) = (starts.len(), rows + 1);
            let problem =
                format!("it has {has} elements, and must have {wanted}, one more than the rows");
            return Err(self.invalid("starts", problem));
        }
        let (mut checked, mut least) = (fallible::with_capacity(rows + 1)?, self.base);
        let end = entries as u64 + self.base;
        for (row, start) in starts.iter().enumerate() {
            let value = start.widened();
            let rule = if row == 0 && value != self.base {
                format!("must be {}, the base", self.base)
            } else if row == rows && value != end {
                format!("must be {end}, the base plus the {entries} entries of `columns`")
            } else if value < least || value > end {
                format!("must be from {least}, the one before it, to {end}, the end of the entries")
            } else {
                least = value;
                checked.push((value - self.base) as u32);
                continue;
            };
            return Err(self.invalid("starts", format!("element {row} is {start}, and {rule}")));
        }
        Ok(checked)
    }
}
