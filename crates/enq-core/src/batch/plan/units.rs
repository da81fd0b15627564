//! Turns a group of commands into the [`Unit`] that runs it.
//!
//! Members and views are numbered by position alone, so equal groups give equal kernels.

use super::limits::Limits;
use super::ops::{Elements, Op, Output, Run, Use};
use super::program::{Kind, Manner, Target};
use super::steps::Unit;
use crate::fusion::{Argument, Body, FusedKernel, Member, Rewrites, Role, View};

/// A unit, with what it really does to memory.
pub(super) struct Launch {
    pub(super) unit: Unit,
    /// One of the commands whose work-items it has.
    pub(super) leader: u32,
    /// Its accesses, without the stores that are dropped and the values that stay in registers.
    pub(super) touches: Vec<Use>,
    /// The views that every work-item loads, each with its access.
    pub(super) loads: Vec<(u16, Use)>,
    /// An estimate of the instructions of a work-item.
    pub(super) cost: u32,
}

/// A member of a fused kernel.
#[derive(Clone, Copy)]
struct Entry {
    command: u32,
    role: Role,
    /// The command that it runs for: its consumer if it is recomputed, and otherwise itself.
    owner: u32,
}

/// What identifies a view.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ViewKey {
    /// Memory, as the members of one role see it.
    Memory(Elements, Role),
    /// An output that is recomputed for one consumer.
    Recomputed(Output, u32),
}

struct Builder<'a, 'p> {
    run: &'a Run<'p>,
    drops_stores: bool,
    entries: Vec<Entry>,
    members: Vec<Member>,
    views: Vec<View>,
    /// For each view its key, and its first access.
    sources: Vec<(ViewKey, Use)>,
    /// The accesses that are no views.
    touches: Vec<Use>,
    /// The writes of folded tasks and reductions so far, each with its member.
    folded_writes: Vec<(u16, Use)>,
    writes: u64,
}

pub(super) fn build(run: &Run<'_>, target: Target, group: &[u32], counts: &mut Rewrites) -> Launch {
    let is_each_item = |&&member: &&u32| run.op(member).role == Role::EachItem;
    let leader = *group.iter().find(is_each_item).unwrap_or(&group[0]);
    let op = run.op(leader);
    let cost = group.iter().map(|&own| run.op(own).cost()).fold(0, u32::saturating_add);
    let is_rewritten = group.len() > 1 || (target.compiles && gains_alone(run, leader));
    let Some(range) = op.range().filter(|_| is_rewritten) else {
        let (touches, loads) = (op.uses.clone(), Vec::new());
        return Launch { unit: Unit::Command(leader), leader, touches, loads, cost };
    };

    let mut builder = Builder::new(run, target, group);
    (0..builder.entries.len()).for_each(|index| builder.add_member(index));
    builder.count(counts);
    let Builder { entries, members, views, sources, mut touches, .. } = builder;
    let mut loads = Vec::new();
    for ((number, view), (key, first)) in (0..).zip(&views).zip(sources) {
        if matches!(key, ViewKey::Memory(..)) && (first.reads || view.is_stored) {
            touches.push(Use { writes: view.is_stored, ..first });
        }
        let is_own = |member: &Member| {
            member.role == Role::EachItem && member.arguments.contains(&Argument::Own(number))
        };
        if first.reads && members.iter().any(is_own) {
            loads.push((number, first));
        }
    }
    let commands = entries.iter().map(|entry| entry.command).collect();
    let unit = Unit::Fused(FusedKernel { members, views, size: range.size }, commands);
    Launch { unit, leader, touches, loads, cost }
}

/// Whether a command that is alone in its group becomes a fused kernel. A fill or a copy always does,
/// because a graph can be patched with a kernel's arguments.
fn gains_alone(run: &Run<'_>, command: u32) -> bool {
    let op = run.op(command);
    let is_dropped =
        |own: &Use| own.writes && own.elements().is_some() && !own.is_read_outside(op.group);
    !op.recomputes.is_empty()
        || op.facts().is_none()
        || (op.uses.iter().any(is_dropped) && Limits::DEPENDENT.admit(run, &[command]))
}

impl<'a, 'p> Builder<'a, 'p> {
    fn new(run: &'a Run<'p>, target: Target, group: &[u32]) -> Self {
        let mut entries = Vec::new();
        for &owner in group {
            let op = run.op(owner);
            let recomputed = |&command| Entry { command, role: Role::Recomputed, owner };
            entries.extend(op.recomputes.iter().map(recomputed));
            entries.push(Entry { command: owner, role: op.role, owner });
        }
        entries.sort_by_key(|entry| entry.command);
        Self {
            run,
            drops_stores: target.compiles,
            entries,
            members: Vec::new(),
            views: Vec::new(),
            sources: Vec::new(),
            touches: Vec::new(),
            folded_writes: Vec::new(),
            writes: 0,
        }
    }

