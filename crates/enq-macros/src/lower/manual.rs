//! The tables of `docs/methods.md`, from the lists that the lowering reads.

use std::{env, fs};

use super::builtin::{ATOMIC, INSPECTING, POSITIONAL};
use super::{matrix, numeric, parts};
use crate::hir::Level;

const MARK: &str =
    "<!-- What follows is generated: run `ENQ_BLESS=1 cargo test -p enq-macros manual`. -->\n";

#[test]
fn the_manual_lists_every_method_of_the_language() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/methods.md");
    let manual = fs::read_to_string(path).unwrap().replace('\r', "");
    let (prose, listed) = manual.split_once(MARK).expect("the manual has the mark");
    let tables = [numbers(), memory(), groups()].concat();
    if env::var_os("ENQ_BLESS").is_some() {
        fs::write(path, [prose, MARK, &tables].concat()).unwrap();
    } else {
        assert_eq!(listed, tables, "docs/methods.md is out of date. {MARK}");
    }
}

/// A row is what has some methods, and their names with spaces between them.
fn table<'a>(title: &str, head: &str, rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let row = |(owner, names): (&str, String)| {
        let names: Vec<_> = names.split_whitespace().map(|name| name.replace(',', ", ")).collect();
        format!("| {owner} | `{}` |\n", names.join("`, `"))
    };
    let rows: String = rows.into_iter().map(row).collect();
    format!("\n### {title}\n\n| {head} | Names |\n|---|---|\n{rows}")
}

fn numbers() -> String {
    let families = numeric::NUMERIC.iter().chain(&numeric::VECTOR);
    let methods = families.map(|family| (family.receivers, family.methods.to_string()));
    let wrapping = numeric::WRAPPING.split_whitespace().map(|name| format!("wrapping_{name} "));
    let others = [
        ("integers, as other names for what wraps anyway", wrapping.collect()),
        ("integers, floats and `bool`", numeric::CONVERSIONS.into()),
    ];
    let methods = methods.filter(|(receivers, _)| !receivers.is_empty()).chain(others);
    let functions = numeric::ON_TYPES.map(|(owners, names)| (owners, names.into()));
    table("Methods of numbers, vectors and masks", "Of", methods)
        + &table("Functions that are called on a type", "Of", functions)
}

fn memory() -> String {
    let rows = [
        ("arrays and all kinds of slice; for the last two, an `Option`", INSPECTING.into()),
        ("matrices and tensors", parts::METHODS.into()),
        ("`Cells` and `Local`", "atomic".into()),
        ("an element of `Atomics`, or what `atomic` gives", ATOMIC.into()),
        ("a `Reducer`", super::reducer::REDUCER.into()),
    ];
    table("Methods of memory", "Of", rows)
}

fn groups() -> String {
    let callers = [
        ("any work-item. An `Item` has those that start with `global_`", None),
        ("the whole sub-group", Some(Level::SubGroup)),
        ("the whole work-group", Some(Level::WorkGroup)),
        ("the whole launch", Some(Level::Root)),
    ];
    let rows = callers.map(|(callers, level)| {
        let positional = POSITIONAL.iter().map(|&(names, _, sync)| (names, sync));
        let matrices = matrix::METHODS
            .iter()
            .map(|&(names, is_collective, _)| (names, is_collective.then_some(Level::SubGroup)));
        let all = positional.chain([("local", None)]).chain(matrices);
        (
            callers,
            all.filter(|(_, sync)| *sync == level).flat_map(|(names, _)| [names, " "]).collect(),
        )
    });
    table("Methods of `Group`", "Called by", rows)
}
