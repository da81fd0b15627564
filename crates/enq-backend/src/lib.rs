//! The contract between enq's core and its backends.
