//! The logic that enq's GPU backends share.
//!
//! A vendor's crate implements [`Api`], one thin method for each function of its driver, and
//! [`GpuBackend`] makes a backend of that. [`Devices`] counts and opens them, and [`Compiler`]
//! compiles for them. [`Library`] and [`Symbol`] open vendors' libraries at run time. Programs do
//! not use this crate.

mod api;
mod backend;
mod cache;
mod compiler;
mod describe;
mod devices;
mod graphs;
mod library;
mod transfer;

pub use api::{Api, Attribute, Failure, FunctionAttribute, Image, Status, Word};
pub use backend::GpuBackend;
pub use compiler::Compiler;
pub use devices::{Devices, Driver};
pub use graphs::{GraphApi, sole_node};
pub use library::{Library, Symbol, is_listed, text_at, text_of};
