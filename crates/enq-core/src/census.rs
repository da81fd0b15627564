//! How many objects of each kind a device has, for the tests that look for leaks. Not part of the API.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use crate::Device;

/// What is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    /// The driver's streams.
    Stream,
    /// The driver's events, with those that are pooled.
    Event,
    /// The driver's graphs.
    Graph,
    /// Vendors' handles and plans.
    State,
    /// The records of lanes, which buffers and events keep after their queue has gone.
    Timeline,
}

#[derive(Default)]
pub(crate) struct Census([AtomicUsize; 5]);

impl Census {
    pub(crate) fn add(&self, object: Object) {
        self.0[object as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn remove(&self, object: Object) {
        self.0[object as usize].fetch_sub(1, Ordering::Relaxed);
    }
}

/// How many have been made and not destroyed.
pub fn count(device: &Device, object: Object) -> usize {
    device.driver().census.0[object as usize].load(Ordering::Relaxed)
}

/// Waits until what is now waiting to be destroyed, on any device, has been; or for `most`.
pub fn wait_for_destructors(most: Duration) {
    let (done, finished) = mpsc::channel::<()>();
    crate::worker::destroy(move || drop(done));
    let _ = finished.recv_timeout(most);
}
