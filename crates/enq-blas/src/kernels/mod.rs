//! The operations that are portable kernels, and the steps that fill the gaps of vendors' libraries.
//! Each kernel takes a [`Problem`] as it is.
//!
//! They are C++, and not `#[kernel]`s, because they follow arrays of pointers and have inputs that
//! are their outputs. Each is compiled at its first use.

#[cfg(all(test, feature = "cuda", feature = "hip"))]
mod tests;

use enq_core::{LaunchDims, Result};
use enq_kit::kernel::Source;
use enq_kit::kernel::source_kernel::{self as kernel, LoadedKernel, SourceKernel};
use enq_kit::{ElementType, Route};

use crate::encoder::Encoder;
use crate::problem::operations::with_operations;
use crate::problem::{Operand, Operation, Problem};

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

/// The work-items of a group, as in `kernels.h`.
const GROUP: usize = 256;

#[derive(Clone, Copy)]
pub(crate) enum Kernel {
    Combine(ElementType),
    CombineTiles(ElementType),
    ListAddresses,
    WideDot,
    Norm(ElementType),
    Extreme(ElementType),
    Rotg(ElementType),
    Rotmg(ElementType),
    PackBytes,
    FinishIntegers,
}

impl Kernel {
    /// Its number, its name, and its element type.
    fn identity(self) -> (usize, &'static str, ElementType) {
        match self {
            Self::Combine(ty) => (ty as usize, "blas_combine", ty),
            Self::CombineTiles(ty) => (4 + ty as usize, "blas_combine_tiles", ty),
            Self::ListAddresses => (8, "blas_list_addresses", ElementType::F32),
            Self::WideDot => (9, "blas_wide_dot", ElementType::F32),
            Self::PackBytes => (10, "blas_pack_bytes", ElementType::F32),
            Self::FinishIntegers => (11, "blas_finish_integers", ElementType::F32),
            Self::Norm(ty) => (12 + ty as usize, "blas_norm", ty),
            Self::Extreme(ty) => (16 + ty as usize, "blas_extreme", ty),
            Self::Rotg(ty) => (20 + ty as usize, "blas_rotg", ty),
            Self::Rotmg(ty) => (24 + ty as usize, "blas_rotmg", ty),
        }
    }
}

// SAFETY: each kernel takes the header, which it ignores, and first waits for the kernel ahead of it.
unsafe impl SourceKernel for Kernel {
    fn variant(&self) -> usize {
        self.identity().0
    }

    fn source(&self) -> Source {
        let (_, name, ty) = self.identity();
        let real =
            if matches!(ty, ElementType::F32 | ElementType::C32) { "float" } else { "double" };
        let (chosen, complex) = (name.to_uppercase(), u8::from(ty.is_complex()));
        let kinds = [
            ("SCALE_HERMITIAN", Operation::ScaleHermitian),
            ("HADAMARD", Operation::Hadamard),
            ("IAMAX", Operation::Iamax),
        ];
        let kinds = kinds.map(|(name, kind)| format!("#define {name} {}\n", kind as u8)).concat();
        let code =
            [include_str!("kernels.h"), include_str!("kernels.cu"), include_str!("level1.cu")]
                .concat();
        let text = format!(
            "#define {chosen}\n#define COMPLEX {complex}\n{kinds}typedef {real} Real;\n{code}"
        );
        Source { name, entry: name.into(), text }
    }
}

