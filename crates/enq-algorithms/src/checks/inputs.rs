//! Seeded inputs, and the comparison of results.

use std::fmt::Debug;

use enq_conformance::operators::{Checked, ensure, sized};
use enq_conformance::{Target, first_seed, is_large, skip};
use enq_core::bytemuck::{bytes_of, cast_slice, pod_read_unaligned};
use enq_core::{AsView, BoxError, Element, Queue};
use enq_kernel::prelude::*;
use fastrand::Rng;

/// A queue, and the source of its inputs.
pub(super) fn start(target: &Target) -> Result<(Queue, Rng), BoxError> {
    Ok((target.queue()?, Rng::with_seed(first_seed()?)))
}

/// Skips a case whose calls need a kernel, on a device that runs none.
pub(super) fn need_kernels(target: &Target) -> Checked {
    let limits = target.device().info().launch_limits;
    limits.map(drop).ok_or_else(|| skip("the device runs no kernels"))
}

/// Whether the long inputs are tried too.
pub(super) fn goes_far() -> Result<bool, BoxError> {
    Ok(!cfg!(debug_assertions) || is_large()?)
}

/// 0, 1, a power of two, and primes: within one tile or chunk, and over a few. The long ones have two and
/// three levels of tiles, and fill a GPU.
pub(super) fn lengths(target: &Target) -> Result<Vec<usize>, BoxError> {
    let far: &[usize] = if goes_far()? { &[4096, 300_007, 1 << 21] } else { &[] };
    Ok([&[0, 1, 257, 2048, sized(target, 70_001, 14_009)], far].concat())
}

/// Values with random bits, of one of several kinds: all different, from a few, or in long runs.
pub(super) fn draw<T: Element>(rng: &mut Rng, len: usize) -> Vec<T> {
    let kinds = [len, len, 300, 5][rng.usize(..4)].min(len);
    let mut bytes = vec![0; kinds * size_of::<T>()];
    rng.fill(&mut bytes);
    let values: Vec<T> = bytes.chunks(size_of::<T>()).map(pod_read_unaligned).collect();
    match rng.u8(..3) {
        _ if kinds == len => values,
        0 => (0..len).map(|i| values[i * kinds / len]).collect(),
        _ => (0..len).map(|_| values[rng.usize(..kinds)]).collect(),
    }
}

/// Fails unless `got` has the bits of `want`.
pub(super) fn holds<T: Element + Debug>(
    q: &Queue,
    what: &str,
    got: &impl AsView<T>,
    want: &[T],
) -> Checked {
    let got = q.download(got)?.wait()?;
    if cast_slice::<T, u8>(&got) == cast_slice::<T, u8>(want) {
        return Ok(());
    }
    let len = want.len();
    ensure!(got.len() == len, "{what} has {} elements, and should have {len}", got.len());
    let at = got.iter().zip(want).position(|(a, b)| bytes_of(a) != bytes_of(b)).unwrap_or(0);
    Err(format!("{what}, of {len} elements, has {:?} at {at}, not {:?}", got[at], want[at]).into())
}

/// Fails unless the queue has failed with these words, and clears that.
pub(super) fn has_failed(q: &Queue, words: &str) -> Checked {
    let text = q.wait().map_or_else(|error| error.to_string(), |()| "no error".into());
    q.take_error();
    ensure!(text.contains(words), "the queue should fail with {words:?}, but gave: {text}");
    Ok(())
}

/// The function `x ↦ factor·x + term`, and a count. It has 12 bytes, and so is no number.
#[derive(Clone, Copy, Debug, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Affine {
    pub(super) factor: u32,
    pub(super) term: u32,
    pub(super) count: u32,
}

pub(super) const UNCHANGED: Affine = Affine { factor: 1, term: 0, count: 0 };

/// `a`, and then `b`. It is not commutative.
#[reduction(identity = UNCHANGED)]
pub(super) fn compose(a: Affine, b: Affine) -> Affine {
    Affine {
        factor: b.factor * a.factor,
        term: b.factor * a.term + b.term,
        count: a.count + b.count,
    }
}
