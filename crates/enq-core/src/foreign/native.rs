//! Native commands: closures that only enqueue on the queue's stream.

use crate::op::{Context, Interop};
use crate::scheduler::{Command, Mode, OnceTask, Scratch};
use crate::{Args, BoxError, Queue, Result, worker};

impl Queue {
    /// Runs `enqueue` to put work of the backend `B` on the queue's stream, which already waits for
    /// the command's inputs. The command is complete when the stream has passed that work.
    ///
    /// The closure runs exactly once, unless the device is lost: here and now, or on a runtime
    /// thread if the queue is held behind a host task. Its error or panic is returned from this
    /// call in the first case, and fails the queue in the second. Either way, commands that read
    /// what it should have written fail with that error. Inside it, waiting and submitting through
    /// enq are errors.
    ///
    /// A closure cannot be replayed, so it splits a [batch](Self::batch). An
    /// [`op::Call`](crate::op::Call) can.
    ///
    /// # Safety
    /// - `enqueue` does not block, and does not read or write the arguments' elements itself.
    /// - It enqueues only on the context's stream, or on streams that it joins back into it.
    /// - That work touches no buffer but those of `args`, and those only as they are borrowed.
    ///   Anything else that it touches stays valid until the command is complete.
    /// - It does not destroy the stream, keep it, or leave it capturing.
    #[track_caller]
    pub unsafe fn native<B: Interop, A: Args>(
        &self,
        args: A,
        enqueue: impl FnOnce(&mut Context<'_, B, A::Raw>) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<()> {
        let info = self.device().info();
        if !info.native_commands {
            return Err(info.lacks("a native command"));
        }
        self.closure(Command::located("native command", Mode::Native), args, enqueue)
    }

    /// A [host task](Self::host_task) that gets the stream and the device's addresses, and for
    /// which nothing is copied. It is complete when it has returned and the stream is idle.
    ///
    /// # Safety
    /// - `task`, and the work that it enqueues, touch no buffer but those of `args`, and those only
    ///   as they are borrowed and only until the command is complete.
    /// - Work on any other stream has finished when `task` returns.
    /// - It does not destroy the stream, or leave it capturing.
    #[track_caller]
    pub unsafe fn host_task_with_stream<B: Interop, A: Args>(
        &self,
        args: A,
        task: impl FnOnce(&mut Context<'_, B, A::Raw>) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<()> {
        self.closure(Command::located("host task", Mode::HostTask), args, |cx| {
            worker::outside_driver(|| task(cx))
        })
    }

    /// Submits a closure that gets a [`Context`] with no state.
    fn closure<B: Interop, A: Args>(
        &self,
        command: Command<'_>,
        args: A,
        closure: impl FnOnce(&mut Context<'_, B, A::Raw>) -> Result<(), BoxError> + Send + 'static,
    ) -> Result<()> {
        B::check(self.device().info())?;
        let (raw, mode) = (args.raw(), command.mode);
        self.run(
            command,
            &args,
            OnceTask::new(move |issue, _| {
                let _current = issue.bind()?;
                issue.scheduler.count(mode, 1);
                issue.after_start(closure(&mut Context::new(
                    issue,
                    &raw,
                    &mut (),
                    Scratch::NONE,
                    false,
                )))
            }),
        )
    }
}
