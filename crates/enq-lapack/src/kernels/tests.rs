//! The kernels as NVRTC and hipRTC see them, which needs no GPU.

use std::ffi::CString;

use enq_core::ErrorKind;
use enq_fake::stand_in::finds_rocm;
use enq_kit::ElementType;
use enq_kit::kernel::source_kernel::SourceKernel;

use super::{ALL, Instance};

/// Compiles each kernel for a real type and a complex one, which between them have both widths.
fn compile_each(test: &str, compile: impl Fn(&CString) -> enq_core::Result<Vec<u8>>) {
    for (kernel, ty) in ALL.into_iter().flat_map(|k| [(k, ElementType::F32), (k, ElementType::C64)])
    {
        match compile(&CString::new(Instance(kernel, ty).source().text).unwrap()) {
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

#[test]
fn hiprtc_compiles_every_kernel() {
    if finds_rocm() {
        let compile = |code: &CString| enq_hip::compiler::compile(code, &[], "gfx942");
        compile_each("hiprtc_compiles_every_kernel", compile);
    }
}
