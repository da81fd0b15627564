//! The BLAS.

mod level1;
mod level2;
mod level3;

use enq::blas::{Complex32 as C, Complex64 as Z, Scalar};

type Real<T> = <T as Scalar>::Real;
