//! The manual's table of routines, which is made from their descriptions.

use std::fmt::Write;
use std::{env, fs};

use crate::routines::{extensions, level1, level2, level3};

/// What a description says for the manual.
pub(crate) struct Described {
    pub(crate) names: &'static [&'static str],
    pub(crate) summary: &'static str,
    pub(crate) generics: &'static str,
    /// The CPU, and a GPU.
    pub(crate) runs_on: [&'static str; 2],
}

const PARTS: [(&str, &[Described]); 4] = [
    ("Level 1", level1::DESCRIBED),
    ("Level 2", level2::DESCRIBED),
    ("Level 3", level3::DESCRIBED),
    ("Extensions", extensions::DESCRIBED),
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
    let bound = crate::internal::cublas_functions();
    for routine in PARTS.iter().flat_map(|(_, routines)| *routines) {
        for stem in routine.runs_on[1].split('`').skip(1).step_by(2) {
            let stem = format!("{stem}_");
            assert!(
                bound.iter().any(|(name, _)| name.contains(&stem)),
                "{stem} of {:?}",
                routine.names
            );
        }
    }
}

fn tables() -> String {
    let mut text = String::new();
    for (title, routines) in PARTS {
        write!(text, "\n### {title}\n\n| `blas::` | Computes | Types | CPU | CUDA and HIP |\n|---|---|---|---|---|\n").unwrap();
        for Described { names, summary, generics, runs_on: [cpu, gpu] } in routines {
            let forms = ["", ", `_batch`", ", `_batch`, `_group`"][names.len() - 1];
            let types = match generics.replace(' ', "") {
                bounds if bounds.contains("Real=T") => "s d",
                bounds if bounds.contains("Scalar") => "s d c z",
                bounds if bounds.contains("Mixed") => "see above",
                bounds if bounds.contains("Byte") => "`i8`, `u8`",
                _ => "s",
            };
            let summary =
                without_links(summary.trim_start_matches(" Enqueues ").trim_end_matches('.'));
            writeln!(text, "| `{}`{forms} | {summary} | {types} | {cpu} | {gpu} |", names[0])
                .unwrap();
        }
    }
    text
}

fn without_links(text: &str) -> String {
    let mut parts = text.split("](");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(')').map_or(part, |(_, after)| after));
    std::iter::once(first).chain(rest).collect::<String>().replace(['[', ']'], "")
}
