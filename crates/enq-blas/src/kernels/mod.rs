//! The operations that are portable kernels, and the steps that fill the gaps of vendors' libraries.
//!
//! Those of [`level1`] are ordinary kernels. The others follow arrays of pointers and have inputs that
//! are their outputs, so they are the kit's unchecked kernels.
//! Each is compiled at its first use, and its file has the code that launches it.

mod batches;
mod blocks;
mod choice;
mod combine;
mod halves;
pub(crate) mod integers;
mod items;
pub(crate) mod level1;
mod operands;
mod products;
mod small;
mod solves;
#[cfg(all(test, feature = "cuda", feature = "hip"))]
mod tests;
mod triangles;
mod updates;

use enq_core::{Args, Result};
use enq_kit::kernel::{self, LoadedKernel};
use enq_kit::{ElementType, Route};
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

pub(crate) use self::choice::may_choose;
use self::combine::{blas_combine, blas_combine_items, blas_combine_tiles, tile_side};
use crate::encoder::Encoder;
use crate::problem::method::{Algorithm, GROUP};
use crate::problem::operations::with_operations;
use crate::problem::{Operation, Problem};

macro_rules! dispatch {
    ($($(#[$doc:meta])* $name:ident $properties:tt cpu $cpu:path
        $(, kernel $kernel:ident)? $(, vendor $vendor:path)?;
    )*) => {
        pub(crate) fn run(encoder: &mut Encoder<'_>, p: &Problem) -> Result<()> {
            match p.operation {
                $($(Operation::$name => encoder.$kernel(p),)?)*
                _ => Err(Route::Kernel.not_built(encoder.name, encoder.q.device())),
            }
        }
    };
}
with_operations!(dispatch);

/// A kernel, with the classic type that it computes in.
#[derive(Clone, Copy)]
enum Kernel {
    Combine(ElementType),
    CombineTiles(ElementType),
    CombineItems(ElementType),
    /// With the types of its inputs and of its output.
    ProductBlocks([ElementType; 2]),
    SolveItems(ElementType),
    TriangleTiles(ElementType),
    TriangleSums(ElementType),
    Update(ElementType),
    Mirror(ElementType),
    /// With a complex type.
    Band(ElementType),
    /// The next three are compiled for their sizes.
    SmallCombine(ElementType),
    SmallProduct([ElementType; 2]),
    SmallSolve(ElementType),
    ListAddresses,
    ListNest,
    ProductOfBytes,
    PackBytes,
    FinishIntegers,
    /// With the type of its inputs, and the columns that a work-group takes.
    Product(Algorithm, ElementType, usize),
}

/// `$instance`, where `$T` is the classic type `$ty`.
macro_rules! for_type {
    ($ty:expr, |$T:ident| $instance:expr) => {
        for_type!($ty, $T, $instance, ElementType::F32 => f32, ElementType::F64 => f64,
            ElementType::C32 => Complex32, _ => Complex64)
    };
    ($ty:expr, $T:ident, $instance:expr, $($case:pat => $own:ty),*) => {
        match $ty {
            $($case => {
                type $T = $own;
                $instance
            })*
        }
    };
}

/// The instance of a product's kernel for the `$types` of its inputs and its output.
macro_rules! for_product {
    ($types:expr, $module:ident::$name:ident) => {
        match $types {
            [ElementType::F16, ElementType::F16] => $module::$name::kernel::<f16, f16, f32>(),
            [ElementType::F16, _] => $module::$name::kernel::<f16, f32, f32>(),
            [ElementType::Bf16, ElementType::Bf16] => $module::$name::kernel::<bf16, bf16, f32>(),
            [ElementType::Bf16, _] => $module::$name::kernel::<bf16, f32, f32>(),
            [ty, _] => for_type!(ty, |T| $module::$name::kernel::<T, T, T>()),
        }
    };
}

impl Kernel {
    fn instance(self) -> enq_kernel::Kernel {
        match self {
            Self::Combine(ty) => for_type!(ty, |T| blas_combine::kernel::<T>()),
            Self::CombineTiles(ty) => for_type!(ty, |T| {
                const S: usize = tile_side(size_of::<T>());
                blas_combine_tiles::kernel::<T, S, { S * S / GROUP }, { S * (S + 1) }>()
            }),
            Self::CombineItems(ty) => for_type!(ty, |T| blas_combine_items::kernel::<T>()),
            Self::ProductBlocks(types) => for_product!(types, blocks::blas_product_blocks),
            Self::SolveItems(ty) => for_type!(ty, |T| solves::blas_solve_items::kernel::<T>()),
            Self::TriangleTiles(ty) => {
                for_type!(ty, |T| triangles::blas_triangle_tiles::kernel::<T>())
            }
            Self::TriangleSums(ty) => {
                for_type!(ty, |T| triangles::blas_triangle_sums::kernel::<T>())
            }
            Self::Update(ty) => for_type!(ty, |T| updates::blas_update::kernel::<T>()),
            Self::Mirror(ty) => for_type!(ty, |T| halves::blas_mirror::kernel::<T>()),
            Self::Band(ElementType::C32) => halves::blas_band::kernel::<Complex32>(),
            Self::Band(_) => halves::blas_band::kernel::<Complex64>(),
            Self::SmallCombine(ty) => for_type!(ty, |T| small::blas_small_combine::kernel::<T>()),
            Self::SmallProduct(types) => for_product!(types, small::blas_small_product),
            Self::SmallSolve(ty) => for_type!(ty, |T| small::blas_small_solve::kernel::<T>()),
            Self::ListAddresses => batches::blas_list_addresses::kernel(),
            Self::ListNest => batches::blas_list_nest::kernel(),
            Self::ProductOfBytes => integers::blas_product_of_bytes::kernel(),
            Self::PackBytes => integers::blas_pack_bytes::kernel(),
            Self::FinishIntegers => integers::blas_finish_integers::kernel(),
            Self::Product(algorithm, ty, width) => products::instance(algorithm, ty, width),
        }
    }
}

impl Encoder<'_> {
    fn load(&self, kernel: Kernel) -> Result<LoadedKernel> {
        kernel::load(self.q.device(), kernel.instance())
            .map_err(|error| error.in_command(self.name))
    }

    /// Launches about so many work-groups. A kernel that may need more than 2²⁰ has a grid-stride loop.
    ///
    /// # Safety
    /// - This encoder has loaded the kernel, and `args` are its parameters.
    /// - With them, it keeps the promises of [`LoadedKernel::launch`] within the call's operands and
    ///   temporaries.
    #[inline(always)]
    unsafe fn launch(
        &mut self,
        kernel: LoadedKernel,
        groups: usize,
        args: impl Args,
    ) -> Result<()> {
        let (q, groups) = (self.q, groups.clamp(1, 1 << 20));
        // SAFETY: the caller's promise, and the command borrows all of those.
        self.with_borrows(|borrows| unsafe { kernel.launch(q, groups, (borrows, args)) })
    }
}
