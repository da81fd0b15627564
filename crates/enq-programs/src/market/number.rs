//! The fields of a line, and numbers as C, Fortran, MATLAB and spreadsheets spell them.

use anyhow::{Result, bail, ensure};

const EXPONENT_LETTERS: [char; 6] = ['e', 'E', 'd', 'D', 'q', 'Q'];
/// The most fields that a line has: two indices and a complex value.
const MAX_FIELDS: usize = 4;

/// Splits `line` into one field for each of `names`; a comment may follow them.
pub(super) fn fields<'a>(line: &'a str, names: &[&str]) -> Result<[&'a str; MAX_FIELDS]> {
    let (fields, count) = split(line);
    if count != names.len() {
        let advice = if line.contains([',', ';']) { "; separate them with spaces" } else { "" };
        bail!(
            "expected {} ({}), but found {count} in {}{advice}",
            crate::count(names.len() as u64, "number", "numbers"),
            names.join(", "),
            quoted(line)
        );
    }
    Ok(fields)
}

/// The first fields of `line`, and the count of all.
pub(super) fn split(line: &str) -> ([&str; MAX_FIELDS], usize) {
    let mut fields = [""; MAX_FIELDS];
    let mut count = 0;
    let mut rest = line;
    while !rest.is_empty() && !rest.starts_with('%') {
        let (field, tail) = rest.split_at(field_length(rest));
        if let Some(slot) = fields.get_mut(count) {
            *slot = field;
        }
        count += 1;
        rest = tail.trim_start();
    }
    (fields, count)
}

/// A field ends at white space, but for the blank that old Fortran prints in `0.1E 01`.
fn field_length(text: &str) -> usize {
    let word = |text: &str| text.find(char::is_whitespace).unwrap_or(text.len());
    let (head, tail) = text.split_at(word(text));
    match tail.strip_prefix(' ') {
        Some(exponent) if head.ends_with(EXPONENT_LETTERS) && head.contains('.') => {
            head.len() + 1 + word(exponent)
        }
        _ => head.len(),
    }
}

/// A finite value, correctly rounded.
pub(super) fn real(field: &str) -> Result<f64> {
    let Some(value) = field.parse().ok().or_else(|| fortran(field)) else {
        let advice = if field.contains(',') {
            "; write a decimal point, and no other separator within a number"
        } else {
            ""
        };
        bail!("{} is not a number{advice}", quoted(field));
    };
    ensure!(f64::is_finite(value), "the value {} is not finite in double precision", quoted(field));
    Ok(value)
}

/// `1.0D+00`, `1.0E 00`, and `1.0-100`, where a third digit takes the place of the letter.
fn fortran(field: &str) -> Option<f64> {
    let (mantissa, exponent) = field.split_once(EXPONENT_LETTERS).or_else(|| {
        let (mantissa, exponent) = field.split_at_checked(field.len().checked_sub(4)?)?;
        (mantissa.contains('.') && exponent.starts_with(['+', '-'])).then_some((mantissa, exponent))
    })?;
    format!("{mantissa}e{}", exponent.trim_start()).parse().ok()
}

/// An index or a size. `save -ascii` and `savetxt` print these as `3.0000000e+00`.
pub(super) fn whole(field: &str, what: &str) -> Result<u64> {
    if let Ok(value) = field.parse() {
        return Ok(value);
    }
    match real(field) {
        Ok(value) if value >= 2_f64.powi(53) => bail!("the {what} {} is too large", quoted(field)),
        Ok(value) if value < 0.0 => bail!("the {what} {} is negative", quoted(field)),
        Ok(value) if value.fract() == 0.0 => Ok(value as u64),
        _ => bail!("the {what} {} is not a whole number", quoted(field)),
    }
}

/// The start of `text`, fit for a message on a terminal.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
