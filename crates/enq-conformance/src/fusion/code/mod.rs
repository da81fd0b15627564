//! The code of fused steps gives the results of plain loops on the host, in each of its forms.

mod forms;
mod members;
mod recomputed;
pub(super) mod samples;

use std::fmt::Debug;

use enq_core::{Buffer, Element, Queue, Result, Rewrites};
use enq_kernel::Kernel;

use self::forms::*;
use self::members::*;
use self::recomputed::*;
use super::RUNS_TO_PLAN;
use crate::Target;
use crate::check::{Checked, each, ensure, holds};

cases![
    fused_vectors_are_covered_at_any_length_and_alignment,
    fused_strided_and_reversed_vectors_keep_their_gaps,
    each_fused_member_sees_the_item_of_its_own_range,
    fused_matrix_blocks_keep_their_gaps_in_either_layout,
    large_fused_blocks_are_covered_with_any_rows,
    fused_fills_and_copies_cover_odd_sizes,
    a_fused_range_with_more_rows_than_a_grid_is_covered,
    a_value_that_is_handed_on_is_rounded_and_reinterpreted_as_if_stored,
    a_function_of_another_members_constant_has_its_unfused_bits,
    fused_structs_are_handed_on_whole,
    fused_members_keep_their_slices_options_atomics_and_device_scalars,
    a_dropped_temporary_is_handed_on_in_registers,
    a_view_that_is_loaded_early_is_not_stale,
    a_quick_pass_gives_way_to_an_empty_slice_and_to_a_fault,
    a_member_that_stops_lets_the_earlier_ones_finish,
    a_stencil_recomputes_two_producers_with_their_device_scalar,
    a_recomputed_reciprocal_is_exact_for_every_operand,
    a_recomputed_slice_goes_through_parts_closures_and_choices,
    a_recomputed_producer_may_be_a_fill_and_use_its_item,
    a_bad_index_into_a_recomputed_slice_is_reported_with_its_length,
];

pub(super) fn kernels() -> Vec<Kernel> {
    [forms::kernels(), members::kernels(), recomputed::kernels()].concat()
}

/// Enough work-items that each thread takes several, and a multiple of no number of them.
const LARGE: usize = (1 << 18) + 4099;

/// The least that the plan of a batch must count, on a device that compiles fused steps.
#[derive(Clone, Copy, Debug)]
enum Fired {
    Fused(u64),
    DroppedStores(u64),
    Recomputed(u64),
    EarlyLoads(u64),
}

impl Fired {
    fn is_between(self, before: Rewrites, after: Rewrites) -> bool {
        match self {
            Self::Fused(least) => after.fused >= before.fused + least,
            Self::DroppedStores(least) => after.dropped_stores >= before.dropped_stores + least,
            Self::Recomputed(least) => after.recomputed >= before.recomputed + least,
            Self::EarlyLoads(least) => after.early_loads >= before.early_loads + least,
        }
    }
}

/// Submits `batch` until its plan is compiled, and gives the buffers of one more run. They start as `inputs`,
/// and `batch` is told whether it is that last run.
fn run_planned<T: Element, const N: usize>(
    q: &Queue,
    inputs: [&[T]; N],
    fired: &[Fired],
    batch: &impl Fn(&Queue, &mut [Buffer<T>; N], bool) -> Result<()>,
) -> Checked<[Buffer<T>; N]> {
    let upload = || -> Checked<[Buffer<T>; N]> {
        let buffers = inputs.iter().map(|input| q.upload(input)).collect::<Result<Vec<_>>>()?;
        Ok(buffers.try_into().map_err(|_| "there is a buffer for each input")?)
    };
    let (mut scratch, mut buffers) = (upload()?, upload()?);
    for _ in 0..RUNS_TO_PLAN {
        q.batch(|q| Ok(batch(q, &mut scratch, false)?))?;
        q.wait()?;
    }
    q.wait_for_compilation()?;
    let before = q.batch_report().rewrites;
    q.batch(|q| Ok(batch(q, &mut buffers, true)?))?;
    let after = q.batch_report().rewrites;
    if q.device().info().graphs {
        each(fired, |fired| {
            ensure!(fired.is_between(before, after), "it went from {before:?} to {after:?}");
            Ok(())
        })?;
    }
    Ok(buffers)
}

/// Checks that `batch`, once it is planned, turns buffers that hold `inputs` into what `host` makes of those.
fn check<T: Element + PartialEq + Debug, const N: usize>(
    target: &Target,
    mut inputs: [Vec<T>; N],
    fired: &[Fired],
    batch: &impl Fn(&Queue, &mut [Buffer<T>; N]) -> Result<()>,
    host: &dyn Fn(&mut [Vec<T>; N]),
) -> Checked {
    let (q, slices) = (target.fusing_queue()?, inputs.each_ref().map(Vec::as_slice));
    let buffers = run_planned(&q, slices, fired, &|q, buffers, _| batch(q, buffers))?;
    host(&mut inputs);
    each(0..N, |number| holds(&q, &buffers[number], &inputs[number]))
}

/// `N` different sequences of random elements.
fn noises<T: Element, const N: usize>(len: usize) -> [Vec<T>; N] {
    std::array::from_fn(|seed| crate::check::noise(seed as u64, len))
}
