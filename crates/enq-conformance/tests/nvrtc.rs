//! The suite's kernels as NVRTC sees them, which needs no GPU.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{CStr, CString};

use enq_conformance::{fused_sources, kernel_sources};
use enq_core::ErrorKind;
use enq_cuda::compiler::compile;
use enq_fake::stand_in::{cuda_12_folders, is_rerun, rerun};

/// A compute capability that is newer than any that NVRTC knows, so the result is PTX.
const FUTURE: i32 = 990;
const WAIT: &str = "griddepcontrol.wait;";

#[test]
fn a_sample_of_the_kernels_compiles_and_waits_before_it_touches_memory() {
    let sources = kernel_sources().unwrap();
    check("a_sample_of_the_kernels_compiles_and_waits_before_it_touches_memory", &sources[..8]);
}

#[test]
fn fused_steps_compile_and_wait_before_they_touch_memory() {
    check("fused_steps_compile_and_wait_before_they_touch_memory", &fused_sources().unwrap());
}

/// The stencil has five reads, at four indices. Each needs two elements and a device scalar.
#[test]
fn recomputations_at_one_index_share_their_loads() {
    let sources = fused_sources().unwrap();
    let (_, stencil) = sources.iter().find(|(name, _)| *name == "stencil").unwrap();
    // Only the quick pass is left.
    let quick = stencil.to_string_lossy().replace("if (!is_done2)", "if (false)");
    let quick = CString::new(quick).unwrap();
    if let Some(ptx) = ptx_unless_missing("recomputations_at_one_index_share_their_loads", &quick) {
        let loads = entry_of(&ptx).matches("ld.global.f64").count();
        assert!((2 * 4 + 1..=3 * 4).contains(&loads), "it has {loads} loads");
    }
}

/// ptxas evaluates `lg2.approx` itself if the PTX shows that its operand is a constant.
#[test]
fn a_members_constant_is_masked_before_an_approximation() {
    let sources = fused_sources().unwrap();
    let (_, source) = sources.iter().find(|(name, _)| *name == "constant").unwrap();
    let test = "a_members_constant_is_masked_before_an_approximation";
    if let Some(ptx) = ptx_unless_missing(test, source) {
        let (before, _) = entry_of(&ptx).split_once("lg2.approx").unwrap();
        let constant = 0.37_f32.to_bits().to_string();
        let masks = |line: &str| line.contains("xor.b32") && line.contains(&constant);
        assert!(before.lines().any(masks), "{ptx}");
    }
}

#[test]
#[ignore = "it takes minutes; `cargo xtask test --full` runs it"]
fn every_kernel_compiles_and_waits_before_it_touches_memory() {
    check("every_kernel_compiles_and_waits_before_it_touches_memory", &kernel_sources().unwrap());
}

/// The sample is the kernels with atomic operations, where old cards differ most.
#[test]
fn a_sample_of_the_kernels_compiles_for_old_cards_with_cuda_12() {
    with_cuda_12(|name| ["alone", "litmus"].contains(&name));
}

#[test]
#[ignore = "it takes minutes; `cargo xtask test --full` runs it"]
fn every_kernel_compiles_for_old_cards_with_cuda_12() {
    with_cuda_12(|_| true);
}

/// Compiles the kernels in a process that finds only CUDA 12's NVRTC. Each kernel is compiled for
/// one of the cards in turn, and for the oldest, which has the fewest instructions.
fn with_cuda_12(is_wanted: fn(&str) -> bool) {
    if !is_rerun() {
        if let Some(folders) = cuda_12_folders() {
            rerun(|command| _ = command.env("LD_LIBRARY_PATH", folders));
        }
        return;
    }
    let (mut sources, mut failures) = (kernel_sources().unwrap(), String::new());
    sources.retain(|(name, _)| is_wanted(name));
    assert!(!sources.is_empty());
    for ((name, source), card) in sources.iter().zip([61, 70, 75].into_iter().cycle()) {
        let failure = [50, card].into_iter().find_map(|card| compile(source, &[], card).err());
        failures.extend(failure.map(|error| format!("\n{name}: {error}")));
    }
    assert!(failures.is_empty(), "{failures}");
}

/// The PTX of `source`. Without NVRTC, it says that `test` is skipped.
fn ptx_unless_missing(test: &str, source: &CStr) -> Option<String> {
    match compile(source, &[], FUTURE) {
        Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => {
            println!("skipped: {test}: no package: {error}");
            None
        }
        ptx => Some(String::from_utf8_lossy(&ptx.unwrap()).into()),
    }
}

