//! The kernels as NVRTC and hipRTC see them, which needs no GPU.

use std::ffi::CString;
use std::sync::mpsc;
use std::time::Duration;

use enq_core::ErrorKind;
use enq_fake::stand_in::finds_rocm;
use enq_kernel::Kernel;
use enq_kit::{ElementType, kernel};

use super::cholesky::{small_potrf, small_potrs};
use super::copy::{copy_band, list_addresses};
use super::estimate::{estimate_phase, largest_sum};
use super::lu::{repeated_getrf, small_getrf};
use super::qr::batched_geqrf;
use super::rescale::rescale_band;
use super::scaling::{equilibrate_rows, normalize_columns, weigh_rows};
use super::tridiagonal::{reflect_column, symmetrize_update};
use super::verdicts::{scan_band, settle_verdicts};

/// Each kernel that has an element type, for `ty`.
fn generic_kernels(ty: ElementType) -> [Kernel; 16] {
    [
        instance!(small_potrf, ty),
        instance!(small_potrs, ty),
        instance!(copy_band, ty),
        instance!(estimate_phase, ty),
        instance!(largest_sum, ty),
        instance!(repeated_getrf, ty),
        instance!(small_getrf, ty),
        instance!(batched_geqrf, ty),
        instance!(rescale_band, ty),
        instance!(equilibrate_rows, ty),
        instance!(normalize_columns, ty),
        instance!(weigh_rows, ty),
        instance!(reflect_column, ty),
        instance!(symmetrize_update, ty),
        instance!(scan_band, ty),
        instance!(settle_verdicts, ty),
    ]
}

/// Compiles each kernel for a real type and a complex one, which between them have both widths.
fn compile_each(test: &str, compile: impl Fn(&CString) -> enq_core::Result<Vec<u8>>) {
    let generic = [ElementType::F32, ElementType::C64].into_iter().flat_map(generic_kernels);
    for kernel in generic.chain([list_addresses::kernel()]) {
        let source = kernel::source(kernel).unwrap();
        match compile(&CString::new(source.text).unwrap()) {
            Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => {
                return println!("skipped: {test}: no package: {error}");
            }
            outcome => {
                let code = outcome.unwrap_or_else(|error| panic!("{}: {error}", source.name));
                assert!(String::from_utf8_lossy(&code).contains(&source.entry));
            }
        }
    }
}

#[test]
fn nvrtc_compiles_every_kernel() {
    compile_each("nvrtc_compiles_every_kernel", |code| enq_cuda::compiler::compile(code, &[], 90));
}

/// NVRTC 13.0 never finishes some merged kernels if their addresses are converted as others' are.
#[test]
fn nvrtc_finishes_every_merged_kernel() {
    compile_each("nvrtc_finishes_every_merged_kernel", |code| {
        let merged = enq_conformance::merged_source(code.to_str().unwrap()).unwrap();
        let (done, outcome) = mpsc::channel();
        std::thread::spawn(move || done.send(enq_cuda::compiler::compile(&merged, &[], 90)));
        outcome.recv_timeout(Duration::from_secs(120)).expect("NVRTC hangs")
    });
}

#[test]
fn hiprtc_compiles_every_kernel() {
    if finds_rocm() {
        let compile = |code: &CString| enq_hip::compiler::compile(code, &[], "gfx942");
        compile_each("hiprtc_compiles_every_kernel", compile);
    }
}
