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

/// The C library stands in for an older release of a vendor's.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_missing_function_is_named_and_fails_only_its_own_calls() {
    type Abs = unsafe extern "C" fn(i32) -> i32;
    // SAFETY: it is loaded already.
    static OLD: enq_gpu::Library = unsafe {
        let names = || vec!["libenq-absent.so".into(), "libc.so.6".into()];
        enq_gpu::Library::new("it", names, "Install a newer one")
    };
    let mut binder = Binder::new(&OLD, "", |_| "");
    // SAFETY: that is the signature of the one that exists.
    let [absent, present] =
        ["newer_abs", "abs"].map(|name| unsafe { binder.function::<Abs>(name) });
    let text = absent.call(|_| unreachable!()).unwrap_err().to_string();
    assert!(["newer_abs", "libc.so.6", "a newer one"].iter().all(|w| text.contains(w)), "{text}");
    // SAFETY: it takes any such number.
    present.call(|abs| unsafe { abs(-3) } - 3).unwrap();
}

#[test]
fn cudnn_is_named_if_it_is_missing_and_cusolver_opens_without_it() {
    const TEST: &str = "cudnn_is_named_if_it_is_missing_and_cusolver_opens_without_it";
    let Err(error) = enq_cuda::libraries::CUDNN.open() else {
        return println!("skipped: {TEST}: does not apply: cuDNN is installed");
    };
    let text = error.to_string();
    assert!(text.contains("cudnn") && text.contains("Provider::Cudnn"), "{text}");
    if let Err(error) = crate::cuda::library() {
        assert!(error.to_string().contains("cuSOLVER"), "{error}");
        println!("skipped: {TEST}: no package: {error}");
    }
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
