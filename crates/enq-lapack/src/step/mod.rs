//! The steps that routines are made of, and the one way in which a step reaches a backend.
//!
//! A step's operands have lost their element type, so the backends' code is compiled once, here,
//! and not in each program for each type.

mod modes;

use enq_core::bytemuck::NoUninit;
use enq_core::view::{ErasedSpan, RawView, RawViewMut, Read, Write};
use enq_core::{Element, Layout, Matrix, MatrixMut, Queue, Result, Value, View, ViewMut};
use enq_kit::{ElementType, Implementations, Route, Vendor};

pub(crate) use self::modes::{Band, Direction, Modes, Phase, Search};
use crate::Scalar;
use crate::routines::Steps;

/// One command. Those named after a routine take its operands in LAPACK's order, and then `info`
/// if it has one. None is given an empty matrix, unless it says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Step {
    Getrf,
    Getrs,
    Laswp,
    Potrf,
    Potrs,
    Potri,
    Sytrf,
    /// Only for complex types.
    Hetrf,
    Geqrf,
    Orgqr,
    Ormqr,
    /// Only on the host.
    Sytrd,
    /// No fewer rows than columns, and `e` has one element to spare.
    Gebrd,
    Syevd,
    /// No fewer rows than columns.
    Gesvd,
    /// The same by a vendor's Jacobi rotations. It takes `U` and `V`, which is not `Vᴴ`, and no `info`.
    Gesvdj,
    /// As `Gesvdj`, by a polar decomposition. It perturbs an ill-conditioned matrix, by as much as its norm, and
    /// writes how much to an `f64` in pinned memory.
    Gesvdp,
    /// `Gesvd` for the matrices that have such a perturbation, which it takes in the place of `info`.
    GesvdIfPerturbed,
    /// Takes values and verdicts. See [`Report::scan`](crate::report::Report::scan).
    Scan,
    /// Takes an output, divisors or pivots, `info` and verdicts, of which any may be absent or
    /// empty. See [`Report::conclude`](crate::report::Report::conclude).
    Conclude,
    /// See [`Encoder::rearrange`].
    Rearrange,
    /// Measures a band of a matrix into an exponent for each column or matrix, or scales it by those.
    /// See [`Direction`].
    Rescale,
    /// Takes a matrix and a real number, which it raises to each column's sum of magnitudes.
    Norm,
    /// Scales each column of a matrix by the power of two that brings the length of that column of
    /// a second matrix, or else of the band of its own, to between 1 and 2.
    Normalize,
    /// Takes a square matrix and a column. It divides each row, and if the matrix is Hermitian each
    /// column too, by the greatest power of two in that element of the column; or, going
    /// [back](Direction::Back), it multiplies.
    Equilibrate,
    /// Divides each row of `R` by the size of the numbers whose rounding errors are in it, unless no
    /// element of its diagonal is below the square root of the tolerance. Takes the square top of
    /// `geqrf`'s output with `R` normalized, the rows below that, and a real to work in for each row.
    ///
    /// A row has the errors of its own elements, and each reflector adds those of its leading row, times
    /// its element in this row. So rows far smaller than those above them can keep all their digits.
    Weigh,
    /// Takes two columns, an estimate, the matrix's norm and verdicts. See [`Phase`].
    Estimate,
}

/// Submits a routine's steps to its queue, as commands of this name.
#[derive(Clone, Copy)]
pub(crate) struct Encoder<'q> {
    pub(crate) q: &'q Queue,
    pub(crate) name: &'static str,
}

/// Where a matrix's elements are, counted in elements from its first. A view is one column.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "gpu", derive(enq_kernel::KernelType))]
#[repr(C)]
pub(crate) struct Dims {
    pub(crate) rows: i64,
    pub(crate) cols: i64,
    pub(crate) count: i64,
    pub(crate) down: i64,
    pub(crate) across: i64,
    pub(crate) stride: i64,
    /// The offset of element `(0, 0)` from the operand's address. Only a flipped operand has one.
    pub(crate) start: i64,
    pub(crate) element_bytes: i64,
}

/// A matrix or a view, as a borrow for reading or for writing, and its dimensions.
#[derive(Default)]
pub(crate) struct Operand<'a> {
    pub(crate) read: Option<ErasedSpan<'a, u8, Read>>,
    pub(crate) written: Option<ErasedSpan<'a, u8, Write>>,
    pub(crate) dims: Dims,
}

pub(crate) const OPERANDS: usize = 5;

/// The sizes, the modes and the type of one step: everything but its addresses.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Job {
    pub(crate) dims: [Dims; OPERANDS],
    pub(crate) modes: Modes,
    pub(crate) step: Step,
    /// One of the four classic types.
    pub(crate) ty: ElementType,
    padding: [u8; 2],
}

// SAFETY: numbers and field-less enums, with no padding.
unsafe impl NoUninit for Dims {}
// SAFETY: as above.
unsafe impl NoUninit for Job {}
const _: () = assert!(size_of::<Job>() == OPERANDS * size_of::<Dims>() + 24);

