//! Spread, second half: independent steps run on branches of the graph, where that saves time.
//!
//! It is list scheduling on estimated times, in quarters of a microsecond.

use super::ops::Run;
use super::spread::Node;

const MAX_BRANCHES: usize = 8;

const NARROW_KERNEL: u64 = 4;
const CALL: u64 = 12;
const WIDE_KERNEL: u64 = 40;
/// A thread that has the device to itself runs about so many instructions in a unit of time.
const INSTRUCTIONS: u64 = 100;
/// The most that instructions add, since a loop of unknown length may well be short.
const LONGEST_LOOP: u64 = 20;
/// A dependence on another branch, which cannot be a dependent launch.
const CROSSING: u64 = 6;
/// What branches must save, since the estimates are rough and a straight graph is cheaper to launch.
const MIN_GAIN: u64 = 4 * NARROW_KERNEL;

/// Where a step runs.
pub(super) struct Place {
    pub(super) branch: u8,
    /// The steps of other branches that it waits for.
    pub(super) after: Vec<u32>,
}

/// A place for each node.
pub(super) fn assign(run: &Run<'_>, nodes: &[Node], branches: u8) -> Vec<Place> {
    let (mut best, serial_time) = schedule(run, nodes, 1, 0);
    let mut time_to_beat = serial_time.saturating_sub(MIN_GAIN.max(serial_time / 10));
    let branches = usize::from(branches).min(MAX_BRANCHES);
    // Long chains gain by parting at once. Short forks gain only if many steps would wait.
    for reluctance in [2 * CROSSING, 1].into_iter().filter(|_| branches > 1) {
        let (chosen, time) = schedule(run, nodes, branches, reluctance);
        if time < time_to_beat {
            (best, time_to_beat) = (chosen, time);
        }
    }
    connect(nodes, &best)
}

/// A branch for each node, and the time that they take. A node stays on the branch of what it waits for
/// longest, unless it could start `reluctance` sooner on another.
fn schedule(run: &Run<'_>, nodes: &[Node], branches: usize, reluctance: u64) -> (Vec<usize>, u64) {
    let (mut chosen, mut ends) = (Vec::<usize>::new(), Vec::<u64>::new());
    let (mut free, mut device_free) = ([0; MAX_BRANCHES], 0);
    for node in nodes {
        let (duration, is_wide) = duration(run, node);
        let waits = node.predecessors.iter().map(|&own| (ends[own as usize], chosen[own as usize]));
        let (mut ready, home) = waits.clone().max().unwrap_or((0, 0));
        if is_wide {
            ready = ready.max(device_free);
        }
        let start_on = |&branch: &usize| {
            let start = free[branch].max(ready);
            if branch == home { (start, false) } else { (start + reluctance, true) }
        };
        let branch = match run.op(node.launches[0].leader).is_barrier() {
            true => 0,
            false => (0..branches).min_by_key(start_on).unwrap_or(0),
        };
        let crossed = waits.filter(|&(_, other)| other != branch).map(|(end, _)| end + CROSSING);
        free[branch] = crossed.fold(free[branch].max(ready), u64::max) + duration;
        if is_wide {
            device_free = free[branch];
        }
        chosen.push(branch);
        ends.push(free[branch]);
    }
    let others = free[1..].iter().filter(|&&end| end > 0).map(|end| end + CROSSING);
    (chosen, others.fold(free[0], u64::max))
}

/// How long a node takes, and whether it fills the device.
fn duration(run: &Run<'_>, node: &Node) -> (u64, bool) {
    let launch = &node.launches[0];
    match run.op(launch.leader).domain() {
        None => (CALL, false),
        Some(domain) if domain.is_narrow => {
            (NARROW_KERNEL + (u64::from(launch.cost) / INSTRUCTIONS).min(LONGEST_LOOP), false)
        }
        Some(_) => (WIDE_KERNEL, true),
    }
}

/// Adds the waits between branches, but none that others imply.
fn connect(nodes: &[Node], chosen: &[usize]) -> Vec<Place> {
    // For each step and branch, the last step of that branch that it is, or is known to follow.
    let mut follows: Vec<[Option<u32>; MAX_BRANCHES]> = Vec::with_capacity(nodes.len());
    let mut tails = [[None; MAX_BRANCHES]; MAX_BRANCHES];
    let place = |((step, node), &branch): ((u32, &Node), &usize)| {
        let (known, mut after) = (&mut tails[branch], Vec::new());
        let mut predecessors = node.predecessors.clone();
        predecessors.sort_unstable();
        for &other in predecessors.iter().rev() {
            if known[chosen[other as usize]] < Some(other) {
                after.push(other);
                let implied = follows[other as usize];
                known.iter_mut().zip(implied).for_each(|(own, other)| *own = other.max(*own));
            }
        }
        known[branch] = Some(step);
        follows.push(*known);
        Place { branch: branch as u8, after }
    };
    (0..).zip(nodes).zip(chosen).map(place).collect()
}
