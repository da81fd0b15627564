//! Counts of a device's live objects, by kind.

use std::sync::atomic::{AtomicUsize, Ordering};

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
    /// Timelines of streams, which buffers and events keep after their queue has gone.
    Timeline,
    /// The loaded modules of fused kernels.
    FusedKernel,
}

#[derive(Default)]
pub(crate) struct ObjectCounts([AtomicUsize; 6]);

impl ObjectCounts {
    pub(crate) fn add(&self, object: Object) {
        self.0[object as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn remove(&self, object: Object) {
        self.0[object as usize].fetch_sub(1, Ordering::Relaxed);
    }

    pub(crate) fn get(&self, object: Object) -> usize {
        self.0[object as usize].load(Ordering::Relaxed)
    }
}
