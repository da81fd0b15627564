//! How a queue is set up.

use crate::{DeviceInfo, Path, Priority, Result};

/// The options of a [`Queue`](crate::Queue).
///
/// ```
/// # use enq_core::{Path, Priority, QueueOptions};
/// let options = QueueOptions::new().priority(Priority::High).path(Path::HostTask);
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct QueueOptions {
    priority: Priority,
    path: Option<Path>,
    synchronous: Option<bool>,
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

    /// Whether each submission waits for its command, and returns that command's failure. It
    /// finds the culprit of a device fault. The default is whether `ENQ_SYNC` is set, and not `0`.
    ///
    /// It does not wait where that could hang: behind a user event that is not complete, or behind
    /// the host task that is submitting.
    pub fn synchronous(self, synchronous: bool) -> Self {
        Self { synchronous: Some(synchronous), ..self }
    }

    /// The path, the priority, and whether it is synchronous.
    pub(super) fn resolve(self, info: &DeviceInfo) -> Result<(Path, Priority, bool)> {
        if self.priority != Priority::Normal && !info.priorities {
            return Err(info.lacks("a queue priority"));
        }
        let path = match self.path {
            Some(Path::Native) if !info.native_commands => Err(info.lacks("the native path"))?,
            Some(path) => path,
            None if info.native_commands => info.default_path,
            None => Path::HostTask,
        };
        let from_env =
            || std::env::var_os("ENQ_SYNC").is_some_and(|on| !on.is_empty() && on != "0");
        Ok((path, self.priority, self.synchronous.unwrap_or_else(from_env)))
    }
}
