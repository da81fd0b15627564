//! The host code. Where the order changes the bits, work is cut into chunks by its length alone.

pub(crate) mod histogram;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod select;
pub(crate) mod sort;

use rayon::prelude::*;

/// The elements that a core takes at a time. Fewer are not worth waking it for.
const CHUNK: usize = 1 << 15;

/// Submits `$job` as host code, with these arguments, whose raw types are `$raw`.
macro_rules! enqueue {
    ($q:expr, $name:expr, $raw:ty, $args:expr, $job:expr $(,)?) => {{
        let call =
            enq_core::op::Call::<enq_core::op::Host, $raw>::new($name, |cx| Ok(cx.enqueue($job)?));
        let (q, args) = ($q, $args);
        // SAFETY: the closure only enqueues, and the work touches only its arguments.
        unsafe { enq_core::op::submit(q, call.self_contained(), args) }
    }};
}
use enqueue;

/// Calls `work` on each task: on this thread if there is only one, and otherwise on all cores.
fn for_each<I: IndexedParallelIterator>(tasks: I, work: impl Fn(I::Item) + Sync + Send) {
    match tasks.len() {
        // rayon does not split a single task, so it needs no pool.
        0 | 1 => tasks.with_producer(Sequential(work)),
        _ => enq_cpu::on_compute_pool(|| tasks.for_each(work)),
    }
}

/// Runs a parallel iterator's items in turn.
struct Sequential<F>(F);

impl<T, F: Fn(T)> rayon::iter::plumbing::ProducerCallback<T> for Sequential<F> {
    type Output = ();

    fn callback<P: rayon::iter::plumbing::Producer<Item = T>>(self, producer: P) {
        producer.into_iter().for_each(self.0);
    }
}
