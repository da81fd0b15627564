//! The CPU backend of enq.
