//! How a queue is set up.

use crate::scheduler::BatchOptions;
use crate::{DeviceInfo, Error, Path, Priority, Result};

/// The options of a [`Queue`](crate::Queue).
///
/// ```
/// # use enq_core::{Path, Priority, QueueOptions};
/// let options = QueueOptions::new().priority(Priority::High).path(Path::HostTask);
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct QueueOptions {
    pub(crate) priority: Priority,
    path: Option<Path>,
    synchronous: Option<bool>,
    pub(crate) out_of_order: bool,
    eager_capture: bool,
    fuse: Option<bool>,
    pub(super) after_commands: u32,
}

impl QueueOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which queue's work a busy device starts first.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// How operators submit their vendor calls, whatever the build's features chose.
    pub fn path(self, path: Path) -> Self {
        Self { path: Some(path), ..self }
    }

    /// Whether each submission waits for its command, and returns that command's failure. That
    /// finds the command that causes a device fault. The default is whether `ENQ_SYNC` is set, and
    /// not `0`.
    ///
    /// It does not wait where that could hang: behind a user event that is not complete, or, if a
    /// host task is submitting, for a command that is held.
    pub fn synchronous(self, synchronous: bool) -> Self {
        Self { synchronous: Some(synchronous), ..self }
    }

    /// Whether commands may run side by side, up to four at a time, unless something orders them:
    /// a buffer that one of them writes, a [barrier](crate::Queue::barrier) or a
    /// [dependency](crate::CommandGroup::depends_on). The results are the same. Each command
    /// records a marker, which costs about as much as a small launch.
    ///
    /// A failure reaches the commands that are ordered behind it and every later
    /// [event](crate::Queue::event), and may reach other commands that were unfinished.
    /// A batch runs in order, so this is refused with [`Path::Batch`].
    pub fn out_of_order(self, out_of_order: bool) -> Self {
        Self { out_of_order, ..self }
    }

    /// Whether a [batch](crate::Queue::batch) is captured the first time that it runs, however
    /// short it is, and whether or not that pays off. It is for tests, and for a program that
    /// cannot afford a capture after its warm-up. A batch is still planned only on its third run, and
    /// captured again once it is [compiled](crate::Queue::wait_for_compilation).
    pub fn eager_capture(self, eager_capture: bool) -> Self {
        Self { eager_capture, ..self }
    }

    /// Whether a [batch](crate::Queue::batch) may rewrite its commands: fuse them, drop their unread
    /// stores, and run independent ones side by side. The results have the same bits either way.
    /// The default is `true`, unless `ENQ_FUSE` is `0`.
    pub fn fuse(self, fuse: bool) -> Self {
        Self { fuse: Some(fuse), ..self }
    }

    /// For tests: each stream numbers its commands as if this many had already run.
    #[doc(hidden)]
    pub fn after_commands(self, after_commands: u32) -> Self {
        Self { after_commands, ..self }
    }

    pub(super) fn for_batches(self) -> BatchOptions {
        let from_env = || std::env::var_os("ENQ_FUSE").is_none_or(|value| value != "0");
        BatchOptions { is_eager: self.eager_capture, fuses: self.fuse.unwrap_or_else(from_env) }
    }

    /// The path, the priority, and whether it is synchronous.
    pub(super) fn resolve(self, info: &DeviceInfo) -> Result<(Path, Priority, bool)> {
        if self.priority != Priority::Normal && !info.priorities {
            return Err(info.lacks("a queue priority"));
        }
        let path = match self.path {
            Some(path) if path != Path::HostTask && !info.native_commands => {
                Err(info.lacks(&format!("the {path} path")))?
            }
            Some(path) => path,
            None if info.native_commands => info.default_path,
            None => Path::HostTask,
        };
        if self.out_of_order && path == Path::Batch {
            let problem =
                "a queue on the batch path runs in order. Choose another path, and call `batch`";
            return Err(Error::invalid_argument("Queue::with_options", "out_of_order", problem));
        }
        let from_env =
            || std::env::var_os("ENQ_SYNC").is_some_and(|on| !on.is_empty() && on != "0");
        Ok((path, self.priority, self.synchronous.unwrap_or_else(from_env)))
    }
}
