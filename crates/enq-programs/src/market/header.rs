//! The banner and the size line.

use anyhow::{Context, Result, bail, ensure};

use super::lines::Lines;
use super::number::{fields, quoted, split, whole};

/// The most rows or columns: the vendors' LAPACK takes 32-bit sizes.
const MAX_SIDE: u64 = i32::MAX as u64;
/// Entries may repeat, so any file may list this many of them. It may list [`ENTRIES_PER_ELEMENT`]
/// more for each element of its matrix.
const FREE_ENTRIES: u64 = 1 << 20;
const ENTRIES_PER_ELEMENT: u64 = 64;

const BANNER: &str = "%%MatrixMarket matrix coordinate real general";

pub(super) struct Header {
    pub(super) format: Format,
    pub(super) field: Field,
    pub(super) symmetry: Symmetry,
    pub(super) rows: usize,
    pub(super) cols: usize,
    /// Whether an entry's place is one index, its row, or two.
    pub(super) has_one_index: bool,
    /// The lines of data that follow. A vector's size line need not say.
    pub(super) entries: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Object {
    Matrix,
    Vector,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Coordinate,
    Array,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Real,
    Integer,
    Complex,
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

impl Header {
    pub(super) fn read(lines: &mut Lines) -> Result<Self> {
        let (object, format, field, symmetry) = banner(lines)?;
        let line = (lines.next_data()?).context("the file is truncated: it has no size line")?;
        // Programs give a vector either one size or a matrix's two, whatever they call it.
        let names: &[&str] = match (object, format, split(line).1) {
            (_, Format::Array, 1) | (Object::Vector, Format::Coordinate, 1) => &["length"],
            (Object::Vector, Format::Coordinate, 2) => &["length", "entries"],
            (_, Format::Coordinate, _) => &["rows", "columns", "entries"],
            (_, Format::Array, _) => &["rows", "columns"],
        };
        let sizes = fields(line, names).context("bad size line")?;
        let size = |name| names.iter().position(|&known| known == name).map(|at| sizes[at]);
        let rows = whole(sizes[0], "row count")?;
        let cols = size("columns").map_or(Ok(1), |cols| whole(cols, "column count"))?;
        ensure!(
            object == Object::Matrix || cols == 1,
            "a vector is one column, not {rows} x {cols}; give only its length, or make the banner say \"matrix\""
        );
        ensure!(
            rows.max(cols) <= MAX_SIDE,
            "a {rows} x {cols} matrix is too large: the limit is {MAX_SIDE} rows or columns"
        );
        ensure!(rows.min(cols) > 0, "a {rows} x {cols} matrix is empty");
        ensure!(
            symmetry == Symmetry::General || rows == cols,
            "a {rows} x {cols} matrix is not square, so its banner must say \"general\""
        );
        let entries = match (format, symmetry) {
            (Format::Coordinate, _) => {
                size("entries").map(|text| whole(text, "entry count")).transpose()?
            }
            (Format::Array, Symmetry::General) => Some(rows * cols),
            (Format::Array, Symmetry::Skew) => Some(rows * (rows - 1) / 2),
            (Format::Array, _) => Some(rows * (rows + 1) / 2),
        };
        let (rows, cols, has_one_index) =
            (rows.try_into()?, cols.try_into()?, size("columns").is_none());
        let header = Self { format, field, symmetry, rows, cols, has_one_index, entries };
        header.check_entries(entries.unwrap_or(0))?;
        Ok(header)
    }

    /// Fails if `entries` is more than a matrix of this size may list.
    pub(super) fn check_entries(&self, entries: u64) -> Result<()> {
        let (rows, cols) = (self.rows as u64, self.cols as u64);
        let limit = (rows * cols).saturating_mul(ENTRIES_PER_ELEMENT).saturating_add(FREE_ENTRIES);
        ensure!(
            entries <= limit,
            "{entries} entries pass the limit of {limit} for a {rows} x {cols} matrix; \
             sum the repeated ones first"
        );
        Ok(())
    }
}

fn banner(lines: &mut Lines) -> Result<(Object, Format, Field, Symmetry)> {
    loop {
        let Some(line) = lines.next_line()? else {
            bail!("the file has no Matrix Market banner, such as \"{BANNER}\"");
        };
        let lower = line.trim_start_matches('%').trim_start().to_lowercase();
        if let Some(words) = lower.strip_prefix("matrixmarket") {
            return banner_words(words);
        }
        // The SuiteSparse collection's downloads are tar archives, which users pass by mistake.
        ensure!(
            !line.contains("\0ustar"),
            "this is a tar archive; unpack it, and name the .mtx file within"
        );
        ensure!(
            !line.contains('\0'),
            "it has a zero byte, so it is not text in UTF-8, nor in UTF-16 with a byte-order mark; \
             save it as UTF-8, or unpack it if it is compressed with anything but gzip"
        );
        ensure!(
            line.is_empty() || line.starts_with('%'),
            "expected a Matrix Market banner, such as \"{BANNER}\", but found {}",
            quoted(line)
        );
    }
}

fn banner_words(words: &str) -> Result<(Object, Format, Field, Symmetry)> {
    let mut words = words.split_whitespace();
    let objects = [("matrix", Object::Matrix), ("vector", Object::Vector)];
    let object = choose("object", words.next(), &objects)?;
    let formats = [("coordinate", Format::Coordinate), ("array", Format::Array)];
    let format = choose("format", words.next(), &formats)?;
    let fields = [
        ("real", Field::Real),
        ("double", Field::Real),
        ("integer", Field::Integer),
        ("unsigned-integer", Field::Integer),
        ("complex", Field::Complex),
        ("pattern", Field::Pattern),
    ];
    let field = choose("field", words.next(), &fields)?;
    let symmetries = [
        ("general", Symmetry::General),
        ("symmetric", Symmetry::Symmetric),
        ("skew-symmetric", Symmetry::Skew),
        ("hermitian", Symmetry::Hermitian),
    ];
    let word = words.next().or((object == Object::Vector).then_some("general"));
    let symmetry = choose("symmetry", word, &symmetries)?;
    if let Some(word) = words.next().filter(|word| !word.starts_with('%')) {
        bail!("unexpected {} at the end of the banner", quoted(word));
    }
    if field == Field::Pattern {
        ensure!(format != Format::Array, "an array cannot be a pattern");
        ensure!(
            symmetry != Symmetry::Skew,
            "a pattern has no signs, so it cannot be skew-symmetric"
        );
    }
    Ok((object, format, field, symmetry))
}

fn choose<T: Copy>(what: &str, word: Option<&str>, known: &[(&str, T)]) -> Result<T> {
    if let Some((_, value)) = known.iter().find(|(name, _)| Some(*name) == word) {
        return Ok(*value);
    }
    let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
    let found = word.map_or("missing".into(), quoted);
    bail!("the banner's {what} is {found}; expected {}", names.join(" or "))
}
