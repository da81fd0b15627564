//! What the cases of large problems share.

use enq::ErrorKind;
use enq::prelude::*;
use enq_conformance::{Target, skip};

use super::{Checked, ensure};

/// How much work suits the device.
pub(super) fn sized<T>(target: &Target, on_cpu: T, on_gpu: T) -> T {
    if target.device().has_host_memory() { on_cpu } else { on_gpu }
}

/// Lends `case` a buffer that it must write before it reads, and gives the memory back afterwards.
/// Skips it if there is no room. The host only maps the pages that are touched.
pub(super) fn with_huge(
    target: &Target,
    len: usize,
    case: impl FnOnce(&Queue, &mut Buffer<f32>) -> Checked,
) -> Checked {
    let q = target.queue()?;
    // SAFETY: the cases read only what they have written.
    let outcome = match unsafe { q.uninit(len) } {
        Ok(mut buffer) => case(&q, &mut buffer),
        Err(error) if matches!(error.kind(), ErrorKind::OutOfMemory { .. }) => {
            return Err(skip(format!("the device has no {} GiB to spare", len >> 28)));
        }
        Err(error) => Err(error.into()),
    };
    let (waited, trimmed) = (q.wait(), target.device().trim());
    outcome.and(Ok(waited.and(trimmed)?))
}

/// Fails unless each element of `view` is exactly `want` of its index.
pub(super) fn holds_each(
    q: &Queue,
    what: &str,
    view: &impl AsView<f32>,
    want: impl Fn(usize) -> f32,
) -> Checked {
    let got = q.download(view)?.wait()?;
    let wrong = got.iter().enumerate().find(|&(at, &got)| got != want(at));
    let text = wrong.map(|(at, got)| format!("{what}: element {at} is {got}, not {}", want(at)));
    ensure!(text.is_none(), "{}", text.unwrap_or_default());
    Ok(())
}
