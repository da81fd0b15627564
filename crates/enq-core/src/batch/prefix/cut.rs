//! Where to cut a run so that an idle device starts sooner, and whether that gains anything.
//!
//! Whole, a run starts when the host has dealt with all its commands. Cut, the device runs the prefix
//! while the host deals with the rest. The times are estimates in nanoseconds, and those of the device are
//! low: a prefix that runs longer than expected loses nothing.

use crate::batch::plan::program::Kind;
use crate::batch::plan::{Plan, Program, Step, Unit};
use crate::fusion::{Argument, Role, SizeClass};
use crate::scheduler::MIN_PREFIX_LENGTH;

/// What the host spends on a command, from the call until its graph is found.
const HOST_COMMAND: i64 = 250;
/// What the host spends on launching a graph.
const HOST_GRAPH: i64 = 3_000;
/// What the device loses between two graphs.
const DEVICE_GAP: i64 = 1_500;
const DEVICE_SMALL_KERNEL: i64 = 1_000;
/// A vendor's call, or a kernel that fills the device.
const DEVICE_LARGE_STEP: i64 = 2_500;
/// A smaller gain is within the error of these estimates.
const MIN_GAIN: i64 = 3_000;

/// What a cut before some command would mean.
#[derive(Clone, Copy, Default)]
struct Cut {
    /// The device's time for the steps that end with the command before it.
    covered: i64,
    /// The time that it adds by undoing rewrites, less that of the cut before it.
    lost: i64,
}

/// The number of commands to send early, for a run of `len` kernels and calls that are launched as they are.
pub(super) fn of_unplanned(len: usize) -> Option<usize> {
    best(&vec![Cut { covered: DEVICE_SMALL_KERNEL, lost: 0 }; len + 1])
}

/// The number of commands of `program` to send early, if `plan` runs it when it is whole.
pub(super) fn of_plan(program: &Program, plan: &Plan) -> Option<usize> {
    let len = program.commands.len();
    let is_large = |index: u32| match &program.commands[index as usize].kind {
        Kind::Kernel(_, domain) | Kind::Fill(domain) | Kind::Copy(domain) => {
            domain.size > SizeClass::Small
        }
        Kind::Call => true,
        Kind::Nothing | Kind::Barrier => false,
    };
    // A cut that undoes a rewrite of large commands costs memory traffic, which no early start repays.
    let loss = |is_large| if is_large { HOST_COMMAND * len as i64 } else { DEVICE_SMALL_KERNEL };
    let (mut cuts, mut is_run) = (vec![Cut::default(); len + 2], vec![false; len]);
    for step in &plan.steps {
        let (first, last) = commands(step).fold((len, 0), |(first, last), index| {
            is_run[index as usize] = true;
            (first.min(index as usize), last.max(index as usize))
        });
        let is_large = commands(step).any(is_large);
        if step.branch == 0 {
            cuts[last + 1].covered +=
                if is_large { DEVICE_LARGE_STEP } else { DEVICE_SMALL_KERNEL };
        }
        if first < last {
            cuts[first + 1].lost += loss(is_large);
            cuts[last + 1].lost -= loss(is_large);
        }
        // What makes a store dead may come anywhere later, so any later cut may bring it back.
        if is_large && step.units.iter().any(|unit| saves_stores(program, unit)) {
            cuts[last + 1].lost += loss(true);
        }
    }
    for index in (0..len).filter(|&index| !is_run[index] && is_large(index as u32)) {
        cuts[index + 1].lost += loss(true);
    }
    best(&cuts[..=len])
}

fn commands(step: &Step) -> impl Iterator<Item = u32> {
    step.units
        .iter()
        .flat_map(|unit| match unit {
            Unit::Command(index) => std::slice::from_ref(index),
            Unit::Fused(_, indices) => indices,
        })
        .copied()
}

