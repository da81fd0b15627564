//! What operators on an enq queue are made of: enq's own, and yours.
//!
//! An operator checks its arguments, picks an implementation for the queue's device, and enqueues it.
//!
//! | Job | Where |
//! |---|---|
//! | name an element type at run time | [`ElementType`], [`TypedElement`] |
//! | take tensors of any layout | [`tensor`] |
//! | declare routines, and check their arguments | [`routines!`], [`rules`] |
//! | pick host code, a kernel or a vendor's library | [`Implementations`], [`Provider`] |
//! | write host code | [`host`] |
//! | load and launch a kernel that follows addresses, or is assembled at run time | `kernel` |
//! | call a vendor's library | `vendor` |
//! | return a numerical outcome without waiting for it | [`Status`] |
//!
//! The commands themselves are submitted through [`enq_core::op`]. The manual's page "Writing an
//! operator" goes through a whole example.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `kernel` | the module `kernel`, and the parts of [`host`] that run device functions |
//! | `vendor` | the module `vendor` |
//! | `cuda`, `hip` | that module with NVIDIA's or AMD's libraries |

mod dispatch;
mod element;
pub mod host;
#[cfg(feature = "kernel")]
pub mod kernel;
mod modes;
mod routines;
pub mod rules;
mod status;
pub mod tensor;
#[cfg(feature = "vendor")]
pub mod vendor;

pub use dispatch::{Implementations, Route, Vendor};
pub use element::{ElementType, TypedElement};
pub use enq_core::Provider;
pub use modes::{Diag, Op, Side, Uplo};
pub use routines::Description;
pub use status::{NumericalError, Status, StatusFuture};

/// What the expansions of this crate's macros name. It is no part of the API.
#[doc(hidden)]
pub mod __macros {
    pub use enq_core as core;
    #[cfg(feature = "kernel")]
    pub use enq_kernel::__private::Faults;
}
