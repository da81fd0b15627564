//! Compiling the kernels of a routine side by side, before its first command.
//!
//! A routine has up to eight, which would take over a second one after another.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use enq_core::Result;
use enq_kernel::Kernel;
use enq_kit::{ElementType, kernel};

use super::copy::{copy_band, list_addresses};
use super::estimate::{estimate_phase, largest_sum};
use super::lu::{permute_rows, repeated_getrf};
use super::rescale::rescale_band;
use super::scaling::{normalize_columns, weigh_rows};
use super::tridiagonal::{reflect_column, symmetrize_update};
use super::verdicts::{scan_band, settle_verdicts};
use crate::step::{Encoder, Step};

/// Says whether a step comes with a kernel, and gives that kernel for a type.
type Use = (fn(Step) -> bool, fn(ElementType) -> Kernel);

/// This only saves time: a kernel that is left out is compiled at its launch.
const USES: [Use; 13] = {
    use Step::*;
    [
        (|step| step == Norm, |ty| instance!(largest_sum, ty)),
        (|step| step != Norm, |ty| instance!(settle_verdicts, ty)),
        (|step| step != Norm, |ty| instance!(scan_band, ty)),
        (|step| step != Norm, |ty| instance!(copy_band, ty)),
        (|step| matches!(step, Getrf | Potrf), |_| list_addresses::kernel()),
        (|step| step == Getrf, |ty| instance!(repeated_getrf, ty)),
        (
            |step| matches!(step, Geqrf | Sytrd | Gebrd | Syevd | Gesvd),
            |ty| instance!(rescale_band, ty),
        ),
        (|step| step == Getrs, |ty| instance!(permute_rows, ty)),
        (|step| step == Sytrd, |ty| instance!(reflect_column, ty)),
        (|step| step == Sytrd, |ty| instance!(symmetrize_update, ty)),
        (|step| step == Estimate, |ty| instance!(estimate_phase, ty)),
        (|step| step == Estimate, |ty| instance!(normalize_columns, ty)),
        (|step| step == Estimate, |ty| instance!(weigh_rows, ty)),
    ]
};

/// Fails if the device cannot compile kernels. The first time, it compiles those that go with these steps.
pub(crate) fn require(encoder: Encoder<'_>, steps: &[Step], ty: ElementType) -> Result<()> {
    /// For each type, a bit for each use whose kernel is in the disk cache, as some device has been given it.
    static STARTED: [AtomicU32; 4] = [const { AtomicU32::new(0) }; 4];
    let started = &STARTED[2 * usize::from(ty.is_complex()) + ty.real().size() / 8];
    let load = |index: usize| kernel::load(encoder.q.device(), USES[index].1(ty)).map(drop);
    let mut wanted = (0..USES.len()).filter(|&index| steps.iter().any(|&step| USES[index].0(step)));
    let Some(first) = wanted.next() else { return Ok(()) };
    let others = wanted.fold(0, |bits, index| bits | 1 << index) & !started.load(Ordering::Relaxed);
    if others == 0 {
        return load(first);
    }
    started.fetch_or(others, Ordering::Relaxed);
    let device = encoder.q.device();
    thread::scope(|scope| {
        for (index, (_, kernel)) in USES.iter().enumerate() {
            if others >> index & 1 == 1 {
                // Whatever fails here fails again at the kernel's launch, and is reported then.
                drop(
                    thread::Builder::new()
                        .spawn_scoped(scope, move || drop(kernel::load(device, kernel(ty)))),
                );
            }
        }
        load(first)
    })
}
