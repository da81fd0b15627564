//! The crate's own kernels as NVRTC and hipRTC see them, which needs no GPU.

#![cfg(all(feature = "cuda", feature = "hip"))]

use std::env;
use std::ffi::CString;
use std::path::Path;
use std::process::Command;

use enq_core::ErrorKind;

fn sources() -> impl Iterator<Item = (&'static str, CString)> {
    let sources = enq_blas::internal::kernel_sources().into_iter();
    sources.map(|(name, source)| (name, CString::new(source).unwrap()))
}

#[test]
fn nvrtc_compiles_each_and_none_touches_memory_before_it_waits() {
    /// Newer than any that NVRTC knows, so the result is PTX.
    const FUTURE: i32 = 990;
    for (name, source) in sources() {
        let ptx = match enq_cuda::compiler::compile(&source, &[], FUTURE) {
            Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => {
                return println!("skipped: nvrtc_compiles_each: no package: {error}");
            }
            compiled => {
                String::from_utf8(compiled.unwrap_or_else(|error| panic!("{name}: {error}")))
                    .unwrap()
            }
        };
        let (before, _) = ptx.split_once("griddepcontrol.wait;").expect(name);
        let is_early = |word: &str| {
            (word.starts_with("ld.") || word.starts_with("st.")) && !word.contains(".param")
        };
        assert!(!before.split_whitespace().any(is_early), "{name}");
        assert!(!ptx.contains("ld.global.nc"), "a load of {name} may be moved above the wait");
        assert!(!ptx.contains(".local"), "{name} copies its problem to local memory");
    }
}

#[test]
fn hiprtc_compiles_each() {
    let Some(lib) = env::var_os("ENQ_TEST_ROCM").filter(|lib| !lib.is_empty()) else {
        return println!("skipped: hiprtc_compiles_each: no package: ENQ_TEST_ROCM is not set");
    };
    let root = Path::new(&lib).join("..");
    if env::var_os("ROCM_PATH").is_none_or(|set| set != root) {
        // In a process of its own, which finds that ROCm.
        let mut child = Command::new(env::current_exe().unwrap());
        let output = child
            .args(["--exact", "hiprtc_compiles_each"])
            .env("ROCM_PATH", root)
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("1 passed"), "{report}");
    }
    for (name, source) in sources() {
        enq_hip::compiler::compile(&source, &[], "gfx942")
            .unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}
