//! The logic that enq's GPU backends share.
//!
//! A vendor's crate implements [`Api`], one thin method for each function of its driver, and
//! [`GpuBackend`] makes a backend of that. [`Library`] and [`Symbol`] open vendors' libraries at
//! run time. Programs do not use this crate.

mod api;
mod backend;
mod cache;
mod describe;
mod library;
mod transfer;

pub use api::{Api, Attribute, Failure, FunctionAttribute, Image, Status, Word};
pub use backend::GpuBackend;
pub use library::{Library, Symbol, is_listed, text_of};
