//! What kernel code is given beside values: its position, its group, and shared memory.
//!
//! The bodies here are what the CPU runs. A GPU gets its own from `emit`.

mod atomic;
mod collective;
pub mod function;
mod group;
pub mod indexing;
pub(crate) mod matrix;
mod memory;
pub mod method;
pub mod parts;
mod ptr;
mod readable;
mod reduction;
mod strided;
pub mod uniform;
pub(crate) mod wait;

pub use atomic::{Atomic, AtomicType, MemoryOrder, MemoryScope, fence};
pub use collective::{BitAnd, BitOr, BitXor, Combine, Max, Min, Product, Sum};
pub use group::{Group, Item};
pub use memory::{Atomics, Cells, Local, Shared};
pub use ptr::Ptr;
pub use readable::{NdReadable, Readable};
pub(crate) use reduction::convert;
pub use reduction::{ArgMax, ArgMin, Reducer, Reduction, contribute};
pub(crate) use strided::{Axes, for_each_rank};
pub use strided::{MatrixCells, MatrixSlice, NdCells, NdSlice};
