//! The kernel as NVRTC and hipRTC see it, which needs no GPU.

use std::ffi::CString;
use std::marker::PhantomData;

use enq_core::ErrorKind;
use enq_kernel::KernelType;
use enq_kit::kernel::assembly;

use super::Fill;
use crate::distributions::{Distribution, Gamma, Normal, Uniform};

/// The form in which a thread has the work-items of 16 bytes.
fn wide_form<T: KernelType, D: Distribution<T>>(is_at_block: bool) -> CString {
    let forms = assembly::sources(&Fill::<T, D> { is_at_block, types: PhantomData }).unwrap();
    CString::new(&*forms[3].text).unwrap()
}

/// All results stay right if the compiler stops sharing, and a large fill takes three times as long.
#[test]
fn nvrtc_computes_a_block_once_for_neighbours() {
    // The kernel has its code once for a thread's pack, and once for the range's last elements.
    let kernels = [
        (wide_form::<f32, Normal<f32>>(true), 2),
        (wide_form::<f64, Uniform<f64>>(true), 2),
        (wide_form::<f32, Uniform<f32>>(false), 4),
    ];
    for (source, blocks) in kernels {
        let code = match enq_cuda::compiler::compile(&source, &[], 90) {
            Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => {
                return println!(
                    "skipped: nvrtc_computes_a_block_once_for_neighbours: no package: {error}"
                );
            }
            code => code.unwrap(),
        };
        // Each of a block's ten rounds multiplies by this number, and the last few may do so twice.
        let rounds =
            code.windows(4).filter(|bytes| *bytes == 0xD251_1F53_u32.to_le_bytes()).count();
        assert!((10..=12 * blocks).contains(&rounds), "{rounds} rounds for {blocks} blocks");
    }
}

#[test]
fn hiprtc_compiles_a_fill_with_a_rejection_loop() {
    if enq_fake::stand_in::finds_rocm() {
        let source = wide_form::<f32, Gamma<f32>>(true);
        enq_hip::compiler::compile(&source, &[], "gfx942").unwrap();
    }
}
