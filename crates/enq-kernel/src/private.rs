//! What generated code uses. None of it is part of the API.

use std::ops::Deref;

pub use bytemuck::NoUninit;
use enq_core::generated::Fault;
pub use enq_core::{AsView, AsViewMut};

pub use crate::cpu::{Faults, HostLaunch, HostResult, gpu_only, run_groups, run_range, widest};
pub use crate::lang::{Shared, fence, indexing};
pub use crate::launch::{call, kernel, param};
pub use crate::types::ops;
pub use crate::{
    AsElements, AsElementsMut, Atomic, Extent, Group, Grouped, IntoScalar, Item, Kernel,
    KernelCall, KernelType, Plain, VecN,
};

pub mod assembled {
    pub use crate::assembled::*;
}

pub mod ir {
    pub use crate::ir::*;
}

/// Stands for a value in code that never runs.
pub fn phantom<T>() -> T {
    unreachable!("this only gives rustc a type")
}

/// Only for code that never runs.
pub fn like<T>(_: &T) -> T {
    phantom()
}

/// Only for code that never runs.
pub fn awaited<F: Future>(_: F) -> F::Output {
    phantom()
}

/// Only an `Option` itself: rustc would look through a reference to one, and the emitter does not.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an `Option`",
    note = "use the parameter itself, not a reference to it"
)]
pub trait Optional {
    type Inner;
    fn option(&self) -> &Option<Self::Inner>;
    fn into_option(self) -> Option<Self::Inner>;
}

impl<T> Optional for Option<T> {
    type Inner = T;

    #[inline(always)]
    fn option(&self) -> &Self {
        self
    }

    #[inline(always)]
    fn into_option(self) -> Self {
        self
    }
}

#[inline(always)]
pub fn is_some(option: &impl Optional) -> bool {
    option.option().is_some()
}

#[inline(always)]
pub fn is_none(option: &impl Optional) -> bool {
    option.option().is_none()
}

const TESTED: &str = "a pattern is bound only after it has matched";

#[inline(always)]
pub fn unwrap<O: Optional>(option: O) -> O::Inner {
    option.into_option().expect(TESTED)
}

#[inline(always)]
pub fn peek<O: Optional<Inner: Deref>>(option: &O) -> &<O::Inner as Deref>::Target {
    option.option().as_deref().expect(TESTED)
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no length in kernel code",
    note = "arrays, slices, `Cells`, `Local` and `Atomics` have one"
)]
pub trait Length {
    fn length(&self) -> usize;
}

macro_rules! lengths {
    ($([$($generic:tt)*] $ty:ty, |$this:ident| $len:expr;)*) => {$(
        impl<$($generic)*> Length for $ty {
            #[inline(always)]
            fn length(&self) -> usize {
                let $this = self;
                $len
            }
        }
    )*};
}

lengths! {
    [T] [T], |slice| slice.len();
    [T, const N: usize] [T; N], |_array| N;
    [T] crate::Cells<T>, |cells| cells.len;
    [T] crate::Local<T>, |local| local.len;
    [T] crate::Atomics<T>, |atomics| atomics.len;
    [L: Length + ?Sized] &L, |reference| L::length(reference);
    [L: Length + ?Sized] &mut L, |reference| L::length(reference);
}

#[inline(always)]
pub fn len<L: Length + ?Sized>(sequence: &L) -> usize {
    sequence.length()
}

#[inline(always)]
pub fn is_empty<L: Length + ?Sized>(sequence: &L) -> bool {
    sequence.length() == 0
}

/// Rust, unlike C++, may not assume that a loop ends.
#[inline(always)]
pub fn keep_looping() {}

#[inline(always)]
pub fn is_sound(faults: &Faults) -> bool {
    faults.bits() == 0
}

pub const fn least(levels: &[u8]) -> u8 {
    let (mut least, mut index) = (u8::MAX, 0);
    while index < levels.len() {
        least = if levels[index] < least { levels[index] } else { least };
        index += 1;
    }
    least
}

/// Runs a device function that the host called. A fault panics, as it would in plain Rust.
#[track_caller]
pub fn on_host<R>(function: impl FnOnce(&Faults) -> R) -> R {
    let faults = Faults::default();
    let result = function(&faults);
    assert!(faults.bits() == 0, "{}", Fault::describe(faults.bits()));
    result
}
