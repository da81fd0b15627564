//! enq's BLAS and LAPACK behind Fortran's ABI, for netlib's test programs.
