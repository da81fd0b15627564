//! Tuples, arrays, lists and options of arguments.

use std::ffi::c_void;

use super::{ArgBits, Args, RawArgs, ResourceAccess, Stage, sealed};
use crate::view::{Access, RawSpan, Shape};
use crate::{Element, Result};

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($part:ident)*) => {
        #[allow(non_snake_case, unused_variables, clippy::unused_unit, reason = "one body for every length")]
        const _: () = {
            impl<$($part: sealed::Args),*> sealed::Args for ($($part,)*) {
                #[inline(always)]
                fn for_each_access<'s>(&'s self, visit: &mut impl FnMut(ResourceAccess<'s>)) {
                    let ($($part,)*) = self;
                    $($part.for_each_access(visit);)*
                }

                #[inline(always)]
                fn check(&self, operation: &str) -> Result<()> {
                    let ($($part,)*) = self;
                    $($part.check(operation)?;)*
                    Ok(())
                }
            }

            impl<$($part: Args),*> Args for ($($part,)*) {
                type Raw = ($($part::Raw,)*);

                #[inline(always)]
                fn raw(&self) -> Self::Raw {
                    let ($($part,)*) = self;
                    ($($part.raw(),)*)
                }
            }

            impl<$($part: RawArgs),*> sealed::RawArgs for ($($part,)*) {
                #[inline]
                fn describe(&self, words: &mut ArgBits) {
                    let ($($part,)*) = self;
                    $($part.describe(words);)*
                }

                #[inline(always)]
                fn describe_params(&self, words: &mut ArgBits) {
                    let ($($part,)*) = self;
                    $($part.describe_params(words);)*
                }

                #[inline(always)]
                fn is_size_aligned(&self) -> bool {
                    let ($($part,)*) = self;
                    true $(&& $part.is_size_aligned())*
                }

                fn stage(&mut self, stage: &mut Stage<'_>) -> Result<()> {
                    let ($($part,)*) = self;
                    $($part.stage(stage)?;)*
                    Ok(())
                }

                #[inline(always)]
                fn params(&self, visit: &mut impl FnMut(*const c_void)) {
                    let ($($part,)*) = self;
                    $($part.params(visit);)*
                }
            }

            impl<$($part: RawArgs),*> RawArgs for ($($part,)*) {
                type Host<'h> = ($($part::Host<'h>,)*);

                unsafe fn into_host<'h>(self) -> Self::Host<'h> {
                    let ($($part,)*) = self;
                    // SAFETY: the caller's promise covers each part.
                    ($(unsafe { $part.into_host() },)*)
                }
            }
        };
    };
}

tuples!(A B C D E F G H I J K L M N O P);

impl<A: sealed::Args, const N: usize> sealed::Args for [A; N] {
    #[inline(always)]
    fn for_each_access<'s>(&'s self, visit: &mut impl FnMut(ResourceAccess<'s>)) {
        self.iter().for_each(|part| part.for_each_access(visit));
    }

    #[inline(always)]
    fn check(&self, operation: &str) -> Result<()> {
        self.iter().try_for_each(|part| part.check(operation))
    }
}

impl<A: Args, const N: usize> Args for [A; N] {
    type Raw = [A::Raw; N];

    #[inline(always)]
    fn raw(&self) -> Self::Raw {
        self.each_ref().map(A::raw)
    }
}

impl<R: RawArgs, const N: usize> sealed::RawArgs for [R; N] {
    #[inline]
    fn describe(&self, words: &mut ArgBits) {
        self.iter().for_each(|part| part.describe(words));
    }

    #[inline(always)]
    fn describe_params(&self, words: &mut ArgBits) {
        self.iter().for_each(|part| part.describe_params(words));
    }

    fn is_size_aligned(&self) -> bool {
        self.iter().all(|part| part.is_size_aligned())
    }

    fn stage(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        self.iter_mut().try_for_each(|part| part.stage(stage))
    }

    #[inline(always)]
    fn params(&self, visit: &mut impl FnMut(*const c_void)) {
        self.iter().for_each(|part| part.params(visit));
    }
}

impl<R: RawArgs, const N: usize> RawArgs for [R; N] {
    type Host<'h> = [R::Host<'h>; N];

    unsafe fn into_host<'h>(self) -> Self::Host<'h> {
        // SAFETY: the caller's promise covers each part.
        self.map(|part| unsafe { part.into_host() })
    }
}

