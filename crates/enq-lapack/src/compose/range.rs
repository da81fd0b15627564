//! Scaling by powers of two, around a vendor's function that would square huge or tiny elements.

use enq_core::{Buffer, Result};

use crate::step::{Operand, Site};
use crate::{Scalar, Uplo};

/// The least and the greatest `row − column` of some elements.
pub(super) type Band = [i64; 2];

pub(super) const WHOLE: Band = [i64::MIN, i64::MAX];
pub(super) const UPPER: Band = [i64::MIN, 0];

/// The diagonal, and `depth` more on the side `uplo`.
pub(super) fn band(uplo: Uplo, depth: i64) -> Band {
    if uplo == Uplo::Lower { [0, depth] } else { [-depth, 0] }
}

/// What gets a factor of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Each {
    Matrix,
    /// That changes neither pivots nor reflectors, and keeps a small column beside a large one.
    Column,
}

/// What was done to a matrix.
#[cfg_attr(not(any(feature = "cuda", feature = "hip")), allow(dead_code))]
pub(super) struct Scaling<'q> {
    site: Site<'q>,
    each: Each,
    /// `None` if nothing was.
    exponents: Option<Buffer<i32>>,
}

impl<'q> Scaling<'q> {
    /// If it is `needed`, brings the elements `band` of `a` into range. Host code sees to that itself.
    pub(super) fn new<T: Scalar>(
        site: Site<'q>,
        needed: bool,
        each: Each,
        a: Operand<'_>,
        band: Band,
    ) -> Result<Self> {
        let count = a.dims.count * if each == Each::Column { a.dims.cols } else { 1 };
        let needed = needed && !a.dims.is_empty() && !site.q.device().has_host_memory();
        // SAFETY: the kernel below writes all of it.
        let exponents = needed.then(|| unsafe { site.q.uninit(count as usize) }).transpose()?;
        let mut scaling = Self { site, each, exponents };
        scaling.enqueue::<T>(a, band, false).map(|()| scaling)
    }

    /// Scales back the elements `band` of a result, which has the same columns if each has a factor.
    pub(super) fn undo<T: Scalar>(&mut self, result: Operand<'_>, band: Band) -> Result<()> {
        self.enqueue::<T>(result, band, true)
    }

    #[cfg_attr(
        not(any(feature = "cuda", feature = "hip")),
        allow(unused_variables, clippy::extra_unused_type_parameters)
    )]
    fn enqueue<T: Scalar>(&mut self, a: Operand<'_>, band: Band, undoes: bool) -> Result<()> {
        match &mut self.exponents {
            #[cfg(any(feature = "cuda", feature = "hip"))]
            Some(exponents) if !a.dims.is_empty() => {
                let ty = crate::step::Type::of::<T>();
                let width = if self.each == Each::Column { 1 } else { a.dims.cols };
                crate::gpu::kernels::rescale(self.site, ty, a, width, band, exponents, undoes)
            }
            _ => Ok(()),
        }
    }
}
