//! An operator's calls in a batch that compiles.

use enq_core::{Buffer, Queue, Result};

use super::{Checked, ensure};
use crate::Target;

/// The batches before the plan's kernels are waited for, and those after that in which its graph is made.
const WARM_UP: [usize; 2] = [4, 3];
/// The batches that must then only patch that graph.
const PATCHED: usize = 4;

/// Runs `chain` as a batch, with a new factor, new buffers and a new length each time. It gets two
/// vectors of that length, and a buffer of one element.
///
/// The batch must give the bits of the plain calls. On a device with graphs, it must also come to be
/// one graph that is patched, in which at least `fused` commands share the kernel of an earlier one.
pub fn check_fuses(
    target: &Target,
    fused: u64,
    chain: impl Fn(&Queue, f32, &mut [Buffer<f32>; 3]) -> Result<()>,
) -> Checked {
    let options = target.unbatched_options().eager_capture(false).fuse(true);
    let q = Queue::with_options(target.device(), options)?;
    // The buffers are kept, so that no address comes twice.
    let mut kept = Vec::new();
    let mut run = |rounds: usize| -> Checked {
        for _ in 0..rounds {
            let (len, factor) = (300 + 7 * kept.len(), 0.3 + 0.11 * kept.len() as f32);
            let wave = |step: f32| Vec::from_iter((0..len).map(|at| (step * at as f32).sin()));
            let upload = || -> Result<_> {
                Ok([q.upload(&wave(0.7))?, q.upload(&wave(1.3))?, q.upload(&[0.5])?])
            };
            let (mut plain, mut batched) = (upload()?, upload()?);
            chain(&q, factor, &mut plain)?;
            q.batch(|q| Ok(chain(q, factor, &mut batched)?))?;
            for (number, (want, got)) in plain.iter().zip(&batched).enumerate() {
                let (want, got) = (q.download(want)?.wait()?, q.download(got)?.wait()?);
                ensure!(want.iter().all(|value| value.is_finite()), "buffer {number} overflows");
                let wrong = want.iter().zip(&got).position(|(a, b)| a.to_bits() != b.to_bits());
                let round = kept.len();
                ensure!(wrong.is_none(), "in batch {round}, buffer {number} differs at {wrong:?}");
            }
            kept.push((plain, batched));
        }
        Ok(())
    };
    run(WARM_UP[0])?;
    q.wait_for_compilation()?;
    run(WARM_UP[1])?;
    let before = q.batch_report();
    run(PATCHED)?;
    let after = q.batch_report();
    if !target.device().info().graphs {
        return Ok(());
    }
    let is_patched = (after.captures, after.plans, after.splits)
        == (before.captures, before.plans, 0)
        && after.hits == before.hits + PATCHED as u64
        && after.patches > before.patches;
    ensure!(is_patched, "the graph was not just patched. Before: {before}\nAfter: {after}");
    let each = (after.rewrites.fused - before.rewrites.fused) / PATCHED as u64;
    ensure!(each >= fused, "{each} commands of a batch were fused, and not {fused}: {after}");
    Ok(())
}

/// Whether a kernel can start before the one ahead has ended, which no device claims in public.
pub fn has_dependent_launch(target: &Target) -> bool {
    let info = target.device().info();
    let capability = info.architecture.strip_prefix("sm_").and_then(|number| number.parse().ok());
    // Of the fake devices, the one that imitates NVIDIA's has tensor cores.
    let is_fake_cuda = info.architecture == "fake" && info.tensor_cores;
    is_fake_cuda || capability.is_some_and(|capability: u32| capability >= 90)
}
