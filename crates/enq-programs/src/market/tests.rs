use std::io::{Cursor, Write};

use flate2::{Compression, write::GzEncoder};
use num_complex::Complex64;

use super::*;

/// Reads `file` as a dense matrix, and checks that the sparse reader agrees.
pub(super) fn parse<T: Value>(file: impl Into<Vec<u8>>) -> Result<Dense<T>> {
    let file = file.into();
    let open = || Reader::new("a.mtx".into(), Cursor::new(file.clone()));
    let dense = open()?.read();
    if open()?.shape().0 < 1 << 20 {
        match (&dense, open()?.read_sparse::<T>()) {
            (Ok(dense), Ok(sparse)) => assert!(sparse.to_dense()? == *dense),
            (Err(one), Err(other)) => assert_eq!(format!("{one:#}"), format!("{other:#}")),
            _ => panic!("only one reader refuses it"),
        }
    }
    dense
}

/// A file whose banner ends with the first of `lines`, which are separated by `|`.
pub(super) fn file(lines: &str) -> String {
    format!("%%MatrixMarket matrix {}\n", lines.replace('|', "\n"))
}

pub(super) fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn check<T: Value + std::fmt::Debug>(file: impl Into<Vec<u8>>, rows: &[&[T]]) {
    let expected = Dense::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j]).unwrap();
    assert_eq!(parse::<T>(file).unwrap(), expected);
}

#[track_caller]
fn check_refused(file: impl Into<Vec<u8>>, line: u64, cause: &str) {
    let message = format!("{:#}", parse::<Complex64>(file).unwrap_err());
    let place = format!("a.mtx: line {line}: ");
    assert!(
        message.starts_with(&place) && message.contains(cause),
        "expected {place}...{cause}..., got: {message}"
    );
}

#[test]
fn every_real_format_and_symmetry_gives_its_matrix() {
    let general: &[&[f64]] = &[&[1.0, 0.0, 5.0], &[2.0, -4.0, 0.0]];
    let symmetric: &[&[f64]] = &[&[1.0, 2.0, 3.0], &[2.0, 0.0, 5.0], &[3.0, 5.0, 6.0]];
    let skew: &[&[f64]] = &[&[0.0, -1.0, -2.0], &[1.0, 0.0, -3.0], &[2.0, 3.0, 0.0]];
    let cases: &[(&str, &[&[f64]])] = &[
        ("coordinate real general|2 3 4|1 3 5|2 1 2|1 1 1|2 2 -4", general),
        ("coordinate integer general|2 3 4|1 3 5|2 1 2|1 1 1|2 2 -4", general),
        ("array real general|2 3|1|2|0|-4|5|0", general),
        ("array integer general|2 3|1|2|0|-4|5|0", general),
        ("coordinate real symmetric|3 3 5|1 1 1|2 1 2|3 1 3|3 2 5|3 3 6", symmetric),
        ("coordinate real hermitian|3 3 5|1 1 1|2 1 2|3 1 3|3 2 5|3 3 6", symmetric),
        ("array real symmetric|3 3|1|2|3|0|5|6", symmetric),
        ("coordinate real skew-symmetric|3 3 4|2 1 1|3 1 2|3 2 3|2 2 0", skew),
        ("array real skew-symmetric|3 3|1|2|3", skew),
        ("array real skew-symmetric|1 1", &[&[0.0]]),
        ("coordinate pattern general|2 2 2|1 2|2 2", &[&[0.0, 1.0], &[0.0, 1.0]]),
        ("coordinate pattern symmetric|2 2 2|2 1|2 2", &[&[0.0, 1.0], &[1.0, 1.0]]),
        ("coordinate real general|1 2 0", &[&[0.0, 0.0]]),
    ];
    for (text, rows) in cases {
        check(file(text), rows);
    }
}

