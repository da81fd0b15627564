//! Where to cut a run so that an idle device starts sooner, and whether that gains anything.
//!
//! Whole, a run starts when the host has dealt with all its commands. Cut, the device runs each part
//! while the host deals with the next. The times are estimates in nanoseconds, and those of the device are
//! low: a part that runs longer than expected loses nothing.

use crate::batch::plan::program::Kind;
use crate::batch::plan::{Plan, Program, Step, Unit};
use crate::fusion::{Argument, Role, SizeClass};
use crate::scheduler::MIN_PREFIX_LENGTH;

/// What the host spends on a command, from the call until its graph is found, and on each of its accesses.
const HOST_COMMAND: i64 = 180;
const HOST_ACCESS: i64 = 40;
/// What the host spends on launching a graph, with the patch of its first command's number.
const HOST_GRAPH: i64 = 4_500;
/// What the device loses between two graphs.
const DEVICE_GAP: i64 = 1_500;
/// What the device spends on a small step, and on each access of its commands.
const DEVICE_STEP: i64 = 650;
const DEVICE_ACCESS: i64 = 50;
/// A vendor's call, or a kernel that fills the device. No small step is expected to take longer.
const DEVICE_LARGE_STEP: i64 = 2_500;
/// What cuts must gain for each graph that they bring. Less is within the error of these estimates.
const MIN_GAIN: i64 = 1_500;
const MAX_CUTS: usize = 3;
/// Those of a command that has not been described.
const USUAL_ACCESSES: i64 = 2;

/// What a cut before some command would mean.
#[derive(Clone, Copy, Default)]
struct Cut {
    /// The host's time for the command before it.
    host: i64,
    /// The device's time for the steps that end with that command.
    covered: i64,
    /// The time that it adds by undoing rewrites, less that of the cut before it.
    lost: i64,
}

fn host_time(accesses: i64) -> i64 {
    HOST_COMMAND + HOST_ACCESS * accesses
}

fn small_step_time(accesses: i64) -> i64 {
    (DEVICE_STEP + DEVICE_ACCESS * accesses).min(DEVICE_LARGE_STEP)
}

/// The lengths of the parts to send early, for a run of `len` kernels and calls that are launched as they are.
pub(super) fn of_unplanned(len: usize) -> Vec<usize> {
    let (host, covered) = (host_time(USUAL_ACCESSES), small_step_time(USUAL_ACCESSES));
    let mut cuts = vec![Cut { host, covered, lost: 0 }; len + 1];
    cuts[0] = Cut::default();
    best(&cuts)
}

