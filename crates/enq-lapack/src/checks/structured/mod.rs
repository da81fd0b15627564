//! Every factorization and driver on structured matrices, which take the branches that dense random
//! ones never do: skipped columns, deflation, zero pivots and underflow.
//!
//! An unoptimised build tries the large sizes on only a few structures, unless `ENQ_CHECK_LARGE` is
//! set. `ENQ_CHECK_SEED` gives other matrices.

mod factors;
pub(super) mod matrices;
mod spectra;

use enq_blas::checks::dense::Number;
use enq_blas::checks::rig::Rig;
use enq_conformance::Case;
use enq_conformance::operators::{Checked, all};

use crate::{NumericalError, Status};
use matrices::{STRUCTURES, Structure};

pub(super) fn cases() -> Vec<Case> {
    [factors::CASES, spectra::CASES].concat()
}

/// The rows and columns of a routine's trials.
struct Shapes {
    /// Every structure and type gets all of these shapes.
    small: &'static [(usize, usize)],
    /// Each structure and type gets one of these shapes.
    medium: [(usize, usize); 4],
    /// Each structure and type gets one of these too, so over the four types a structure gets all
    /// four.
    large: [(usize, usize); 4],
}

const SQUARE: Shapes = Shapes {
    small: &[(3, 3), (10, 10), (10, 10), (33, 33)],
    medium: [(128, 128), (65, 65), (100, 100), (129, 129)],
    large: [(600, 600), (256, 256), (390, 390), (201, 201)],
};

const ANY_SHAPE: Shapes = Shapes {
    small: &[(3, 3), (10, 10), (33, 33), (40, 9), (9, 40)],
    medium: [(128, 128), (3000, 5), (70, 131), (140, 60)],
    large: [(600, 600), (30_000, 10), (256, 256), (200, 600)],
};

/// Runs `trial` on each structure, in each of the shapes that it gets. It goes on after a failure,
/// whose message names the type, the structure, the shape and the seed.
fn each_structure<T: Number>(
    rig: &mut Rig<T>,
    shapes: &Shapes,
    trial: impl Fn(&mut Rig<T>, Structure, (usize, usize)) -> Checked,
) -> Checked {
    let is_thorough = !cfg!(debug_assertions) || enq_conformance::is_large()?;
    let first_seed = enq_conformance::first_seed()?;
    let type_index = usize::from(T::IS_COMPLEX) * 2 + size_of::<T::Real>() / 8;
    all(STRUCTURES.into_iter().enumerate().map(|(index, structure)| {
        let turn = index + type_index + (first_seed % 56) as usize;
        let medium = (is_thorough || index % 4 == type_index).then_some(shapes.medium[turn % 4]);
        let large =
            (is_thorough || (turn % 14, type_index) == (0, 0)).then_some(shapes.large[turn % 4]);
        let trials = shapes.small.iter().copied().chain(medium).chain(large);
        let what =
            format!("{} {structure:?}, ENQ_CHECK_SEED={first_seed}: (trial, shape)", T::NAME);
        rig.sweep(&what, trials.enumerate(), |rig, (count, shape)| {
            rig.rng.seed(first_seed.wrapping_mul(1000).wrapping_add((count * 20 + index) as u64));
            trial(rig, structure, shape)
        })
    }))
}

/// Waits, and says whether the routine succeeded. Only a failure of the queue is an error.
fn succeeded(status: &Status) -> Checked<bool> {
    match status.wait() {
        Err(error) if error.downcast_ref::<NumericalError>().is_none() => Err(error.into()),
        outcome => Ok(outcome.is_ok()),
    }
}

/// Puts the routine's name before a failure's reason.
fn named(routine: &str, outcome: Checked) -> Checked {
    outcome.map_err(|error| format!("{routine}: {error}").into())
}
