//! LAPACK's conventions at the ends of the number range, which GPU libraries do not all promise.

use enq_faer::{Matrix, Routines, Uplo, Vector};
use num_complex::Complex64;

fn square<T>(values: &mut [T]) -> Matrix<T> {
    let n = values.len().isqrt();
    Matrix { ptr: values.as_mut_ptr(), rows: n, cols: n, row_stride: 1, col_stride: n as isize }
}

#[test]
fn a_norm_is_right_from_the_least_number_to_the_greatest() {
    for unit in [f64::from_bits(1), f64::MIN_POSITIVE, 1.0, 2_f64.powi(1021)] {
        for (mut x, stride) in [([3.0, 4.0, 0.0], 1), ([3.0, 7.0, 4.0], 2)] {
            x.iter_mut().for_each(|x| *x *= unit);
            // SAFETY: both elements are in `x`.
            let norm = unsafe { f64::nrm2(Vector { ptr: x.as_mut_ptr(), len: 2, stride }) };
            assert_eq!(norm, 5.0 * unit, "stride {stride}");
        }
    }
}

#[test]
fn a_subnormal_pivot_is_no_breakdown() {
    let tiny = f64::from_bits(1);
    let (mut a, mut pivots) = ([tiny, 4.0 * tiny, 3.0, 4.0], [0; 2]);
    // SAFETY: a 2 × 2 matrix and its two pivots.
    let info = unsafe { f64::getrf(square(&mut a), &mut pivots) };
    assert_eq!((info, pivots, a), (0, [2, 2], [4.0 * tiny, 0.25, 4.0, 2.0]));
}

#[test]
fn cholesky_ignores_the_imaginary_part_of_the_diagonal() {
    let complex = |(re, im)| Complex64::new(re, im);
    let mut a = [(4.0, 7.0), (0.0, 2.0), (9.0, 9.0), (5.0, f64::NAN)].map(complex);
    // SAFETY: a 2 × 2 matrix.
    let info = unsafe { Complex64::potrf(Uplo::Lower, square(&mut a)) };
    assert_eq!((info, a), (0, [(2.0, 0.0), (0.0, 1.0), (9.0, 9.0), (2.0, 0.0)].map(complex)));
}
