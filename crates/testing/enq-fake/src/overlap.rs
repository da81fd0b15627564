//! What a dependent launch must not load before its wait.
//!
//! The device runs a stream's kernels one after another. On a GPU a dependent launch starts while the
//! kernel ahead is running, so an early load would run before that kernel's stores. Here each kernel's
//! stores are noted, and such a load is a misuse whatever value it finds.

use std::collections::BTreeMap;
use std::sync::Arc;

/// `PAGE_BYTES` of `runtime/stores.h`.
pub(crate) const PAGE_BYTES: usize = 4096;

/// A bit for each byte of a page.
pub(crate) type PageBits = [u64; PAGE_BYTES / 64];

/// The bytes that one launch has stored, by the number of their page.
pub(crate) type Stores = BTreeMap<usize, PageBits>;

/// The stores of the kernels that may still be running when the next piece of work starts.
#[derive(Clone, Default)]
pub(crate) struct Unfinished(Vec<Arc<Stores>>);

impl Unfinished {
    /// Adds those of another predecessor.
    pub(crate) fn join(&mut self, other: &Self) {
        for stores in &other.0 {
            if !self.0.iter().any(|own| Arc::ptr_eq(own, stores)) {
                self.0.push(stores.clone());
            }
        }
    }

    /// Whether any of these bytes is among them.
    pub(crate) fn touches(&self, address: usize, bytes: usize) -> bool {
        let has = |stores: &Stores, byte: usize| {
            let page = stores.get(&(byte / PAGE_BYTES));
            page.is_some_and(|bits| (bits[byte % PAGE_BYTES / 64] >> (byte % 64)) & 1 != 0)
        };
        self.0.iter().any(|stores| (address..address + bytes).any(|byte| has(stores, byte)))
    }

    /// What is unfinished behind a kernel that started with `self` ahead of it. Those have ended,
    /// unless it let its successor start before it waited for them.
    pub(crate) fn behind(&self, stores: Stores, triggers_before_waiting: bool) -> Self {
        let mut behind = Self(vec![Arc::new(stores)]);
        if triggers_before_waiting {
            behind.join(self);
        }
        behind
    }
}
