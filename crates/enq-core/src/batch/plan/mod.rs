//! The planner: a pure function from commands, with their accesses, to steps and their dependences.
//!
//! [`plan`] lists its passes, and each has a file. `docs/architecture.md` says why they are sound.

mod branches;
mod dag;
mod early;
mod explain;
mod fold;
mod fuse;
mod groups;
mod limits;
mod liveness;
mod ops;
pub(crate) mod program;
mod recompute;
mod spread;
pub(crate) mod steps;
#[cfg(test)]
mod tests;
mod units;

use self::fuse::Among;
use self::groups::Groups;
use self::limits::Limits;
use self::ops::Run;
pub(crate) use self::program::Program;
pub(crate) use self::steps::{Plan, Step, Unit};
use crate::fusion::Rewrites;

/// Plans a run. It takes at most quadratic time, and about linear time for most programs.
pub(crate) fn plan(program: &Program) -> Plan {
    let target = program.target;
    let mut run = Run::new(program);
    liveness::find_readers(&mut run);
    let mut groups = match target.compiles {
        true => group_for_compiler(&mut run),
        false => group_for_host(&run),
    };
    groups.label(&mut run);
    liveness::find_readers(&mut run);

    let mut rewrites = Rewrites::default();
    let dead = run.ops.iter().filter(|op| op.is_dead).flat_map(|op| &op.uses);
    rewrites.dropped_stores = dead.filter(|access| access.writes).count() as u64;
    let launches = groups.in_order().map(|group| units::build(&run, target, group, &mut rewrites));
    let mut nodes = spread::merge(&run, target, launches.collect());
    let places = branches::assign(&run, &nodes, target.branches);
    let mut loads_early = vec![false; nodes.len()];
    if target.has_dependent_launch {
        (loads_early, rewrites.early_loads) = early::mark(&run, &mut nodes, &places);
    }
    let boundaries = explain::boundaries(&run, &mut groups, &nodes);

    let mut steps = Vec::with_capacity(nodes.len());
    for ((node, place), loads_early) in nodes.into_iter().zip(places).zip(loads_early) {
        rewrites.merged += node.launches.len() as u64 - 1;
        rewrites.branched += u64::from(place.branch != 0);
        let units = node.launches.into_iter().map(|launch| launch.unit).collect();
        steps.push(Step { units, branch: place.branch, after: place.after, loads_early });
    }
    Plan { steps, rewrites, boundaries }
}

/// The passes that gain most come first, since each takes choices away from the later ones.
fn group_for_compiler(run: &mut Run<'_>) -> Groups {
    if recompute::choose(run) {
        liveness::find_readers(run);
    }
    let mut groups = Groups::new(run);
    fuse::with_producers(run, &mut groups, Among::Ranges, None);
    fuse::cut_to_size(run, &mut groups);
    fuse::with_other_readers(run, &mut groups, Among::Ranges);
    fuse::with_siblings(run, &mut groups, Among::Ranges);
    fold::single_tasks(run, &mut groups);
    fuse::with_producers(run, &mut groups, Among::SingleTasks, Some(Limits::DEPENDENT));
    fuse::with_siblings(run, &mut groups, Among::SingleTasks);
    groups
}

/// On the host, a group's members take turns over pieces that fit the cache. That gains only if they
/// share memory, and has no limits.
fn group_for_host(run: &Run<'_>) -> Groups {
    let mut groups = Groups::new(run);
    fuse::with_producers(run, &mut groups, Among::All, None);
    fuse::with_other_readers(run, &mut groups, Among::All);
    groups
}