/// The lengths of the parts of `program` to send early, if `plan` runs it when it is whole.
pub(super) fn of_plan(program: &Program, plan: &Plan) -> Vec<usize> {
    let accesses = |index: u32| program.commands[index as usize].accesses.len() as i64;
    let len = program.commands.len();
    let is_large = |index: u32| match &program.commands[index as usize].kind {
        Kind::Kernel(_, domain) | Kind::Fill(domain) | Kind::Copy(domain) => {
            domain.size > SizeClass::Small
        }
        Kind::Call => true,
        Kind::Nothing | Kind::Barrier => false,
    };
    // A cut that undoes a rewrite of large commands costs memory traffic, which no early start repays.
    let (mut cuts, mut is_run) = (vec![Cut::default(); len + 2], vec![false; len]);
    (0..len).for_each(|index| cuts[index + 1].host = host_time(accesses(index as u32)));
    let host: i64 = cuts.iter().map(|cut| cut.host).sum();
    let loss = |is_large| if is_large { host } else { small_step_time(USUAL_ACCESSES) };
    for step in &plan.steps {
        let (first, last) = commands(step).fold((len, 0), |(first, last), index| {
            is_run[index as usize] = true;
            (first.min(index as usize), last.max(index as usize))
        });
        let is_large = commands(step).any(is_large);
        if step.branch == 0 {
            cuts[last + 1].covered += match is_large {
                true => DEVICE_LARGE_STEP,
                false => small_step_time(commands(step).map(accesses).sum()),
            };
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

/// The lengths of all parts but the last, with which the device ends soonest. `cuts` has an entry for each
/// length of a prefix.
fn best(cuts: &[Cut]) -> Vec<usize> {
    let add = |sum: &mut Cut, cut: &Cut| {
        (sum.host, sum.covered, sum.lost) =
            (sum.host + cut.host, sum.covered + cut.covered, sum.lost + cut.lost);
        Some(*sum)
    };
    let (sums, len) = (Vec::from_iter(cuts.iter().scan(Cut::default(), add)), cuts.len() - 1);
    // With `count` cuts before it, `rounds[count][end]` is the earliest time at which the device finishes a part
    // that ends at `end`, with the start of that part.
    let first = |(end, sum): (usize, &Cut)| {
        (end >= MIN_PREFIX_LENGTH).then_some((sum.host + HOST_GRAPH + sum.covered, 0))
    };
    let mut rounds = vec![Vec::from_iter(sums.iter().enumerate().map(first))];
    for count in 1..=MAX_CUTS {
        let next = |end: usize| {
            let launched = sums[end].host + HOST_GRAPH * (count as i64 + 1);
            let finish = |start: usize| {
                let (free, _) = rounds[count - 1][start]?;
                let work = sums[end].covered - sums[start].covered + sums[start].lost;
                Some((launched.max(free + DEVICE_GAP) + work, start))
            };
            (0..end.saturating_sub(MIN_PREFIX_LENGTH)).filter_map(finish).min()
        };
        rounds.push((0..=len).map(next).collect());
    }
    let time = |count: usize| {
        let new_graphs = if count == 0 { 0 } else { count as i64 + 1 };
        Some((rounds[count][len]?.0 + MIN_GAIN * new_graphs, count))
    };
    let (_, count) = (0..=MAX_CUTS).filter_map(time).min().unwrap_or_default();
    let start_of = |count: usize, end: usize| rounds[count][end].map_or(0, |(_, start)| start);
    let (mut parts, mut end) = (vec![0; count], start_of(count, len));
    for part in (0..count).rev() {
        let start = start_of(part, end);
        (parts[part], end) = (end - start, start);
    }
    parts
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::batch::plan::program::{Command, Domain};
    use crate::fusion::{Body, FusedKernel, Member};

    /// The cut of 100 commands of one `size`, whose steps have `per_step` members. The first has that `role`.
    fn cut(size: SizeClass, per_step: u32, role: Role) -> Vec<usize> {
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
            [1, 2, 4].map(|per_step| cut(SizeClass::Small, per_step, Role::EachItem)[0]);
        assert!((10..30).contains(&one) && one < two && two < four, "{one}, {two}, {four}");
        assert_eq!((two % 2, four % 4), (0, 0));
    }

    #[test]
    fn each_part_of_a_long_run_keeps_the_device_busy_until_the_next_is_launched() {
        let parts = of_unplanned(400);
        assert!(parts.len() > 1 && parts[0] < 30, "{parts:?}");
        let rest = 400 - parts.iter().sum::<usize>();
        for (&part, &next) in parts.iter().zip(parts[1..].iter().chain([&rest])) {
            let busy = small_step_time(USUAL_ACCESSES) * (part as i64 + 1) + DEVICE_GAP;
            assert!(busy >= host_time(USUAL_ACCESSES) * next as i64, "{parts:?}");
        }
    }

    #[test]
    fn a_run_of_few_steps_or_few_commands_stays_whole() {
        assert_eq!(
            [25, 100].map(|per_step| cut(SizeClass::Small, per_step, Role::EachItem)),
            [[]; 2]
        );
        assert_eq!(of_unplanned(super::super::MIN_RUN_LENGTH), []);
    }

    #[test]
    fn no_cut_brings_back_a_store_of_a_large_command() {
        assert_ne!(cut(SizeClass::Large, 2, Role::EachItem), []);
        assert_ne!(cut(SizeClass::Small, 2, Role::Recomputed), []);
        assert_eq!(cut(SizeClass::Large, 2, Role::Recomputed), []);
    }
}