/// What a step's command is given. Each operand is in one of the two arrays.
pub(crate) type Args<'a> = (
    Value<Job>,
    [Option<ErasedSpan<'a, u8, Read>>; OPERANDS],
    [Option<ErasedSpan<'a, u8, Write>>; OPERANDS],
);
pub(crate) type RawArgs =
    (Value<Job>, [Option<RawView<u8>>; OPERANDS], [Option<RawViewMut<u8>>; OPERANDS]);

/// A step as a backend runs it.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) job: Job,
    /// Null for an operand that is absent.
    pub(crate) addresses: [*mut u8; OPERANDS],
}

// SAFETY: only addresses and numbers; going through an address is `unsafe`.
unsafe impl Send for Call {}
// SAFETY: as above.
unsafe impl Sync for Call {}

impl Encoder<'_> {
    /// Enqueues `step`, unless its first operand is empty.
    ///
    /// Every caller passes validated operands, in the shapes and with the access that `step` has.
    #[inline(always)]
    pub(crate) fn run<T: Scalar, const N: usize>(
        self,
        step: Step,
        modes: Modes,
        operands: [Operand<'_>; N],
    ) -> Result<()> {
        if operands[0].dims.is_empty() {
            return Ok(());
        }
        self.submit::<T, N>(step, modes, operands)
    }

    /// [`run`](Self::run) for a step that may be given an empty matrix.
    #[inline(always)]
    pub(crate) fn submit<T: Scalar, const N: usize>(
        self,
        step: Step,
        modes: Modes,
        operands: [Operand<'_>; N],
    ) -> Result<()> {
        let args = Job::args(step, T::TYPE, modes, &mut operands.into_iter());
        match self.route(step.implementations())? {
            // This is inlined, so that a program links only the code of the steps and types that it uses.
            #[cfg(feature = "cpu")]
            Route::Host => crate::cpu::submit(self, crate::cpu::code(step, T::TYPE), args),
            #[cfg(feature = "gpu")]
            Route::Kernel => crate::kernels::submit(self, args),
            #[cfg(any(feature = "cuda", feature = "hip"))]
            Route::Vendor(_) => crate::vendor::submit(self, args),
            other => Err(other.not_built(self.name, self.q.device())),
        }
    }

    /// Whether the steps are host code, and not a GPU's.
    pub(crate) fn is_host(self) -> bool {
        self.q.device().has_host_memory()
    }

    /// Fails unless the device has all that `steps` need. So a missing library, function or compiler
    /// fails the call with nothing enqueued, and does not fail the queue later.
    pub(crate) fn require(self, steps: &Steps, ty: ElementType) -> Result<()> {
        let needs_vendor = steps.uses_trsm || !steps.list.iter().all(|step| step.is_kernel());
        let found: Result<()> = match self.route(if needs_vendor { VENDOR } else { KERNEL })? {
            #[cfg(feature = "cpu")]
            Route::Host => Ok(()),
            #[cfg(feature = "gpu")]
            Route::Kernel => crate::kernels::require(self, steps.list, ty),
            #[cfg(any(feature = "cuda", feature = "hip"))]
            Route::Vendor(vendor) => crate::vendor::require(vendor, steps.list, ty)
                .and_then(|()| crate::kernels::require(self, steps.list, ty)),
            other => return Err(other.not_built(self.name, self.q.device())),
        };
        found.map_err(|error| error.in_command(self.name))
    }

    /// Whether the device's library changes reflectors while it applies them. A routine only borrows
    /// them for reading, which other queues may be doing too, so it must then pass a copy.
    pub(crate) fn writes_reflectors(self) -> Result<bool> {
        match self.route(VENDOR)? {
            #[cfg(any(feature = "cuda", feature = "hip"))]
            Route::Vendor(vendor) => crate::vendor::writes_reflectors(vendor),
            _ => Ok(false),
        }
    }

    #[inline]
    fn route(self, implementations: Implementations) -> Result<Route> {
        implementations.route(self.name, self.q)
    }
}

/// The code of a step that is a kernel on a GPU.
const KERNEL: Implementations = Implementations::NONE.host().kernel();
/// The code of a step that needs a vendor's library on a GPU.
const VENDOR: Implementations =
    Implementations::NONE.host().vendor(Vendor::Nvidia).vendor(Vendor::Amd);

impl Step {
    /// Whether it is a portable kernel on a GPU, whatever its operands are.
    #[inline(always)]
    fn is_kernel(self) -> bool {
        use Step::*;
        matches!(
            self,
            Scan | Conclude
                | Rearrange
                | Rescale
                | Norm
                | Normalize
                | Equilibrate
                | Weigh
                | Estimate
        )
    }

    #[inline(always)]
    fn implementations(self) -> Implementations {
        if self.is_kernel() { KERNEL } else { VENDOR }
    }

    /// Whether the vendors' function waits for its stream. Such a step is a host task on every path.
    #[cfg(any(test, feature = "cuda", feature = "hip"))]
    pub(crate) fn blocks_host(self) -> bool {
        use Step::*;
        matches!(self, Sytrf | Hetrf | Gebrd | Syevd | Gesvd | Gesvdj | Gesvdp | GesvdIfPerturbed)
    }
}

impl Job {
    pub(crate) fn args<'a>(
        step: Step,
        ty: ElementType,
        modes: Modes,
        operands: &mut dyn Iterator<Item = Operand<'a>>,
    ) -> Args<'a> {
        let mut job = Self { dims: Default::default(), modes, step, ty, padding: [0; 2] };
        let (mut read, mut written) = ([None; OPERANDS], [const { None }; OPERANDS]);
        for (slot, operand) in operands.enumerate() {
            (job.dims[slot], read[slot], written[slot]) =
                (operand.dims, operand.read, operand.written);
        }
        (Value(job), read, written)
    }
}

