//! Confirms what the proof of uniformity has assumed about types: that a barrier does not depend on
//! what is read from cells, which the macro cannot see inside a struct or behind an alias.
#![expect(missing_docs, reason = "only generated code uses it")]

use super::{NdSlice, Ptr};
use crate::ir::Expr;
use crate::types::ops::Real;
use crate::{VecN, Width};

/// Implemented by everything if no barrier depends on the read, and otherwise by what no work-item writes.
#[diagnostic::on_unimplemented(
    message = "a barrier depends on this element of `{Self}`, which may differ between work-items",
    note = "make the value uniform with `broadcast`; or, if it is uniform already, put the barrier in an `unsafe` block"
)]
pub trait UniformRead<const STEERS: bool> {}

impl<T> UniformRead<false> for T {}

macro_rules! unchanging {
    ($([$($generic:tt)*] $ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generic)*> UniformRead<true> for $ty {}
    )*};
}

unchanging! {
    [T, const N: usize] [T; N], [T: Real, W: Width] VecN<T, W>, [T] &[T], [T, const N: usize] NdSlice<T, N>,
    // The launch of a kernel that follows one promises that nothing races.
    [T] Ptr<T>,
    [T: UniformRead<true>] &T, [T: UniformRead<true>] &mut T
}

pub fn read<const STEERS: bool>(_indexed: impl UniformRead<STEERS>) {}

/// The same for a function's argument. Memory that work-items write is never `Sync`, and neither is
/// anything that holds it.
#[diagnostic::on_unimplemented(
    message = "a barrier depends on this call, whose result may differ between work-items: `{Self}` may hold cells",
    note = "pass only what it reads; or make the result uniform with `broadcast`; or put the barrier in an `unsafe` block"
)]
pub trait UniformArgument<const STEERS: bool> {}

impl<T> UniformArgument<false> for T {}

#[diagnostic::do_not_recommend]
impl<T: Sync> UniformArgument<true> for T {}

pub fn argument<const STEERS: bool, T: UniformArgument<STEERS>>(value: Expr<T>) -> Expr<T> {
    value
}
