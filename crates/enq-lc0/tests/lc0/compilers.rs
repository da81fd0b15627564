//! The kernels as NVRTC and hipRTC see them, which needs no GPU.

use std::ffi::CString;
use std::path::Path;
use std::process::Command;

use enq::ErrorKind;
use enq_lc0::forward::all_kernels;

use crate::skip;

/// A kernel over a plain range is launched in its second form, which has two axes.
fn compile_each(compile: impl Fn(&CString) -> enq::Result<Vec<u8>>) {
    for kernel in all_kernels() {
        let source = kernel.sources().unwrap().into_iter().take(2).next_back().unwrap();
        if let Err(error) = compile(&CString::new(source).unwrap()) {
            panic!("{}: {error}", kernel.name());
        }
    }
}

#[test]
fn every_kernel_compiles_for_nvidia() {
    match enq_cuda::compiler::compile(c"", &[], 90) {
        Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => {
            skip(&format!("no package: {error}"));
        }
        _ => compile_each(|source| enq_cuda::compiler::compile(source, &[], 90)),
    }
}

/// It runs itself again, since only a new process can be given `ROCM_PATH` safely.
#[test]
fn every_kernel_compiles_for_amd() {
    let Some(lib) = std::env::var_os("ENQ_TEST_ROCM").filter(|lib| !lib.is_empty()) else {
        return skip("no package: ENQ_TEST_ROCM does not name ROCm's libraries");
    };
    let rocm = Path::new(&lib).join("..");
    if std::env::var_os("ROCM_PATH").is_some_and(|path| path == rocm.as_os_str()) {
        return compile_each(|source| enq_hip::compiler::compile(source, &[], "gfx942"));
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    let output =
        again.arg("every_kernel_compiles_for_amd").env("ROCM_PATH", rocm).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains(" 1 passed"), "{text}");
}
