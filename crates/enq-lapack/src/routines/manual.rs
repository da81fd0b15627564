//! The table of routines in `docs/lapack.md`, from their declarations.

use std::{env, fs};

use enq_kit::Description;

use super::Steps;
use crate::step::Step;

const HEAD: &str =
    "| Routine | Computes | Arguments | Batches | CPU | CUDA and HIP | Host task on a GPU |\n";

#[test]
fn the_manual_lists_every_routine_as_it_is_declared() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/lapack.md");
    let manual = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (before, rest) = manual.split_once(HEAD).expect("the manual has the table's head");
    let (_, after) = rest.split_once("\n\n").expect("a blank line follows the table");
    let rows: String = routines().map(row).collect();
    let current = format!("{before}{HEAD}|---|---|---|---|---|---|---|\n{rows}\n{after}");
    if env::var_os("ENQ_BLESS").is_some() {
        return fs::write(path, current).unwrap();
    }
    assert!(manual == current, "the table is stale: run this test with ENQ_BLESS=1");
}

/// The limit on their number comes from the rule, and the need for it from the steps.
#[test]
fn each_routine_that_finds_eigenvalues_or_singular_values_limits_their_number() {
    for routine in routines() {
        let decomposes = |step| matches!(step, &Step::Syevd | &Step::Gesvd);
        let is_limited = routine.parameters.iter().any(|[.., rule]| rule.contains("decomposed"));
        assert_eq!(is_limited, routine.notes.list.iter().any(decomposes), "{}", routine.name);
    }
}

fn routines() -> impl Iterator<Item = &'static Description<Steps>> {
    use super::*;
    [
        drivers::ROUTINES,
        linear::ROUTINES,
        condition::ROUTINES,
        orthogonal::ROUTINES,
        spectral::ROUTINES,
    ]
    .into_iter()
    .flatten()
}

fn row(routine: &Description<Steps>) -> String {
    let names = std::iter::once(&routine.name).chain(routine.aliases);
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    let summary = routine.summary();
    let arguments: Vec<_> = routine.parameters.iter().map(argument).collect();
    let [cpu, gpu] = [0, 1].map(|column| {
        let steps = routine.notes.list.iter().map(|&step| code_of(step)[column].clone());
        let trsm = routine.notes.uses_trsm.then(|| "`blas::trsm`".into());
        steps.chain(trsm).filter(|code| !code.is_empty()).collect::<Vec<_>>().join(", ")
    });
    let yes = |holds| if holds { "yes" } else { "" };
    let blocks = routine.notes.list.iter().any(|step| step.blocks_host());
    let host_task = if blocks && routine.notes.only_if_large { "if large" } else { yes(blocks) };
    let cells = [
        &names.join(", "),
        &summary,
        &arguments.join(", "),
        yes(!routine.other_forms.is_empty()),
        &cpu,
        &gpu,
        host_task,
    ];
    cells.iter().fold(String::from("|"), |row, cell| row + " " + cell + " |") + "\n"
}

/// What is written is bold.
fn argument([name, role, rule]: &[&str; 3]) -> String {
    let mark = if role.ends_with("_mut") || role.ends_with("_out") { "**" } else { "" };
    let rule: String = rule.replace(".decomposed()", "").split_whitespace().collect();
    let sizes = match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
        Some(("Reflectors", _)) => "the order, or k if less".into(),
        Some(("Len" | "col_major" | "any_layout", sizes)) => {
            let sizes = sizes.replace("(side,", "(");
            sizes.split(',').map(size).collect::<Vec<_>>().join(" × ")
        }
        _ => return format!("{mark}{name}{mark}"),
    };
    format!("{mark}{name}{mark} ({sizes})")
}

fn size(rule: &str) -> String {
    match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')).unwrap_or((rule, "")) {
        ("Any" | "M" | "N" | "K", _) => rule.to_lowercase(),
        ("Size::ONE", _) => "1".into(),
        ("NUpToM", _) => "n ≤ m".into(),
        ("Min", _) => "p".into(),
        ("MinLessOne", _) => "p − 1".into(),
        ("UpToMin", _) => "≤ p".into(),
        ("OrMin", full) => format!("{} or p", size(full.trim_start_matches('&'))),
        ("if_left", letter) => format!("{} if Left", size(letter)),
        ("if_right", letter) => format!("{} if Right", size(letter)),
        _ => panic!("the manual has no words for the size {rule}"),
    }
}

/// What runs a step on the CPU, and on a GPU. Copies and searches are left out.
fn code_of(step: Step) -> [String; 2] {
    let vendor = format!("`{step:?}`").to_lowercase();
    let (cpu, gpu) = match step {
        Step::Scan | Step::Conclude | Step::Rearrange | Step::Rescale => ("", ""),
        Step::Normalize | Step::Equilibrate | Step::Weigh | Step::Estimate => ("", ""),
        Step::Norm => ("loops", "a kernel of enq's"),
        Step::Getrf => ("LU", &*vendor),
        Step::Potrf => ("LLT", &*vendor),
        Step::Getrs | Step::Potrs => ("triangular solves", &*vendor),
        Step::Laswp => ("loops", &*vendor),
        Step::Potri => ("LLT's inverse", &*vendor),
        Step::Sytrf => ("products", &*vendor),
        Step::Hetrf => ("products", "`sytrf`; the CPU's code if complex"),
        Step::Geqrf => ("QR", &*vendor),
        Step::Orgqr | Step::Ormqr => ("products", &*vendor),
        Step::Sytrd => ("loops", "kernels of enq's, `hemv` and `her2`"),
        Step::Gebrd => ("loops", &*vendor),
        Step::Syevd => ("EVD", &*vendor),
        Step::Gesvd | Step::Gesvdj | Step::Gesvdp | Step::GesvdIfPerturbed => ("SVD", &*vendor),
    };
    [cpu.into(), gpu.into()]
}
