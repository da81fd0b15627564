//! The kernels as NVRTC and hipRTC see them, which needs no GPU.
#![cfg(all(feature = "cuda", feature = "hip"))]

use std::ffi::CString;
use std::path::Path;
use std::process::Command;
use std::{env, thread};

use enq_core::ErrorKind;
use enq_eltwise::internal::kernel_sources;

/// A step through the list that meets each of its kinds.
const SAMPLE: usize = 29;

#[test]
fn nvrtc_compiles_a_sample_of_the_kernels() {
    with_nvrtc(SAMPLE);
}

#[test]
#[ignore = "it takes a minute; `cargo xtask test --full` runs it"]
fn every_kernel_compiles_with_nvrtc() {
    with_nvrtc(1);
}

#[test]
fn hiprtc_compiles_a_sample_of_the_kernels() {
    with_hiprtc(SAMPLE);
}

#[test]
#[ignore = "it takes a minute; `cargo xtask test --full` runs it"]
fn every_kernel_compiles_with_hiprtc() {
    with_hiprtc(1);
}

fn with_nvrtc(step: usize) {
    /// Newer than any that NVRTC knows, so the result is PTX.
    const FUTURE: i32 = 990;
    let compile = enq_cuda::compiler::compile;
    if let Err(error) = compile(c"", &[], FUTURE)
        && matches!(error.kind(), ErrorKind::LibraryNotFound { .. })
    {
        return println!("skipped: {}: no package: {error}", name());
    }
    for (name, source) in sources(step) {
        let [_, ptx] = [80, FUTURE].map(|capability| {
            compile(&source, &[], capability).unwrap_or_else(|error| panic!("{name}: {error}"))
        });
        let ptx = String::from_utf8_lossy(&ptx);
        assert!(!ptx.contains("ld.global.nc"), "{name} has a load that may move above its wait");
        assert!(!ptx.contains(".local"), "{name} keeps its arguments or its position in memory");
    }
}

/// Runs in a process of its own, which finds that ROCm.
fn with_hiprtc(step: usize) {
    let Some(lib) = env::var_os("ENQ_TEST_ROCM").filter(|lib| !lib.is_empty()) else {
        return println!(
            "skipped: {}: no package: ENQ_TEST_ROCM does not name ROCm's libraries",
            name()
        );
    };
    let root = Path::new(&lib).join("..");
    if env::var_os("ROCM_PATH").is_none_or(|set| set != root) {
        let mut child = Command::new(env::current_exe().unwrap());
        let output = child
            .args(["--include-ignored", "--exact", &name()])
            .env("ROCM_PATH", root)
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(output.status.success() && report.contains("1 passed"), "{report}");
    }
    // Wavefronts of 64 and of 32, in turn.
    for ((name, source), target) in sources(step).zip(["gfx942", "gfx1100"].into_iter().cycle()) {
        enq_hip::compiler::compile(&source, &[], target)
            .unwrap_or_else(|error| panic!("{name}, {target}: {error}"));
    }
}

/// Every kernel is emitted, whichever are compiled.
fn sources(step: usize) -> impl Iterator<Item = (String, CString)> {
    let all: Vec<_> = kernel_sources().map(Result::unwrap).collect();
    all.into_iter().rev().step_by(step).map(|(name, source)| (name, CString::new(source).unwrap()))
}

/// The running test's.
fn name() -> String {
    thread::current().name().unwrap().into()
}
