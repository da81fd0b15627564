//! The errors of a solution. The device takes the norms, and the host only divides them.

use anyhow::Result;
use enq::prelude::*;
use enq::{Download, Matrix};

use super::attempt::{DeviceSystem, Number};

/// The largest errors over the right-hand sides. Below, x and b are one column, and r = b − A·x.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Errors {
    /// ‖r‖₂ / (‖A‖_F·‖x‖₂ + ‖b‖₂).
    pub(super) backward: f64,
    /// For a tall A, the same with ‖Aᴴ·r‖₂ / ‖A‖_F in place of ‖r‖₂.
    pub(super) least_squares: Option<f64>,
}

/// The norms that are taken of each right-hand side: of b, x, r and Aᴴ·r·`scale`.
const NORMS_PER_RHS: usize = 4;

/// A pending download of ‖A‖_F, followed by the norms of each right-hand side.
pub(super) struct Norms {
    download: Download<f64>,
    /// For a tall A, the factor on r that keeps Aᴴ·r from overflow and underflow.
    scale: Option<f64>,
}

impl Norms {
    pub(super) fn enqueue<T: Number>(
        q: &Queue,
        system: &DeviceSystem<T>,
        x: &Matrix<'_, T>,
    ) -> enq::Result<Self> {
        let &DeviceSystem { rows, cols, nrhs, largest, .. } = system;
        let mut norms = q.zeros(1 + NORMS_PER_RHS * nrhs)?;
        blas::nrm2(q, system.elements(), &mut norms.slice_mut(..1)?)?;
        let mut of_columns = |place: usize, matrix: &Matrix<'_, T>| {
            (0..nrhs).try_for_each(|side| {
                let at = 1 + NORMS_PER_RHS * side + place;
                blas::nrm2(q, &matrix.column(side)?, &mut norms.slice_mut(at..=at)?)
            })
        };
        of_columns(0, &system.b.matrix(rows, nrhs)?)?;
        of_columns(1, x)?;

        let mut r = q.zeros(rows * nrhs)?;
        q.copy(&system.b, &mut r)?;
        system.multiply(q, false, [-T::ONE, T::ONE], x, &mut r.matrix_mut(rows, nrhs)?)?;
        of_columns(2, &r.matrix(rows, nrhs)?)?;

        let scale = (rows > cols).then(|| largest.max(f64::MIN_POSITIVE).recip());
        if let Some(scale) = scale {
            blas::scal(q, T::real(scale), &mut r)?;
            let mut gradient = q.zeros(cols * nrhs)?;
            let (r, mut gradient) = (r.matrix(rows, nrhs)?, gradient.matrix_mut(cols, nrhs)?);
            system.multiply(q, true, [T::ONE, T::ZERO], &r, &mut gradient)?;
            of_columns(3, &gradient.as_matrix())?;
        }
        Ok(Self { download: q.download(&norms)?, scale })
    }

    /// Waits for the norms, and computes the errors. Returns `None` if a norm is not finite.
    pub(super) fn errors(self) -> Result<Option<Errors>> {
        let norms = self.download.wait()?;
        if !norms.iter().all(|norm| norm.is_finite()) {
            return Ok(None);
        }
        let (a, (columns, _)) = (norms[0], norms[1..].as_chunks::<NORMS_PER_RHS>());
        let backward = columns.iter().map(|&[b, x, r, _]| relative(r, a, x, b)).fold(0.0, f64::max);
        let least_squares = self.scale.map(|scale| {
            let error = |&[b, x, _, gradient]: &[f64; 4]| relative(gradient / (a * scale), a, x, b);
            columns.iter().map(error).fold(0.0, f64::max)
        });
        Ok(Some(Errors { backward, least_squares }))
    }
}

/// Computes r / (a·x + b). The result is 0 if r is, and stays right if the divisor overflows.
fn relative(r: f64, a: f64, x: f64, b: f64) -> f64 {
    match a * x + b {
        _ if r == 0.0 => 0.0,
        size if size.is_finite() => r / size,
        _ => (r / a / 2.0) / (x / 2.0 + b / a / 2.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_a_divisor_that_overflows() {
        assert!((relative(1e300, 1e200, 1e110, 0.0) / 1e-10 - 1.0).abs() < 1e-12);
    }

    /// A solver's own errors are rounding noise, which cannot show that the formulas are right.
    #[cfg(feature = "cpu")]
    #[test]
    fn the_errors_of_a_wrong_solution_are_those_of_their_formulas() -> Result<()> {
        use crate::solve::stored::Stored;
        use crate::solve::system::System;
        use enq_programs::dense::Dense;

        let q = Queue::new(&enq::device("cpu")?)?;
        let errors = |rows: usize, a: &[f64], b: &[f64], x: &[f64]| -> Result<Errors> {
            let [a, b] = [a, b].map(|values| Dense::from_columns(rows, values.to_vec()));
            let system = DeviceSystem::upload(&q, &System { a: Stored::Dense(a), b })?;
            let x = q.upload(x)?;
            let norms = Norms::enqueue(&q, &system, &x.matrix(system.cols, system.nrhs)?)?;
            Ok(norms.errors()?.expect("the norms are finite"))
        };
        let close = |found: f64, expected: f64| (found - expected).abs() < 1e-15;

        // The first side is exact. For the second, r = (−6, 8), Aᴴ·r = 14, and 5·2 + 16 = 26.
        let tall = errors(2, &[3.0, 4.0], &[3.0, 4.0, 0.0, 16.0], &[1.0, 2.0])?;
        assert!(close(tall.backward, 10.0 / 26.0));
        assert!(close(tall.least_squares.unwrap(), 14.0 / 5.0 / 26.0));
        // r = 2 − 67, and 5·√194 + 2 is the divisor.
        let wide = errors(1, &[3.0, 4.0], &[2.0], &[5.0, 13.0])?;
        assert!(close(wide.backward, 65.0 / (5.0 * 194_f64.sqrt() + 2.0)));
        assert_eq!(wide.least_squares, None);
        Ok(())
    }
}
