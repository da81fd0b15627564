//! LAPACK.