impl Encoder<'_> {
    pub(crate) fn load(&self, kernel: Kernel) -> Result<LoadedKernel> {
        kernel::load(self.q.device(), &kernel).map_err(|error| error.in_command(self.name))
    }

    /// Launches about `items` work-items. Every kernel has a grid-stride loop, so any number will do.
    pub(crate) fn launch(
        &mut self,
        kernel: LoadedKernel,
        items: usize,
        problem: &Problem,
    ) -> Result<()> {
        let groups = items.div_ceil(GROUP).clamp(1, 1 << 20);
        let (q, dims) = (self.q, LaunchDims::linear(groups as u32, GROUP as u32));
        // SAFETY: the kernel is this device's, and `load` has found that it runs such a grid. It takes the problem,
        // and stays within its operands, which the command borrows.
        self.command(problem, |args| unsafe { kernel.launch(q, dims, args) })
    }

    pub(crate) fn axpy(&mut self, p: &Problem) -> Result<()> {
        self.combine(&Problem { b: p.c, operation: Operation::Combine, ..*p })
    }

    fn wide_dot(&mut self, p: &Problem) -> Result<()> {
        self.reduce(Kernel::WideDot, p)
    }

    fn nrm2(&mut self, p: &Problem) -> Result<()> {
        self.reduce(Kernel::Norm(p.a.ty), p)
    }

    /// `iamax` and `iamin`.
    fn extreme(&mut self, p: &Problem) -> Result<()> {
        self.reduce(Kernel::Extreme(p.a.ty), p)
    }

    fn rotg(&mut self, p: &Problem) -> Result<()> {
        self.launch(self.load(Kernel::Rotg(p.a.ty))?, 1, p)
    }

    fn rotmg(&mut self, p: &Problem) -> Result<()> {
        self.launch(self.load(Kernel::Rotmg(p.a.ty))?, 1, p)
    }

    /// Any formula that goes element by element.
    pub(crate) fn combine(&mut self, p: &Problem) -> Result<()> {
        // Neighbouring work-items take neighbouring rows.
        let across = p.c.cols > 1 && (p.c.row_major || p.c.rows == 1);
        let [a, b, c] = [p.a, p.b, p.c].map(|x| x.t_if(across));
        let p = Problem { a, b, c, ..*p };
        // `kernels.cu` has the same size of a tile.
        let tile = if c.ty.size() == 4 { 64 } else { 32 };
        if [a, b].iter().any(|x| x.row_major && !x.is_absent()) && c.rows.min(c.cols) >= 16 {
            let tiles = c.rows.div_ceil(tile) * c.cols.div_ceil(tile) * c.count;
            self.launch(self.load(Kernel::CombineTiles(c.ty))?, tiles * GROUP, &p)
        } else {
            self.launch(
                self.load(Kernel::Combine(c.ty))?,
                c.rows.div_ceil(4) * c.cols * c.count,
                &p,
            )
        }
    }

    /// The two batches as arrays of pointers.
    pub(crate) fn listed(&mut self, batches: [Operand; 2]) -> Result<[Operand; 2]> {
        let [a, b] = batches;
        if a.listed && b.listed {
            return Ok(batches);
        }
        let c = self.temporary(ElementType::U64, [a.count, 2, 1])?;
        self.launch(
            self.load(Kernel::ListAddresses)?,
            c.len(),
            &Problem { b, ..Problem::copy(a, c) },
        )?;
        let list = |col| c.block((0, col), c.rows, 1).address;
        Ok([(a, 0), (b, 1)].map(|(x, col)| Operand { address: list(col), listed: true, ..x }))
    }

    /// `x` as an array of pointers if `other` is one, and otherwise as it is.
    #[inline]
    pub(crate) fn listed_like(&mut self, x: Operand, other: Operand) -> Result<Operand> {
        if other.listed { Ok(self.listed([x, x])?[0]) } else { Ok(x) }
    }

    /// A reduction of `level1.cu`, in two steps whose order depends on the length alone: a partial
    /// result for each group, and then the result of those.
    fn reduce(&mut self, kernel: Kernel, p: &Problem) -> Result<()> {
        let (kernel, groups) = (self.load(kernel)?, p.a.rows.div_ceil(16 * GROUP).min(1024));
        if groups <= 1 {
            return self.launch(kernel, GROUP, p);
        }
        // A partial result has up to three words.
        let partials = self.temporary(ElementType::U64, [3, groups, 1])?;
        self.launch(kernel, groups * GROUP, &Problem { d: partials, ..*p })?;
        self.launch(kernel, GROUP, &Problem { d: partials, ..*p })
    }
}
