//! The methods of a queue that submit commands, one kind to a file.

mod copy;
mod copy_from;
mod download;
mod fill;
mod host_task;
pub(crate) mod kernel_transfer;
mod raw_kernel;
mod upload;

pub use download::Download;
pub use raw_kernel::{HostKernel, RawKernel};
