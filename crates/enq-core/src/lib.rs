//! The core of enq: devices, queues, events and buffers. It knows no vendor.
//!
//! A [`Queue`] runs commands as if in the order in which they were submitted, and submitting never waits
//! for earlier ones. Commands borrow [`Buffer`]s and [views](view); from those borrows, commands of
//! different queues and threads are ordered too. Programs get this crate through the `enq` facade
//! or a backend crate, which open a [`Device`].

// The modules stand in layers, lowest first, and import only downwards. `tests/layers.rs` has the
// exact order, and checks it.

// The process and the driver.
#[doc(hidden)]
pub mod descriptor;
mod driver;
mod exit;
mod failure;
#[doc(hidden)]
pub mod fallible;
mod label;
mod lru;
mod scope;
mod sync;
mod worker;

// Addresses, shapes and kernels, as plain data.
#[doc(hidden)]
pub mod fusion;
mod raw;

// Ordering.
mod contents;
mod event;
mod order;
mod timeline;

// Memory and views.
mod args;
mod device;
mod memory;
mod pool;
pub mod view;

// Streams.
mod scheduler;
mod trace;

// Batches.
mod batch;

// The queue and its methods.
mod command;
mod foreign;
#[doc(hidden)]
pub mod generated;
#[doc(hidden)]
pub mod live_objects;
pub mod op;
mod queue;

pub use args::{Args, Borrowed, IfSome, Overwritten, RawArgs, Value};
pub use bytemuck;
pub use command::{Download, HostKernel, RawKernel};
pub use device::{Device, MemoryStats, SharedDevices};
pub use enq_backend::{
    BackendId, BoxError, Code, DeviceId, DeviceInfo, Error, ErrorKind, ExecutionScope, Guarantee,
    KernelInfo, LaunchDims, LaunchLimits, Path, Priority, Progress, Result,
};
pub use event::{Completion, Event, UserEvent};
pub use failure::set_unseen_error_handler;
pub use fusion::{NotFused, Rewrites};
pub use memory::{Buffer, PinnedBuffer};
pub use pool::PoolStats;
pub use queue::{CommandGroup, Provider, Queue, QueueOptions, QueueStats};
pub use raw::{Element, Layout, MatrixShape};
pub use scheduler::{BatchCause, BatchNote, BatchReport, BatchStep, HELD_COMMANDS, STAGED_BYTES};
pub use view::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, AsView, AsViewMut, Matrix, MatrixMut, ScalarArg,
    Vector, VectorMut, View, ViewMut,
};

/// The types and traits that most programs use.
pub mod prelude {
    pub use crate::{
        AsMatrix, AsMatrixMut, AsVector, AsVectorMut, AsView, AsViewMut, Buffer, Device, Event,
        Layout, MatrixShape, PinnedBuffer, Queue, QueueOptions,
    };
}
