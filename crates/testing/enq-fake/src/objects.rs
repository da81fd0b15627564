//! What the driver has handed out. A handle is never reused, so a stale one is always noticed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use enq_backend::{MemoryKind, RawMarker};

use crate::engine::{Allocation, Mark, Stream};
use crate::graphs::{Capture, Executable, Graph};
use crate::kernels::{Function, Kernel, Module};
use crate::{Answer, MEMORY_BYTES, Refusal};

/// The objects of a driver that have been created and not destroyed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is a count of what it names")]
pub struct Live {
    pub contexts: usize,
    pub streams: usize,
    pub events: usize,
    pub modules: usize,
    pub captures: usize,
    pub graph_sources: usize,
    pub graphs: usize,
    pub allocations: usize,
    pub device_bytes: usize,
    pub pinned_bytes: usize,
}

pub(crate) struct Objects {
    pub(crate) contexts: usize,
    pub(crate) streams: Table<Arc<Stream>>,
    pub(crate) events: Table<Event>,
    pub(crate) modules: Table<Arc<Module>>,
    pub(crate) functions: Table<Function>,
    /// By stream.
    pub(crate) captures: BTreeMap<usize, Capture>,
    /// Those on which a capture has failed. As on ROCm, they can only be destroyed.
    pub(crate) invalid_streams: BTreeSet<usize>,
    pub(crate) sources: Table<Graph>,
    pub(crate) executables: Table<Executable>,
    /// By address.
    pub(crate) allocations: BTreeMap<usize, Arc<Allocation>>,
    pub(crate) available_bytes: usize,
    pub(crate) watchdog: bool,
    /// The host functions that have been registered.
    pub(crate) kernels: BTreeMap<String, Kernel>,
    /// For the order of the next launch's work-items.
    pub(crate) seed: u64,
    /// For the order of the nodes in the next launch of a graph.
    pub(crate) graph_seed: u64,
}

pub(crate) struct Event {
    pub(crate) timed: bool,
    pub(crate) recorded: Option<Arc<Mark>>,
}

impl Objects {
    pub(crate) fn new() -> Self {
        Self {
            contexts: 0,
            streams: Table::new("stream"),
            events: Table::new("event"),
            modules: Table::new("module"),
            functions: Table::new("function"),
            captures: BTreeMap::new(),
            invalid_streams: BTreeSet::new(),
            sources: Table::new("graph"),
            executables: Table::new("executable graph"),
            allocations: BTreeMap::new(),
            available_bytes: MEMORY_BYTES,
            watchdog: false,
            kernels: BTreeMap::new(),
            seed: 0,
            graph_seed: 0,
        }
    }

    pub(crate) fn live(&self) -> Live {
        let bytes = |kind| {
            self.allocations.values().filter(|one| one.kind == kind).map(|one| one.bytes).sum()
        };
        Live {
            contexts: self.contexts,
            streams: self.streams.entries.len(),
            events: self.events.entries.len(),
            modules: self.modules.entries.len(),
            captures: self.captures.len(),
            graph_sources: self.sources.entries.len(),
            graphs: self.executables.entries.len(),
            allocations: self.allocations.len(),
            device_bytes: bytes(MemoryKind::Device),
            pinned_bytes: bytes(MemoryKind::Pinned),
        }
    }

    pub(crate) fn mark(&mut self, event: RawMarker) -> Answer<Arc<Mark>> {
        let recorded = self.events.get(event.0)?.recorded.clone();
        recorded.ok_or_else(|| Refusal::Misuse("the event has never been recorded".into()))
    }

    /// The allocation that has all of these bytes. A real driver stalls on pageable memory.
    pub(crate) fn holding(&self, address: usize, bytes: usize) -> Answer<Arc<Allocation>> {
        let below = self.allocations.range(..=address).next_back().map(|(_, one)| one);
        let holds =
            |one: &&Arc<Allocation>| address.saturating_add(bytes) <= one.address + one.bytes;
        let outside = || Refusal::Misuse("the memory is not inside one live allocation".into());
        below.filter(holds).cloned().ok_or_else(outside)
    }
}

pub(crate) struct Table<T> {
    what: &'static str,
    entries: BTreeMap<usize, T>,
    last: usize,
}

impl<T> Table<T> {
    /// Handles start anywhere, so that those of another table or device mean nothing here.
    fn new(what: &'static str) -> Self {
        let last = RandomState::new().hash_one(what) as usize / 2;
        Self { what, entries: BTreeMap::new(), last }
    }

    pub(crate) fn insert(&mut self, entry: T) -> *mut c_void {
        self.last += 1;
        self.entries.insert(self.last, entry);
        std::ptr::without_provenance_mut(self.last)
    }

    pub(crate) fn get(&mut self, handle: *mut c_void) -> Answer<&mut T> {
        self.entries.get_mut(&handle.addr()).ok_or_else(|| stale(self.what))
    }

    pub(crate) fn remove(&mut self, handle: *mut c_void) -> Answer<T> {
        self.entries.remove(&handle.addr()).ok_or_else(|| stale(self.what))
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.entries.retain(|_, entry| keep(entry));
    }

    pub(crate) fn all(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.entries.values().cloned().collect()
    }
}

fn stale(what: &str) -> Refusal {
    Refusal::Misuse(format!("the {what} has been destroyed, or is not this device's"))
}