fn check(test: &str, sources: &[(&str, CString)]) {
    if ptx_unless_missing(test, c"").is_none() {
        return;
    }
    let mut failures = String::new();
    for (name, source) in sources {
        let compiled = [80, 90]
            .into_iter()
            .try_for_each(|capability| compile(source, &[], capability).map(drop));
        let problem = match compiled.and_then(|()| compile(source, &[], FUTURE)) {
            Ok(ptx) => {
                let ptx = String::from_utf8_lossy(&ptx);
                early_access(&ptx).or_else(|| late_preparation(&source.to_string_lossy(), &ptx))
            }
            Err(error) => Some(error.to_string()),
        };
        failures.extend(problem.map(|problem| format!("\n{name}: {problem}")));
    }
    assert!(failures.is_empty(), "{failures}");
}

/// What in `ptx` could see memory before the kernel ahead has finished with it.
fn early_access(ptx: &str) -> Option<String> {
    let entry = entry_of(ptx);
    if !entry.contains(WAIT) {
        return Some("it does not wait".into());
    }
    let touches = |word: &&str| {
        let own =
            [".param", ".local", ".shared", ".const"].iter().any(|space| word.contains(space));
        !own && ["ld.", "ldu.", "st.", "atom.", "red.", "call", "brx", "ret;", "exit;"]
            .iter()
            .any(|op| word.starts_with(op))
    };
    let early = before_the_wait(entry).into_iter().flat_map(str::split_whitespace).find(touches);
    let early = early.map(|word| format!("`{word}` precedes the wait"));
    let cached = cached_loads(entry).next();
    early.or(cached.map(|line| format!("`{}` may be moved above the wait", line.trim())))
}

/// Finds work that a small kernel should do before its wait, and that the compiler has dropped or
/// moved behind it.
fn late_preparation(source: &str, ptx: &str) -> Option<String> {
    let prepares = before_the_wait(entry_of(ptx)).iter().any(|line| line.contains("pmevent"));
    (source.contains("enq_have_ready(launch") && !prepares)
        .then(|| "it prepares nothing before the wait".into())
}

fn entry_of(ptx: &str) -> &str {
    ptx.find(".entry").map_or("", |start| &ptx[start..])
}

/// The lines that some path through the branches reaches before the wait.
fn before_the_wait(entry: &str) -> Vec<&str> {
    let lines: Vec<_> = entry.lines().map(str::trim).collect();
    let (mut reached, mut next) = (BTreeSet::new(), vec![0]);
    while let Some(at) = next.pop() {
        let Some(line) = lines.get(at).filter(|line| !line.contains(WAIT)) else { continue };
        if !reached.insert(at) {
            continue;
        }
        if line.split_whitespace().any(|word| word.starts_with("bra")) {
            let label = line.split_whitespace().last().unwrap().replace(';', ":");
            next.push(lines.iter().position(|line| *line == label).unwrap());
        }
        if !line.starts_with("bra") {
            next.push(at + 1);
        }
    }
    reached.into_iter().map(|at| lines[at]).collect()
}

/// The loads through the read-only cache, apart from those from tables of constants.
fn cached_loads(ptx: &str) -> impl Iterator<Item = &str> {
    let mut in_tables = HashSet::new();
    ptx.lines().filter(move |line| {
        let words: Vec<_> =
            line.split(|c| " \t,;[]+".contains(c)).filter(|word| !word.is_empty()).collect();
        let [op, result, operands @ ..] = &words[..] else { return false };
        let is_table = |word: &str| word.starts_with("__cudart") || word.contains("enq_table");
        let from_table = operands.iter().any(|word| is_table(word) || in_tables.contains(word));
        if from_table && ["mov.", "add.", "cvta."].iter().any(|moves| op.starts_with(moves)) {
            in_tables.insert(*result);
        }
        line.contains("ld.global.nc") && !from_table
    })
}

#[test]
fn an_access_that_may_precede_the_wait_is_noticed() {
    let ptx = |before, after| {
        format!(".entry k {{\nld.param.u64 %rd1;\n{before}\n{WAIT}\n{after}\nret;\n}}")
    };
    assert_eq!(early_access(&ptx("", "ld.global.u32 %r1;")), None);
    assert!(early_access(&ptx("ld.global.u32 %r1;", "")).is_some());
    assert!(early_access(&ptx("", "ld.global.nc.u32 %r1;")).is_some());
    assert_eq!(early_access(&ptx("L:\nst.shared.u32 [%r1], 0;\n@%p1 bra L;", "")), None);
    assert!(early_access(&ptx("@%p1 bra L;", "L:\nld.global.u32 %r1;")).is_some());
    assert!(early_access(&ptx("@%p1 bra L;", "L:")).is_some());
    assert!(early_access(".entry k { ret; }").is_some());
}
