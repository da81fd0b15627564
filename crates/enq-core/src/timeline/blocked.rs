//! What host tasks are waiting for, so that a circle of such waits is an error and not a hang.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Point;

/// Those of all devices, since a circle may pass through several.
static WAITS: Mutex<Vec<Arc<Wait>>> = Mutex::new(Vec::new());

/// Host task `seq` of `timeline` does not end before `awaited` does.
pub(super) struct Wait {
    pub(super) timeline: u64,
    pub(super) seq: u64,
    pub(super) awaited: Point,
}

/// While it lives, other tasks know of the wait.
pub(crate) struct Blocked(Arc<Wait>);

impl Blocked {
    pub(super) fn new(wait: Wait) -> Self {
        let wait = Arc::new(wait);
        waits().push(wait.clone());
        Self(wait)
    }

    /// A copy, because following them drops errors, which may own anything of the program's.
    pub(super) fn all() -> Vec<Arc<Wait>> {
        waits().clone()
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        waits().retain(|wait| !Arc::ptr_eq(wait, &self.0));
    }
}

fn waits() -> MutexGuard<'static, Vec<Arc<Wait>>> {
    WAITS.lock().unwrap_or_else(PoisonError::into_inner)
}
