//! LAPACK on an enq queue.
