//! Allocating buffers, and setting their elements to one value.

use super::kernel_transfer::KernelTransfer;
use crate::raw::{Footprint, Region};
use crate::scheduler::{Command, Mode, OnceTask, TransferTask};
use crate::{AsViewMut, Buffer, Element, Overwritten, Queue, RawArgs, Result, Value, ViewMut};

/// A driver fills so many elements of any pattern in a few calls, and needs no compiler for that.
const MOST_ELEMENTS_FOR_THE_DRIVER: usize = 16;

impl Queue {
    /// A new buffer of `len` zeros.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.filled(len, T::zeroed())
    }

    /// A new buffer of `len` times `value`.
    pub fn filled<T: Element>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        // SAFETY: the fill writes all of it, or it is dropped.
        let mut buffer = unsafe { self.uninit(len) }?;
        self.fill(&mut buffer, value)?;
        Ok(buffer)
    }

    /// A new buffer that holds whatever was in its memory. It submits no command.
    ///
    /// # Safety
    /// - The first command that uses the buffer writes it.
    /// - No element is read before it has been written.
    pub unsafe fn uninit<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::allocate(self.device(), "allocating a buffer", len, self.reuse())
    }

    /// Sets every element of `dst` to `value`.
    pub fn fill<T: Element>(&self, dst: &mut impl AsViewMut<T>, value: T) -> Result<()> {
        let mut dst = dst.view_mut();
        if !is_repeated_word(bytemuck::bytes_of(&value))
            && dst.len() > MOST_ELEMENTS_FOR_THE_DRIVER
            && !dst.raw().is_on_host()
            && self.fill_by_kernel(dst.reborrow(), value)?
        {
            return Ok(());
        }
        let (raw, dst) = (dst.raw(), Overwritten::new(dst));
        if raw.is_on_host() && !self.device().has_host_memory() {
            return self.run(
                Command::new("fill", Mode::HostTask),
                &dst,
                OnceTask::new(move |_, _| {
                    // SAFETY: it is pinned memory, and this task's argument.
                    unsafe { raw.into_host() }.fill(value);
                    Ok(())
                }),
            );
        }
        // SAFETY: it is device memory, and the command's argument.
        let fill = TransferTask(
            |issue, (raw, value)| unsafe { issue.fill(raw, value.0) },
            (raw, Value(value)),
        );
        self.run(Command::new("fill", Mode::Transfer), &dst, fill)
    }

    /// Fills several elements in the memory of a GPU, and returns whether the device had a kernel for that.
    #[inline(never)]
    fn fill_by_kernel<T: Element>(&self, dst: ViewMut<'_, T>, value: T) -> Result<bool> {
        let (start, len, pattern) =
            (dst.raw().as_ptr().addr(), dst.len(), bytemuck::bytes_of(&value));
        if let Some(fill) = KernelTransfer::fill(start, len, pattern) {
            // SAFETY: that is the footprint of `dst`.
            return unsafe { fill.submit(self, &Overwritten::new(dst)) };
        }
        // The driver writes the first element, and a kernel copies that to the others.
        let (mut first, rest) = dst.into_split_at(1)?;
        let rows =
            |start, pitch| Footprint { start, region: Region::rows(pattern.len(), len - 1, pitch) };
        let (from, to) = (rows(start, 0), rows(start + pattern.len(), pattern.len()));
        let Some(copy) = KernelTransfer::copy("fill", from, to) else { return Ok(false) };
        self.fill(&mut first, value)?;
        // SAFETY: the rows are the first element over and over, and the others.
        unsafe { copy.submit(self, &(first.shared(), Overwritten::new(rest))) }
    }
}

/// Whether `pattern` is one word of at most 4 bytes, over and over. A driver fills that in one call.
#[inline(always)]
fn is_repeated_word(pattern: &[u8]) -> bool {
    let word = 1 << (pattern.len() | 4).trailing_zeros();
    pattern.chunks(word).all(|chunk| chunk == &pattern[..word])
}