    fn add_member(&mut self, index: usize) {
        let Entry { command, role, owner } = self.entries[index];
        let (run, op) = (self.run, self.run.op(command));
        let (body, parameters) = match op.kind {
            Kind::Kernel(kernel, _) => (Body::Kernel(kernel.clone()), kernel.parameters.len()),
            Kind::Fill(_) => (Body::Fill, 2),
            _ => (Body::Copy, 2),
        };
        // A recomputed command's reads are listed with its consumer, which knows where they come from.
        let reads = run.op(owner).uses.iter().filter(|own| own.command == command);
        let outputs = op.uses.iter().filter(|own| owner != command && !own.reads);
        let mut uses: Vec<&Use> = reads.chain(outputs).collect();
        uses.sort_by_key(|own| own.parameter);

        let mut arguments = vec![Argument::Passed; parameters];
        for access in &uses {
            let argument = self.argument(access, role, owner);
            if access.manner != Manner::Opaque
                && let Some(slot) = arguments.get_mut(usize::from(access.parameter))
            {
                *slot = argument;
            }
        }
        let is_folded = |own: &&Use| {
            own.manner == Manner::Reduction
                || (own.writes && matches!(role, Role::Prologue | Role::Epilogue))
        };
        let folded = uses.into_iter().filter(is_folded);
        self.folded_writes.extend(folded.map(|own| (index as u16, *own)));

        let range_of = |op: &Op<'_>| op.range().map(|range| range.range);
        let mut earlier = self.entries.iter().map(|entry| range_of(run.op(entry.command)));
        let same_range_as = earlier.position(|range| range == range_of(op)).unwrap_or(index) as u16;
        let axes = op.range().map_or(1, |range| range.axes);
        self.members.push(Member { body, role, axes, same_range_as, arguments });
    }

    fn argument(&mut self, access: &Use, role: Role, owner: u32) -> Argument {
        if let Some(output) = access.produced_by {
            let is_producer = |own: &Entry| (own.command, own.owner) == (output.command, owner);
            let member = self.entries.iter().position(is_producer).unwrap_or(0);
            return match access.manner {
                Manner::Slice => {
                    Argument::Produced { member: member as u16, parameter: output.parameter }
                }
                _ => self.members[member].arguments[usize::from(output.parameter)],
            };
        }
        if let Some(&(member, write)) =
            self.folded_writes.iter().rfind(|(_, write)| write.span.overlaps(access.span))
        {
            // Folded tasks of one role hand own elements on through their views.
            let is_same_role = self.entries[usize::from(member)].role == role;
            if access.manner == Manner::Scalar || (!access.writes && !is_same_role) {
                return Argument::Produced { member, parameter: write.parameter };
            }
        }
        let Some(elements) = access.elements() else {
            self.touches.push(*access);
            let is_scalar = access.manner == Manner::Scalar;
            return if is_scalar { Argument::DeviceScalar } else { Argument::Passed };
        };

        let key = match role {
            Role::Recomputed if access.writes => ViewKey::Recomputed(access.output(), owner),
            Role::Recomputed => ViewKey::Memory(elements, Role::EachItem),
            _ => ViewKey::Memory(elements, role),
        };
        let number = self.sources.iter().rposition(|(own, _)| *own == key).unwrap_or_else(|| {
            let Elements { bytes: element_bytes, is_dense, is_aligned, rows, .. } = elements;
            let (is_stored, loads_early) = (false, false);
            self.views.push(View {
                element_bytes,
                is_dense,
                is_aligned,
                rows,
                is_stored,
                loads_early,
            });
            self.sources.push((key, *access));
            self.views.len() - 1
        });
        if access.writes && role != Role::Recomputed {
            let is_read = access.is_read_outside(self.run.op(owner).group);
            self.views[number].is_stored = is_read || !self.drops_stores;
            self.writes += 1;
        }
        Argument::Own(number as u16)
    }

    fn count(&self, counts: &mut Rewrites) {
        let mut is_first = true;
        for &Entry { command, role, .. } in &self.entries {
            match role {
                Role::EachItem if is_first => is_first = false,
                Role::EachItem => {
                    counts.fused += 1;
                    counts.folded += u64::from(self.drops_stores && self.run.op(command).reduces());
                }
                Role::Recomputed => counts.recomputed += 1,
                Role::Prologue | Role::Epilogue => counts.folded += 1,
            }
        }
        if self.drops_stores {
            let stored = self.views.iter().filter(|view| view.is_stored).count();
            counts.dropped_stores += self.writes - stored as u64;
        }
    }
}
