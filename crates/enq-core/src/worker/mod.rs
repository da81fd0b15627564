//! The runtime's own threads: they run host tasks, watch for completion, compile and destroy things.

mod compile;
mod copy;
mod destroy;
mod fork;
mod stop;
mod task;
#[cfg(not(loom))]
mod threads;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use compile::{compile, finish_compiling};
pub(crate) use copy::copy_bytes;
pub(crate) use destroy::{destroy, wait_for_destructors};
pub(crate) use fork::{is_forked, refuse_if_forked, watch_for_forks};
pub(crate) use stop::{
    has_stopped, outside_driver, refuse_if_stopped, stop_if_exiting, stop_threads,
    wait_for_busy_threads,
};
pub(crate) use task::{block_on, spawn_future};
#[cfg(not(loom))]
pub(crate) use threads::{spawn, start};

type Job = Box<dyn FnOnce() + Send>;

/// Runs code whose panic has no caller to report it to, such as a destructor. The panic hook still
/// prints it.
pub(crate) fn catch_panic(code: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
        // The payload is leaked, because its destructor could panic too.
        std::mem::forget(payload);
    }
}

#[cfg(loom)]
pub(crate) fn start() -> crate::Result<()> {
    Ok(())
}

#[cfg(loom)]
pub(crate) fn spawn(job: impl FnOnce() + Send + 'static) {
    loom::thread::spawn(job);
}
