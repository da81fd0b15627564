//! Independent commands run on branches of a graph, and dependent ones keep their order.

use std::sync::atomic::{AtomicU32, Ordering};

use enq_core::op::{self, AnyBackend, Call, InitContext, State};
use enq_core::prelude::*;
use enq_core::view::{RawView, RawViewMut};
use enq_core::{BoxError, Result};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use super::merged::{Modelled, applied, rounds};
use crate::Target;
use crate::check::{Checked, holds, need, noise, same};
use crate::fixture::{Mix, Via};

cases![
    calls_on_branches_have_their_own_states_and_scratch,
    the_arms_of_diamonds_join_before_what_needs_them,
    reductions_on_branches_keep_their_bits,
    raw_kernels_and_resident_launches_are_neither_merged_nor_branched,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![add_up::kernel(), reverse::kernel()]
}

/// As a vendor's handle, it has a workspace. Each has a number of its own.
struct Handle(u32);

impl State for Handle {
    type Key = ();

    fn init(cx: &mut InitContext<'_>, (): &()) -> Result<Self, BoxError> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        cx.workspace(256)?;
        Ok(Self(COUNT.fetch_add(1, Ordering::Relaxed)))
    }
}

/// A vendor's call that copies `from` to `to` by way of its scratch, and writes its handle's number to `stamp`.
fn relay(q: &Queue, from: &Modelled, to: &mut Modelled, stamp: &mut Buffer<u32>) -> Result<()> {
    type Args = (RawView<u32>, RawViewMut<u32>, RawViewMut<u32>);
    let call = Call::<AnyBackend, Args, Handle>::new("relay", |cx| {
        let ((from, to, stamp), number) = (cx.args(), cx.state().0);
        let scratch = cx.scratch_view::<u32>();
        // SAFETY: these are the call's arguments and its scratch, which is not pinned.
        unsafe { cx.copy(from, scratch).and(cx.fill(stamp, number)).and(cx.copy(scratch, to)) }?;
        Ok(())
    });
    let call = call.scratch(|_, (from, ..)| Ok(4 * from.len()));
    to.expected.clone_from(&from.expected);
    // SAFETY: the closure only enqueues work on its arguments and its scratch.
    unsafe { op::submit(q, call.self_contained(), (&from.buffer, &mut to.buffer, stamp)) }
}

fn stamps(q: &Queue, count: usize) -> Result<Vec<Buffer<u32>>> {
    (0..count).map(|_| q.zeros(1)).collect()
}

fn calls_on_branches_have_their_own_states_and_scratch(target: &Target) -> Checked {
    const CALLS: usize = 40;
    let (q, lens) = (target.fusing_queue()?, (0..CALLS).map(|number| 1 + 50 * number));
    let (from, mut to) = (Modelled::list(&q, 1, lens.clone())?, Modelled::list(&q, 2, lens)?);
    let mut stamps = stamps(&q, CALLS)?;
    let rewrites = rounds(&q, |_| {
        to.iter_mut().try_for_each(|to| q.fill(&mut to.buffer, 0))?;
        q.batch(|q| {
            Ok((0..CALLS).try_for_each(|i| relay(q, &from[i], &mut to[i], &mut stamps[i]))?)
        })?;
        Modelled::check_all(&q, &to)
    })?;
    applied(&q, rewrites.branched, CALLS / 2)?;
    let handles = stamps.iter().map(|stamp| Ok(q.download(stamp)?.wait()?[0]));
    let handles = handles.collect::<Result<std::collections::BTreeSet<_>>>()?;
    same(handles.len() <= 8, true).and_then(|()| applied(&q, handles.len() as u64, 4))
}

