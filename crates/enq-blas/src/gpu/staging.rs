//! Arguments that the library cannot take as they are, rebuilt in scratch memory.

use enq_core::op::Context;
use enq_core::view::{RawScalar, RawViewMut};
use enq_core::{RawArgs, Result};

use super::operand::Operand;
use super::table::{Handle, Scalars, Vendor};
use crate::internal::vendor::{In, Opaque};
use crate::{Op, Scalar};

pub(super) type VendorContext<'c, V, R> = Context<'c, <V as Vendor>::Backend, R, Handle<V>>;

/// Hands out the parts of one call's scratch memory. Most calls need none.
pub(super) struct Staging<'a, 'c, V: Vendor, R> {
    cx: &'a mut VendorContext<'c, V, R>,
    /// In elements.
    used: usize,
}

/// The scratch memory for parts of these lengths.
pub(super) fn bytes_for<T>(parts: &[usize]) -> usize {
    parts.iter().copied().map(padded::<T>).sum::<usize>() * size_of::<T>()
}

/// The length of the part that [`Staging::factors`] takes.
pub(super) fn factors_len<T: Scalar>(alpha: &RawScalar<T>, beta: &RawScalar<T>) -> usize {
    usize::from(place_of(alpha) != place_of(beta))
}

pub(super) fn place_of<T: Scalar>(scalar: &RawScalar<T>) -> Scalars {
    if scalar.on_device().is_some() { Scalars::OnDevice } else { Scalars::OnHost }
}

/// Parts are as aligned as buffers are.
fn padded<T>(len: usize) -> usize {
    len.next_multiple_of(256 / size_of::<T>())
}

impl<'a, 'c, V: Vendor, R: RawArgs> Staging<'a, 'c, V, R> {
    pub(super) fn new(cx: &'a mut VendorContext<'c, V, R>) -> Self {
        Self { cx, used: 0 }
    }

    /// `len` times `value`, on the device.
    pub(super) fn filled<T: Scalar>(&mut self, len: usize, value: T) -> Result<*const T> {
        let part = self.take(len)?;
        // SAFETY: it is this command's scratch.
        unsafe { self.cx.fill(part, value) }.map(|()| part.as_ptr())
    }

    /// `a`, in a form that one of the library's modes describes.
    ///
    /// # Safety
    /// - `a` is one of this command's arguments.
    #[inline]
    pub(super) unsafe fn operand<T: Scalar>(&mut self, a: Operand<T>) -> Result<Operand<T>> {
        if a.copy_len() == 0 {
            return Ok(a);
        }
        let copy = self.take::<T>(a.copy_len())?.as_mut_ptr();
        let (table, handle) = (self.cx.state().table, self.cx.state().with(Scalars::OnHost)?);
        let (adjoint, plain) = (V::CODES.op::<T>(Op::ConjTrans), V::CODES.op::<T>(Op::NoTrans));
        /// The library loads a complex number with one aligned access.
        #[repr(align(16))]
        struct Aligned<T>([T; 2]);
        let factors = Aligned([T::ONE, T::ZERO]);
        let [one, zero]: [In; 2] =
            factors.0.each_ref().map(|factor| std::ptr::from_ref(factor).cast());
        let (m, n, from, to) = (a.cols, a.rows, a.ptr.cast(), copy.cast());
        // SAFETY: `copy` has room for the adjoint. As the second term, times 0, it is not read.
        table.geam.of::<T>().call(|geam| unsafe {
            geam(handle, adjoint, plain, m, n, one, from, a.ld, zero, to, m, to, m)
        })?;
        Ok(a.through(copy))
    }

    /// The handle and the addresses of two factors. The library wants both in one place, so if they
    /// are not, the one on the host goes to the device.
    #[inline]
    pub(super) fn factors<T: Scalar>(
        mut self,
        alpha: &RawScalar<T>,
        beta: &RawScalar<T>,
    ) -> Result<(Opaque, In, In)> {
        let (mut place, mut alpha_ptr, mut beta_ptr) =
            (Scalars::OnDevice, alpha.as_ptr(), beta.as_ptr());
        match (alpha.on_host(), beta.on_host()) {
            (Some(_), Some(_)) => place = Scalars::OnHost,
            (Some(alpha), None) => alpha_ptr = self.filled(1, alpha)?,
            (None, Some(beta)) => beta_ptr = self.filled(1, beta)?,
            (None, None) => {}
        }
        Ok((self.cx.state().with(place)?, alpha_ptr.cast(), beta_ptr.cast()))
    }

    fn take<T: Scalar>(&mut self, len: usize) -> Result<RawViewMut<T>> {
        let start = self.used;
        self.used += padded::<T>(len);
        self.cx.scratch_view().slice(start..start + len)
    }
}
