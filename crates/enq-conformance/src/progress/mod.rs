//! Forward progress: what a device claims, and litmus tests of each claim. A pass is evidence, not
//! proof.

mod claims;
mod litmus;
mod root;
mod spin;

use std::thread;

use enq_core::Queue;
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use crate::area::run_with_kernels as run;
use crate::check::{Checked, join};
use crate::{Case, Target};

const AREA: &str = "progress/";

pub(crate) const CASES: &[&[Case]] = &[claims::CASES, litmus::CASES, root::CASES];

pub(crate) fn kernels() -> Vec<Kernel> {
    [vec![churn::kernel()], claims::kernels(), spin::kernels(), root::kernels()].concat()
}

/// Each actor, with each scope that it can coordinate within.
fn pairs() -> impl Iterator<Item = (ExecutionScope, ExecutionScope)> {
    let scopes = ExecutionScope::ALL;
    (0..3).flat_map(move |actor| (actor + 1..4).map(move |within| (scopes[actor], scopes[within])))
}

#[kernel]
fn churn(g: Group, rounds: u32, y: &mut u32) {
    for _ in 0..rounds {
        *y = (*y ^ *y >> 7) * 0x9e37_79b1 + g.global_id(0) as u32;
    }
}

/// Runs `check` on an idle device, and then while another queue fills it with short kernels.
fn idle_and_busy(target: &Target, check: impl Fn(&Queue) -> Checked + Sync) -> Checked {
    let [q, other] = target.separate_queues()?;
    check(&q)?;

    let len = target.device().info().compute_units as usize * target.sized(256, 4096);
    let mut y = other.zeros(len)?;
    let mut launch = || {
        other.launch(NdRange::new(len, 256), churn(target.sized(50_u32, 5000), &mut y))?;
        other.event()
    };
    let mut ahead = launch()?;
    thread::scope(|scope| {
        let checked = scope.spawn(|| check(&q));
        while !checked.is_finished() {
            std::mem::replace(&mut ahead, launch()?).wait()?;
        }
        join(checked).map_err(|stop| stop.during("a busy device"))
    })?;
    Ok(other.wait()?)
}
