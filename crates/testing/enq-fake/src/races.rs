//! Finds nodes of a graph that could run at once, and would then race.
//!
//! The device runs one node at a time. So it notes the bytes that each node loads and stores, and
//! compares them with those of every node that it does not follow. That covers all interleavings, and finds
//! branches that share a workspace or scratch. Atomics and kernels that are host functions are not seen.

use std::cell::RefCell;

use crate::branches::Dependences;
use crate::overlap::{PAGE_BYTES, PageBits, Stores};

/// The bytes that a node has touched.
#[derive(Default)]
struct Footprint {
    loads: Stores,
    stores: Stores,
}

thread_local! {
    /// That of the node which this thread is running, if its graph has branches.
    static RUNNING: RefCell<Option<Footprint>> = const { RefCell::new(None) };
}

/// Whether the running work's accesses are wanted.
pub(crate) fn is_watching() -> bool {
    RUNNING.with_borrow(Option::is_some)
}

/// Notes that the running work has touched these bytes of the page with this number.
pub(crate) fn note_page(number: usize, bits: &PageBits, is_store: bool) {
    RUNNING.with_borrow_mut(|running| {
        if let Some(Footprint { loads, stores }) = running {
            let page = if is_store { stores } else { loads }.entry(number).or_insert([0; _]);
            page.iter_mut().zip(bits).for_each(|(word, bits)| *word |= bits);
        }
    });
}

/// Notes that the running work has touched `bytes` bytes from `address` on.
pub(crate) fn note(address: usize, bytes: usize, is_store: bool) {
    if !is_watching() {
        return;
    }
    let end = address + bytes;
    for number in address / PAGE_BYTES..end.div_ceil(PAGE_BYTES) {
        let below = |limit: usize, word: usize| {
            let count = limit.saturating_sub(number * PAGE_BYTES + 64 * word).min(64);
            ((1_u128 << count) - 1) as u64
        };
        let bits = std::array::from_fn(|word| below(end, word) & !below(address, word));
        note_page(number, &bits, is_store);
    }
}

/// Watches the nodes of one launch of a graph.
pub(crate) struct RaceFinder {
    /// For each node, whether it follows each earlier one. It is empty if the graph has no branches.
    follows: Vec<Vec<bool>>,
    ran: Vec<(usize, Footprint)>,
}

/// Two nodes that race for the byte at an address.
pub(crate) struct Race {
    pub(crate) nodes: [usize; 2],
    pub(crate) address: usize,
}

impl RaceFinder {
    pub(crate) fn new(dependences: &Dependences) -> Self {
        let follows = if dependences.is_chain() { Vec::new() } else { dependences.closure() };
        Self { follows, ran: Vec::new() }
    }

    /// Runs the `work` of `node`, and gives its races with the nodes that have run.
    pub(crate) fn run(&mut self, node: usize, work: impl FnOnce()) -> Vec<Race> {
        let Some(follows) = self.follows.get(node) else {
            work();
            return Vec::new();
        };
        RUNNING.set(Some(Footprint::default()));
        work();
        let own = RUNNING.take().unwrap_or_default();
        let mut races = Vec::new();
        for (other, theirs) in self.ran.iter().filter(|(other, _)| !follows[*other]) {
            let pairs = [
                (&own.stores, &theirs.stores),
                (&own.stores, &theirs.loads),
                (&own.loads, &theirs.stores),
            ];
            let addresses = pairs.into_iter().flat_map(|(a, b)| shared(a, b));
            races.extend(addresses.map(|address| Race { nodes: [*other, node], address }));
        }
        self.ran.push((node, own));
        races
    }
}

/// The first byte that both have, on each page where there is one.
fn shared(a: &Stores, b: &Stores) -> impl Iterator<Item = usize> {
    a.iter().filter_map(|(number, bits)| {
        let both = bits.iter().zip(b.get(number)?).map(|(a, b)| a & b);
        let (word, both) = both.enumerate().find(|(_, both)| *both != 0)?;
        Some(number * PAGE_BYTES + 64 * word + both.trailing_zeros() as usize)
    })
}
