//! The kernels. Those over plain ranges run on every device, and the others on GPUs.

#[cfg(feature = "gpu")]
mod board;
#[cfg(feature = "gpu")]
mod collectives;
#[cfg(feature = "gpu")]
pub(crate) mod histogram;
pub(crate) mod merge_sort;
pub(crate) mod ranges;
#[cfg(feature = "gpu")]
pub(crate) mod reduce;
#[cfg(feature = "gpu")]
pub(crate) mod scan;
#[cfg(feature = "gpu")]
pub(crate) mod select;
#[cfg(feature = "gpu")]
pub(crate) mod sort;