/// Whether `unit` leaves out a store that one of its commands would make.
fn saves_stores(program: &Program, unit: &Unit) -> bool {
    let Unit::Fused(kernel, indices) = unit else { return false };
    kernel.members.iter().zip(indices).any(|(member, &index)| {
        let accesses = &program.commands[index as usize].accesses;
        let accesses = &program.accesses[accesses.start as usize..accesses.end as usize];
        let is_dropped = |parameter: u16| match member.arguments.get(usize::from(parameter)) {
            Some(&Argument::Own(view)) => !kernel.views[usize::from(view)].is_stored,
            _ => false,
        };
        member.role == Role::Recomputed
            || accesses.iter().any(|access| access.writes && is_dropped(access.parameter))
    })
}

/// The earliest of the cuts that gain most. `cuts` has an entry for each length of a prefix.
fn best(cuts: &[Cut]) -> Option<usize> {
    let (mut covered, mut lost, mut best) = (0, 0, None);
    for (length, cut) in cuts.iter().enumerate().skip(1) {
        (covered, lost) = (covered + cut.covered, lost + cut.lost);
        let host = HOST_COMMAND * (cuts.len() - 1 - length) as i64;
        let gain = host.min(covered - HOST_GRAPH) - DEVICE_GAP - lost;
        if length >= MIN_PREFIX_LENGTH && gain > best.map_or(MIN_GAIN, |(_, most)| most) {
            best = Some((length, gain));
        }
    }
    best.map(|(length, _)| length)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::batch::plan::program::{Command, Domain};
    use crate::fusion::{Body, FusedKernel, Member};

    /// The cut of 100 commands of one `size`, whose steps have `per_step` members. The first has that `role`.
    fn cut(size: SizeClass, per_step: u32, role: Role) -> Option<usize> {
        let domain =
            Domain { count: 0, range: 0, form: 0, grid: 0, axes: 1, size, is_narrow: true };
        let commands = vec![Command { kind: Kind::Fill(domain), accesses: 0..0 }; 100];
        let member = |role| Member {
            body: Body::Fill,
            role,
            axes: 1,
            same_range_as: 0,
            arguments: Vec::new(),
        };
        let step = |number: u32| {
            let roles = [role].into_iter().chain((1..per_step).map(|_| Role::EachItem));
            let kernel =
                FusedKernel { members: roles.map(member).collect(), views: Vec::new(), size };
            let unit = Unit::Fused(kernel, (number * per_step..(number + 1) * per_step).collect());
            Step { units: vec![unit], branch: 0, after: Vec::new(), loads_early: false }
        };
        let plan = Plan { steps: (0..100 / per_step).map(step).collect(), ..Plan::default() };
        of_plan(&Program { commands, ..Program::default() }, &plan)
    }

    #[test]
    fn a_prefix_ends_between_steps_and_grows_as_the_steps_get_fewer() {
        let [one, two, four] =
            [1, 2, 4].map(|per_step| cut(SizeClass::Small, per_step, Role::EachItem).unwrap());
        assert!((15..30).contains(&one) && one < two && two < four, "{one}, {two}, {four}");
        assert_eq!((two % 2, four % 4), (0, 0));
        assert_eq!(of_unplanned(100), Some(one));
    }

    #[test]
    fn a_run_of_few_steps_or_few_commands_stays_whole() {
        assert_eq!(
            [25, 100].map(|per_step| cut(SizeClass::Small, per_step, Role::EachItem)),
            [None; 2]
        );
        assert_eq!(of_unplanned(super::super::MIN_RUN_LENGTH), None);
    }

    #[test]
    fn no_cut_brings_back_a_store_of_a_large_command() {
        assert!(cut(SizeClass::Large, 2, Role::EachItem).is_some());
        assert!(cut(SizeClass::Small, 2, Role::Recomputed).is_some());
        assert_eq!(cut(SizeClass::Large, 2, Role::Recomputed), None);
    }
}
