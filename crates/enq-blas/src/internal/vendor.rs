//! Calling a GPU vendor's mathematical library.
//!
//! Numbers go to these libraries by address, so one signature serves all four element types.

use std::any::type_name;
use std::ffi::{c_int, c_void};

use enq_core::{Error, Result};
use enq_gpu::{Library, Symbol};

use crate::operand::Type;
use crate::{Diag, Op, Scalar, Side, Uplo};

/// What the functions return: 0 for success.
pub type Status = c_int;
/// A library's handle, or a stream.
pub type Opaque = *mut c_void;
/// The address of elements that are read.
pub type In = *const c_void;
/// The address of elements that are written.
pub type Out = *mut c_void;

/// A vendor's numbers for the modes. Each array is in the order of its enum's variants.
#[derive(Clone, Copy)]
pub struct Codes {
    pub(crate) op: [c_int; 3],
    pub(crate) side: [c_int; 2],
    pub(crate) uplo: [c_int; 2],
    pub(crate) diag: [c_int; 2],
}

impl Codes {
    /// The number of `op`. For a real `T`, conjugation is left out.
    pub fn op<T: Scalar>(&self, op: Op) -> c_int {
        self.op[if op == Op::ConjTrans && !T::IS_COMPLEX { Op::Trans } else { op } as usize]
    }

    /// The number of `side`.
    pub fn side(&self, side: Side) -> c_int {
        self.side[side as usize]
    }

    /// The number of `uplo`.
    pub fn uplo(&self, uplo: Uplo) -> c_int {
        self.uplo[uplo as usize]
    }

    /// The number of `diag`.
    pub fn diag(&self, diag: Diag) -> c_int {
        self.diag[diag as usize]
    }
}

/// A function of a vendor's library, found when it is first needed.
pub struct Function<F> {
    name: &'static str,
    symbol: Symbol<F>,
    explain: fn(Status) -> &'static str,
}

impl<F: Copy> Function<F> {
    /// Fails if the library or the function is missing.
    #[inline]
    pub fn require(&self) -> Result<()> {
        self.symbol.get().map(drop)
    }

    /// Itself: it serves every type.
    #[inline]
    pub(crate) fn for_type(&self, _: Type) -> &Self {
        self
    }

    /// Has `call` call it, and turns the status into a result.
    #[inline]
    pub fn call(&self, call: impl FnOnce(F) -> Status) -> Result<()> {
        match call(self.symbol.get()?) {
            0 => Ok(()),
            status => Err(Error::vendor(self.name, status, (self.explain)(status))),
        }
    }
}

/// One routine's function for each element type.
pub struct Typed<F>([Function<F>; 4]);

impl<F> Typed<F> {
    /// The function for `T`.
    #[inline]
    pub fn of<T: Scalar>(&self) -> &Function<F> {
        self.for_type(T::TYPE)
    }

    /// The function for one of the classic types.
    #[inline]
    pub(crate) fn for_type(&self, ty: Type) -> &Function<F> {
        &self.0[ty as usize % 4]
    }
}

/// Makes the functions of one library. It leaks their names, so it is for filling a static.
pub struct Binder {
    library: &'static Library,
    prefix: &'static str,
    explain: fn(Status) -> &'static str,
    declared: Vec<(&'static str, &'static str)>,
}

impl Binder {
    /// For a library whose names start with `prefix`, and whose statuses mean what `explain` says.
    pub fn new(
        library: &'static Library,
        prefix: &'static str,
        explain: fn(Status) -> &'static str,
    ) -> Self {
        Self { library, prefix, explain, declared: Vec::new() }
    }

    /// The function called `name` after the prefix.
    ///
    /// # Safety
    /// - `F` is a pointer to a function with its signature.
    pub unsafe fn function<F: Copy>(&mut self, name: &str) -> Function<F> {
        // SAFETY: the caller's promise.
        unsafe { self.first_of(name, &[""]) }
    }

    /// The first function that the library has, of those called `name` and one of `suffixes`.
    ///
    /// # Safety
    /// - `F` is a pointer to a function with the signature of that one.
    pub(crate) unsafe fn first_of<F: Copy>(
        &mut self,
        name: &str,
        suffixes: &[&str],
    ) -> Function<F> {
        let names = suffixes.iter().map(|suffix| &*[self.prefix, name, suffix].concat().leak());
        let names: &'static [&'static str] = names.collect::<Vec<_>>().leak();
        self.declared.push((names[0], type_name::<F>()));
        // SAFETY: the caller's promise.
        let symbol = unsafe { Symbol::new(self.library, names) };
        Function { name: names[0], symbol, explain: self.explain }
    }

    /// The functions for the types s, d, c and z, each called its stem and then `suffix`.
    ///
    /// # Safety
    /// - `F` is a pointer to a function with the signature of each.
    pub unsafe fn typed<F: Copy>(&mut self, stems: [String; 4], suffix: &str) -> Typed<F> {
        // SAFETY: the caller's promise.
        Typed(stems.map(|stem| unsafe { self.function(&(stem + suffix)) }))
    }

    /// The name and the Rust type of each function that it has made, for tests.
    pub fn into_declared(self) -> Vec<(&'static str, &'static str)> {
        self.declared
    }
}

/// The stems of a routine that has one name for real types, and one for complex ones.
pub fn stems(real: &str, complex: &str) -> [String; 4] {
    [["S", real], ["D", real], ["C", complex], ["Z", complex]].map(|parts| parts.concat())
}
