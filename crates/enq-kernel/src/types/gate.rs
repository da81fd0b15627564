//! Keeps rustc from reporting a mistake twice: in the CPU's code, and in the code that builds the IR.
//!
//! The CPU's function returns a [`Marker`] as an opaque type. That is not `Send`, unless the function
//! has an error: rustc then knows nothing of the type, and grants it every trait. In that case the gate
//! gets no type, and nor does anything that passes it, so rustc has nothing more to report.
#![expect(missing_docs, reason = "only generated code uses it")]

use std::marker::PhantomData;

use crate::__private::phantom;

#[derive(Clone, Copy, Debug)]
pub struct Marker(PhantomData<*const ()>);

pub const MARKER: Marker = Marker(PhantomData);

/// Has the type of what the CPU's code returns.
#[derive(Debug)]
pub struct Probe<T>(PhantomData<T>);

impl<T> Probe<T> {
    /// `_call` never runs.
    #[inline(always)]
    pub fn of(_call: &impl Fn() -> T) -> Self {
        Self(PhantomData)
    }
}

impl<T: Send> Probe<T> {
    pub fn __gate<Unknown>(self) -> Unknown {
        phantom()
    }
}

/// rustc turns to this method if the CPU's code has no error.
pub trait HasNoError: Sized {
    #[inline(always)]
    fn __gate(self) -> Gate {
        Gate
    }
}

impl<T> HasNoError for Probe<T> {}

#[derive(Clone, Copy, Debug)]
pub struct Gate;

impl Gate {
    #[inline(always)]
    pub fn pass<T>(self, value: T) -> T {
        value
    }
}
