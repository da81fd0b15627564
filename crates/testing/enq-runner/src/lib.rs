//! Runs an operator crate's checks as the tests of `cargo test`.
//!
//! Each case is one test for each path of the CPU, and one for the Level Zero stub. A test's name is
//! that of its target and its case, as in `native::blas/gemm-matches-plain-loops`. A case that needs no
//! vendor's library can also run [`on_fake_gpus`].
//!
//! Some cases count the objects of the whole device or limit its memory, so two cannot share a process
//! while they run. Each test therefore starts this program again, to run its one case.

mod fake_gpus;

use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use enq_conformance::{Case, Outcome, Target};
use enq_core::{BoxError, Device, Path};
use libtest_mimic::{Arguments, Failed, Trial};

pub use fake_gpus::{Sample, on_fake_gpus, take};

/// The variable that tells a child process the name of its test.
const CHILD: &str = "ENQ_TEST_CASE";
/// A case that takes longer has hung. This is the default of `enq check --timeout`.
const HANG_LIMIT: Duration = Duration::from_secs(300);

type Open = fn() -> enq_core::Result<Device>;

const TARGETS: [(&str, Open, Path); 4] = [
    ("native", enq_cpu::device, Path::Native),
    ("host-task", enq_cpu::device, Path::HostTask),
    ("batch", enq_cpu::device, Path::Batch),
    ("level-zero", enq_level_zero_stub::device, Path::HostTask),
];

/// The targets that take the place of those above under `ENQ_TEST_CUDA=1`.
const CUDA_TARGETS: [(&str, Open, Path); 3] = [
    ("cuda-native", || enq_cuda::device(0), Path::Native),
    ("cuda-host-task", || enq_cuda::device(0), Path::HostTask),
    ("cuda-batch", || enq_cuda::device(0), Path::Batch),
];

/// One case on one target.
pub struct Test {
    name: String,
    /// Whether it runs only with `--ignored` or `--include-ignored`.
    is_ignored: bool,
    run: Body,
}

/// What a test does. It is given the test's name.
type Body = Box<dyn FnOnce(&str) -> Result<(), BoxError>>;

/// The `main` of a test program that has `harness = false`.
pub fn main(lists: impl IntoIterator<Item = Vec<Test>>) -> ExitCode {
    let mut tests = lists.into_iter().flatten();
    let Ok(chosen) = std::env::var(CHILD) else {
        let trials = tests.map(|Test { name, is_ignored, .. }| {
            Trial::test(name.clone(), move || run_child(&name)).with_ignored_flag(is_ignored)
        });
        return libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code();
    };
    let outcome = match tests.find(|test| test.name == chosen) {
        Some(test) => (test.run)(&chosen),
        None => Err(format!("{CHILD} names no test").into()),
    };
    outcome.inspect_err(|why| eprintln!("{why}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Each case on each path of the CPU, and on the Level Zero stub. Under `ENQ_TEST_CUDA=1`, on each
/// path of the first CUDA device instead.
///
/// The other targets run the same host code as the native path, so every day a case gets only one of them.
pub fn on_the_host(cases: Vec<Case>) -> Vec<Test> {
    let on_cuda = std::env::var_os("ENQ_TEST_CUDA").is_some_and(|value| value == "1");
    let targets: &[_] = if on_cuda { &CUDA_TARGETS } else { &TARGETS };
    let tests = cases.into_iter().flat_map(|case| {
        targets.iter().map(move |&(target, open, path)| Test {
            name: format!("{target}::{}", case.name()),
            is_ignored: !on_cuda && target != "native",
            run: Box::new(move |name| conclude(name, run_case(case, open, path)?)),
        })
    });
    let mut tests: Vec<_> = tests.collect();
    take_turns(tests.chunks_mut(targets.len()).map(|of_case| &mut of_case[1..]));
    tests
}

/// Has one test of each list run every day: each time the one after the last list's.
fn take_turns<'a>(lists: impl Iterator<Item = &'a mut [Test]>) {
    for (turn, tests) in (seed() as usize % 1024..).zip(lists) {
        tests[turn % tests.len()].is_ignored = false;
    }
}

/// `ENQ_CHECK_SEED`. Each test reports one that is not a number.
fn seed() -> u64 {
    enq_conformance::first_seed().unwrap_or(0)
}

fn conclude(name: &str, outcome: Outcome) -> Result<(), BoxError> {
    match outcome {
        Outcome::Passed => {}
        Outcome::Skipped(reason) => println!("skipped: {name}: does not apply: {reason}"),
        Outcome::Failed(reason) => return Err(reason.into()),
    }
    Ok(())
}

fn run_child(name: &str) -> Result<(), Failed> {
    let mut child = Command::new(std::env::current_exe()?);
    let output = child.env(CHILD, name).stdin(Stdio::null()).output()?;
    print!("{}", String::from_utf8_lossy(&output.stdout));
    if output.status.success() {
        return Ok(());
    }
    Err(format!("{}({})", String::from_utf8_lossy(&output.stderr), output.status).into())
}

/// Runs the case on a thread of its own, which is left behind if it hangs.
fn run_case(case: Case, open: Open, path: Path) -> Result<Outcome, BoxError> {
    let (target, (sender, outcome)) = (Target::new(&open()?, path), mpsc::channel());
    std::thread::spawn(move || sender.send(case.run(&target)));
    let hung = |_| format!("it has not finished after {HANG_LIMIT:?}").into();
    outcome.recv_timeout(HANG_LIMIT).map_err(hung)
}
