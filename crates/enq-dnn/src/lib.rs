//! Batch normalization on an enq queue.
