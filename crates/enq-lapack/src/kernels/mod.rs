//! The kernels that LAPACK needs besides the vendor's functions. Each is followed by the function that
//! launches it.
//!
//! They are unchecked kernels over addresses, because a step's operands have lost their element type.
//! Grids are limited, so a work-group or a work-item takes every so many indices. The `verdicts` are those
//! of [`Report`](crate::report::Report). They start as zeros and may be pinned memory, so only a failure
//! is written.
//!
//! A routine's first call compiles several kernels, so loops that gain little from it are not unrolled.

/// The generic kernel `$kernel`, for the classic type `$ty`.
macro_rules! instance {
    ($kernel:ident, $ty:expr) => {
        match $ty {
            enq_kit::ElementType::F32 => $kernel::kernel::<f32>(),
            enq_kit::ElementType::F64 => $kernel::kernel::<f64>(),
            enq_kit::ElementType::C32 => $kernel::kernel::<crate::Complex32>(),
            _ => $kernel::kernel::<crate::Complex64>(),
        }
    };
}

mod arithmetic;
mod copy;
mod estimate;
mod indexing;
mod lu;
mod prepare;
mod reflector;
mod rescale;
mod scaling;
pub(crate) mod small;
pub(crate) mod spectra;
#[cfg(all(test, feature = "cuda", feature = "hip"))]
mod tests;
mod tridiagonal;
mod verdicts;

use enq_core::Result;
use enq_kernel::Kernel;
use enq_kit::{Route, kernel};

pub(crate) use self::copy::addresses;
pub(crate) use self::lu::{MOST_PERMUTED_ROWS, permute, repeat_getrf};
pub(crate) use self::prepare::require;
pub(crate) use self::tridiagonal::{reflect, symmetrize};
use crate::step::{Args, Encoder, Step};

/// The work-items of most kernels' groups.
const GROUP: usize = 256;

/// The most groups of a scan, where each work-item that finds a flaw reads a verdict across the bus, and
/// of a rescaling, whose groups mostly have nothing to do.
const SCAN_GROUPS: i64 = 2048;

/// Enqueues a step that is a kernel, whatever its operands are.
pub(crate) fn submit(encoder: Encoder<'_>, args: Args<'_>) -> Result<()> {
    match args.0.0.step {
        Step::Rearrange => copy::rearrange(encoder, args),
        Step::Rescale => rescale::rescale(encoder, args),
        Step::Scan => verdicts::scan(encoder, args),
        Step::Conclude => verdicts::conclude(encoder, args),
        Step::Norm => estimate::norm(encoder, args),
        Step::Normalize => scaling::normalize(encoder, args),
        Step::Equilibrate => scaling::equilibrate(encoder, args),
        Step::Weigh => scaling::weigh(encoder, args),
        Step::Estimate => estimate::estimate(encoder, args),
        _ => Err(Route::Kernel.not_built(encoder.name, encoder.q.device())),
    }
}

/// The groups that have a work-item for each of `count` indices.
fn covering(count: i64) -> i64 {
    (count + GROUP as i64 - 1) / GROUP as i64
}

/// Launches at most `groups` groups, of which there is at least one.
///
/// # Safety
/// - As for [`kernel::LoadedKernel::launch`].
unsafe fn launch(
    encoder: Encoder<'_>,
    kernel: Kernel,
    groups: i64,
    args: impl enq_core::Args,
) -> Result<()> {
    let loaded = kernel::load(encoder.q.device(), kernel)?;
    // SAFETY: the caller's promise. `load` has checked that the device runs such a grid.
    unsafe { loaded.launch(encoder.q, groups.min(1 << 20) as usize, args) }
}
