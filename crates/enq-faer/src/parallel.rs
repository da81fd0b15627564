//! How many threads a problem gets.

use faer::Par;

/// Whether about `m·n·k` multiply-adds are worth sharing between threads.
///
/// A routine whose whole work is below this runs on the calling thread, whichever that is.
pub fn is_worth_sharing(m: usize, n: usize, k: usize) -> bool {
    m.saturating_mul(n).saturating_mul(k) >= 1 << 20
}

/// The parallelism for one step of a routine. Outside a pool it asks rayon nothing that would start
/// the global one.
pub(crate) fn for_size(m: usize, n: usize, k: usize) -> Par {
    if !is_worth_sharing(m, n, k) || rayon::current_thread_index().is_none() {
        return Par::Seq;
    }
    match rayon::current_num_threads() {
        1 => Par::Seq,
        threads => Par::rayon(threads),
    }
}
