//! The hook that runs when the process exits. It lets the queues finish, and then stops the
//! runtime's threads.
//!
//! `exit` runs the vendor libraries' destructors while other threads go on, and a thread that is
//! inside such a library then crashes the program. So this hook is registered to run before those
//! destructors. It stops the runtime's threads, and gives any that is inside a library a moment to
//! leave it.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use crate::worker::{self, catch_panic, has_stopped};
use crate::{Error, failure};

/// The longest that an exit waits for the work of a queue that is still alive, or for a thread that
/// is inside a library.
pub(crate) const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// The most times that the hook is registered for one cause. A registration cannot be undone.
const REGISTRATIONS: usize = 256;

/// The callback from the exit hook to the schedulers. Its methods are called in this order.
pub(crate) trait ExitHandler: Sync {
    /// Waits for unfinished commands, while the runtime's threads still run.
    fn finish_work(&self);

    /// Gives up the commands that are left once the threads have stopped, and returns their errors.
    fn abandon_work(&self) -> Vec<Error>;

    /// Completes the trace file.
    fn finish_trace(&self);
}

/// Empty until the first queue is created, before which there is no work and no trace.
static HANDLER: OnceLock<&dyn ExitHandler> = OnceLock::new();

/// Installs `handler`. Calls after the first have no effect.
pub(crate) fn set_handler(handler: &'static dyn ExitHandler) {
    HANDLER.get_or_init(|| handler);
}

unsafe extern "C" {
    /// The C runtime of every target that has `std::thread` has this function.
    safe fn atexit(hook: extern "C" fn()) -> c_int;
}

/// Registers the exit hook again. Call this after a library was loaded or first used: hooks run in
/// reverse order of registration, so ours then runs before the library's destructors.
pub(crate) fn run_before_library_teardown<Cause: 'static>() {
    // The threads of a loom model end with the model, so there is nothing to stop.
    if cfg!(loom) {
        return;
    }
    if may_register(TypeId::of::<Cause>()) {
        atexit(hook);
    }
    if std::thread::current().name() == Some("main") {
        // The first use registers the variable's destructor. It fails only if the process is
        // exiting already.
        let _ = MAIN_THREAD.try_with(|_| ());
    }
}

/// A thread-local variable of the main thread, whose destructor lets the queues finish.
///
/// A library may register destructors during any of its calls, and those run before an older hook
/// of ours. The main thread's variables are dropped before all of them, while every library still
/// works.
struct MainThread;

thread_local!(static MAIN_THREAD: MainThread = const { MainThread });

impl Drop for MainThread {
    fn drop(&mut self) {
        if !worker::is_forked() && !has_stopped() {
            finish_work();
        }
    }
}

/// Counts a registration of the hook. Each cause has its own limit, so that a library that is
/// loaded late still gets one.
fn may_register(cause: TypeId) -> bool {
    static REGISTERED: Mutex<BTreeMap<TypeId, usize>> = Mutex::new(BTreeMap::new());
    let mut registered = REGISTERED.lock().unwrap_or_else(PoisonError::into_inner);
    let count = registered.entry(cause).or_default();
    *count = count.saturating_add(1);
    *count <= REGISTRATIONS
}

extern "C" fn hook() {
    if has_stopped() || worker::is_forked() {
        return;
    }
    finish_work();
    worker::stop_threads();
    let abandoned = HANDLER.get().map_or_else(Vec::new, |handler| handler.abandon_work());
    // If work was abandoned, its threads have had the full timeout once already.
    worker::wait_for_busy_threads(if abandoned.is_empty() {
        EXIT_TIMEOUT
    } else {
        EXIT_TIMEOUT / 4
    });
    failure::report_all();
    abandoned.iter().for_each(failure::report);
    HANDLER.get().inspect(|handler| catch_panic(|| handler.finish_trace()));
}

fn finish_work() {
    HANDLER.get().inspect(|handler| catch_panic(|| handler.finish_work()));
    worker::finish_compiling();
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_library_that_comes_after_another_has_used_up_its_hooks_still_gets_one() {
        struct Early;
        struct Late;
        let granted = (0..1000).filter(|_| may_register(TypeId::of::<Early>())).count();
        assert_eq!(granted, REGISTRATIONS);
        assert!(may_register(TypeId::of::<Late>()));
    }
}
