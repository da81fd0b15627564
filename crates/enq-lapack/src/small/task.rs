//! A routine on small matrices, as the kernels and the host's vector code both see it.

use enq_core::bytemuck::NoUninit;
use enq_core::view::{ErasedSpan, Read, Write};
use enq_kit::ElementType;

use crate::step::{Dims, Operand};

/// What is done to each matrix. [`Routine::transfers`] says which operands each one has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Routine {
    Getrf,
    Getrs,
    Getri,
    Solve,
    Inverse,
    /// This and the next two use the lower triangle.
    Potrf,
    Potrs,
    Potri,
    Trtrs,
    Geqrf,
    Orgqr,
    /// It applies `Q` from the left.
    Ormqr,
    /// `A` has at least as many rows as columns.
    LeastSquares,
}

/// The slot of the matrix that is factored, or of its factors.
pub(crate) const A: usize = 0;
/// The slot of the right-hand sides. A routine that makes the identity there has `A`'s memory for it.
pub(crate) const B: usize = 1;
/// The slot of `tau`, or of the solution of least squares.
pub(crate) const C: usize = 2;
/// The slot of the pivots.
pub(crate) const PIVOTS: usize = 3;
pub(crate) const SLOTS: usize = 4;

// The bits of `Task::flags`.
/// The equations have the transpose of `A`.
pub(crate) const TRANSPOSED: u32 = 1;
/// The elements of `A` stand for their conjugates.
pub(crate) const CONJUGATED: u32 = 2;
/// The triangle is the upper one.
pub(crate) const UPPER: u32 = 4;
/// The triangle has ones on its diagonal, which are not stored.
pub(crate) const UNIT: u32 = 8;
/// The reflectors are applied from the first to the last.
pub(crate) const FORWARD: u32 = 16;
/// The elements of `tau` stand for their conjugates.
pub(crate) const CONJUGATED_TAU: u32 = 32;
/// A problem of least squares has as many equations as unknowns.
pub(crate) const SQUARE: u32 = 64;

/// Everything about a routine's command but its addresses.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Task {
    /// Those of an absent operand are zeros. No other operand is empty.
    pub(crate) dims: [Dims; SLOTS],
    pub(crate) flags: u32,
    pub(crate) routine: Routine,
    /// One of the four classic types.
    pub(crate) ty: ElementType,
    padding: [u8; 2],
}

// SAFETY: numbers and field-less enums, with no padding.
unsafe impl NoUninit for Task {}
const _: () = assert!(size_of::<Task>() == SLOTS * size_of::<Dims>() + 8);

/// The borrows of a task's operands, and their addresses. Each operand is in one of the two arrays.
pub(crate) struct Memory<'a> {
    pub(crate) read: [Option<ErasedSpan<'a, u8, Read>>; SLOTS],
    pub(crate) written: [Option<ErasedSpan<'a, u8, Write>>; SLOTS],
    pub(crate) addresses: [u64; SLOTS],
}

impl Routine {
    /// A bit for each slot that it reads, and a bit for each that it writes.
    pub(crate) fn transfers(self) -> (u32, u32) {
        let [a, b, c, pivots] = [A, B, C, PIVOTS].map(|slot| 1 << slot);
        match self {
            Self::Getrf => (a, a | pivots),
            Self::Getrs => (a | b | pivots, b),
            Self::Getri => (a | pivots, b),
            Self::Solve | Self::Potrs | Self::Trtrs => (a | b, b),
            Self::Inverse => (a, b),
            Self::Potrf | Self::Potri => (a, a),
            Self::Geqrf => (a, a | c),
            Self::Orgqr => (a | c, b),
            Self::Ormqr => (a | b | c, b),
            Self::LeastSquares => (a | b, c),
        }
    }

    /// Whether it makes the identity in `B`, and turns that into its result.
    pub(crate) fn starts_from_identity(self) -> bool {
        matches!(self, Self::Getri | Self::Inverse | Self::Potri | Self::Orgqr)
    }
}

impl Task {
    /// The `operands` are in the order of their slots.
    pub(crate) fn new<'a>(
        routine: Routine,
        ty: ElementType,
        flags: u32,
        operands: [Operand<'a>; SLOTS],
    ) -> (Self, Memory<'a>) {
        let mut task = Self { dims: Default::default(), flags, routine, ty, padding: [0; 2] };
        let mut memory =
            Memory { read: [None; SLOTS], written: [const { None }; SLOTS], addresses: [0; SLOTS] };
        for (slot, operand) in operands.into_iter().enumerate() {
            (task.dims[slot], memory.addresses[slot]) = (operand.dims, operand.address());
            (memory.read[slot], memory.written[slot]) = (operand.read, operand.written);
        }
        if routine.starts_from_identity() {
            (task.dims[B], memory.addresses[B]) = (task.dims[A], memory.addresses[A]);
        }
        (task, memory)
    }

    /// The matrices of its batch.
    pub(crate) fn count(&self) -> usize {
        self.dims[A].count as usize
    }

    /// The rows and the columns of an operand.
    pub(crate) fn sizes(&self, slot: usize) -> [usize; 2] {
        [self.dims[slot].rows as usize, self.dims[slot].cols as usize]
    }

    /// The elements of one matrix of each operand but the pivots.
    pub(crate) fn elements(&self) -> usize {
        let each = [A, B, C].map(|slot| self.sizes(slot)).map(|[m, n]| m.saturating_mul(n));
        each.into_iter().fold(0, usize::saturating_add)
    }
}

impl Operand<'_> {
    /// Its address, or 0 if it is absent.
    fn address(&self) -> u64 {
        use enq_core::Args as _;
        let address = match (self.read.raw(), self.written.raw()) {
            (Some(view), _) => view.as_ptr(),
            (_, view) => view.map_or(std::ptr::null(), |view| view.as_ptr()),
        };
        address.expose_provenance() as u64
    }

    /// With its rows and its columns exchanged, if `condition` holds.
    pub(crate) fn transposed_if(mut self, condition: bool) -> Self {
        let Dims { rows, cols, down, across, .. } = self.dims;
        if condition {
            self.dims = Dims { rows: cols, cols: rows, down: across, across: down, ..self.dims };
        }
        self
    }
}
