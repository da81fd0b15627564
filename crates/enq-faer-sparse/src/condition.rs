//! Estimates a condition number from a few solves, by Hager's method as Higham refined it.

use crate::Matrix;

/// Multiplies a vector by a matrix's inverse, or by the transpose of that if the flag is true.
pub(crate) type Invert<'a> = &'a mut dyn FnMut(bool, &mut [f64]);

fn one_norm(x: &[f64]) -> f64 {
    x.iter().map(|x| x.abs()).sum()
}

/// `‖A‖₁·‖A⁻¹‖₁`, or at least `1/ε` if the factors are those of a singular matrix but for rounding.
pub(crate) fn of_square(a: &Matrix, invert: Invert<'_>) -> f64 {
    let (condition, mut weakest) = estimate(a.rows(), a.one_norm(), invert);
    // Rounding can leave a singular matrix with a pivot large enough to pass for a good one. The
    // factors then fail to recover the direction that the matrix shrinks most from its image.
    let (size, mut recovered) = (one_norm(&weakest), vec![0.0; a.rows()]);
    weakest.iter_mut().for_each(|x| *x /= size);
    a.multiply(&weakest, &mut recovered);
    invert(false, &mut recovered);
    let error: f64 = weakest.iter().zip(recovered).map(|(x, y)| (x - y).abs()).sum();
    if error < 0.5 { condition } else { condition.max(f64::EPSILON.recip()) }
}

/// `norm·‖A⁻¹‖₁`, and the longest image under `A⁻¹` that was found.
pub(crate) fn estimate(order: usize, norm: f64, invert: Invert<'_>) -> (f64, Vec<f64>) {
    let (mut best, mut longest) = (0.0, Vec::new());
    // Returns the image of `x` if it is longer than any before.
    let mut stretch = |invert: Invert<'_>, mut x: Vec<f64>| {
        let before = one_norm(&x);
        invert(false, &mut x);
        let gain = one_norm(&x) / before;
        let gain = if gain.is_nan() { f64::INFINITY } else { gain };
        (gain > best).then(|| {
            (best, longest) = (gain, x.clone());
            x
        })
    };
    let mut x = vec![1.0; order];
    for _ in 0..5 {
        let Some(mut slope) = stretch(invert, x) else { break };
        slope.iter_mut().for_each(|x| *x = 1.0_f64.copysign(*x));
        invert(true, &mut slope);
        let steepest = (0..order).max_by(|&i, &j| slope[i].abs().total_cmp(&slope[j].abs()));
        x = (0..order).map(|at| f64::from(Some(at) == steepest)).collect();
    }
    // This vector catches the matrices on which the search above stops at once.
    let alternating = |at: usize| [1.0, -1.0][at % 2] * (1.0 + at as f64 / order as f64);
    stretch(invert, (0..order).map(alternating).collect());
    longest.resize(order, 0.0);
    (norm * best, longest)
}
