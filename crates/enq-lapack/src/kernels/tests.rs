//! The kernels as NVRTC and hipRTC see them, which needs no GPU.

use std::ffi::CString;
use std::sync::mpsc;
use std::time::Duration;

use enq_core::{BackendId, DeviceId, DeviceInfo, ErrorKind, MatrixShape};
use enq_fake::stand_in::finds_rocm;
use enq_kernel::Kernel;
use enq_kit::{ElementType, kernel};

use super::copy::{copy_band, list_addresses};
use super::estimate::{estimate_phase, largest_sum};
use super::lu::{permute_rows, repeated_getrf};
use super::rescale::rescale_band;
use super::scaling::{equilibrate_rows, normalize_columns, weigh_rows};
use super::small;
use super::tridiagonal::{reflect_column, symmetrize_update};
use super::verdicts::{scan_band, settle_verdicts};
use crate::small::task::{Routine, Task};
use crate::step::{Dims, Job, Modes, Operand, Step};

/// Each kernel that has an element type, for `ty`.
fn generic_kernels(ty: ElementType) -> [Kernel; 13] {
    [
        instance!(copy_band, ty),
        instance!(estimate_phase, ty),
        instance!(largest_sum, ty),
        instance!(repeated_getrf, ty),
        instance!(permute_rows, ty),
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

/// Each kernel for small matrices, in the form for few matrices or in one for many.
fn small_sources() -> impl Iterator<Item = kernel::Source> {
    use {ElementType::*, Routine::*};
    let forms = [
        (Inverse, F32, 3, 1000),
        (Potrf, F32, 3, 1000),
        (Getrf, C32, 9, 1000),
        (Solve, C64, 9, 1),
        (Potrf, F64, 9, 1),
        (Potri, F32, 9, 1000),
        (Trtrs, F64, 9, 1),
        (Geqrf, F32, 9, 1),
        (Orgqr, C64, 9, 1000),
        (LeastSquares, C32, 9, 1),
    ];
    let forms = forms.map(|(routine, ty, order, count)| {
        let (reads, writes) = Routine::transfers(routine);
        let shape = MatrixShape::col_major(order, order).with_batch(count, order * order);
        let operands = std::array::from_fn(|slot| {
            let is_present = (reads | writes) >> slot & 1 == 1;
            let dims = if is_present { Dims::of_matrix(shape, ty.size()) } else { Dims::default() };
            Operand { dims, ..Operand::default() }
        });
        let (task, memory) = Task::new(routine, ty, 0, operands);
        let (kernel, specialization, _) = small::specialize(&task, memory.addresses);
        (kernel, specialization)
    });
    let forms = forms.into_iter().chain([small::panels::specialize(Step::Geqrf, F64)]);
    forms.map(|(kernel, specialization)| specialization.source(kernel).unwrap())
}

/// Each kernel for small spectra, in the form for few matrices or in one for many.
fn spectral_sources() -> [kernel::Source; 4] {
    use {ElementType::*, Step::*};
    let mut device = DeviceInfo::new(DeviceId::sole(BackendId::new("any")), String::new(), 0);
    device.launch_limits.get_or_insert_default().local_bytes = 48 << 10;
    [(Syevd, F32, 1000), (Syevd, C64, 1), (Gesvd, F64, 1000), (Gebrd, C32, 1)].map(
        |(step, ty, count)| {
            let dims =
                Dims::of_matrix(MatrixShape::col_major(7, 7).with_batch(count, 49), ty.size());
            let operands = &mut (0..if step == Gesvd { 4 } else { 3 })
                .map(|_| Operand { dims, ..Operand::default() });
            let job = Job::args(step, ty, Modes::NONE, operands).0.0;
            super::spectra::Launch::new(&device, &job).unwrap().source().unwrap()
        },
    )
}

/// Compiles each kernel for a real type and a complex one, which between them have both widths.
fn compile_each(test: &str, compile: impl Fn(&CString) -> enq_core::Result<Vec<u8>>) {
    let generic = [ElementType::F32, ElementType::C64].into_iter().flat_map(generic_kernels);
    let sources =
        generic.chain([list_addresses::kernel()]).map(|kernel| kernel::source(kernel).unwrap());
    for source in sources.chain(small_sources()).chain(spectral_sources()) {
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
