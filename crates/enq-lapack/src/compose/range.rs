//! Scaling by powers of two, around a vendor's function that would square huge or tiny elements.

use enq_core::{AsMatrixMut, Buffer, MatrixMut, Result};

use crate::step::{Operand, Site};
use crate::{Scalar, Uplo};

/// The least and the greatest `row − column` of some elements.
type Band = [i64; 2];

const WHOLE: Band = [i64::MIN, i64::MAX];

/// Which elements share a factor, which are read, and which of the result carry that factor.
#[derive(Clone, Copy)]
#[cfg_attr(not(any(feature = "cuda", feature = "hip")), allow(dead_code))]
pub(super) struct Plan {
    by_column: bool,
    read: Band,
    scaled: Band,
}

impl Plan {
    /// For LU and QR, whose pivots and reflectors do not depend on the size of a column.
    pub(super) const COLUMNS: Self = Self { by_column: true, read: WHOLE, scaled: [i64::MIN, 0] };
    /// For a matrix that is left with no meaning.
    pub(super) const CONSUMED: Self = Self { by_column: false, read: WHOLE, scaled: WHOLE };

    pub(super) fn tridiagonal(uplo: Uplo) -> Self {
        let band = |depth: i64| if uplo == Uplo::Lower { [0, depth] } else { [-depth, 0] };
        Self { by_column: false, read: band(i64::MAX), scaled: band(1) }
    }
}

/// What [`in_range`] did to a matrix.
#[cfg_attr(not(any(feature = "cuda", feature = "hip")), allow(dead_code))]
pub(super) struct Scaling<'q> {
    site: Site<'q>,
    by_column: bool,
    /// The largest exponent of each column or matrix. `None` if nothing was done.
    exponents: Option<Buffer<i32>>,
}

/// Has `enqueue` work on `a`, scaled if that is `needed`. Host code sees to its range itself.
pub(super) fn in_range<'q, T: Scalar>(
    site: Site<'q>,
    needed: bool,
    Plan { by_column, read, scaled }: Plan,
    mut a: MatrixMut<'_, T>,
    enqueue: impl FnOnce(MatrixMut<'_, T>) -> Result<()>,
) -> Result<Scaling<'q>> {
    let count = a.shape().batch_count() * if by_column { a.cols() } else { 1 };
    let needed = needed && a.rows().min(a.cols()).min(count) > 0;
    let needed = needed && !site.q.device().has_host_memory();
    let exponents = needed.then(|| site.q.zeros(count)).transpose()?;
    let mut scaling = Scaling { site, by_column, exponents };
    scaling.enqueue::<T>(a.as_matrix_mut().into(), read, false)?;
    let ran = enqueue(a.as_matrix_mut());
    // A call that fails leaves its input as it was.
    scaling.enqueue::<T>(a.into(), if ran.is_ok() { scaled } else { read }, true)?;
    ran.map(|()| scaling)
}

impl Scaling<'_> {
    /// Scales back a further result of a matrix that had one factor.
    pub(super) fn undo<T: Scalar>(&mut self, result: Operand<'_>) -> Result<()> {
        self.enqueue::<T>(result, WHOLE, true)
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
                crate::gpu::kernels::rescale(
                    self.site,
                    ty,
                    a,
                    self.by_column,
                    band,
                    exponents,
                    undoes,
                )
            }
            _ => Ok(()),
        }
    }
}
