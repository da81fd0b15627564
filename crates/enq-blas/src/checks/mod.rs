//! The checks of this crate, for any device. Each routine is compared with plain loops in `f64`, over
//! sizes, modes, layouts, strides and scalars.

mod chain;
#[doc(hidden)]
pub mod dense;
mod edges;
mod extensions;
mod extremes;
mod forms;
mod level1;
mod level2;
mod level3;
mod many;
mod mixed;
mod ordering;
mod outputs;
mod products;
mod providers;
mod refusals;
mod replay;
#[doc(hidden)]
pub mod rig;
mod sizes;
mod structure;
mod sums;
mod tensors;

use enq_conformance::Case;
use enq_core::Layout::{self, ColMajor, RowMajor};

use crate::{Diag, Op, Side, Uplo};

/// The cases that `enq check blas/` runs.
///
/// ```no_run
/// use enq_conformance::Target;
///
/// let target = Target::new(&enq_cpu::device()?, enq_core::Path::Native);
/// for case in enq_blas::checks::cases() {
///     println!("{}: {:?}", case.name(), case.run(&target));
/// }
/// # Ok::<(), enq_core::Error>(())
/// ```
pub fn cases() -> Vec<Case> {
    let routines = [level1::CASES, level2::CASES, level3::CASES, extensions::CASES, mixed::CASES];
    let limits = [edges::CASES, extremes::CASES, sums::CASES, sizes::CASES, refusals::CASES];
    let on_a_queue =
        [ordering::CASES, replay::CASES, chain::CASES, providers::CASES, &[outputs::CASE]];
    let products = [products::CASES, many::CASES, tensors::CASES];
    [routines.concat(), products.concat(), limits.concat(), on_a_queue.concat()].concat()
}

const OPS: [Op; 3] = [Op::NoTrans, Op::Trans, Op::ConjTrans];
const SIDES: [Side; 2] = [Side::Left, Side::Right];
const UPLOS: [Uplo; 2] = [Uplo::Lower, Uplo::Upper];
const LAYOUTS: [Layout; 2] = [ColMajor, RowMajor];
const DIAGS: [Diag; 2] = [Diag::NonUnit, Diag::Unit];

/// The sizes for a sweep that picks its modes at random. Small sizes make `usual` trials, so that
/// each combination of modes comes up. Empty, thin and medium sizes follow, and then each of
/// `large` once.
fn sizes(usual: usize, large: &[[usize; 3]]) -> Vec<[usize; 3]> {
    let thin =
        [[0, 0, 0], [0, 3, 2], [3, 0, 2], [3, 3, 0], [1, 1, 1], [1, 9, 7], [9, 1, 7], [9, 7, 1]];
    [
        &[[4, 3, 5], [5, 6, 2]].repeat(usual / 2),
        &thin.repeat(usual / 24),
        &[[19, 17, 18]].repeat(usual / 24),
        large,
    ]
    .concat()
}
