//! The partition of a run's commands into groups, each of which becomes one kernel or call.

use std::collections::HashSet;

use super::dag::{Dag, DagBuilder};
use super::ops::{Run, Use};
use super::program::Manner;

/// The groups are the nodes of an acyclic graph. Each has the number of one of its commands.
pub(super) struct Groups {
    pub(super) dag: Dag,
    groups: Vec<Group>,
    /// Pairs that were found to race. They always will, and comparing large groups takes long.
    racing: HashSet<(u32, u32)>,
}

#[derive(Default)]
struct Group {
    /// Its commands, in order.
    members: Vec<u32>,
    /// Its distinct accesses. Those of recomputed commands count as slices, since they go anywhere.
    touches: Vec<Use>,
}

impl Groups {
    /// Each live command alone.
    pub(super) fn new(run: &Run<'_>) -> Self {
        let mut dag = DagBuilder::new(run.cells);
        let mut groups = Vec::with_capacity(run.ops.len());
        for (command, op) in (0..).zip(&run.ops) {
            let group = match op.is_dead {
                true => Group::default(),
                false => Group { members: vec![command], touches: touches(run, command).collect() },
            };
            dag.add(op.is_barrier(), group.touches.iter());
            groups.push(group);
        }
        Self { dag: dag.finish(), groups, racing: HashSet::new() }
    }

    pub(super) fn of(&self, command: u32) -> u32 {
        self.dag.find(command)
    }

    pub(super) fn members(&self, group: u32) -> &[u32] {
        &self.groups[group as usize].members
    }

    /// The members of each group, in an order in which the groups can run.
    pub(super) fn in_order(&self) -> impl Iterator<Item = &[u32]> {
        self.dag.order().map(|group| self.members(group)).filter(|members| !members.is_empty())
    }

    /// The members that the two would have together.
    pub(super) fn union(&self, a: u32, b: u32) -> Vec<u32> {
        let mut members = [self.members(a), self.members(b)].concat();
        members.sort();
        members
    }

    /// An access of each group, such that the two would race in one kernel.
    pub(super) fn find_race(&self, a: u32, b: u32) -> Option<(&Use, &Use)> {
        let others = &self.groups[b as usize].touches;
        self.groups[a as usize].touches.iter().find_map(|access| {
            others.iter().find(|other| access.races_with(other)).map(|other| (access, other))
        })
    }

    /// Fuses two groups if they have the same work-items, would not race, and nothing must run between.
    pub(super) fn fuse(&mut self, run: &Run<'_>, a: u32, b: u32) -> bool {
        let count = |group| run.op(group).range().map(|range| range.count);
        let pair = (a.min(b), a.max(b));
        if a == b || count(a).is_none() || count(a) != count(b) || self.racing.contains(&pair) {
            return false;
        }
        if self.dag.is_anything_between(a, b) {
            return false;
        }
        if self.find_race(a, b).is_some() {
            self.racing.insert(pair);
            return false;
        }
        // The larger group keeps its number, so a command's group is found in few steps.
        match self.members(a).len() >= self.members(b).len() {
            true => self.join(a, b),
            false => self.join(b, a),
        }
    }

    /// Makes `part` a part of `whole`, unless something must run between the two.
    pub(super) fn join(&mut self, whole: u32, part: u32) -> bool {
        if !self.dag.join(whole, part) {
            return false;
        }
        let part = std::mem::take(&mut self.groups[part as usize]);
        let Group { members, touches } = &mut self.groups[whole as usize];
        for member in part.members {
            members.insert(members.partition_point(|&other| other < member), member);
        }
        for access in part.touches {
            let is_same = |own: &&mut Use| own.span == access.span && own.manner == access.manner;
            match touches.iter_mut().rev().find(is_same) {
                Some(own) => own.writes |= access.writes,
                None => touches.push(access),
            }
        }
        true
    }

    /// Tells each command its group.
    pub(super) fn label(&self, run: &mut Run<'_>) {
        (0..).zip(&mut run.ops).for_each(|(command, op)| op.group = self.of(command));
    }
}

/// A command's accesses to memory, as its own work-items make them.
pub(super) fn touches(run: &Run<'_>, command: u32) -> impl Iterator<Item = Use> + Clone {
    run.op(command).touches().map(move |&access| match access.manner {
        Manner::Own { .. } if access.command != command => Use { manner: Manner::Slice, ..access },
        _ => access,
    })
}
