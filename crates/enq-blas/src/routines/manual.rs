//! The manual's table of routines, which is made from their descriptions.

use std::fmt::Write;
use std::{env, fs};

use enq_kit::Description;

use super::{extensions, level1, level2, level3};

/// The notes say what runs a routine on the CPU, and on a GPU.
type Routine = Description<[&'static str; 2]>;

const PARTS: [(&str, &[Routine]); 4] = [
    ("Level 1", level1::ROUTINES),
    ("Level 2", level2::ROUTINES),
    ("Level 3", level3::ROUTINES),
    ("Extensions", extensions::ROUTINES),
];

#[test]
fn the_manual_lists_the_routines_that_exist() {
    const MARK: &str =
        "<!-- What follows is generated: run `ENQ_BLESS=1 cargo test -p enq-blas manual`. -->\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/blas.md");
    let manual = fs::read_to_string(path).unwrap().replace('\r', "");
    let (prose, listed) = manual.split_once(MARK).unwrap();
    if env::var_os("ENQ_BLESS").is_some() {
        fs::write(path, [prose, MARK, &tables()].concat()).unwrap();
    } else {
        assert_eq!(listed, tables(), "docs/blas.md is out of date. {MARK}");
    }
}

#[test]
#[cfg(feature = "cuda")]
fn the_manual_names_only_vendor_functions_that_are_bound() {
    let binder = crate::vendor::tests::cublas();
    for routine in PARTS.iter().flat_map(|(_, routines)| *routines) {
        for stem in routine.notes[1].split('`').skip(1).step_by(2) {
            let stem = format!("{stem}_");
            assert!(
                binder.bound().iter().any(|(name, _)| name.contains(&stem)),
                "{stem} of {:?}",
                routine.name
            );
        }
    }
}

fn tables() -> String {
    let mut text = String::new();
    for (title, routines) in PARTS {
        write!(text, "\n### {title}\n\n| `blas::` | Computes | Types | CPU | CUDA and HIP |\n|---|---|---|---|---|\n").unwrap();
        for routine @ Routine { name, other_forms, generics, notes: [cpu, gpu], .. } in routines {
            let forms = ["", ", `_batch`", ", `_batch`, `_group`"][other_forms.len()];
            let types = match generics.replace(' ', "") {
                bounds if bounds.contains("Mixed") => "see above",
                bounds if bounds.contains("Real=T") => "s d",
                bounds if bounds.contains("Scalar") => "s d c z",
                bounds if bounds.contains("Byte") => "`i8`, `u8`",
                _ => "s",
            };
            let summary = routine.summary();
            let summary = summary.trim_start_matches("Enqueues ");
            writeln!(text, "| `{name}`{forms} | {summary} | {types} | {cpu} | {gpu} |").unwrap();
        }
    }
    text
}
