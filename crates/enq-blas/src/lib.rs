//! BLAS on an enq queue.
