//! Iterative refinement, which repairs what a sparse order of pivots costs in accuracy.

use crate::{Factors, Matrix};

const MOST_STEPS: usize = 6;

/// Solves `A·x = b`, and corrects `x` for as long as that halves its error in the worst equation.
pub(crate) fn solve(a: &Matrix, factors: &mut dyn Factors, b: &[f64], x: &mut [f64]) {
    let mut work = b.to_vec();
    work.resize(a.rows().max(a.cols()), 0.0);
    factors.solve(&mut work);
    x.copy_from_slice(&work[..a.cols()]);
    let mut error = residual(a, b, x, &mut work);
    for _ in 0..MOST_STEPS {
        if error <= 4.0 * f64::EPSILON {
            return;
        }
        factors.solve(&mut work);
        let corrected: Vec<_> = x.iter().zip(&work).map(|(x, step)| x + step).collect();
        let earlier = std::mem::replace(&mut error, residual(a, b, &corrected, &mut work));
        if error < earlier {
            x.copy_from_slice(&corrected);
        }
        if error > earlier / 2.0 {
            return;
        }
    }
}

/// Sets `r` to `b − A·x`, and returns its largest element relative to the terms that made it.
fn residual(a: &Matrix, b: &[f64], x: &[f64], r: &mut [f64]) -> f64 {
    let mut worst = 0.0_f64;
    for (row, (r, &b)) in r.iter_mut().zip(b).enumerate() {
        let terms = a.row(row).map(|(col, value)| value * x[col]);
        let (rest, size) =
            terms.fold((b, b.abs()), |(rest, size), term| (rest - term, size + term.abs()));
        *r = rest;
        // `max` passes over the NaN of an equation whose terms are all zero.
        worst = worst.max(if rest.is_finite() { rest.abs() / size } else { f64::INFINITY });
    }
    worst
}
