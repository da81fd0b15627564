//! The steps of `cargo xtask test`.

use anyhow::Result;

use crate::cargo::{cargo, target_dir};
use crate::report::Report;
use crate::sanitize::Tool;
use crate::{examples, matrix, package};

/// A part of the suite that can be run alone.
pub(crate) struct Step {
    pub(crate) name: &'static str,
    /// What `--list` says about it.
    pub(crate) about: &'static str,
    /// A slow step runs only with `--full`, or if it is named.
    pub(crate) is_slow: bool,
    pub(crate) run: Run,
}

/// Runs a step. The flag is `--full`, with which some everyday steps do more.
type Run = fn(&mut Report, bool) -> Result<()>;

/// Every step, in the order in which they run.
pub(crate) const STEPS: &[Step] = &[
    everyday("workspace", "the workspace's tests, in one build with all backends", |report, _| {
        report.test("workspace", &mut cargo("test --workspace"), &[])
    }),
    everyday("netlib", "netlib's programs on the CPU; with --full, at all sizes", netlib),
    everyday("loom", "the core's interleavings", |report, _| loom(report)),
    everyday("hip-abi", "enq-hip's signatures against AMD's", |report, _| hip_abi(report)),
    everyday("package", "cargo package; with --full, also using it outside", |report, full| {
        package::make(report)?;
        if full { package::try_out(report) } else { Ok(()) }
    }),
    everyday("examples", "clippy on examples/; with --full, also running them", |report, full| {
        examples::lint(report)?;
        if full { examples::run(report) } else { Ok(()) }
    }),
    everyday(
        "matrix",
        "cargo check of the main feature sets; with --full, all sets and their tests",
        |report, full| {
            if full { matrix::test(report, &[]) } else { matrix::check(report) }
        },
    ),
    slow("tsan", "enq check under ThreadSanitizer", |report, _| Tool::Thread.run(report, &[])),
    slow("valgrind", "enq check under memcheck", |report, _| Tool::Valgrind.run(report, &[])),
    slow("compilers", "every kernel on every GPU compiler", |report, _| {
        let mut tests = cargo("test --workspace --tests");
        report.test("compilers", &mut tests, &["--ignored", "kernel_compiles"])
    }),
    slow(
        "every-case",
        "each case on every host target, and in both dialects of the fake",
        |report, _| {
            // The largest cases are sized for a GPU, and take minutes here.
            let mut tests = cargo("test --workspace --test checks");
            tests.env("ENQ_CHECK_SLOWDOWN", "10");
            report.test("every-case", &mut tests, &["--ignored"])
        },
    ),
    slow("benchdnn", "the whole of benchdnn's two lists for CI", |report, _| {
        ignored_tests(report, "benchdnn", "--workspace --test dnn")
    }),
    slow("degenerate", "the CPU's decompositions of many more degenerate matrices", |report, _| {
        ignored_tests(report, "degenerate", "--workspace --test decompositions")
    }),
    slow("structured", "LAPACK on every structure of matrix at large orders", |report, _| {
        let mut tests = cargo("test --workspace --test checks");
        report.test("structured", tests.env("ENQ_CHECK_LARGE", "1"), &["native::lapack/structured"])
    }),
    slow("lc0", "the chess engine's long searches and repeats", |report, _| {
        ignored_tests(report, "lc0", "--workspace --test lc0")
    }),
    slow("flat-memory", "ten million commands and a million batches, optimised", |report, _| {
        ignored_tests(report, "flat-memory", "--release -p enq-fake --test flat_memory")
    }),
    slow("sync", "the workspace's tests again, under ENQ_SYNC=1", |report, _| {
        report.test("sync", cargo("test --workspace --tests").env("ENQ_SYNC", "1"), &[])
    }),
];

const fn everyday(name: &'static str, about: &'static str, run: Run) -> Step {
    Step { name, about, is_slow: false, run }
}

const fn slow(name: &'static str, about: &'static str, run: Run) -> Step {
    Step { name, about, is_slow: true, run }
}

/// Runs the tests that are marked `#[ignore]`, in the test programs that `targets` select.
fn ignored_tests(report: &mut Report, name: &str, targets: &str) -> Result<()> {
    report.test(name, &mut cargo(&format!("test {targets}")), &["--ignored"])
}

fn loom(report: &mut Report) -> Result<()> {
    // `--cfg loom` would rebuild every crate, so this build has a target directory of its own.
    let mut loom = cargo("test -p enq-core --lib --test loom");
    loom.env("RUSTFLAGS", "--cfg loom").env("CARGO_TARGET_DIR", target_dir()?.join("loom"));
    // Unoptimised frames overflow the small stack that loom gives a model.
    loom.env("CARGO_PROFILE_TEST_OPT_LEVEL", "1");
    report.test("loom", &mut loom, &[])
}

fn netlib(report: &mut Report, full: bool) -> Result<()> {
    const NAME: &str = "netlib";
    if std::env::var_os("ENQ_TEST_NETLIB").is_none() {
        report.skip(NAME, "no package: ENQ_TEST_NETLIB is not set");
        return Ok(());
    }
    report.build(NAME, cargo("xtask netlib --device cpu").args(full.then_some("--full")))
}

/// The crate compiles only if enq-hip agrees with hip-runtime-sys, which needs HIP's headers.
fn hip_abi(report: &mut Report) -> Result<()> {
    const NAME: &str = "hip-abi";
    let Some(prefix) = std::env::var_os("ENQ_TEST_HIP_PREFIX") else {
        report.skip(NAME, "no package: ENQ_TEST_HIP_PREFIX is not set");
        return Ok(());
    };
    let mut check = cargo("check --manifest-path checks/hip-abi/Cargo.toml");
    check.env("HIP_PATH", std::path::absolute(prefix)?).env("CARGO_TARGET_DIR", target_dir()?);
    report.build(NAME, &mut check)
}
