//! Copies between views, vectors and matrices of one device.

use super::kernel_transfer::KernelTransfer;
use crate::scheduler::{Command, Mode, OnceTask, Task, TransferTask};
use crate::view::{RawSpan, Read, Shape, Span, Write};
use crate::{AsMatrix, AsMatrixMut, AsView, AsViewMut, Element, Overwritten, Queue, Result};

type SpanCopy<T, S> = TransferTask<(RawSpan<T, S, Read>, RawSpan<T, S, Write>)>;

impl Queue {
    /// Copies `src` to `dst`, which have the same length. Either may be pinned memory.
    pub fn copy<T: Element>(
        &self,
        src: &impl AsView<T>,
        dst: &mut impl AsViewMut<T>,
    ) -> Result<()> {
        self.copy_span(Command::new("copy", Mode::Transfer), src.view(), dst.view_mut(), |copy| {
            copy
        })
    }

    /// Copies `src` to `dst`, which have the same sizes and layout. The gaps of `dst` are kept.
    pub fn copy_matrix<T: Element>(
        &self,
        src: &impl AsMatrix<T>,
        dst: &mut impl AsMatrixMut<T>,
    ) -> Result<()> {
        let command = Command::new("copy_matrix", Mode::Transfer);
        let (src, mut dst) = (src.as_matrix(), dst.as_matrix_mut());
        let (from, to) = (src.raw(), dst.raw());
        from.check_same_shape(command.what, &to)?;
        if !from.is_on_host()
            && !to.is_on_host()
            && let Some(copy) = KernelTransfer::copy(command.what, from.footprint(), to.footprint())
            // SAFETY: the footprints are those of the arguments, which the host cannot address.
            && unsafe { copy.submit(self, &(src, Overwritten::new(dst.reborrow()))) }?
        {
            return Ok(());
        }
        self.copy_span(command, src, dst, |copy| copy)
    }

    /// Submits a copy. `task` may wrap the copy's task, which is how an upload keeps it out of
    /// graphs.
    pub(super) fn copy_span<T: Element, S: Shape, W: Task>(
        &self,
        command: Command<'_>,
        src: Span<'_, T, S, Read>,
        dst: Span<'_, T, S, Write>,
        task: impl FnOnce(SpanCopy<T, S>) -> W,
    ) -> Result<()> {
        let (from, to) = (src.raw(), dst.raw());
        from.check_same_shape(command.what, &to)?;
        let args = (src.access(), Overwritten::new(dst.access()));
        if from.is_on_host() && to.is_on_host() && !self.device().has_host_memory() {
            // A driver would make a host-to-host copy at once, after waiting for the stream. So
            // this is a host task.
            return self.run(
                Command { mode: Mode::HostTask, ..command },
                &args,
                OnceTask::new(move |_, _| {
                    let (src, dst) = (from.lowest_ptr().cast(), to.lowest_ptr().cast_mut().cast());
                    // SAFETY: both sides are pinned arguments of this task, and borrowing rules out
                    // an overlap.
                    unsafe { from.region().copy_on_host(src, to.region(), dst) };
                    Ok(())
                }),
            );
        }
        // SAFETY: both sides are arguments of the command, and borrowing rules out an overlap.
        let copy =
            TransferTask(|issue, (from, to)| unsafe { issue.copy_span(from, to) }, (from, to));
        self.run(command, &args, task(copy))
    }
}
