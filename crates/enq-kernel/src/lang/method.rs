//! Calls of a program's own methods, on the CPU.
//!
//! `#[device_fn]` gives each method a twin for the CPU and one for GPUs, with the same receiver, so rustc
//! finds a twin just as it would the method. If the language has a method of that name too, generated
//! code declares a trait with such twins for every type. rustc tries those last.
#![expect(missing_docs, reason = "only generated code uses it")]

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::ptr::NonNull;

use enq_core::Element;

use super::indexing::{__Access, __Loaded};
pub use super::strided::Shaped;
use super::{Cells, Local};
use crate::Int;
use crate::cpu::Faults;
use crate::types::Owned;

/// A method takes `self`, or has no receiver.
#[derive(Debug)]
pub enum ByValue {}
/// A method takes `&self`.
#[derive(Debug)]
pub enum ByReference {}
/// A method takes `&mut self`.
#[derive(Debug)]
pub enum ByMutableReference {}

#[diagnostic::on_unimplemented(
    message = "this method takes `&mut self`, and the kernel language has one of the same name",
    note = "call it on the type, as in `Type::method(&mut x)`"
)]
pub trait LeavesReceiver {}

#[diagnostic::do_not_recommend]
impl LeavesReceiver for ByValue {}
#[diagnostic::do_not_recommend]
impl LeavesReceiver for ByReference {}

/// The language's methods give all work-items the same result for the same operands, and a split kernel
/// may call one just once. So does a program's, unless it can reach cells, which are never `Sync`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` may hold cells, and the kernel language has a method of the same name as this one",
    note = "in a function with a `Group`, rename the method, or call it on the type, as in `Type::len(&x)`"
)]
pub trait HasNoCells {}

#[diagnostic::do_not_recommend]
impl<T: Sync> HasNoCells for T {}

pub fn has_no_cells(_: impl HasNoCells) {}

/// A call of a program's method that has its arguments, and still needs the [`Faults`].
#[derive(Debug)]
pub struct Pending<Receiver, Call>(Call, PhantomData<Receiver>);

impl<Receiver, Call: FnOnce(&Faults) -> R, R> Pending<Receiver, Call> {
    #[inline(always)]
    pub fn new(call: Call) -> Self {
        Self(call, PhantomData)
    }

    #[inline(always)]
    pub fn run(self, faults: &Faults) -> R {
        self.0(faults)
    }

    /// Runs it in place of the language's method. That must still compile, so it is given `Examples`.
    #[inline(always)]
    pub fn or<Examples, Unused>(
        self,
        faults: &Faults,
        _: PhantomData<Examples>,
        _builtin: impl FnOnce(Examples) -> Unused,
    ) -> R {
        self.0(faults)
    }

    /// Refuses a method that would change its receiver, where that is a copy.
    #[inline(always)]
    pub fn on_copy(self) -> Self
    where
        Receiver: LeavesReceiver,
    {
        self
    }
}

/// The operands of a call that no method of the program's has answered.
#[derive(Debug)]
pub struct Builtin<Receiver, Operands>(Operands, PhantomData<Receiver>);

impl<Receiver, Operands> Builtin<Receiver, Operands> {
    #[inline(always)]
    pub fn new(operands: Operands) -> Self {
        Self(operands, PhantomData)
    }

    #[inline(always)]
    pub fn or<Examples, R>(
        self,
        _: &Faults,
        _: PhantomData<Examples>,
        builtin: impl FnOnce(Operands) -> R,
    ) -> R {
        builtin(self.0)
    }

    #[inline(always)]
    pub fn on_copy(self) -> Self {
        self
    }
}

/// A checked index for Rust's own `[]`. With that, rustc borrows a receiver mutably only if it must.
pub struct At<'f, I, T> {
    index: I,
    access: __Access<'f>,
    /// Holds the zero that stands in after a bad index, or the copy of a cell.
    spare: NonNull<Option<T>>,
}

impl<'f, I: Int, T> At<'f, I, T> {
    /// # Safety
    /// - `spare` outlives the element that this leads to, and nothing else uses it.
    #[inline(always)]
    pub unsafe fn new(index: I, access: __Access<'f>, spare: &mut Option<T>) -> Self {
        Self { index, access, spare: spare.into() }
    }

    #[inline(always)]
    fn keep<'a>(mut self, value: T) -> &'a mut T {
        // SAFETY: the promise to `new`.
        unsafe { self.spare.as_mut() }.insert(value)
    }
}

impl<I: Int, T: Owned> Index<At<'_, I, T>> for [T] {
    type Output = T;

    #[inline(always)]
    fn index(&self, at: At<'_, I, T>) -> &T {
        match at.access.check(at.index, self.len()) {
            Some(index) => &self[index],
            None => at.keep(T::__zero()),
        }
    }
}

impl<I: Int, T: Owned> IndexMut<At<'_, I, T>> for [T] {
    #[inline(always)]
    fn index_mut(&mut self, at: At<'_, I, T>) -> &mut T {
        match at.access.check(at.index, self.len()) {
            Some(index) => &mut self[index],
            None => at.keep(T::__zero()),
        }
    }
}

macro_rules! cells {
    ($($name:ident)*) => {$(
        #[doc(hidden)]
        impl<I: Int, T: Element> Index<At<'_, I, T>> for $name<T> {
            type Output = T;

            #[inline(always)]
            fn index(&self, at: At<'_, I, T>) -> &T {
                let value = *self.__at(at.index, &at.access);
                at.keep(value)
            }
        }
    )*};
}

cells!(Cells Local);
