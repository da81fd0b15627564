//! The unchecked and assembled kernels as NVRTC and hipRTC see them, which needs no GPU.

use std::ffi::{CStr, CString};

use enq_core::{ErrorKind, Result};
use enq_fake::stand_in::finds_rocm;
use enq_kit::kernel::{Source, source};
use num_complex::{Complex32, Complex64};

use super::{blocks, short_rows, split_rows, tiles, triangular};
use crate::field::Field;

fn sources<T: Field>() -> Vec<Source> {
    let kernels = [
        blocks::kernel_for::<T>(true, true, true),
        triangular::sparse_spsv::kernel::<T>(),
        tiles::kernel_for::<T>(true, true).0,
        blocks::kernel_for::<T>(true, true, false),
        blocks::kernel_for::<T>(true, false, false),
        blocks::kernel_for::<T>(false, false, false),
        tiles::kernel_for::<T>(true, false).0,
        tiles::kernel_for::<T>(false, false).0,
        split_rows::sparse_split_rows::kernel::<T>(),
    ];
    let unchecked = kernels.into_iter().map(|kernel| source(kernel).unwrap());
    short_rows::sources::<T>().unwrap().into_iter().chain(unchecked).collect()
}

fn compile_on_each_compiler(sources: &[Source]) {
    let each = |compile: &dyn Fn(&CStr) -> Result<()>| {
        for Source { name, text, .. } in sources {
            compile(&CString::new(&**text).unwrap())
                .unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    };
    match enq_cuda::compiler::compile(c"", &[], 90) {
        Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => {
            println!("skipped: {}: no package: {error}", module_path!());
        }
        _ => each(&|text| enq_cuda::compiler::compile(text, &[], 90).map(drop)),
    }
    if finds_rocm() {
        each(&|text| enq_hip::compiler::compile(text, &[], "gfx942").map(drop));
    }
}

#[test]
fn one_kernel_of_each_kind_compiles() {
    compile_on_each_compiler(&sources::<f64>()[1..5]);
}

#[test]
#[ignore = "it takes a minute: run `cargo xtask test compilers`"]
fn every_kernel_compiles() {
    let all = [sources::<f32>, sources::<f64>, sources::<Complex32>, sources::<Complex64>];
    all.into_iter().for_each(|sources| compile_on_each_compiler(&sources()));
}
