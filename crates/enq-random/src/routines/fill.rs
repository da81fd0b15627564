//! What all fills share: taking their words from the generator, and choosing their code.

use enq_core::{Element, Error, Queue, Result, ViewMut};
use enq_kernel::KernelType;
use enq_kit::Implementations;

use crate::Generator;
use crate::blocks::schedule;
use crate::distributions::{Distribution, Start, words_of};

/// Enqueues the fill, from the blocks of `region`. The generator moves only if that succeeds.
#[cfg_attr(not(any(feature = "cpu", feature = "gpu")), allow(unused))]
pub(super) fn fill<T: KernelType + Element, D: Distribution<T>>(
    q: &Queue,
    name: &'static str,
    rng: &mut Generator,
    region: u64,
    distribution: D,
    x: ViewMut<'_, T>,
) -> Result<()> {
    let route = Implementations::NONE.host().kernel().route(name, q)?;
    if x.is_empty() {
        return Ok(());
    }
    let (start, after) = take(name, *rng, region, words_of::<T>(), x.len())?;
    let outcome: Result<()> = match route {
        #[cfg(feature = "cpu")]
        enq_kit::Route::Host => crate::cpu::fill(q, name, start, distribution, x),
        #[cfg(feature = "gpu")]
        enq_kit::Route::Kernel => crate::kernels::fill(q, start, distribution, x),
        other => Err(other.not_built(name, q.device())),
    };
    outcome.map(|()| *rng = after)
}

/// The start of `len` elements of `words` words each, and the generator that follows them.
fn take(
    name: &str,
    mut rng: Generator,
    region: u64,
    words: usize,
    len: usize,
) -> Result<(Start, Generator)> {
    let (position, count) = (rng.position(), len * words);
    let padding = position % words as u64;
    if position.checked_add(padding + count as u64).is_none() {
        let problem = format!(
            "it is at word {position}, and its stream ends within the next {count}. Use another stream"
        );
        return Err(Error::invalid_argument(name, "rng", problem));
    }
    rng.skip(padding);
    let streams = rng.streams(count);
    let block = region | streams.first >> 2;
    Ok((Start { keys: schedule(rng.key), stream: rng.stream, block, streams }, rng))
}
