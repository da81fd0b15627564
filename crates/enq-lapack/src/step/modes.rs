//! The arguments of a step that are not memory.

#[cfg(doc)]
use super::Step;
use crate::report::{NO_CONVERGENCE, NOT_FINITE};
use crate::{Op, Side, Uplo};

/// The modes of all steps together. Each step reads only its own.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Modes {
    /// The reciprocal condition number at or below which [`Step::Estimate`] fails a verdict.
    pub(crate) tolerance: f32,
    pub(crate) uplo: Uplo,
    pub(crate) side: Side,
    pub(crate) op: Op,
    pub(crate) vectors: bool,
    pub(crate) conjugate: bool,
    /// The elements that are copied, scaled, searched, summed or filled with NaN.
    pub(crate) band: Band,
    pub(crate) by_column: bool,
    pub(crate) direction: Direction,
    /// Whether the band stands for a Hermitian matrix, whose diagonal's imaginary parts may hold
    /// anything. A copy or a norm mirrors it.
    pub(crate) hermitian: bool,
    /// Whether a norm counts ones for the diagonal, which is then outside the band.
    pub(crate) unit: bool,
    pub(crate) search: Search,
    pub(crate) phase: Phase,
    /// Whether this phase is the last, which turns the estimate into its reciprocal.
    pub(crate) is_last: bool,
    /// Whether [`Step::Conclude`] leaves the output of a matrix that is only singular.
    pub(crate) keeps_singular: bool,
    pub(crate) padding: u8,
}

/// The least and the greatest `row − column` of some elements. The type's ends stand for no limit.
pub(crate) type Band = [i8; 2];

/// The band of the triangle `uplo`, with its diagonal.
pub(crate) fn triangle(uplo: Uplo) -> Band {
    if uplo == Uplo::Lower { [0, i8::MAX] } else { [i8::MIN, 0] }
}

/// What [`Step::Conclude`] looks for if nothing has failed yet.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "gpu", derive(enq_kernel::KernelType))]
#[repr(u8)]
pub(crate) enum Search {
    Nothing,
    /// A divisor that is not finite or too large to invert, or else the first that is zero.
    Divisors,
    /// The first element of the output's diagonal that is not finite.
    Roots,
    /// The first zero on the output's diagonal whose pivot is positive, so that it is a block of its
    /// own. cuSOLVER's `sytrf` overlooks one in the last column that it factors.
    Blocks,
    /// Nothing, but a positive `info` says that an iteration did not converge. So does a flaw that
    /// [`Step::Scan`] finds.
    Convergence,
}

/// What [`Step::Estimate`] does to its columns, between two solves.
///
/// The columns are kept at the scale of the norm's square root, so that neither they nor the
/// solutions leave the range of numbers, however the matrix is scaled.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "gpu", derive(enq_kernel::KernelType))]
#[repr(u8)]
pub(crate) enum Phase {
    /// Writes an even column and an irregular one, and clears the estimate.
    Start,
    /// Raises the estimate to each column's sum of magnitudes, and leaves only the elements' signs.
    Signs,
    /// Raises the estimate to each column's largest magnitude, and leaves only a one in its place.
    Peak,
    /// Raises the estimate to each column's length, and divides by that: the power method, for the
    /// 2-norm. The matrix's norm must be about 1.
    Length,
}

/// What [`Step::Rescale`] does. The numbers of the two that scale are the signs of their exponents.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "gpu", derive(enq_kernel::KernelType))]
#[repr(i8)]
pub(crate) enum Direction {
    Back = -1,
    /// Finds the largest exponents.
    Measure = 0,
    IntoRange = 1,
    /// Comes first, and notes whether any element is huge, tiny or not finite. If none is, the
    /// others end at once. The notes start as zeros.
    Survey = 2,
}

impl Search {
    /// The verdict of a matrix in which [`Step::Scan`] finds NaN or an infinity.
    pub(crate) fn verdict_of_scan(self) -> i32 {
        if self == Self::Convergence { NO_CONVERGENCE } else { NOT_FINITE }
    }
}

impl Modes {
    pub(crate) const NONE: Self = Self {
        tolerance: 0.0,
        uplo: Uplo::Lower,
        side: Side::Left,
        op: Op::NoTrans,
        vectors: false,
        conjugate: false,
        band: [i8::MIN, i8::MAX],
        by_column: false,
        direction: Direction::Measure,
        hermitian: false,
        unit: false,
        search: Search::Nothing,
        phase: Phase::Start,
        is_last: false,
        keeps_singular: false,
        padding: 0,
    };

    pub(crate) fn uplo(uplo: Uplo) -> Self {
        Self { uplo, ..Self::NONE }
    }

    /// For the triangle `uplo` of a matrix.
    pub(crate) fn triangle(uplo: Uplo) -> Self {
        Self { band: triangle(uplo), ..Self::uplo(uplo) }
    }

    /// For a Hermitian matrix of which the triangle `uplo` is stored.
    pub(crate) fn hermitian(uplo: Uplo) -> Self {
        Self { hermitian: true, ..Self::triangle(uplo) }
    }

    /// The band, whose ends stand for no limit.
    pub(crate) fn band(&self) -> [i64; 2] {
        self.band.map(|limit| match limit {
            i8::MIN => i64::MIN,
            i8::MAX => i64::MAX,
            limit => limit.into(),
        })
    }
}
