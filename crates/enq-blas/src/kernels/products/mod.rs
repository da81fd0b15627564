//! Small and thin products, as kernels. [`Method`] says which, and divides the work.

mod columns;
mod output;
mod packs;
mod rows;
mod tiles;

use enq_core::bytemuck::NoUninit;
use enq_core::{Error, Result, Value};
use enq_kernel::prelude::*;
use enq_kernel::{W2, W4, W8};
use enq_kit::ElementType;
use enq_kit::kernel::{Ptr, ptr};
use num_complex::{Complex32, Complex64};

use super::Kernel;
use super::operands::Coefficient;
use crate::encoder::Encoder;
use crate::problem::method::{Algorithm, Method, PACK_BYTES, SHARED_COLUMNS};
use crate::problem::{Operand, Problem};

/// The rows of `A`, or the columns of `B`. Distances count elements.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Lines {
    address: u64,
    /// The distance to the next line.
    apart: i64,
    /// The distance to the next element of a line.
    step: i64,
    count: u32,
    is_conjugate: bool,
    padding: [u8; 3],
}

/// The one parameter of each kernel.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Product {
    a: Lines,
    b: Lines,
    /// 2⁴⁰ over `passes`, rounded up. It divides any two numbers up to 2²⁰ exactly.
    reciprocal: u64,
    /// The length of each line.
    depth: u32,
    /// The work-groups across `C`.
    passes: u32,
    /// The logarithm of [`Method::team`].
    team_bits: u32,
    /// Whether the kernel loads whole packs. It adds the same terms in the same order if not.
    is_packed: bool,
    /// Whether `C` has 16-bit floats.
    is_narrow: bool,
    padding: [u8; 2],
    /// The address of `C`, and the distances to its next row and column.
    c: u64,
    down: i64,
    across: i64,
    alpha: Coefficient,
    beta: Coefficient,
}

const _: () = assert!(size_of::<Product>() == 2 * 32 + 24 + 24 + 2 * size_of::<Coefficient>());

// SAFETY: its size is the sum of its fields', none of which has padding.
unsafe impl NoUninit for Product {}

impl Encoder<'_> {
    /// A product for which no kernel is preferred, but which no vendor's library can take.
    pub(crate) fn product(&mut self, p: &Problem) -> Result<()> {
        let p = &p.as_product();
        if let Some(method) = p.method(false) {
            self.launch_product(p, &method)
        } else if p.is_product_of_floats() && (p.c.rows | p.c.cols | p.a.cols) >> 30 == 0 {
            self.launch_items(p)
        } else {
            Err(self.needs_vendor())
        }
    }

    /// `method` is that of `p`.
    pub(crate) fn launch_product(&mut self, p: &Problem, method: &Method) -> Result<()> {
        let Method { algorithm, is_transposed, groups: [blocks, passes], .. } = *method;
        let (a, b, c) = if is_transposed { (p.b.t(), p.a.t(), p.c.t()) } else { (p.a, p.b, p.c) };
        // The call has borrowed `alpha` if that is on the device, and then its two matrices.
        let weights = usize::from(p.alpha.address != 0) + usize::from(is_transposed);
        let is_aligned = |x: Operand| x.address.is_multiple_of(PACK_BYTES);
        let (down, across) = c.strides();
        let product = Product {
            a: Lines::rows_of(a),
            b: Lines::rows_of(b.t()),
            reciprocal: (1_u64 << 40).div_ceil(passes as u64),
            depth: a.cols as u32,
            passes: passes as u32,
            team_bits: method.team.ilog2(),
            is_packed: method.has_packs
                && is_aligned(a)
                && (algorithm == Algorithm::Columns || is_aligned(b))
                && self.address_read(weights) == Some(a.address),
            is_narrow: c.ty.size() == 2,
            padding: [0; 2],
            c: c.first(),
            down: down as i64,
            across: across as i64,
            alpha: p.alpha.coefficient().0,
            beta: p.beta.coefficient().0,
        };
        let kernel = self.load(Kernel::Product(algorithm, a.ty, method.width))?;
        let q = self.q;
        // SAFETY: this is its parameter and its grid. It keeps to the three matrices, and each element
        // of `C` is one work-item's. It loads early only packs of `a`, whose borrow comes first.
        self.with_read_first(weights, |borrows| unsafe {
            kernel.launch(q, blocks * passes, (borrows, Value(product)))
        })
    }

    #[cold]
    fn needs_vendor(&self) -> Error {
        let reason = format!(
            "{} has no vendor's library, and enq's own kernels take only dense products of floats with \
             sizes under 2³⁰ and sums in 32 bits or more. Use a CUDA or a HIP device, or the CPU",
            self.q.device().id()
        );
        Error::unsupported(self.name, reason)
    }
}

impl Lines {
    #[inline]
    fn rows_of(x: Operand) -> Self {
        let (down, across) = x.strides();
        Self {
            address: x.first(),
            apart: down as i64,
            step: across as i64,
            count: x.rows as u32,
            is_conjugate: x.conj,
            padding: [0; 3],
        }
    }
}

/// The kernel for inputs of the type `ty`, and for work-groups that take `width` columns.
pub(super) fn instance(algorithm: Algorithm, ty: ElementType, width: usize) -> enq_kernel::Kernel {
    macro_rules! thin {
        ($module:ident::$name:ident) => {
            match (ty, width) {
                (ElementType::F16, 1) => $module::$name::kernel::<f16, f32, W8, 1>(),
                (ElementType::F16, _) => $module::$name::kernel::<f16, f32, W8, SHARED_COLUMNS>(),
                (ElementType::Bf16, 1) => $module::$name::kernel::<bf16, f32, W8, 1>(),
                (ElementType::Bf16, _) => $module::$name::kernel::<bf16, f32, W8, SHARED_COLUMNS>(),
                (ElementType::F32, _) => $module::$name::kernel::<f32, f32, W4, 1>(),
                _ => $module::$name::kernel::<f64, f64, W2, 1>(),
            }
        };
    }
    macro_rules! tiles {
        ($ty:ty, $pack:ty) => {
            tiles::blas_product_tiles::kernel::<$ty, $pack, { tiles::packs(size_of::<$ty>()) }>()
        };
    }
    match (algorithm, ty) {
        (Algorithm::Rows, _) => thin!(rows::blas_product_rows),
        (Algorithm::Columns, _) => thin!(columns::blas_product_columns),
        (Algorithm::Tiles, ElementType::F32) => tiles!(f32, W4),
        (Algorithm::Tiles, ElementType::F64) => tiles!(f64, W2),
        (Algorithm::Tiles, ElementType::C32) => tiles!(Complex32, W4),
        (Algorithm::Tiles, _) => tiles!(Complex64, W2),
    }
}

/// The first element of the line `index`, or of the last line if there is no such one.
#[device_fn]
fn line<T: KernelType>(lines: &Lines, index: u32) -> Ptr<T> {
    ptr::offset(Ptr::<T>::new(lines.address), index.min(lines.count - 1) as i64 * lines.apart)
}

/// The place of the work-group among those down `C`, and among those across it.
#[device_fn]
fn place_of_group(g: Group, p: &Product) -> (u32, u32) {
    let index = g.group_id(0) as u32;
    let down = ((index as u64 * p.reciprocal) >> 40) as u32;
    (down, index - down * p.passes)
}