#[test]
fn a_vector_is_a_column_however_its_size_is_given() {
    let vector = |lines| file(lines).replace(" matrix ", " vector ");
    for text in [
        vector("array real general|3|4|0|-2"),
        vector("array integer|3 1|4|0|-2"),
        vector("coordinate real general|3 2|3 -2|1 4"),
        vector("coordinate real general|3|1 4|3 -1|3 -1"),
        vector("coordinate real general|3 1 2|1 1 4|3 1 -2"),
        file("array real general|3|4|0|-2"),
    ] {
        check(text, &[&[4.0], &[0.0], &[-2.0]]);
    }
    check(vector("coordinate pattern general|2 1|2"), &[&[0.0], &[1.0]]);
    check(vector("coordinate complex general|1 1|1 2 3"), &[&[Complex64::new(2.0, 3.0)]]);
    for (lines, line, cause) in [
        ("array real general|2 2|1|2|3|4", 2, "one column"),
        ("array real general|2|1", 3, "after 1 of 2 entries"),
        ("coordinate real general|2 1|3 1", 3, "outside 1 to 2"),
        ("coordinate real general|2 1|1 1 5", 3, "expected 2 numbers"),
        ("coordinate real general|2 1|1 5|2 5", 4, "more follow"),
    ] {
        check_refused(vector(lines), line, cause);
    }
}

#[test]
fn only_a_hermitian_matrix_is_conjugated() {
    let c = Complex64::new;
    let (z, zero, one, four) = (c(2.0, 3.0), c(0.0, 0.0), c(1.0, 0.0), c(4.0, 0.0));
    let hermitian: &[&[Complex64]] = &[&[one, c(2.0, -3.0)], &[z, four]];
    let cases: &[(&str, &[&[Complex64]])] = &[
        ("coordinate complex hermitian|2 2 3|1 1 1 0|2 1 2 3|2 2 4 0", hermitian),
        ("coordinate complex hermitian|2 2 3|1 1 1 0|1 2 2 -3|2 2 4 0", hermitian),
        ("array complex hermitian|2 2|1 0|2 3|4 0", hermitian),
        ("array complex general|2 2|1 0|2 3|2 -3|4 0", hermitian),
        ("array complex symmetric|2 2|1 0|2 3|2 3", &[&[one, z], &[z, z]]),
        ("array complex skew-symmetric|2 2|2 3", &[&[zero, c(-2.0, -3.0)], &[z, zero]]),
        ("array real general|1 2|1|4", &[&[one, four]]),
    ];
    for (text, rows) in cases {
        check(file(text), rows);
    }
}

#[test]
fn repeated_entries_are_summed() {
    let text = "coordinate real symmetric|2 2 5|1 1 1|2 1 0.5|1 1 2|2 1 0.25|1 1 4";
    check(file(text), &[&[7.0, 0.75], &[0.75, 0.0]]);
    check(file("coordinate pattern general|1 1 2|1 1|1 1"), &[&[2.0]]);
}

#[test]
fn an_entry_may_stand_in_either_triangle_but_not_in_both() {
    check(
        file("coordinate real skew-symmetric|3 3 2|1 2 5|3 1 7"),
        &[&[0.0, 5.0, -7.0], &[-5.0, 0.0, 0.0], &[7.0, 0.0, 0.0]],
    );
    let both = file("coordinate real symmetric|2 2 2|2 1 5|1 2 5");
    check_refused(both, 4, "both (1, 2) and (2, 1)");
}

