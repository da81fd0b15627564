//! The entries that follow the size line.

use anyhow::{Result, bail, ensure};

use super::header::{Field, Format, Header, Symmetry};
use super::lines::Lines;
use super::number::{fields, quoted, real, whole};
use crate::dense::{Dense, Value};

/// A row and a column, counted from 0.
pub(super) type Place = (usize, usize);

pub(super) fn read_dense<T: Value>(lines: &mut Lines, header: &Header) -> Result<Dense<T>> {
    let mut matrix = Dense::zeros(header.rows, header.cols)?;
    for_each(lines, header, |at, value, _| {
        matrix[at] = match header.format {
            Format::Array => value,
            Format::Coordinate => sum(header.symmetry, at, value, |at| matrix[at])?,
        };
        Ok(())
    })?;
    mirror(&mut matrix, header.symmetry);
    Ok(matrix)
}

/// Gives `take` the place, the value and the line of each entry, as the file lists them.
pub(super) fn for_each<T: Value>(
    lines: &mut Lines,
    header: &Header,
    mut take: impl FnMut(Place, T, u64) -> Result<()>,
) -> Result<()> {
    let progress = crate::progress("entries read", header.entries);
    let mut names = match header.format {
        Format::Coordinate if header.has_one_index => vec!["index"],
        Format::Coordinate => vec!["row", "column"],
        Format::Array => vec![],
    };
    let first_value = names.len();
    names.extend_from_slice(match header.field {
        Field::Pattern => &[],
        Field::Real | Field::Integer => &["value"],
        Field::Complex => &["real part", "imaginary part"],
    });

    let mut array_order = array_order(header);
    let mut done = 0;
    while let Some(line) = lines.next_data()? {
        match header.entries {
            Some(promised) => ensure!(
                done < promised,
                "the header promises {}, but more follow: {}",
                crate::count(promised, "entry", "entries"),
                quoted(line)
            ),
            None => header.check_entries(done + 1)?,
        }
        let fields = fields(line, &names)?;
        let value = value::<T>(header.field, &fields[first_value..])?;
        let at = if let Some(at) = array_order.next() {
            at
        } else {
            let row = index(fields[0], "row index", header.rows)?;
            let col = if header.has_one_index {
                0
            } else {
                index(fields[1], "column index", header.cols)?
            };
            (row, col)
        };
        check_diagonal(header.symmetry, at, value)?;
        take(at, value, lines.number())?;
        if done % 4096 == 0 {
            progress.set_position(done);
        }
        done += 1;
    }
    if let Some(promised) = header.entries.filter(|&promised| done < promised) {
        bail!("the file is truncated: it ends after {done} of {promised} entries");
    }
    Ok(())
}

/// The places of an array's values, column by column. A coordinate file has none.
fn array_order(header: &Header) -> impl Iterator<Item = (usize, usize)> {
    let cols = match header.format {
        Format::Array => header.cols,
        Format::Coordinate => 0,
    };
    (0..cols).flat_map(move |col| {
        let first = match header.symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric | Symmetry::Hermitian => col,
            Symmetry::Skew => col + 1,
        };
        (first..header.rows).map(move |row| (row, col))
    })
}

fn index(field: &str, what: &str, size: usize) -> Result<usize> {
    let index = whole(field, what)?;
    ensure!(index > 0, "the {what} is 0, but indices start at 1");
    ensure!(index <= size as u64, "the {what} {index} is outside 1 to {size}");
    Ok(index as usize - 1)
}

fn value<T: Value>(field: Field, parts: &[&str]) -> Result<T> {
    let (re, im) = match field {
        Field::Pattern => (1.0, 0.0),
        Field::Real | Field::Integer => (real(parts[0])?, 0.0),
        Field::Complex => (real(parts[0])?, real(parts[1])?),
    };
    ensure!(
        field != Field::Integer || re.fract() == 0.0,
        "{} is not an integer; if the value is right, the banner must say \"real\"",
        quoted(parts[0])
    );
    Ok(T::new(re, im))
}

fn check_diagonal<T: Value>(symmetry: Symmetry, at: (usize, usize), value: T) -> Result<()> {
    match symmetry {
        _ if at.0 != at.1 => Ok(()),
        Symmetry::Skew if !value.is_zero() => {
            bail!("the diagonal of a skew-symmetric matrix must be zero")
        }
        Symmetry::Hermitian if value.im() != 0.0 => {
            bail!("the diagonal of a Hermitian matrix must be real")
        }
        _ => Ok(()),
    }
}

/// Adds an entry to what the file has `listed` so far at its place.
pub(super) fn sum<T: Value>(
    symmetry: Symmetry,
    (row, col): Place,
    value: T,
    listed: impl Fn(Place) -> T,
) -> Result<T> {
    let (i, j) = (row + 1, col + 1);
    // Only the file's author knows whether the two entries are to be summed, or are one value that
    // is listed twice.
    ensure!(
        symmetry == Symmetry::General
            || row == col
            || value.is_zero()
            || listed((col, row)).is_zero(),
        "both ({i}, {j}) and ({j}, {i}) are listed, but the banner says that each implies the \
         other; list one of them, or make the banner say \"general\""
    );
    let sum = listed((row, col)) + value;
    ensure!(
        sum.is_finite(),
        "the sum of the entries at ({i}, {j}) is not finite in double precision"
    );
    Ok(sum)
}

/// What an entry off the diagonal implies in the other triangle, if anything.
pub(super) fn image<T: Value>(symmetry: Symmetry) -> Option<fn(T) -> T> {
    match symmetry {
        Symmetry::General => None,
        Symmetry::Symmetric => Some(|value| value),
        Symmetry::Skew => Some(|value| -value),
        Symmetry::Hermitian => Some(T::conj),
    }
}

/// Fills in the entries that the symmetry implies. Of each pair, at most one is not zero.
fn mirror<T: Value>(matrix: &mut Dense<T>, symmetry: Symmetry) {
    let Some(image) = image::<T>(symmetry) else { return };
    for col in 0..matrix.cols() {
        for row in col + 1..matrix.rows() {
            let (lower, upper) = (matrix[(row, col)], matrix[(col, row)]);
            if !lower.is_zero() {
                matrix[(col, row)] = image(lower);
            } else if !upper.is_zero() {
                matrix[(row, col)] = image(upper);
            }
        }
    }
}
