//! Arguments that a kernel may not have.

use std::ffi::c_void;

use super::{ArgBits, Args, RawArgs, Stage, sealed};
use crate::Result;
use crate::memory::ResourceAccess;

/// Arguments that may be left out. For `None` a kernel is passed nothing, where an `Option` passes null.
///
/// It lets one type serve a family of kernels whose parameters differ in number.
#[derive(Clone, Copy, Debug)]
pub struct IfSome<A>(pub Option<A>);

impl<A: sealed::Args> sealed::Args for IfSome<A> {
    #[inline(always)]
    fn for_each_access<'s>(&'s self, visit: &mut impl FnMut(ResourceAccess<'s>)) {
        self.0.for_each_access(visit);
    }

    #[inline(always)]
    fn check(&self, operation: &str) -> Result<()> {
        self.0.iter().try_for_each(|part| part.check(operation))
    }
}

impl<A: Args> Args for IfSome<A> {
    type Raw = IfSome<A::Raw>;

    #[inline(always)]
    fn raw(&self) -> Self::Raw {
        IfSome(self.0.as_ref().map(A::raw))
    }
}

impl<R: RawArgs> sealed::RawArgs for IfSome<R> {
    #[inline]
    fn describe(&self, words: &mut ArgBits) {
        words.push(self.0.is_some().into());
        self.0.iter().for_each(|part| part.describe(words));
    }

    #[inline(always)]
    fn describe_params(&self, words: &mut ArgBits) {
        self.0.iter().for_each(|part| part.describe_params(words));
    }

    fn is_size_aligned(&self) -> bool {
        self.0.iter().all(|part| part.is_size_aligned())
    }

    fn stage(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        self.0.iter_mut().try_for_each(|part| part.stage(stage))
    }

    #[inline(always)]
    fn params(&self, visit: &mut impl FnMut(*const c_void)) {
        if let Some(part) = &self.0 {
            part.params(visit);
        }
    }
}

impl<R: RawArgs> RawArgs for IfSome<R> {
    type Host<'h> = Option<R::Host<'h>>;

    unsafe fn into_host<'h>(self) -> Self::Host<'h> {
        // SAFETY: the caller's promise.
        self.0.map(|part| unsafe { part.into_host() })
    }
}
