//! How many threads a problem gets.

use std::sync::LazyLock;
use std::thread;

use faer::Par;

/// Below this many multiply-adds, waking the pool costs more than it saves.
const PARALLEL_FROM: usize = 1 << 20;

/// The size of rayon's global pool. A thread of another pool would report that pool's size, and
/// the count decides how sums are split, so the question is put from a thread of no pool.
static THREADS: LazyLock<usize> = LazyLock::new(|| {
    let asked = thread::Builder::new().spawn(rayon::current_num_threads);
    asked.ok().and_then(|asked| asked.join().ok()).unwrap_or(1)
});

/// The parallelism for about `m·n·k` multiply-adds.
pub(crate) fn for_size(m: usize, n: usize, k: usize) -> Par {
    if m.saturating_mul(n).saturating_mul(k) < PARALLEL_FROM || *THREADS == 1 {
        Par::Seq
    } else {
        Par::rayon(*THREADS)
    }
}
