//! The table in which the work-groups of a merged launch find their own launch.

/// The layout of a merged launch's one parameter after the header. The launches that it merges are its
/// *units*, and their work-groups follow each other on the first axis of its grid.
///
/// | Part | Holds |
/// |---|---|
/// | two `u32`s | the number of units; the work-groups of each unit, or 0 if they differ |
/// | a `u32` for each row | the number of the unit's first work-group |
/// | from [`rows_offset`](Self::rows_offset) on, a row for each unit | four `u32`s: its grid, and how many commands after the first unit it was submitted. Then its [`parameters`](Self::parameters) |
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LaunchTable {
    /// The offset in a row, and the size, of each raw parameter after the header.
    pub parameters: Vec<(usize, usize)>,
    /// The size of a row: a multiple of 16.
    pub row_bytes: usize,
    /// The number of rows.
    pub capacity: usize,
}

/// The bytes before the numbers of the first work-groups.
const COUNTS_BYTES: usize = 8;
/// The bytes of a row before its parameters.
const GRID_BYTES: usize = 16;
/// The alignment of the table, and the greatest of a parameter.
const ALIGNMENT: usize = 16;

impl LaunchTable {
    /// The largest table of at most `bytes` and `rows`, for raw parameters of these `sizes`. It may have
    /// no rows.
    pub fn new(sizes: impl IntoIterator<Item = usize>, bytes: usize, rows: usize) -> Self {
        let mut end = GRID_BYTES;
        let place = |size: usize| {
            // An alignment divides the size. What is empty in Rust has one byte in C++.
            let offset = end.next_multiple_of((1 << size.max(1).trailing_zeros()).min(ALIGNMENT));
            end = offset + size.max(1);
            (offset, size)
        };
        let parameters = sizes.into_iter().map(place).collect();
        // C++ has no empty array, so a row has room for parameters even if there are none.
        let row_bytes = end.max(GRID_BYTES + 1).next_multiple_of(ALIGNMENT);
        let capacity = rows.min(bytes.saturating_sub(COUNTS_BYTES + ALIGNMENT) / (row_bytes + 4));
        Self { parameters, row_bytes, capacity }
    }

    /// Where the first row starts.
    pub fn rows_offset(&self) -> usize {
        (COUNTS_BYTES + 4 * self.capacity).next_multiple_of(ALIGNMENT)
    }

    /// The size of the whole table.
    pub fn bytes(&self) -> usize {
        self.rows_offset() + self.capacity * self.row_bytes
    }

    /// The row of `unit` in a `table` of this layout.
    pub(crate) fn row<'t>(&self, table: &'t mut [u8], unit: usize) -> &'t mut [u8] {
        &mut table[self.rows_offset() + unit * self.row_bytes..][..self.row_bytes]
    }

    /// Writes all of a `table` but its parameters, from the grid and the command's offset of each
    /// unit. Gives the work-groups of all units, or `None` if there are too many of either.
    pub(crate) fn write_grids(
        &self,
        table: &mut [u8],
        units: impl ExactSizeIterator<Item = ([u32; 3], u32)>,
    ) -> Option<u32> {
        let count = Some(units.len()).filter(|&count| count <= self.capacity)?;
        let (mut groups, mut groups_each) = (0_u32, 0);
        for (unit, ([x, y, z], command_offset)) in units.enumerate() {
            let own = x.checked_mul(y)?.checked_mul(z)?;
            write_words(&mut table[COUNTS_BYTES + 4 * unit..], [groups]);
            write_words(self.row(table, unit), [x, y, z, command_offset]);
            groups = groups.checked_add(own)?;
            groups_each = if unit == 0 || groups_each == own { own } else { 0 };
        }
        write_words(table, [count as u32, groups_each]);
        Some(groups)
    }
}

fn write_words<const N: usize>(bytes: &mut [u8], words: [u32; N]) {
    bytes[..4 * N].copy_from_slice(bytemuck::cast_slice(&words));
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_table_fits_its_limit_and_aligns_each_parameter() {
        let table = LaunchTable::new([1, 8, 0, 2, 24, 64, 4], 4000, 16);
        let offsets = table.parameters.iter().map(|&(offset, _)| offset);
        assert_eq!(Vec::from_iter(offsets), [16, 24, 32, 34, 40, 64, 128]);
        for bytes in 0..2000 {
            let table = LaunchTable::new([8, 24], bytes, 1000);
            assert!(table.capacity == 0 || table.bytes() <= bytes, "{bytes}");
            assert!(table.bytes() + 2 * table.row_bytes > bytes, "{bytes}");
        }
    }

    #[test]
    fn too_many_units_or_work_groups_are_refused() {
        let layout = LaunchTable::new([], 4000, 2);
        let groups = |grids: &[[u32; 3]]| {
            layout.write_grids(&mut vec![0; layout.bytes()], grids.iter().map(|&grid| (grid, 0)))
        };
        assert_eq!(groups(&[[3, 2, 1], [1, 1, 5]]), Some(11));
        assert_eq!(groups(&[[1; 3]; 3]), None);
        assert_eq!(groups(&[[1 << 16, 1 << 16, 1]]), None);
        assert_eq!(groups(&[[1; 3], [u32::MAX, 1, 1]]), None);
    }
}