#[test]
fn the_way_a_file_was_saved_does_not_change_its_matrix() {
    let plain = file("coordinate real general|% note|2 2 2|1 1 1.5|2 1 -2");
    let utf16 = format!("\u{feff}{plain}");
    let (head, tail) = plain.split_once("note").unwrap();
    let variants: Vec<Vec<u8>> = vec![
        plain.replace('\n', "\r\n").into(),
        plain.replace('\n', "\r").into(),
        plain.replace('\n', " \n\n\t").into(),
        plain.replace(' ', "\t").into(),
        plain.replace(' ', " \u{a0} ").into(),
        plain.replace("%%", "% made by hand\n\n%").into(),
        plain.replace("1.5\n", "1.5 % first\n% second\n").into(),
        plain.replace("2 1 -2", "2.0000000e+00 +1 -2").into(),
        plain.to_uppercase().into(),
        plain.to_lowercase().into(),
        plain.trim_end().into(),
        format!("\u{feff}{plain}").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [head.as_bytes(), b"Jos\xe9 \x85 \xff\0", tail.as_bytes()].concat(),
        gzip(plain.as_bytes()),
        [gzip(head.as_bytes()), gzip(tail.as_bytes())].concat(),
    ];
    for variant in variants {
        check(variant, &[&[1.5, 0.0], &[-2.0, 0.0]]);
    }
}

#[test]
fn every_spelling_of_a_number_gives_its_value() {
    let cases = [
        ("+1.5", 1.5),
        (".5", 0.5),
        ("-5.", -5.0),
        ("1E3", 1e3),
        ("1.25e+002", 125.0),
        ("1.0D+00", 1.0),
        ("-2.5d-1", -0.25),
        ("1d0", 1.0),
        ("1.0Q+01", 10.0),
        ("0.25E 02", 25.0),
        ("1.0-100", 1e-100),
        ("-0.5+200", -5e199),
        ("4.9e-324", 5e-324),
        ("1e-999", 0.0),
    ];
    for (text, value) in cases {
        check(file(&format!("array real general|1 1|{text}")), &[&[value]]);
    }
}

#[test]
fn a_bad_entry_names_its_line_and_cause() {
    let cases = [
        ("0 1 1", "indices start at 1"),
        ("3 1 1", "row index 3 is outside 1 to 2"),
        ("1 4 1", "column index 4 is outside 1 to 3"),
        ("-1 1 1", "is negative"),
        ("1.5 1 1", "not a whole number"),
        ("99999999999999999999999 1 1", "too large"),
        ("1 1", "expected 3 numbers"),
        ("1 1 1 0", "expected 3 numbers"),
        ("1,1,1", "separate them with spaces"),
        ("1 1 1,5", "decimal point"),
        ("1 1 nan", "not finite"),
        ("1 1 -Infinity", "not finite"),
        ("1 1 1D999", "not finite"),
        ("1 1 1e308", "the sum of the entries at (1, 1) is not finite"),
        ("1 1 1.5e", "not a number"),
        ("1 1 1.0-2", "not a number"),
        ("1 1 50%", "not a number"),
        ("1 1 1.é00", "not a number"),
    ];
    for (entry, cause) in cases {
        let text = file(&format!("coordinate real general|2 3 2|1 1 1e308||{entry}"));
        for line_end in ["\n", "\r\n", "\r"] {
            check_refused(text.replace('\n', line_end), 5, cause);
        }
    }
}

#[test]
fn a_bad_file_names_its_line_and_cause() {
    let cases = [
        ("coordinate real", 1, "symmetry is missing"),
        ("sparse real general", 1, "format is \"sparse\""),
        ("array real general 1 1|1", 1, "at the end of the banner"),
        ("array pattern general|1 1", 1, "cannot be a pattern"),
        ("coordinate pattern skew-symmetric", 1, "has no signs"),
        ("coordinate real general|% note", 2, "no size line"),
        ("coordinate real general|2 2", 2, "bad size line"),
        ("array real general|0 2", 2, "is empty"),
        ("array real general|3000000000 2", 2, "too large"),
        ("array real symmetric|2 3", 2, "not square"),
        ("coordinate real general|1 1 9999999", 2, "pass the limit"),
        ("coordinate real general|2 2 3|1 1 1|2 2 1", 4, "after 2 of 3 entries"),
        ("array real general|2 1|1", 3, "after 1 of 2 entries"),
        ("coordinate real general|2 2 1|1 1 1|2 2 1", 4, "more follow"),
        ("array real symmetric|2 2|1|2|2|3", 6, "more follow"),
        ("array real general|2 2|1 2|3 4", 3, "expected 1 number"),
        ("array integer general|1 1|2.5", 3, "not an integer"),
        ("array complex general|1 1|1 nan", 3, "not finite"),
        ("coordinate real skew-symmetric|2 2 1|2 2 1", 3, "must be zero"),
        ("array complex hermitian|1 1|1 1", 3, "must be real"),
    ];
    for (text, line, cause) in cases {
        check_refused(file(text), line, cause);
    }
    check_refused("", 1, "no Matrix Market banner");
    check_refused("\n1 1\n1\n", 2, "expected a Matrix Market banner");
    let unmarked = file("array real general|1 1|1").encode_utf16().collect::<Vec<_>>();
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        check_refused(unmarked.iter().copied().flat_map(to_bytes).collect::<Vec<_>>(), 1, "UTF-16");
    }
    check_refused("a/a.mtx\0\0ustar\0%%MatrixMarket", 1, "tar archive");
}

