//! Rules for the sources of enq's operator crates, and for the guide to writing one.

use std::fs;
use std::path::{Path, PathBuf};

const OPERATORS: [&str; 8] = [
    "enq-blas",
    "enq-lapack",
    "enq-eltwise",
    "enq-dnn",
    "enq-sparse",
    "enq-fft",
    "enq-random",
    "enq-algorithms",
];
/// Those that call no vendor's library.
const WITHOUT_VENDOR: [&str; 2] = ["enq-random", "enq-algorithms"];

/// What an operator could reach only through an item that is hidden from the documentation.
const HIDDEN: &[&str] = &[
    "generated::",
    "::generated",
    "__private",
    "__macros",
    "__gpu",
    "__cpu",
    "::internal",
    "enq_core::fallible",
    "enq_gpu",
    "enq_cuda",
    "enq_hip",
    // Nor may one hide anything of its own for another.
    "doc(hidden)",
];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The Rust files under `folder`, with their text, apart from tests and checks.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut all = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() && name != "checks" {
            all.extend(sources(&path));
        } else if name.ends_with(".rs") && !name.ends_with("tests.rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("\nmod tests {").next().unwrap().to_owned();
            all.push((path, code));
        }
    }
    all
}

/// Each place in the operator crates that has one of `words`.
fn uses_of(words: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for name in OPERATORS {
        let files = sources(&root().join("crates").join(name).join("src"));
        assert!(files.len() > 5, "{name} has only {} files", files.len());
        for (path, text) in files {
            let used = words.iter().filter(|word| text.contains(**word));
            found.extend(used.map(|word| format!("{}: {word}", path.display())));
        }
    }
    found
}

#[test]
fn operators_use_only_what_an_outside_author_can() {
    assert_eq!(uses_of(HIDDEN), [""; 0]);
}

#[test]
fn operators_leave_the_name_of_a_devices_backend_to_the_kit() {
    assert_eq!(
        uses_of(&["BackendId", "device().backend()", "device.backend()", "id.backend"]),
        [""; 0]
    );
}

#[test]
fn operators_have_no_kernels_in_another_language() {
    assert_eq!(uses_of(&["__global__", "__device__", "RawKernel", "include_str!"]), [""; 0]);
}

#[test]
fn every_operator_crate_has_the_same_folders() {
    for name in OPERATORS {
        for folder in ["routines", "kernels", "cpu", "vendor", "checks"] {
            let path = root().join("crates").join(name).join("src").join(folder);
            let is_expected = folder != "vendor" || !WITHOUT_VENDOR.contains(&name);
            assert_eq!(path.is_dir(), is_expected, "{name}: {folder}/");
        }
    }
}

#[test]
fn the_guides_code_is_the_examples() {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let example = sources(&root().join("examples/triangles/src"));
    let guide = fs::read_to_string(root().join("docs/writing-an-operator.md")).unwrap();
    let blocks: Vec<_> =
        guide.split("```rust").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let is_there = example.iter().any(|(_, text)| words(text).contains(&words(block)));
        assert!(is_there, "the example has no such code: {block}");
    }
}
