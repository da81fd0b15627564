//! The generated kernels that a device has compiled and loaded.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use enq_backend::{RawFunction, RawModule};

use super::fused_kernels::FusedKernels;
use super::recipe::KernelSource;
use crate::Result;
use crate::fusion::{Fuser, KernelRef};
use crate::scope::refuse_in_native;
use crate::sync::Mutex;

/// A device's generated kernels. They stay loaded until the device closes, so a launch need not
/// keep its kernel alive.
#[derive(Default)]
pub(crate) struct KernelCache {
    cache: Tree,
    modules: Mutex<Vec<RawModule>>,
    /// What the planner may know about each loaded function, by the function's address.
    facts: Mutex<BTreeMap<usize, KernelRef>>,
    /// The source of each loaded function, by its address, for merging its launches.
    sources: Mutex<BTreeMap<usize, Arc<KernelSource>>>,
    pub(crate) fuser: OnceLock<&'static dyn Fuser>,
    /// The exception: these are evicted, so a graph keeps those that it launches.
    pub(crate) fused: Mutex<FusedKernels>,
}

/// A binary search tree that only grows, so that a lookup takes no lock and writes no shared
/// memory. Its keys are hashes, which keeps it balanced.
type Tree = OnceLock<Box<Node>>;

type Key = (TypeId, u64);
type Cached = Box<dyn Any + Send + Sync>;

struct Node {
    key: Key,
    value: Cached,
    /// The subtrees of the smaller keys and of the larger keys.
    below: [Tree; 2],
}

/// The factor is odd, so distinct keys stay distinct.
#[inline(always)]
fn hashed((id, number): (TypeId, usize)) -> Key {
    (id, (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// The subtree whose root has `key`, or the empty one where `key` would be inserted.
#[inline(always)]
fn place(mut tree: &Tree, key: Key) -> &Tree {
    while let Some(node) = tree.get().filter(|node| node.key != key) {
        tree = &node.below[usize::from(key > node.key)];
    }
    tree
}

impl KernelCache {
    /// The value stored under `key`. If there is none, `build` makes it, with no lock held.
    #[inline(always)]
    pub(crate) fn get_or_build(
        &self,
        key: (TypeId, usize),
        build: impl Fn() -> Result<Cached> + Copy,
    ) -> Result<&Cached> {
        match self.get(key) {
            Some(value) => Ok(value),
            // Only a miss puts the closure into memory, as this copy.
            None => Ok(&insert(&self.cache, hashed(key), &{ build })?.value),
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: (TypeId, usize)) -> Option<&Cached> {
        // Another thread may fill an empty place at any time, so the key is compared again.
        let key = hashed(key);
        place(&self.cache, key).get().filter(|node| node.key == key).map(|node| &node.value)
    }

    /// Keeps `module` loaded until the device closes.
    pub(crate) fn add_module(&self, module: RawModule) {
        self.modules.lock().push(module);
    }

    pub(crate) fn set_facts(&self, function: RawFunction, facts: KernelRef) {
        self.facts.lock().insert(function.0.addr(), facts);
    }

    /// The facts of a generated kernel, if it was given any.
    pub(crate) fn facts(&self, function: RawFunction) -> Option<KernelRef> {
        self.facts.lock().get(&function.0.addr()).cloned()
    }

    pub(crate) fn set_source(&self, function: RawFunction, source: KernelSource) {
        self.sources.lock().insert(function.0.addr(), Arc::new(source));
    }

    /// The source of the generated function with this address.
    pub(crate) fn source(&self, function: usize) -> Option<Arc<KernelSource>> {
        self.sources.lock().get(&function).cloned()
    }

    pub(super) fn take_modules(&self) -> Vec<RawModule> {
        std::mem::take(&mut *self.modules.lock())
    }
}

#[cold]
fn insert<'t>(tree: &'t Tree, key: Key, build: &dyn Fn() -> Result<Cached>) -> Result<&'t Node> {
    refuse_in_native("compiling a kernel")?;
    let mut new = Box::new(Node { key, value: build()?, below: Default::default() });
    loop {
        let place = place(tree, key);
        match place.set(new) {
            Err(refused) if place.wait().key != key => new = refused,
            _ => return Ok(place.wait()),
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn threads_that_build_at_once_get_one_node_for_each_key() {
        const THREADS: usize = 8;
        // Each key is built by two threads, and all threads race for the root of the tree.
        let key = |thread| (TypeId::of::<()>(), thread as u64 / 2);
        for _ in 0..500 {
            let (tree, barrier) = (Tree::new(), Barrier::new(THREADS));
            let build = || -> Result<Cached> { Ok(Box::new(barrier.wait())) };
            let get = |thread| insert(&tree, key(thread), &build).unwrap();
            let nodes = std::thread::scope(|scope| {
                let threads: [_; THREADS] = std::array::from_fn(|t| scope.spawn(move || get(t)));
                threads.map(|thread| thread.join().unwrap())
            });
            for (thread, node) in nodes.into_iter().enumerate() {
                assert_eq!(node.key, key(thread));
                assert!(std::ptr::eq(node, &raw const **place(&tree, node.key).get().unwrap()));
            }
        }
    }
}
