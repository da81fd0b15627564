//! Independent launches of one kernel become one launch, and each still does its own work.

use enq_core::prelude::*;
use enq_core::{Event, Rewrites};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use super::RUNS_TO_PLAN;
use crate::Target;
use crate::check::{Checked, each, ensure, holds, mentions, refused};

cases![
    merged_launches_of_many_sizes_follow_changing_scalars_buffers_and_sizes,
    merged_work_groups_see_their_own_grid,
    fused_kernels_and_fills_are_merged,
    the_earliest_fault_of_merged_launches_is_reported_under_its_own_command,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![update::kernel(), describe_grid::kernel(), pick::kernel()]
}

/// Enough rounds for a plan to be made, compiled, captured and then patched twice.
pub(super) const ROUNDS: u32 = RUNS_TO_PLAN as u32 + 4;

/// Runs each round and waits for the kernels that it asked for. Gives the rewrites of the last.
pub(super) fn rounds(q: &Queue, mut round: impl FnMut(u32) -> Checked) -> Checked<Rewrites> {
    let mut before = Rewrites::default();
    each(0..ROUNDS, |number| {
        before = q.batch_report().rewrites;
        round(number)?;
        Ok(q.wait_for_compilation()?)
    })?;
    let mut last = q.batch_report().rewrites;
    last.fused -= before.fused;
    last.merged -= before.merged;
    last.branched -= before.branched;
    Ok(last)
}

/// Fails if the device has graphs, and a rewrite was applied fewer than `least` times.
#[track_caller]
pub(super) fn applied(q: &Queue, count: u64, least: usize) -> Checked {
    let is_enough = !q.device().info().graphs || count >= least as u64;
    ensure!(is_enough, "{count} is less than {least}: {}", q.batch_report());
    Ok(())
}

#[kernel]
pub(super) fn update(rate: u32, gradient: &u32, weight: &mut u32) {
    *weight = *weight * 3 + rate * *gradient;
}

/// What [`update`] does.
pub(super) fn update_on_host(rate: u32, gradients: &[u32], weights: &mut [u32]) {
    for (weight, gradient) in weights.iter_mut().zip(gradients) {
        *weight = weight.wrapping_mul(3).wrapping_add(rate.wrapping_mul(*gradient));
    }
}

/// An array on the device, with what it should hold.
pub(super) struct Modelled {
    pub(super) buffer: Buffer<u32>,
    pub(super) expected: Vec<u32>,
}

impl Modelled {
    /// An array of each length. No two have the same elements.
    pub(super) fn list(
        q: &Queue,
        salt: u32,
        lens: impl IntoIterator<Item = usize>,
    ) -> Checked<Vec<Self>> {
        let array = |(number, len): (u32, usize)| {
            let expected = Vec::from_iter((0..len as u32).map(|i| salt + 1000 * number + i));
            Ok(Self { buffer: q.upload(&expected)?, expected })
        };
        (0..).zip(lens).map(array).collect()
    }

    /// Launches [`update`] over the first `len` elements.
    pub(super) fn update(
        &mut self,
        q: &Queue,
        rate: u32,
        gradient: &Self,
        len: usize,
    ) -> enq_core::Result<()> {
        update_on_host(rate, &gradient.expected[..len], &mut self.expected[..len]);
        let (gradient, mut weight) = (gradient.buffer.slice(..len)?, self.buffer.slice_mut(..len)?);
        q.launch(len, update(rate, &gradient, &mut weight))
    }

    #[track_caller]
    pub(super) fn check_all(q: &Queue, arrays: &[Self]) -> Checked {
        let mut arrays = arrays.iter();
        each(0..arrays.len(), |_| {
            arrays.next().map_or(Ok(()), |x| holds(q, &x.buffer, &x.expected))
        })
    }
}

/// There are more tensors than any table has rows, and no two have the same size.
fn merged_launches_of_many_sizes_follow_changing_scalars_buffers_and_sizes(
    target: &Target,
) -> Checked {
    let count = if target.device().info().compute_units > 16 { 300 } else { 70 };
    let (q, lens) = (target.fusing_queue()?, (0..count).map(|number| 10 + 8 * number));
    let gradients = [Modelled::list(&q, 1, lens.clone())?, Modelled::list(&q, 2, lens.clone())?];
    let mut weights = Modelled::list(&q, 3, lens)?;
    let rewrites = rounds(&q, |round| {
        let gradients = &gradients[round as usize % 2];
        Ok(q.batch(|q| {
            for (rate, (weight, gradient)) in (round..).zip(weights.iter_mut().zip(gradients)) {
                weight.update(q, rate, gradient, gradient.expected.len() - round as usize)?;
            }
            Ok(())
        })?)
    })?;
    Modelled::check_all(&q, &weights)?;
    applied(&q, rewrites.merged, count - 1)
}

