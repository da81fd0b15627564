//! What generated code uses. None of it is part of the API.

pub use bytemuck::NoUninit;
pub use enq_core::{AsView, AsViewMut, Buffer, Element};
pub use enq_macros::{device_fn, kernel};

pub use crate::__cpu_code as cpu_code;
pub use crate::cpu::split::{
    Argument, HAS_ATOMICS, LocalArray, PerItem, SYNCHRONISES, WorkItems, WorkingCopy, run_split,
    without_barriers,
};
pub use crate::cpu::{Faults, HostLaunch, HostResult, gpu_only, run_groups, run_range, widest};
pub use crate::fuse::{KernelFuser, install_fuser};
pub use crate::lang::{Shared, contribute, indexing};
pub use crate::lang::{function, method, parts, uniform};
pub use crate::launch::parts::{Fields, Struct};
pub use crate::launch::{Definition, call, kernel, param};
pub use crate::launch::{IntoArgument, KernelParam, kinds};
pub use crate::types::{Owned, associated, gate, methods, ops, places};
pub use crate::{
    AsElements, AsElementsMut, Atomic, Atomics, Cells, Complex, Extent, Group, Grouped, IntoScalar,
    Item, Kernel, KernelCall, KernelType, Local, Mask, MatrixSlice, MemoryOrder, MemoryScope,
    Plain, Reducer, Reduction, Vec3, Vec4, VecN, W3,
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

#[inline(always)]
pub fn type_of<T: 'static>(_: &T) -> std::any::TypeId {
    std::any::TypeId::of::<T>()
}

/// The number that the macro has for a variable. Generated code gives it the variable's own name and
/// scope, so that rustc confirms which variable each use of that name means.
#[derive(Clone, Copy, Debug)]
pub struct Variable<const ID: usize>;

#[diagnostic::on_unimplemented(
    message = "macros have made two variables of this name, and enq cannot tell which one this is",
    note = "rename one of them"
)]
pub trait IsVariable<const ID: usize> {}

impl<const ID: usize> IsVariable<ID> for Variable<ID> {}

pub fn is_variable<const ID: usize>(_: &impl IsVariable<ID>) {}

/// The launcher's own parameters follow from the names of a kernel's types, so rustc confirms those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has the name of `{T}`, which a parameter of kernel code is taken for",
    note = "give the type another name with `type`, and write that here"
)]
pub trait IsParameter<T> {}

impl<T> IsParameter<T> for T {}

pub fn is_parameter<Written: IsParameter<Expected>, Expected>() {}

pub fn is_element<T: KernelType + Element>() {}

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
}

impl<T> Optional for Option<T> {
    type Inner = T;

    #[inline(always)]
    fn option(&self) -> &Self {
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
    if faults.has_failed() {
        let all = crate::cpu::LaunchFaults::default();
        faults.publish_to(&all);
        panic!("{}", all.describe(&Default::default).unwrap_or_default());
    }
    result
}
