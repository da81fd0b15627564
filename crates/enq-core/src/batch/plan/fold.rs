//! Fold: a single task runs at the end of the reduction before it, or at the start of a kernel nearby.

use super::groups::{Groups, touches};
use super::limits::Limits;
use super::ops::{Op, Run, Use};
use super::program::Manner;
use crate::fusion::{Role, SizeClass};

/// The most instructions of a prologue, which every thread runs.
const MAX_NARROW_PROLOGUE: u32 = 256;
const MAX_WIDE_PROLOGUE: u32 = 64;
/// How many of the commands on each side of a single task are tried as its host.
const MAX_HOSTS: usize = 8;

pub(super) fn single_tasks(run: &mut Run<'_>, groups: &mut Groups) {
    let is_task = |op: &Op<'_>| is_single(op) && !op.reduces() && op.recomputes.is_empty();
    let tasks: Vec<u32> = run.live().filter(|(_, op)| is_task(op)).map(|(own, _)| own).collect();

    for &task in &tasks {
        // Only the latest can be a host, unless the others are independent of it.
        let mut hosts: Vec<u32> = groups.dag.predecessors(task).collect();
        hosts.sort_unstable_by_key(|&host| std::cmp::Reverse(groups.dag.position(host)));
        hosts.dedup();
        for host in hosts.into_iter().take(MAX_HOSTS) {
            if can_end(run, groups.members(host), task)
                && fold(run, groups, host, task, Role::Epilogue)
            {
                break;
            }
        }
    }

    // The last goes first, so that a chain of tasks follows it into one host.
    for &task in tasks.iter().rev() {
        if run.op(task).role != Role::EachItem || !run.op(task).is_pure() {
            continue;
        }
        let is_live = |&other: &u32| !run.op(other).is_dead;
        let later = (task + 1..run.ops.len() as u32).filter(is_live).take(MAX_HOSTS);
        let earlier = (0..task).rev().filter(is_live).take(MAX_HOSTS);
        let mut hosts: Vec<u32> = later.chain(earlier).collect();
        // A reader has to wait for the task anyway.
        hosts.sort_by_key(|&host| {
            !touches(run, host).any(|access| is_written_by(run, task, &access))
        });
        for host in hosts {
            let host = groups.of(host);
            if can_start(run, groups.members(host), task)
                && fold(run, groups, host, task, Role::Prologue)
            {
                break;
            }
        }
    }
}

fn is_single(op: &Op<'_>) -> bool {
    op.range().is_some_and(|range| range.size == SizeClass::Single)
}

fn is_written_by(run: &Run<'_>, command: u32, access: &Use) -> bool {
    run.op(command).uses.iter().any(|own| own.writes && own.span.overlaps(access.span))
}

fn fold(run: &mut Run<'_>, groups: &mut Groups, host: u32, task: u32, role: Role) -> bool {
    run.ops[task as usize].role = role;
    let is_host = run.op(host).range().is_some() && !is_single(run.op(host));
    let is_folded = is_host
        && Limits::DEPENDENT.admit(run, &groups.union(host, task))
        && groups.join(host, task);
    if !is_folded {
        run.ops[task as usize].role = Role::EachItem;
    }
    is_folded
}

/// Whether `holds` is true of every conflict of an access of `task` with one of `members`.
fn all_conflicts(
    run: &Run<'_>,
    members: &[u32],
    task: u32,
    holds: impl Fn(&Use, &Use, Role) -> bool,
) -> bool {
    members.iter().all(|&member| {
        touches(run, member).all(|other| {
            let mut conflicts = run.op(task).uses.iter().filter(|own| own.conflicts_with(&other));
            conflicts.all(|own| holds(own, &other, run.op(member).role))
        })
    })
}

/// Whether `task` can be an epilogue of `members`: the thread that ends their reductions runs it.
/// The task depends on them, so each that it conflicts with is earlier.
fn can_end(run: &Run<'_>, members: &[u32], task: u32) -> bool {
    let is_ordered = |own: &Use, other: &Use, role: Role| {
        let is_handed_on = match own.manner {
            Manner::Own { .. } if role == Role::Epilogue => own.elements() == other.elements(),
            Manner::Own { .. } | Manner::Scalar => {
                let is_folded = role == Role::Epilogue && other.elements().is_some();
                (is_folded || other.manner == Manner::Reduction) && run.reads_as_written(own, other)
            }
            _ => false,
        };
        // Every work-group has done its reads before it hands in its partial results. Its other
        // writes may not be visible yet.
        !other.writes || is_handed_on
    };
    members.iter().any(|&member| run.op(member).reduces())
        && all_conflicts(run, members, task, is_ordered)
}

/// Whether `task` can be a prologue of `members`: each of their threads runs it first, while one of them
/// may already be storing its outputs.
fn can_start(run: &Run<'_>, members: &[u32], task: u32) -> bool {
    let op = run.op(task);
    let is_ordered = |own: &Use, other: &Use, role: Role| {
        let is_one_element = match other.manner {
            Manner::Scalar => true,
            Manner::Own { .. } => role != Role::EachItem,
            _ => false,
        };
        let is_read = !other.writes && is_one_element && run.reads_as_written(other, own);
        other.command > task && (is_read || (!own.writes && role == Role::Epilogue))
    };
    let is_narrow = |&member: &u32| run.op(member).range().is_some_and(|range| range.is_narrow);
    let most = if members.iter().all(is_narrow) { MAX_NARROW_PROLOGUE } else { MAX_WIDE_PROLOGUE };
    let prologues = members.iter().map(|&own| run.op(own)).filter(|own| own.role == Role::Prologue);
    prologues.map(Op::cost).fold(op.cost(), u32::saturating_add) <= most
        && !op.uses.iter().any(|own| own.reads && is_written_by(run, task, own))
        && all_conflicts(run, members, task, is_ordered)
}
