//! Seeded mutation of sample files, for the tests of parsers.
//!
//! `ENQ_FUZZ_SEED` picks other mutants, and `ENQ_FUZZ_SCALE` multiplies their number.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use fastrand::Rng;

/// What breaks parsers of any format, separated by `|`.
const HOSTILE: &str = "0|1|-1|-0|2147483648|4294967296|9007199254740993|18446744073709551615|\
    18446744073709551616|1e308|1e999|1e-999|nan|inf|.|+|,|\n|\r|\r\n| |\t|\0|\u{1b}|\u{a0}|\u{feff}|é|²|İ";

/// The files of up to `most_bytes` in that `folder` of `ENQ_TEST_DATA`. Without the folder there
/// are none, and the test is reported as skipped.
pub fn samples(folder: &str, most_bytes: usize) -> Vec<Vec<u8>> {
    let data = std::env::var_os("ENQ_TEST_DATA").map(|data| PathBuf::from(data).join(folder));
    let Some(entries) = data.and_then(|data| data.read_dir().ok()) else {
        let thread = std::thread::current();
        let test = thread.name().unwrap_or("fuzzing");
        println!("skipped: {test}: no data: ENQ_TEST_DATA does not name a folder with {folder}/");
        return Vec::new();
    };
    let files = entries.map(|entry| std::fs::read(entry?.path()));
    let mut files: Vec<_> = files.collect::<Result<_, _>>().expect("the samples can be read");
    files.retain(|file| file.len() <= most_bytes);
    files.sort();
    files
}

/// Gives `check` that many mutants of `samples`, which may gain the format's own `words`.
///
/// `check` panics at a fault, and otherwise says whether the parser took the mutant. A run in which
/// it hardly ever does, or hardly ever refuses, has tested little and fails.
pub fn run(
    samples: &[Vec<u8>],
    words: &[&str],
    mutants: u64,
    mut check: impl FnMut(&[u8]) -> bool,
) {
    if samples.is_empty() {
        return;
    }
    let setting =
        |name| std::env::var(name).map_or(1, |text| text.parse().expect("it is a number"));
    let (seed, mutants) = (setting("ENQ_FUZZ_SEED"), mutants * setting("ENQ_FUZZ_SCALE"));
    let words: Vec<_> = HOSTILE.split('|').chain(words.iter().copied()).collect();
    let (mut rng, mut taken) = (Rng::with_seed(seed), 0);
    for _ in 0..mutants {
        let mut file = samples[rng.usize(..samples.len())].clone();
        for _ in 0..rng.usize(1..=3) {
            mutate(&mut rng, &mut file, samples, &words);
        }
        match catch_unwind(AssertUnwindSafe(|| check(&file))) {
            Ok(took) => taken += u64::from(took),
            Err(_) => panic!("seed {seed} fails on b\"{}\"", file.escape_ascii()),
        }
    }
    let outcome = format!("the parser took {taken} of {mutants} mutants");
    assert!(taken.min(mutants - taken) > mutants / 50, "{outcome}");
    println!("{outcome}");
}

fn mutate(rng: &mut Rng, file: &mut Vec<u8>, samples: &[Vec<u8>], words: &[&str]) {
    // Headers decide the most, so half the changes are near the start.
    let reach = if rng.bool() { file.len() } else { file.len().min(100) };
    let at = rng.usize(..=reach);
    let around = |inside: fn(&u8) -> bool| {
        let start = at - file[..at].iter().rev().take_while(|byte| inside(byte)).count();
        start..at + file[at..].iter().take_while(|byte| inside(byte)).count()
    };
    let place = match rng.u8(..16) {
        0 => at..file.len(),
        1..=2 => around(|byte| *byte != b'\n'),
        3..=5 => around(|byte| !byte.is_ascii_whitespace()),
        6..=8 => around(u8::is_ascii_alphanumeric),
        9..=11 => around(u8::is_ascii_digit),
        12..=13 => at..file.len().min(at + 1),
        _ => at..at,
    };
    let new = match rng.u8(..10) {
        0 => Vec::new(),
        1 => vec![rng.u8(..)],
        2 => file[place.clone()].repeat(2),
        3 => file[place.clone()].to_ascii_uppercase(),
        4 => {
            let other = &samples[rng.usize(..samples.len())];
            let lines: Vec<_> = other.split(|byte| *byte == b'\n').collect();
            lines[rng.usize(..lines.len())].to_vec()
        }
        _ => words[rng.usize(..words.len())].into(),
    };
    file.splice(place, new);
}
