//! Fuse: chooses the commands that share a kernel. [`Groups::fuse`] says whether they may.

use std::collections::HashMap;

use super::groups::{Groups, touches};
use super::limits::{self, Limits, body_of};
use super::liveness::find_readers;
use super::ops::Run;
use super::program::Manner;
use crate::fusion::{Role, SizeClass};

/// From so many on, independent groups with the same code are left apart. They share one compiled
/// kernel, and can be merged into one launch.
const MANY_TWINS: usize = 4;

/// Which commands a pass considers. Those with one work-item come last, because folding them into a
/// larger kernel saves more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Among {
    Ranges,
    SingleTasks,
    All,
}

impl Among {
    fn includes(self, run: &Run<'_>, command: u32) -> bool {
        let op = run.op(command);
        op.range().filter(|_| op.role == Role::EachItem).is_some_and(|range| match self {
            Self::Ranges => range.size != SizeClass::Single,
            Self::SingleTasks => range.size == SizeClass::Single,
            Self::All => true,
        })
    }
}

/// Fuses each command with the writers of the own elements that it reads, within `limits` if given.
pub(super) fn with_producers(
    run: &Run<'_>,
    groups: &mut Groups,
    among: Among,
    limits: Option<Limits>,
) {
    with_earlier(run, groups, among, limits, true);
}

/// Fuses each command with the last one that read the same array, so that the array is loaded once.
pub(super) fn with_other_readers(run: &Run<'_>, groups: &mut Groups, among: Among) {
    with_earlier(run, groups, among, Some(Limits::INDEPENDENT), false);
}

fn with_earlier(
    run: &Run<'_>,
    groups: &mut Groups,
    among: Among,
    limits: Option<Limits>,
    wants_writers: bool,
) {
    // The last writer or reader of the arrays that start at each cell.
    let mut last: Vec<Option<u32>> = vec![None; run.cells];
    let mut candidates = Vec::new();
    for (command, _) in run.live().filter(|&(command, _)| among.includes(run, command)) {
        let arrays = touches(run, command)
            .filter(|access| matches!(access.manner, Manner::Own { .. } | Manner::Slice));
        for access in arrays.clone().filter(|access| access.reads) {
            candidates.extend(last[access.span.cells().start].map(|other| groups.of(other)));
        }
        for access in arrays.filter(|access| access.writes || !wants_writers) {
            last[access.span.cells().start] = (access.writes == wants_writers).then_some(command);
        }
        // The latest goes first, since it may stand between this command and the others.
        candidates.sort_unstable_by_key(|&group| groups.dag.position(group));
        candidates.dedup();
        while let Some(other) = candidates.pop() {
            try_fuse(run, groups, other, command, limits);
        }
    }
}

/// Fuses light groups that are ready at the same time, which saves launches.
pub(super) fn with_siblings(run: &Run<'_>, groups: &mut Groups, among: Among) {
    for mut level in groups.dag.levels_from_start() {
        level.retain(|&group| !groups.members(group).is_empty() && among.includes(run, group));
        if level.len() < 2 {
            continue;
        }
        let code_of = |&group: &u32| -> Vec<usize> {
            groups.members(group).iter().map(|&member| body_of(run.op(member))).collect()
        };
        let codes: Vec<_> = level.iter().map(code_of).collect();
        let mut twins: HashMap<&[usize], usize> = HashMap::new();
        codes.iter().for_each(|code| *twins.entry(code).or_default() += 1);

        // The group that is being filled, for each count of work-items.
        let mut open = HashMap::new();
        for (&group, code) in level.iter().zip(&codes) {
            let can_merge = !groups.members(group).iter().any(|&member| run.op(member).reduces());
            if can_merge && twins[&code[..]] >= MANY_TWINS {
                continue;
            }
            let count = run.op(group).range().map(|range| range.count);
            if let Some(other) = open.insert(count, group) {
                try_fuse(run, groups, other, group, Some(Limits::INDEPENDENT));
            }
        }
    }
}

fn try_fuse(run: &Run<'_>, groups: &mut Groups, a: u32, b: u32, limits: Option<Limits>) {
    let (a, b) = (groups.of(a), groups.of(b));
    if a != b && limits.is_none_or(|limits| limits.admit(run, &groups.union(a, b))) {
        groups.fuse(run, a, b);
    }
}

/// Cuts the groups that are too large for one kernel. Leaves the readers of each write up to date.
pub(super) fn cut_to_size(run: &mut Run<'_>, groups: &mut Groups) {
    groups.label(run);
    find_readers(run);
    let parts: Vec<&[u32]> = groups.in_order().flat_map(|group| limits::cut(run, group)).collect();
    if parts.len() == groups.in_order().count() {
        return;
    }
    let mut smaller = Groups::new(run);
    for part in parts {
        for &member in &part[1..] {
            smaller.join(part[0], member);
        }
    }
    *groups = smaller;
    groups.label(run);
    find_readers(run);
}
