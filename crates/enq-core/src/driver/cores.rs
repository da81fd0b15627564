//! The cores of a device with host memory, and how a command's work is shared among them.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Driver;

/// Work that takes less than this is not worth waking other cores for.
const MIN_PARALLEL_TIME: Duration = Duration::from_micros(60);
/// Each core gets several chunks, so that a core that is late or slow delays the work little.
const CHUNKS_PER_CORE: usize = 8;

/// The cores of a device with host memory.
pub struct Cores(pub(crate) Arc<Driver>);

/// Consecutive ranges of the parts of some work, for the cores to take.
#[derive(Debug)]
pub struct Chunks {
    parts: Range<usize>,
    len: usize,
}

impl Cores {
    /// This many work-items use all cores. For fewer, one core first times a sample.
    pub const ALWAYS_PARALLEL_ITEMS: usize = 1 << 17;

    /// The number of cores.
    pub fn count(&self) -> usize {
        (self.0.backend().info().compute_units as usize).max(1)
    }

    /// Calls `work` for each index below `count`, on as many cores as are free.
    pub fn for_each(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        self.0.backend().for_each(count, work);
    }

    /// Divides work that has `total` equal parts among the cores. If it `may_be_short`, this thread
    /// first calls `run` for a sample, and also for the rest if that is not worth sharing. Returns
    /// what is left.
    pub fn share(
        &self,
        total: usize,
        may_be_short: bool,
        run: &dyn Fn(Range<usize>),
    ) -> Option<Chunks> {
        let mut first = 0;
        if may_be_short {
            // Only a timed sample can tell whether a work-item takes a nanosecond or a millisecond.
            first = total.div_ceil(128);
            let start = Instant::now();
            run(0..first);
            if first == total {
                return None;
            }
            if start.elapsed().as_nanos() * ((total - first) as u128)
                < MIN_PARALLEL_TIME.as_nanos() * first as u128
            {
                run(first..total);
                return None;
            }
        }
        let even = (total - first).div_ceil(self.count() * CHUNKS_PER_CORE).max(1);
        // A chunk covers whole cache lines, unless that would leave cores idle.
        let len = if even > 256 { even.next_multiple_of(64) } else { even };
        Some(Chunks { parts: first..total, len })
    }
}

impl Chunks {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.parts.len().div_ceil(self.len)
    }

    /// The parts of the chunk with this index.
    pub fn parts(&self, index: usize) -> Range<usize> {
        let start = self.parts.start + index * self.len;
        start..start + self.len.min(self.parts.end - start)
    }
}

impl std::fmt::Debug for Cores {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Cores({})", self.count())
    }
}
