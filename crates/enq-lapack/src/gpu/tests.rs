//! What needs no GPU: a missing library, and the kernels as the compilers see them.

use std::ffi::CString;

use enq_blas::internal::vendor::Binder;
use enq_core::ErrorKind;

use super::{Library, Table, kernels};
use crate::step::Type;

#[test]
fn a_missing_library_is_an_error_before_any_call() {
    // SAFETY: there is no such file.
    static ABSENT: enq_gpu::Library =
        unsafe { enq_gpu::Library::new("it", || vec!["libenq-absent.so".into()], "Install it") };
    let binder = || Binder::new(&ABSENT, "absent", |_| "");
    // SAFETY: no function is ever found.
    let table = unsafe { Table::new(&mut binder(), &mut binder()) };
    let error = Library::new::<enq_cuda::Cuda>(crate::cuda::VENDOR, table).err().unwrap();
    assert!(matches!(error.kind(), ErrorKind::LibraryNotFound { .. }), "{error}");
}

/// Compiles each kernel for a real type and a complex one, which between them have both widths.
fn compile_each(test: &str, compile: impl Fn(&CString) -> enq_core::Result<Vec<u8>>) {
    for (kernel, ty) in kernels::ALL.into_iter().flat_map(|k| [(k, Type::S), (k, Type::Z)]) {
        match compile(&CString::new(kernel.source(ty)).unwrap()) {
            Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => {
                return println!("skipped: {test}: no package: {error}");
            }
            outcome => {
                let code = outcome.unwrap_or_else(|error| panic!("{}: {error}", kernel.name));
                assert!(String::from_utf8_lossy(&code).contains(kernel.name));
            }
        }
    }
}

#[test]
fn nvrtc_compiles_every_kernel() {
    compile_each("nvrtc_compiles_every_kernel", |code| enq_cuda::compiler::compile(code, &[], 90));
}

/// hipRTC is found when a process first needs it, so this runs itself again with ROCm in reach.
#[cfg(feature = "hip")]
#[test]
fn hiprtc_compiles_every_kernel() {
    const TEST: &str = "hiprtc_compiles_every_kernel";
    let lib = std::env::var_os("ENQ_TEST_ROCM").map(std::path::PathBuf::from);
    let root = lib.as_deref().and_then(std::path::Path::parent);
    let Some(root) = root.filter(|root| std::env::var_os("ROCM_PATH") != Some(root.into())) else {
        return compile_each(TEST, |code| enq_hip::compiler::compile(code, &[], "gfx942"));
    };
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    assert!(again.args([TEST, "--nocapture"]).env("ROCM_PATH", root).status().unwrap().success());
}
