//! Damaged files: each is refused with its line, or reads the same however it is saved.

use num_complex::Complex64;

use super::Reader;
use super::tests::{file, gzip, parse};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "%", "%%MatrixMarket", "array", "coordinate", "real", "integer", "complex", "pattern", "general",
    "symmetric", "skew-symmetric", "hermitian", "2", "3", "2.0", "1.0D+00", "0.1E 01", "1.0-100",
];

fn check(bytes: &[u8]) -> bool {
    // A large matrix with few entries is valid, and only slow to compare.
    let header = Reader::new("a.mtx".into(), std::io::Cursor::new(bytes.to_vec()));
    if header.is_ok_and(|reader| reader.shape().0 * reader.shape().1 > 20_000) {
        return false;
    }
    match parse::<Complex64>(bytes) {
        Ok(matrix) => {
            assert!(matrix.is_finite());
            if bytes.is_ascii() {
                let text = String::from_utf8_lossy(bytes).to_uppercase().replace('\n', " \r\n\t");
                let saved = gzip(format!("\u{feff}{text}").as_bytes());
                assert!(parse(saved).unwrap() == matrix, "it differs when saved another way");
            }
            true
        }
        Err(error) => {
            let message = format!("{error:#}");
            let fit = message.len() < 1000 && !message.contains(char::is_control);
            assert!(fit && message.starts_with("a.mtx: line "), "{message}");
            false
        }
    }
}

#[test]
fn mutants_of_each_kind_of_file_are_read_or_refused() {
    let mut samples = Vec::from(
        [
            "coordinate real general|% note|2 3 4|1 3 5|2 1 2|1 1 1e308|2 2 -4",
            "coordinate integer symmetric|3 3 4|1 1 1|2 1 2|3 2 5|3 3 6",
            "coordinate complex hermitian|2 2 3|1 1 1 0|2 1 2 3|2 2 4 0",
            "coordinate pattern general|2 2 2|1 2|2 2",
            "array real skew-symmetric|3 3|1.0D+00|0.2E 01|3",
            "array complex general|2 1|1 0|2 3",
        ]
        .map(|lines| file(lines).into_bytes()),
    );
    samples.push(gzip(&samples[0]));
    enq_fuzz::run(&samples, WORDS, 3000, check);
}

#[test]
fn mutants_of_public_matrices_are_read_or_refused() {
    enq_fuzz::run(&enq_fuzz::samples("matrices", 5000), WORDS, 300, check);
}
