//! The kernels as NVRTC and hipRTC see them, which needs no GPU.

use std::ffi::CString;
use std::thread;

use enq_core::{ErrorKind, Result};
use enq_fake::stand_in::finds_rocm;
use enq_kit::ElementType;
use enq_kit::kernel::assembly::{self, Assembly};

use super::nested::Nested;
use super::own::Own;
use super::unrolled::Unrolled;
use crate::element::{needs_f64, with_types};
use crate::formula::Formula;
use crate::program::{Direction, Signature};

macro_rules! types {
    ($($name:ident $ty:ty, $stored:ty, $widen:ident, $narrow:ident;)*) => {
        const TYPES: &[ElementType] = &[$(ElementType::$name),*];
    };
}
with_types!(types);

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

fn with_hiprtc(step: usize) {
    if !finds_rocm() {
        return;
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

/// The names and the C++ of kernels that have every formula at every precision, and every type in
/// every form.
fn kernel_sources() -> impl Iterator<Item = Result<(String, String)>> {
    let [small, general, wide] = [0, 2, 3];
    let source = |kernel: &dyn Assembly, form: usize, name| {
        Ok((name, assembly::sources(kernel)?.swap_remove(form).text))
    };
    let of_formulas = Formula::UNARY.iter().flat_map(move |&formula| {
        [ElementType::F64, ElementType::F32, ElementType::F16].map(|ty| {
            let mut signature = Signature::new(ty, Direction::Forward);
            signature.push(formula, ty);
            source(&Own { signature, in_place: 0, scalars: 0 }, wide, format!("{formula:?}-{ty:?}"))
        })
    });
    let of_types = TYPES.iter().enumerate().flat_map(move |(index, &ty)| {
        let mut signature = Signature::new(ty, Direction::Forward);
        signature.push(Formula::LeakyRelu, ty);
        for next in [2 * index, 2 * index + 1] {
            let operand = TYPES[next % TYPES.len()];
            signature.in_f64 |= ty.is_integer() && needs_f64(operand);
            signature.push(Formula::BINARY[next % Formula::BINARY.len()], operand);
        }
        let own = Own { signature, in_place: 1, scalars: 2 };
        let unrolled = Unrolled { signature, depth: 3, packed: [0, 3][index % 2] };
        let nested =
            |wide: bool| Nested { signature, wide, repeated: u8::from(wide) << 2, bounded: wide };
        [
            source(&own, [small, general][index % 2], format!("post-ops-{ty:?}")),
            source(&nested(false), general, format!("nested-{ty:?}")),
            source(&nested(true), small, format!("nested-wide-{ty:?}")),
            source(&unrolled, small, format!("unrolled-{ty:?}")),
        ]
    });
    of_formulas.chain(of_types)
}

/// The name of the running test.
fn name() -> String {
    thread::current().name().unwrap().into()
}
