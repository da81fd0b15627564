//! The crate's own kernels as NVRTC and hipRTC see them, and on the fake GPUs those that the checks
//! reach only beside a vendor's library.

use std::ffi::CString;

use enq_core::{Args, Buffer, Element, ErrorKind, Queue};
use enq_fake::Dialect;
use enq_fake::rig::check_compiling;
use enq_fake::stand_in::finds_rocm;
use enq_kit::ElementType;
use enq_kit::kernel;

use super::Kernel::*;
use super::integers::IntegerSteps;
use crate::encoder::Encoder;
use crate::problem::method::Algorithm::{Columns, Rows, Tiles};
use crate::problem::method::{SHARED_COLUMNS, TILE};
use crate::problem::{Factor, Operand, Operation, Problem};

/// The name and the source of every kernel.
fn sources() -> impl Iterator<Item = (&'static str, CString)> {
    use ElementType::{C32, C64, F32, F64};
    let typed = ElementType::CLASSIC.map(|ty| [Combine(ty), CombineTiles(ty)]);
    // These take long to compile, so each comes for one type.
    let sampled = [
        CombineItems(F64),
        SolveItems(C32),
        TriangleTiles(F32),
        TriangleSums(C64),
        Update(C32),
        Mirror(F64),
        Band(C64),
    ];
    let plain = [ListAddresses, ListNest, ProductOfBytes, PackBytes, FinishIntegers];
    let unchecked = typed.into_iter().flatten().chain(sampled).chain(plain);
    let unchecked = unchecked.chain(products()).map(|own| kernel::source(own.instance()).unwrap());
    // The last form has the wide accesses, where a kernel has them.
    let level1 =
        level1().into_iter().map(|own| (own.name(), own.sources().unwrap().pop().unwrap()));
    let sources = unchecked.map(|source| (source.name, source.text)).chain(level1);
    sources.map(|(name, text)| (name, CString::new(text).unwrap()))
}

/// Each kernel for products.
fn products() -> impl Iterator<Item = super::Kernel> {
    use ElementType::{Bf16, F16, F32, F64};
    let thin =
        [(F16, 1), (F16, SHARED_COLUMNS), (Bf16, 1), (Bf16, SHARED_COLUMNS), (F32, 1), (F64, 1)];
    let thin = [Rows, Columns].map(|how| thin.map(|(ty, width)| Product(how, ty, width)));
    let blocks = [[Bf16, F32], [ElementType::C32; 2]].map(ProductBlocks);
    thin.into_iter()
        .flatten()
        .chain(blocks)
        .chain(ElementType::CLASSIC.map(|ty| Product(Tiles, ty, TILE)))
}

/// Each kernel of level 1, for one type or two.
fn level1() -> Vec<enq_kernel::Kernel> {
    use super::level1::{reductions::*, rotations::*, updates::*};
    use crate::{Complex32, Complex64};
    vec![
        blas_axpy::kernel::<f32>(),
        blas_axpby::kernel::<Complex32>(),
        blas_scaled_copy::kernel::<f64>(),
        blas_scal::kernel::<Complex64>(),
        blas_scal_real::kernel::<Complex32>(),
        blas_copy::kernel::<f64>(),
        blas_swap::kernel::<f32>(),
        blas_dot::kernel::<Complex64>(),
        blas_dsdot::kernel(),
        blas_sdsdot::kernel(),
        blas_asum::kernel::<Complex32>(),
        blas_nrm2::kernel::<f32>(),
        blas_nrm2::kernel::<Complex64>(),
        blas_extreme::kernel::<f32, u32>(),
        blas_extreme::kernel::<Complex64, u64>(),
        blas_rot::kernel::<Complex32>(),
        blas_rotg::kernel::<Complex64>(),
        blas_rotm::kernel::<f64>(),
        blas_rotmg::kernel::<f32>(),
    ]
}

#[test]
fn nvrtc_compiles_each_and_none_touches_memory_before_it_waits() {
    /// Newer than any that NVRTC knows, so the result is PTX.
    const FUTURE: i32 = 990;
    for (name, source) in sources() {
        let ptx = match enq_cuda::compiler::compile(&source, &[], FUTURE) {
            Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => {
                return println!("skipped: nvrtc_compiles_each: no package: {error}");
            }
            compiled => {
                String::from_utf8(compiled.unwrap_or_else(|error| panic!("{name}: {error}")))
                    .unwrap()
            }
        };
        let (_, entry) = ptx.split_once(".entry").expect(name);
        let (before, _) = entry.split_once("griddepcontrol.wait;").expect(name);
        let is_early = |word: &str| {
            (word.starts_with("ld.") || word.starts_with("st.")) && !word.contains(".param")
        };
        assert!(!before.split_whitespace().any(is_early), "{name}");
        assert!(!ptx.contains("ld.global.nc"), "a load of {name} may be moved above the wait");
        assert!(!ptx.contains(".local"), "{name} copies a parameter or an array to memory");
    }
}