/// Each diamond forks from `trunk` into arms of calls and kernels, which read it, and then joins them into
/// it. So the next diamond also overwrites what this one's join reads.
fn the_arms_of_diamonds_join_before_what_needs_them(target: &Target) -> Checked {
    const ARMS: usize = 10;
    const LEN: usize = 300;
    let q = target.fusing_queue()?;
    let (mut trunk, mut stamps) = (Modelled::list(&q, 1, [LEN])?, stamps(&q, ARMS)?);
    let (mut near, mut far) =
        (Modelled::list(&q, 2, [LEN; ARMS])?, Modelled::list(&q, 3, [LEN; ARMS])?);
    let rewrites = rounds(&q, |round| {
        q.batch(|q| {
            for diamond in 0..3 {
                for (arm, stamp) in stamps.iter_mut().enumerate() {
                    relay(q, &trunk[0], &mut near[arm], stamp)?;
                    for step in 0..=arm % 3 {
                        far[arm].update(q, round + step as u32, &near[arm], LEN - arm)?;
                        relay(q, &far[arm], &mut near[arm], stamp)?;
                    }
                }
                near.iter().try_for_each(|arm| trunk[0].update(q, 2 * diamond + 1, arm, LEN))?;
            }
            Ok(())
        })?;
        [&trunk, &near, &far].into_iter().try_for_each(|all| Modelled::check_all(&q, all))
    })?;
    applied(&q, rewrites.branched, ARMS)
}

#[kernel]
fn add_up(x: &f32, sum: Reducer<f32, Sum>) {
    sum.combine(*x);
}

/// Each sum has several work-groups, so it needs scratch and tickets.
fn reductions_on_branches_keep_their_bits(target: &Target) -> Checked {
    const SUMS: usize = 16;
    let q = target.fusing_queue()?;
    let terms = |number: usize| {
        let words = noise::<i16>(number as u64, 300 + 41 * number);
        q.upload(&Vec::from_iter(words.into_iter().map(|word| f32::from(word) / 7.0)))
    };
    let terms = (0..SUMS).map(terms).collect::<Result<Vec<_>>>()?;
    let mut sums = (0..SUMS).map(|_| q.zeros::<f32>(1)).collect::<Result<Vec<_>>>()?;
    let add_each = |q: &Queue, sums: &mut [Buffer<f32>]| {
        terms.iter().zip(sums).try_for_each(|(x, sum)| q.launch(x.len(), add_up(x, sum)))
    };
    add_each(&q, &mut sums)?;
    let plain = sums.iter().map(|sum| q.download(sum)?.wait()).collect::<Result<Vec<_>>>()?;
    let rewrites = rounds(&q, |_| {
        sums.iter_mut().try_for_each(|sum| q.fill(sum, 0.0))?;
        q.batch(|q| Ok(add_each(q, &mut sums)?))?;
        sums.iter().zip(&plain).try_for_each(|(sum, plain)| holds(&q, sum, plain))
    })?;
    applied(&q, rewrites.branched, SUMS / 2)
}

#[kernel(group_size = 4)]
fn reverse(g: Group, x: Cells<u32>) {
    let own = x[g.global_id(0)];
    g.root_barrier();
    x[g.global_size(0) - 1 - g.global_id(0)] = own;
}

fn raw_kernels_and_resident_launches_are_neither_merged_nor_branched(target: &Target) -> Checked {
    need(target.device().info().progress.root_barrier, "root barrier")?;
    let (q, _kernels) = (target.fusing_queue()?, target.need_kernels()?);
    let mut arrays = Modelled::list(&q, 1, [8; 16])?;
    let rewrites = rounds(&q, |round| {
        let (raw, resident) = arrays.split_at_mut(8);
        q.batch(|q| {
            for Modelled { buffer, expected } in raw {
                Mix::add(round).run(None, expected);
                Mix::add(round).submit(q, Via::Kernel, None, buffer.view_mut())?;
            }
            for Modelled { buffer, expected } in resident {
                expected.reverse();
                q.launch(NdRange::groups(2, 4), reverse(buffer))?;
            }
            Ok(())
        })?;
        Modelled::check_all(&q, &arrays)
    })?;
    same((rewrites.merged, rewrites.branched), (0, 0))
}
