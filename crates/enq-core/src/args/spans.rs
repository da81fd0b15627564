//! Buffers, views, vectors and matrices as arguments.

use std::ffi::c_void;
use std::slice;

use super::{ArgBits, Args, RawArgs, ResourceAccess, Stage, sealed};
use crate::view::{
    Access, AsView, Contiguous, ErasedSpan, HostSpan, MatrixShape, RawSpan, RawView, RawViewMut,
    Read, Shape, Span, Strided, Write,
};
use crate::{Buffer, Element, PinnedBuffer, Result};

/// Implements `Args` for each type. `$span` gives the elements of `$this`, and `$access` says
/// whether the argument reads or writes them, whatever the access of `$span` is.
macro_rules! span_args {
    ($([$($generic:tt)*] $ty:ty => $shape:ty, $access:ty, |$this:ident| $span:expr;)*) => {$(
        impl<T: Element, $($generic)*> sealed::Args for $ty {
            #[inline(always)]
            fn for_each_access<'s>(&'s self, visit: &mut impl FnMut(ResourceAccess<'s>)) {
                let $this = self;
                let writes = <$access as crate::raw::sealed::Access>::WRITES;
                let is_whole = writes && $span.fills_memory();
                visit(ResourceAccess { writes, is_whole, ..$span.access() });
            }
        }

        impl<T: Element, $($generic)*> Args for $ty
        where
            RawSpan<T, $shape, $access>: RawArgs,
        {
            type Raw = RawSpan<T, $shape, $access>;

            #[inline(always)]
            fn raw(&self) -> Self::Raw {
                let $this = self;
                let RawSpan { ptr, shape, location, .. } = $span.shared().raw();
                RawSpan { ptr, shape, location, access: std::marker::PhantomData }
            }
        }
    )*};
}

span_args! {
    [S: Shape, A: Access] Span<'_, T, S, A> => S, A, |span| span;
    [S: Shape, A: Access] &Span<'_, T, S, A> => S, Read, |span| span;
    [S: Shape] &mut Span<'_, T, S, Write> => S, Write, |span| span;
    [] &Buffer<T> => Contiguous, Read, |buffer| buffer.view();
    [] &mut Buffer<T> => Contiguous, Write, |buffer| buffer.view();
    [] &PinnedBuffer<T> => Contiguous, Read, |buffer| buffer.view();
    [] &mut PinnedBuffer<T> => Contiguous, Write, |buffer| buffer.view();
}

impl<T: Element, A: Access> sealed::Args for ErasedSpan<'_, T, A> {
    #[inline(always)]
    fn for_each_access<'s>(&'s self, visit: &mut impl FnMut(ResourceAccess<'s>)) {
        visit(self.access());
    }
}

impl<T: Element, A: Access> Args for ErasedSpan<'_, T, A>
where
    RawSpan<T, Contiguous, A>: RawArgs,
{
    type Raw = RawSpan<T, Contiguous, A>;

    #[inline(always)]
    fn raw(&self) -> Self::Raw {
        self.raw_first()
    }
}

impl sealed::Args for ResourceAccess<'_> {
    #[inline(always)]
    fn for_each_access<'s>(&'s self, visit: &mut impl FnMut(ResourceAccess<'s>)) {
        visit(*self);
    }
}

impl<T: Element, S: Shape, A: Access> sealed::RawArgs for RawSpan<T, S, A> {
    #[inline]
    fn describe(&self, words: &mut ArgBits) {
        words.address(self.ptr);
        self.shape.hash(words);
    }

    #[inline(always)]
    fn describe_params(&self, words: &mut ArgBits) {
        words.address(self.ptr);
    }

    #[inline(always)]
    fn is_size_aligned(&self) -> bool {
        self.is_empty() || self.ptr.addr().is_multiple_of(size_of::<T>().max(1))
    }

    fn stage(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        if !self.is_on_host() {
            let host = stage(self.lowest_ptr().cast_mut().cast(), self.region(), A::WRITES)?;
            *self = self.packed_at(host);
        }
        Ok(())
    }

    #[inline(always)]
    fn params(&self, visit: &mut impl FnMut(*const c_void)) {
        visit((&raw const self.ptr).cast());
    }
}

impl<T: Element> RawArgs for RawView<T> {
    type Host<'h> = &'h [T];

    unsafe fn into_host<'h>(self) -> Self::Host<'h> {
        // SAFETY: the caller promises that the running command may read these elements.
        unsafe { slice::from_raw_parts(self.ptr, self.len()) }
    }
}

impl<T: Element> RawArgs for RawViewMut<T> {
    type Host<'h> = &'h mut [T];

    unsafe fn into_host<'h>(self) -> Self::Host<'h> {
        // SAFETY: the caller promises that the running command alone has these elements.
        unsafe { slice::from_raw_parts_mut(self.ptr, self.len()) }
    }
}

macro_rules! host_spans {
    ($($shape:ty),*) => {$(
        impl<T: Element, A: Access> RawArgs for RawSpan<T, $shape, A> {
            type Host<'h> = HostSpan<'h, T, $shape, A>;

            unsafe fn into_host<'h>(self) -> Self::Host<'h> {
                // SAFETY: the caller's promise.
                unsafe { HostSpan::new(self) }
            }
        }
    )*};
}

host_spans!(Strided, MatrixShape);

impl Args for ResourceAccess<'_> {
    type Raw = ();

    fn raw(&self) {}
}