#[test]
fn a_damaged_gzip_file_is_refused_even_if_its_entries_are_whole() {
    let whole = gzip(file("array real general|1 1|1").as_bytes());
    let message = |bytes: &[u8]| format!("{:#}", parse::<f64>(bytes).unwrap_err());
    for len in 2..whole.len() {
        let message = message(&whole[..len]);
        assert!(message.contains("truncated"), "{len} bytes: {message}");
    }
    let mut wrong_checksum = whole.clone();
    wrong_checksum[whole.len() - 8] ^= 1;
    assert!(message(&wrong_checksum).contains("checksum"));
}

#[test]
fn endless_text_is_refused() {
    let endless = |byte| {
        let bytes = Cursor::new(file("array real general|1 1|1")).chain(io::repeat(byte));
        let reader = Reader::new("a.mtx".into(), bytes).unwrap();
        format!("{:#}", reader.read::<f64>().unwrap_err())
    };
    assert!(endless(b'%').contains("line 4: the line is longer than the limit of 1 MiB"));
    assert!(endless(b'\n').contains("passes the limit of 4 MiB"));
}

#[test]
fn entries_do_not_save_up_room_for_padding() {
    // Blank lines count as 32 bytes, so 131,072 of them fill the 4 MiB that the last entry restored.
    let entries = file(&format!("array real general|1000 1{}", "|1".repeat(1000)));
    check_refused(entries + &"\n".repeat(131_073), 1002 + 131_073, "passes the limit of 4 MiB");
}

#[test]
fn the_header_is_read_without_allocating_the_matrix() {
    let text = file("coordinate complex general|2000000000 2000000000 1|1 1 1 0");
    let reader = Reader::new("a.mtx".into(), Cursor::new(text.clone())).unwrap();
    assert_eq!(reader.shape(), (2_000_000_000, 2_000_000_000));
    check_refused(text, 2, "too large for the host");
}

#[test]
fn a_written_matrix_reads_back_with_the_same_bits() {
    fn check_round_trip<T: Value>(values: Vec<T>) {
        let bits = |matrix: &Dense<T>| -> Vec<_> {
            let bits = |value: &T| (value.re().to_bits(), value.im().to_bits());
            matrix.values().iter().map(bits).collect()
        };
        let matrix = Dense::from_columns(100, values);
        let mut text = Vec::new();
        write(&mut text, &matrix).unwrap();
        let back = parse::<T>(text).unwrap();
        assert_eq!((back.rows(), bits(&back)), (100, bits(&matrix)));
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let random = std::iter::repeat_with(|| f64::from_bits(rng.u64(..)));
    let edges = [-0.0, 0.1, 5e-324, f64::MAX, f64::MIN_POSITIVE];
    let finite = edges.into_iter().chain(random).filter(|x| x.is_finite());
    let values: Vec<f64> = finite.take(1000).collect();
    check_round_trip(values.chunks(2).map(|z| Complex64::new(z[0], z[1])).collect());
    check_round_trip(values);
}
