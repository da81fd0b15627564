//! Elementwise functions on an enq queue.
