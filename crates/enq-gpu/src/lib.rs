//! The logic that enq's GPU backends share.
//!
//! [`Library`] and [`Symbol`] open vendors' libraries at run time, and a [`Binder`] makes the
//! [`Function`]s of one, for any backend or operator. The rest is for enq's own backends, and
//! may change in any release: a vendor's crate implements `Api`, one thin method for
//! each function of its driver, and `GpuBackend` makes a backend of that.

mod api;
mod backend;
mod cache;
mod compiler;
mod describe;
mod devices;
mod graphs;
mod library;
mod transfer;

#[doc(hidden)]
pub use api::{Api, Attribute, Failure, FunctionAttribute, Image, Status, Word};
#[doc(hidden)]
pub use backend::GpuBackend;
#[doc(hidden)]
pub use compiler::Compiler;
#[doc(hidden)]
pub use devices::{Devices, Driver};
#[doc(hidden)]
pub use graphs::{GraphApi, tail_nodes};
pub use library::{Binder, Function, Library, StatusCode, Symbol};
#[doc(hidden)]
pub use library::{
    Candidate, Check, Host, Search, Signature, is_listed, names_in, text_at, text_of,
    with_signature_of,
};
