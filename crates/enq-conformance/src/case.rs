//! A named check, what it runs on, and how it ends.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use enq_core::{BoxError, Device, Path, Provider, Queue, QueueOptions};

use crate::fixture::Kernels;

/// One check of a device.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    name: &'static str,
    body: fn(&Target) -> Result<(), BoxError>,
}

/// How a case ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every check held.
    Passed,
    /// A check failed, for this reason.
    Failed(String),
    /// The case does not apply, for this reason.
    Skipped(String),
}

/// The device and the path that cases run on.
#[derive(Clone, Debug)]
pub struct Target {
    device: Device,
    path: Path,
    provider: Provider,
    /// Keeps the suite's kernels loaded between cases. `None` if they cannot be loaded, in which
    /// case a case that needs them says why.
    kernels: OnceLock<Option<Arc<Kernels>>>,
}

impl Case {
    /// A case that fails if `body` returns an error or panics, unless the error is from [`skip`].
    /// Its name starts with its area, as in `queue/`.
    pub const fn new(name: &'static str, body: fn(&Target) -> Result<(), BoxError>) -> Self {
        Self { name, body }
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Runs it on this thread. Many cases drop a queue that they have made to fail, so from now on
    /// this process does not report errors that nobody has seen.
    pub fn run(&self, target: &Target) -> Outcome {
        enq_core::set_unseen_error_handler(|_| {});
        target.load_kernels();
        // While the vendor handles of an earlier case are being destroyed, this one could not
        // capture.
        enq_core::live_objects::wait_for_destructors(std::time::Duration::from_secs(5));
        match catch_unwind(AssertUnwindSafe(|| (self.body)(target))) {
            Ok(Ok(())) => Outcome::Passed,
            Ok(Err(error)) => match error.downcast::<Skip>() {
                Ok(skip) => Outcome::Skipped(skip.0),
                Err(error) => Outcome::Failed(error.to_string()),
            },
            Err(payload) => {
                let text = payload.downcast_ref::<String>().map(String::as_str);
                Outcome::Failed(
                    text.or(payload.downcast_ref::<&str>().copied())
                        .unwrap_or("it panicked")
                        .into(),
                )
            }
        }
    }
}

impl Target {
    /// A target on `device`. Operators, and the suite's own vendor-like calls, take `path`.
    pub fn new(device: &Device, path: Path) -> Self {
        Self { device: device.clone(), path, provider: Provider::Enq, kernels: OnceLock::new() }
    }

    /// The same target, whose queues run operators on `provider`.
    #[must_use]
    pub fn with_provider(&self, provider: Provider) -> Self {
        Self { provider, ..self.clone() }
    }

    /// Loads the suite's kernels. Do this before any work, because loading may wait for the whole
    /// device, and so for a gate.
    pub(crate) fn load_kernels(&self) {
        self.kernels.get_or_init(|| Kernels::of(&self.device).ok());
    }

    /// The device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The path.
    pub fn path(&self) -> Path {
        self.path
    }

    /// The options of [`Target::queue`]. They ignore `ENQ_SYNC`, under which a gate would hang.
    /// On the batch path they capture at once, since most cases do not repeat themselves.
    pub fn options(&self) -> QueueOptions {
        QueueOptions::new()
            .path(self.path)
            .synchronous(false)
            .eager_capture(self.path == Path::Batch)
    }

    /// The same, with the native path in place of the batch path.
    pub(crate) fn unbatched_options(&self) -> QueueOptions {
        self.options().path(if self.path == Path::Batch { Path::Native } else { self.path })
    }

    /// A new queue.
    pub fn queue(&self) -> enq_core::Result<Queue> {
        self.queue_with_options(self.options())
    }

    /// A new queue with these options in the place of its own.
    pub fn queue_with_options(&self, options: QueueOptions) -> enq_core::Result<Queue> {
        Ok(Queue::with_options(&self.device, options)?.with_provider(self.provider))
    }

    /// A new queue for each way in which the device can run commands, with that way's name. All
    /// must give the same bits, so run the work at least twice on each: a batch replays it.
    pub fn queue_on_each_path(&self) -> enq_core::Result<Vec<(&'static str, Queue)>> {
        let on = |path| self.options().path(path);
        let mut ways = vec![
            ("host-task", on(Path::HostTask)),
            ("synchronous", self.options().synchronous(true)),
            ("out-of-order", self.unbatched_options().out_of_order(true)),
        ];
        if self.device.info().native_commands {
            ways.insert(0, ("native", on(Path::Native)));
            ways.push(("batch", on(Path::Batch).eager_capture(true)));
        }
        let open = |(name, options)| Ok((name, self.queue_with_options(options)?));
        ways.into_iter().map(open).collect()
    }
}

/// The error with which a case says that it does not apply.
pub fn skip(reason: impl Into<String>) -> BoxError {
    Box::new(Skip(reason.into()))
}

#[derive(Debug)]
struct Skip(String);

impl std::fmt::Display for Skip {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "skipped: {}", self.0)
    }
}

impl std::error::Error for Skip {}
