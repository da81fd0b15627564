//! The inverse from a Cholesky factor.

use faer::Mat;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::inverse::{inverse, inverse_scratch};
use faer::traits::math_utils::as_real;

use crate::{Field, load, parallelism, store};

pub(crate) fn potri<T: Field>(n: usize, a: &mut [T]) {
    let (factor, mut result, par) = (load(a, n), Mat::zeros(n, n), parallelism());
    let mut scratch = MemBuffer::new(inverse_scratch::<T>(n, par));
    inverse(result.as_mut(), factor.as_ref(), par, MemStack::new(&mut scratch));
    (0..n).for_each(|i| result[(i, i)] = as_real(&result[(i, i)]));
    store(result.as_ref(), a);
}