/// Any number of arguments that order a command and stay alive for it, but are not passed to it.
///
/// It is for commands that find their memory in another way, such as an array of addresses.
#[derive(Debug)]
pub struct Borrowed<'a, A>(pub &'a [A]);

impl<A: sealed::Args> sealed::Args for Borrowed<'_, A> {
    #[inline(always)]
    fn for_each_access<'s>(&'s self, visit: &mut impl FnMut(ResourceAccess<'s>)) {
        // This is a loop because a closure here would not be inlined, which forces the arguments
        // into memory.
        for part in self.0 {
            part.for_each_access(visit);
        }
    }
}

impl<A: Args> Args for Borrowed<'_, A> {
    type Raw = ();

    #[inline(always)]
    fn raw(&self) {}
}

/// Arguments whose written elements a command overwrites: it gives each a value, and reads none first.
///
/// A command that is given `&mut x` may read `x`, so it fails if the last write of those elements
/// did. One that is given `Overwritten::new(&mut x)` runs, and makes them good again.
///
/// ```
/// # use enq_core::{Buffer, Overwritten, Queue};
/// # fn example(q: &Queue, x: &mut Buffer<u8>) -> enq_core::Result<()> {
/// q.host_task(Overwritten::new(x), |x| {
///     Ok(std::io::Read::read_exact(&mut std::fs::File::open("x.bin")?, x)?)
/// })
/// # }
/// ```
#[derive(Debug)]
pub struct Overwritten<A> {
    args: A,
    is_so: bool,
}

impl<A> Overwritten<A> {
    /// Declares that the command overwrites all that `args` borrow for writing.
    #[inline(always)]
    pub fn new(args: A) -> Self {
        Self::when(true, args)
    }

    /// Declares the same only if `condition` holds, as for a product whose `beta` is zero.
    #[inline(always)]
    pub fn when(condition: bool, args: A) -> Self {
        Self { args, is_so: condition }
    }
}

impl<A: sealed::Args> sealed::Args for Overwritten<A> {
    #[inline(always)]
    fn for_each_access<'s>(&'s self, visit: &mut impl FnMut(ResourceAccess<'s>)) {
        self.args.for_each_access(&mut ResourceAccess::visitor(
            #[inline(always)]
            |access| {
                visit(ResourceAccess { overwrites: access.overwrites || self.is_so, ..access })
            },
        ));
    }

    #[inline(always)]
    fn check(&self, operation: &str) -> Result<()> {
        self.args.check(operation)
    }
}

impl<A: Args> Args for Overwritten<A> {
    type Raw = A::Raw;

    #[inline(always)]
    fn raw(&self) -> Self::Raw {
        self.args.raw()
    }
}

impl<A: sealed::Args> sealed::Args for Option<A> {
    #[inline(always)]
    fn for_each_access<'s>(&'s self, visit: &mut impl FnMut(ResourceAccess<'s>)) {
        if let Some(part) = self {
            part.for_each_access(visit);
        }
    }
}

impl<A: Args> Args for Option<A>
where
    Option<A::Raw>: RawArgs,
{
    type Raw = Option<A::Raw>;

    #[inline(always)]
    fn raw(&self) -> Self::Raw {
        self.as_ref().map(A::raw)
    }
}

impl<T: Element, S: Shape, A: Access> sealed::RawArgs for Option<RawSpan<T, S, A>> {
    #[inline]
    fn describe(&self, words: &mut ArgBits) {
        words.push(self.is_some().into());
        self.iter().for_each(|span| span.describe(words));
    }

    #[inline(always)]
    fn describe_params(&self, words: &mut ArgBits) {
        words.address(self.map_or(std::ptr::null(), |span| span.as_ptr()));
    }

    fn is_size_aligned(&self) -> bool {
        self.iter().all(|part| part.is_size_aligned())
    }

    fn stage(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        self.iter_mut().try_for_each(|span| span.stage(stage))
    }

    #[inline(always)]
    fn params(&self, visit: &mut impl FnMut(*const c_void)) {
        static NULL: usize = 0;
        match self {
            Some(span) => span.params(visit),
            None => visit((&raw const NULL).cast()),
        }
    }
}

impl<T: Element, S: Shape, A: Access> RawArgs for Option<RawSpan<T, S, A>>
where
    RawSpan<T, S, A>: RawArgs,
{
    type Host<'h> = Option<<RawSpan<T, S, A> as RawArgs>::Host<'h>>;

    unsafe fn into_host<'h>(self) -> Self::Host<'h> {
        // SAFETY: the caller's promise.
        self.map(|span| unsafe { span.into_host() })
    }
}