impl Call {
    pub(crate) fn new((Value(job), read, written): &RawArgs) -> Self {
        let address = |slot: usize| match (read[slot], written[slot]) {
            (Some(view), _) => view.as_ptr().cast_mut(),
            (_, view) => view.map_or(std::ptr::null_mut(), |view| view.as_mut_ptr()),
        };
        Self { job: *job, addresses: std::array::from_fn(address) }
    }

    /// The matrices of its batch.
    pub(crate) fn count(&self) -> i64 {
        self.job.dims[0].count
    }

    /// The same step for one matrix of the batch.
    pub(crate) fn item(mut self, index: i64) -> Self {
        for (dims, address) in self.job.dims.iter_mut().zip(&mut self.addresses) {
            *address = address.wrapping_offset((index * dims.stride * dims.element_bytes) as isize);
            dims.count = 1;
        }
        self
    }
}

/// The distance from 1 to the next number of this type.
pub(crate) fn epsilon(ty: ElementType) -> f64 {
    if ty.real() == ElementType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

impl Dims {
    pub(crate) fn is_empty(&self) -> bool {
        self.rows == 0 || self.cols == 0 || self.count == 0
    }

    /// The diagonal, as a column.
    pub(crate) fn diagonal(self) -> Self {
        Self { rows: self.rows.min(self.cols), cols: 1, down: self.down + self.across, ..self }
    }

    /// The dimensions of `shape`. A stride that is never used can be any number, so it is replaced with
    /// a harmless one.
    pub(crate) fn of_matrix(shape: enq_core::MatrixShape, element_bytes: usize) -> Self {
        let [rows, cols, count, ld, stride] = [
            shape.rows(),
            shape.cols(),
            shape.batch_count(),
            shape.leading_dimension(),
            shape.batch_stride(),
        ]
        .map(|n| n as i64);
        let (down, across) = match shape.layout() {
            Layout::ColMajor => (1, if cols > 1 && rows > 0 { ld } else { rows.max(1) }),
            Layout::RowMajor => (if rows > 1 && cols > 0 { ld } else { cols.max(1) }, 1),
        };
        let stride = if count > 1 && rows.min(cols) > 0 { stride } else { 0 };
        Self {
            rows,
            cols,
            count,
            down,
            across,
            stride,
            start: 0,
            element_bytes: element_bytes as _,
        }
    }
}

impl Operand<'_> {
    /// A view as `count` equal parts, one for each matrix of a batch.
    pub(crate) fn shared_by(mut self, count: usize) -> Self {
        let each = self.dims.rows / (count as i64).max(1);
        self.dims = Dims { rows: each, count: count as i64, stride: each, ..self.dims };
        self
    }

    /// With its rows and its columns both in reverse.
    pub(crate) fn flipped(mut self) -> Self {
        let Dims { rows, cols, down, across, start, .. } = self.dims;
        if !self.dims.is_empty() {
            let start = start + (rows - 1) * down + (cols - 1) * across;
            self.dims = Dims { down: -down, across: -across, start, ..self.dims };
        }
        self
    }

    /// Its diagonal, as a column.
    pub(crate) fn diagonal(mut self) -> Self {
        self.dims = self.dims.diagonal();
        self
    }
}

macro_rules! operands {
    ($($field:ident: $matrix:ident, $view:ident;)*) => {$(
        impl<'a, T: Element> From<$matrix<'a, T>> for Operand<'a> {
            fn from(matrix: $matrix<'a, T>) -> Self {
                let dims = Dims::of_matrix(matrix.shape(), size_of::<T>());
                Self { $field: Some(matrix.erase_shape().into_bytes()), dims, ..Self::default() }
            }
        }

        impl<'a, T: Element> From<$view<'a, T>> for Operand<'a> {
            fn from(view: $view<'a, T>) -> Self {
                let column = enq_core::MatrixShape::col_major(view.len(), 1);
                let dims = Dims::of_matrix(column, size_of::<T>());
                Self { $field: Some(view.erase_shape().into_bytes()), dims, ..Self::default() }
            }
        }
    )*};
}

operands! {
    read: Matrix, View;
    written: MatrixMut, ViewMut;
}