#[test]
fn hiprtc_compiles_each() {
    if !finds_rocm() {
        return;
    }
    for (name, source) in sources() {
        enq_hip::compiler::compile(&source, &[], "gfx942")
            .unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

/// All of `buffer`, as a column-major matrix. The tests' queues are in order, so it needs no borrow.
fn matrix<T: Element>(ty: ElementType, buffer: &Buffer<T>, rows: usize, cols: usize) -> Operand {
    Operand::dense(ty, Args::raw(&buffer).as_ptr().expose_provenance(), rows, cols)
}

/// The bytes of a temporary with no gaps.
fn bytes_of(encoder: &mut Encoder<'_>, x: Operand) -> enq_core::Result<Vec<i8>> {
    let (q, words) = (encoder.q, x.len() * x.ty.size() / 4);
    let copy = q.zeros::<i8>(4 * words)?;
    let from = Operand::dense(ElementType::F32, x.address, words, 1);
    encoder.combine(&Problem::copy(from, matrix(ElementType::F32, &copy, words, 1)))?;
    q.download(&copy)?.wait()
}

#[test]
fn the_steps_around_a_product_of_bytes_give_the_product_with_its_offsets() {
    const M: usize = 3;
    const N: usize = 2;
    const K: usize = 7;
    check_compiling("the_steps_around_a_product_of_bytes", Dialect::Cuda, |rig| {
        let q = Queue::new(&rig.device)?;
        let a: Vec<u8> = (0..M * K).map(|i| (i * 53 % 256) as u8).collect();
        let b: Vec<i8> = (0..K * N).map(|i| (i * 91 % 256) as i8).collect();
        let (old, bias) = ([5, -7, 11, 13, -17, i32::MAX], [100, 200, 300]);
        let (on_a, on_b, on_c, on_d) =
            (q.upload(&a)?, q.upload(&b)?, q.upload(&old)?, q.upload(&bias)?);
        let c = matrix(ElementType::I32, &on_c, M, N);
        let p = Problem {
            alpha: Factor::on_host(0.5_f32),
            a: matrix(ElementType::U8, &on_a, M, K),
            b: matrix(ElementType::I8, &on_b, K, N),
            beta: Factor::on_host(2_f32),
            c,
            d: matrix(ElementType::I32, &on_d, M, 1).broadcast_to(c),
            offsets: [9, -4],
            ..Operation::Mixed.blank()
        };
        let encoder = &mut Encoder::new(&q, "gemm_bias", &[], &[], false);
        let steps = IntegerSteps::load(encoder)?;
        let packed = [steps.pack(encoder, p.a.t(), 1, 4)?, steps.pack(encoder, p.b, 1, 4)?];
        let (left, right) = (bytes_of(encoder, packed[0])?, bytes_of(encoder, packed[1])?);
        // Both are 8 × 4. This stands for the vendor's products of the two halves of their rows.
        let sum = |index: usize| -> i32 {
            let (i, j, first) = (index % 4, index / 4 % 4, index / 16 * 4);
            (first..first + 4)
                .map(|k| i32::from(left[8 * i + k]) * i32::from(right[8 * j + k]))
                .sum()
        };
        let sums = q.upload(&Vec::from_iter((0..32).map(sum)))?;
        steps.finish(encoder, &p, matrix(ElementType::I32, &sums, 4, 8), 4)?;

        let expected = |index: usize| {
            let (i, j) = (index % M, index / M);
            let term = |k: usize| (f64::from(a[i + M * k]) - 9.0) * (f64::from(b[k + K * j]) + 4.0);
            let product: f64 = (0..K).map(term).sum();
            (0.5 * product + 2.0 * f64::from(old[index]) + f64::from(bias[i])).round_ties_even()
                as i32
        };
        assert_eq!(q.download(&on_c)?.wait()?, Vec::from_iter((0..M * N).map(expected)));
        Ok(())
    });
}

#[test]
fn a_strided_and_a_listed_batch_become_lists_of_their_addresses() {
    check_compiling("batches_become_lists", Dialect::Hip, |rig| {
        let q = Queue::new(&rig.device)?;
        let list = q.upload(&[48_u64, 16, 32])?;
        let strided =
            Operand { count: 3, stride: 5, ..Operand::dense(ElementType::C32, 800, 2, 2) };
        let listed = Operand { count: 3, listed: true, ..matrix(ElementType::C32, &list, 2, 2) };
        let encoder = &mut Encoder::new(&q, "trsm", &[], &[], false);
        let lists = encoder.listed([strided, listed])?;
        for (list, expected) in lists.into_iter().zip([[800_u64, 840, 880], [48, 16, 32]]) {
            let bytes = bytes_of(encoder, Operand::dense(ElementType::U64, list.address, 3, 1))?;
            assert_eq!(bytes, enq_core::bytemuck::cast_slice::<_, i8>(&expected));
        }
        Ok(())
    });
}
