//! The CUDA backend of enq.
