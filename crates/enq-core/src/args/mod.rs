//! The arguments of a command: views, whose borrows decide its order, and plain values.

mod bits;
mod compound;
mod if_some;
mod spans;
mod values;

use std::ffi::c_void;

pub(crate) use bits::ArgBits;
pub use compound::{Borrowed, Overwritten};
pub use if_some::IfSome;
pub use values::Value;

use crate::Result;
use crate::memory::ResourceAccess;
use crate::raw::Region;

/// The arguments of a native command, a host task or a kernel.
///
/// | Argument | In a native closure | In a host task | In a kernel |
/// |---|---|---|---|
/// | `&Buffer`, `&PinnedBuffer`, a [`View`](crate::View) | [`RawView`](crate::view::RawView) | `&[T]` | `const T*` |
/// | `&mut` of those, a [`ViewMut`](crate::ViewMut) | [`RawViewMut`](crate::view::RawViewMut) | `&mut [T]` | `T*` |
/// | a vector or a matrix, or a reference to one | [`RawSpan`](crate::view::RawSpan) | [`HostSpan`](crate::view::HostSpan) | the first element's address |
/// | a [`ScalarArg`](crate::ScalarArg) | [`RawScalar`](crate::view::RawScalar) | `T` | see `RawScalar` |
/// | a number, a `bool`, a [`Value`] | itself | itself | itself |
/// | a tuple of up to 16, an array | the same of its parts | the same | each part in turn |
/// | an `Option` of a view, vector or matrix | an `Option` | an `Option` | the address, or null |
/// | [`IfSome`] arguments | the same | an `Option` | as without it, or nothing |
/// | a [`Borrowed`] list | `()` | `()` | nothing |
/// | [`Overwritten`] arguments | as without it | as without it | as without it |
///
/// A shared borrow reads and an exclusive one writes. The borrows end when the call returns.
pub trait Args: sealed::Args {
    /// What a native closure is given.
    type Raw: RawArgs;

    #[doc(hidden)]
    fn raw(&self) -> Self::Raw;
}

/// The addresses and values that [`Args`] become.
pub trait RawArgs: sealed::RawArgs {
    /// What a host task is given.
    type Host<'h>;

    /// The arguments as slices, matrices and values, for host code on a stream.
    ///
    /// # Safety
    /// - `self` holds the arguments of the running command, on a device with host memory.
    /// - The result does not outlive the command, and is not alive beside another result for the
    ///   same arguments.
    unsafe fn into_host<'h>(self) -> Self::Host<'h>;
}

/// Copies a region of device memory to the host, for a host task. It takes the region's lowest
/// address, its shape and whether the task writes it, and returns the address of the packed copy.
pub(crate) type Stage<'s> = dyn FnMut(*mut u8, Region, bool) -> Result<*mut u8> + 's;

pub(crate) mod sealed {
    use super::{ArgBits, ResourceAccess, Result, Stage, c_void};

    pub trait Args {
        #[inline(always)]
        fn for_each_access<'s>(&'s self, _visit: &mut impl FnMut(ResourceAccess<'s>)) {}

        /// Checks what the arguments' types cannot guarantee, such as that a scalar's view has one
        /// element.
        #[inline(always)]
        fn check(&self, _operation: &str) -> Result<()> {
            Ok(())
        }
    }

    pub trait RawArgs: Copy + Send + 'static {
        /// Appends the value's bits to `words`. Different values of one type append different
        /// words.
        fn describe(&self, words: &mut ArgBits);

        /// Appends the bits of each kernel parameter, from a new word on. Their number is the same in
        /// all launches of one kernel.
        #[inline(always)]
        fn describe_params(&self, words: &mut ArgBits) {
            self.describe(words);
        }

        /// Whether each span and scalar on the device starts at a multiple of its elements' size.
        fn is_size_aligned(&self) -> bool {
            true
        }

        /// Copies each part that the host cannot address with `stage`, and points the part at its
        /// copy.
        fn stage(&mut self, _stage: &mut Stage<'_>) -> Result<()> {
            Ok(())
        }

        /// Calls `visit` with the address of each kernel parameter, in order.
        #[inline(always)]
        fn params(&self, visit: &mut impl FnMut(*const c_void)) {
            visit(std::ptr::from_ref(self).cast());
        }
    }
}
