//! The kernels as NVRTC and hipRTC see them, which needs no GPU.
#![cfg(all(feature = "cuda", feature = "hip"))]

use std::env;
use std::ffi::CString;
use std::path::Path;

use enq_core::ErrorKind;

/// It is the only test here, since it sets a variable of the environment.
#[test]
fn every_kernel_compiles_for_nvidia_and_amd() {
    let skip = |why: &dyn std::fmt::Display| {
        println!("skipped: every_kernel_compiles_for_nvidia_and_amd: no package: {why}");
    };
    let rocm = env::var_os("ENQ_TEST_ROCM").filter(|lib| !lib.is_empty());
    match &rocm {
        // SAFETY: the only other thread is the harness's, which waits for this one.
        Some(lib) => unsafe { env::set_var("ROCM_PATH", Path::new(lib).join("..")) },
        None => skip(&"ENQ_TEST_ROCM does not name ROCm's libraries"),
    }
    let nvrtc = enq_cuda::compiler::compile(c"", &[], 90).err();
    let missing = nvrtc.filter(|error| matches!(error.kind(), ErrorKind::LibraryNotFound { .. }));
    missing.iter().for_each(|error| skip(error));

    // Wavefronts of 64 and of 32 take turns, and so do two generations of NVIDIA's.
    let targets = [("gfx942", 90), ("gfx1100", 80), ("gfx90a", 90)].into_iter().cycle();
    for (number, (kernel, (amd, nvidia))) in
        enq_dnn::bnorm::kernels().into_iter().zip(targets).enumerate()
    {
        let source = CString::new(kernel.source().unwrap()).unwrap();
        let compiled = [
            missing.is_none().then(|| enq_cuda::compiler::compile(&source, &[], nvidia).map(drop)),
            rocm.is_some().then(|| enq_hip::compiler::compile(&source, &[], amd).map(drop)),
        ];
        if let Err(error) = compiled.into_iter().flatten().collect::<Result<(), _>>() {
            panic!("number {number}, {}: {error}", kernel.name());
        }
    }
}