/// Each work-group writes its id and the size of its grid, by way of local memory.
#[kernel(group_size = 6)]
fn describe_grid(g: Group, salt: u32, out: Cells<u32>) {
    let (shared, i) = (g.local::<u32, 6>(), g.local_id(0));
    shared[i] = if i < 3 { g.group_id(i) as u32 } else { g.group_count(i - 3) as u32 };
    g.barrier();
    out[6 * g.group_index() + i] = salt + shared[5 - i];
}

fn merged_work_groups_see_their_own_grid(target: &Target) -> Checked {
    // The grids of the first list have equal counts of work-groups, which are looked up differently.
    let lists =
        [[[4, 1, 1], [2, 2, 1], [1, 1, 4], [1, 2, 2]], [[1; 3], [1, 3, 1], [2, 1, 2], [2, 1, 1]]];
    each(lists, |grids: [[usize; 3]; 4]| {
        let q = target.fusing_queue()?;
        let mut outputs = Modelled::list(&q, 0, grids.map(|[x, y, z]| 6 * x * y * z))?;
        let rewrites = rounds(&q, |salt| {
            q.batch(|q| {
                for (grid, output) in grids.into_iter().zip(&mut outputs) {
                    let [x, y, z] = grid.map(|count| count as u32);
                    let words = |group| [z, y, x, group / x / y, group / x % y, group % x];
                    output.expected = (0..x * y * z).flat_map(words).map(|w| w + salt).collect();
                    q.launch(NdRange::groups(grid, 6), describe_grid(salt, &mut output.buffer))?;
                }
                Ok(())
            })?;
            Modelled::check_all(&q, &outputs)
        })?;
        applied(&q, rewrites.merged, 3)
    })
}

fn fused_kernels_and_fills_are_merged(target: &Target) -> Checked {
    let (q, lens) = (target.fusing_queue()?, [5, 300, 17, 256, 2]);
    let (gradients, mut moments) = (Modelled::list(&q, 1, lens)?, Modelled::list(&q, 2, lens)?);
    let (mut weights, mut filled) =
        (Modelled::list(&q, 3, lens)?, Modelled::list(&q, 4, lens.map(|len| len + 1))?);
    let rewrites = rounds(&q, |round| {
        q.batch(|q| {
            for (index, len) in lens.into_iter().enumerate() {
                let (rate, filled) = (round + index as u32, &mut filled[index]);
                moments[index].update(q, rate, &gradients[index], len)?;
                weights[index].update(q, rate + 7, &moments[index], len)?;
                filled.expected.fill(rate);
                q.fill(&mut filled.buffer, rate)?;
            }
            Ok(())
        })?;
        [&moments, &weights, &filled].into_iter().try_for_each(|all| Modelled::check_all(&q, all))
    })?;
    applied(&q, rewrites.fused, 5).and_then(|()| applied(&q, rewrites.merged, 8))
}

#[kernel]
fn pick(index: u32, list: &[u32], picked: &mut u32) {
    *picked = list[index];
}

/// The second wave reads the first's outputs, so it counts its commands from the first's number.
fn the_earliest_fault_of_merged_launches_is_reported_under_its_own_command(
    target: &Target,
) -> Checked {
    const WAVE: usize = 5;
    let q = target.fusing_queue()?;
    let list = q.upload(&[7_u32, 8])?;
    let mut outputs = Modelled::list(&q, 0, (0..2 * WAVE).map(|number| 2 + 99 * number))?;
    let mut run = |bad: &[usize]| -> Checked<Vec<Event>> {
        let (first, second) = outputs.split_at_mut(WAVE);
        let index = |number| if bad.contains(&number) { 5000 + number as u32 } else { 1 };
        let mut events = Vec::new();
        q.batch(|q| {
            for (number, Modelled { buffer, .. }) in first.iter_mut().enumerate() {
                q.launch(buffer.len(), pick(index(number), &list, buffer))?;
                events.push(q.event()?);
            }
            for (number, (list, Modelled { buffer, .. })) in (WAVE..).zip(first.iter().zip(second))
            {
                q.launch(buffer.len(), pick(index(number), &list.buffer, buffer))?;
                events.push(q.event()?);
            }
            Ok(())
        })?;
        Ok(events)
    };
    let rewrites = rounds(&q, |_| run(&[]).map(drop))?;
    applied(&q, rewrites.merged, 2 * (WAVE - 1))?;
    each([&[0][..], &[2, 4], &[4, 5], &[5], &[7, 8, 9], &[9]], |bad| {
        let events = run(bad)?;
        mentions(refused!(q.wait(), KernelFault), &format!("index {}", 5000 + bad[0]))?;
        let failed = events.iter().position(|event| event.wait().is_err());
        ensure!(failed == Some(bad[0]), "the first command that failed is {failed:?}");
        mentions(q.take_error().ok_or("there is no error to take")?, "pick")
    })
}
