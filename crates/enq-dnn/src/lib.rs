//! Batch normalization on an enq queue, over the layouts of `enq-eltwise`.
//!
//! A call checks its arguments, enqueues and returns. See [`bnorm`].

pub mod bnorm;

pub use enq_eltwise::{Block, Provider, TensorLayout};
