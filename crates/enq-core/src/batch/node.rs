//! The nodes of a graph: what each step of a plan launches, and how that follows a new run.

use std::ops::Range;
use std::sync::Arc;

use super::branches::predecessors;
use super::describe::Structure;
use super::fused_launch::FusedLaunch;
use super::keys::Segment;
use super::merged_launch::{MergedLaunch, MergedUnit};
use super::plan::Unit;
use super::plans::Found;
use crate::device::Compilation;
use crate::fusion::KernelFacts;
use crate::scheduler::{
    BRANCHES, CommandNumber, HeldCommand, KernelMemory, KernelOrigin, Launch, LaunchDesc,
    LaunchFlags, Replay,
};
use crate::{Error, Result};

/// A launch or a call that is to be captured.
pub(super) struct Node {
    /// The index of its command, or of the earliest one if it has several.
    pub(super) command: usize,
    pub(super) work: NodeWork,
    pub(super) branch: u8,
    /// The earlier nodes that it follows directly. [`Node::link`] adds that of its own branch.
    pub(super) after: Vec<usize>,
    /// What a generated kernel is told. [`Node::link`] and the capture complete them.
    pub(super) flags: LaunchFlags,
    pub(super) memory: KernelMemory,
}

pub(super) enum NodeWork {
    /// A kernel as it was submitted.
    Launch(Submitted),
    Fused(FusedLaunch),
    Merged(MergedLaunch),
    /// A call. If it is a dense transfer, the graph is valid only while its words stay the same.
    Call(Submitted),
}

/// The grid and the parameters that a command had when it was last captured or patched.
pub(super) struct Submitted {
    /// Where a segment's words have them.
    place: Range<usize>,
    words: Vec<u64>,
}

impl Submitted {
    fn new(segment: Segment<'_>, index: usize) -> Self {
        let place = segment.launch_words(index);
        Self { words: segment.words()[place.clone()].into(), place }
    }

    /// Whether it is as in a segment's `words`.
    pub(super) fn is_current(&self, words: &[u64]) -> bool {
        self.words == words[self.place.clone()]
    }

    pub(super) fn words(&self) -> &[u64] {
        &self.words
    }

    /// Becomes as in a segment's `words`. Returns whether it has changed.
    #[inline]
    pub(super) fn update(&mut self, words: &[u64]) -> bool {
        let has_changed = !self.is_current(words);
        if has_changed {
            self.words.copy_from_slice(&words[self.place.clone()]);
        }
        has_changed
    }
}

impl Node {
    fn new(command: usize, work: NodeWork) -> Self {
        let (flags, memory) =
            (LaunchFlags::numbered(CommandNumber::Own(0)), KernelMemory::default());
        Self { command, work, branch: 0, after: Vec::new(), flags, memory }
    }

    /// The nodes of `commands`: those of the steps of their plan, or else one for each command.
    pub(super) fn list(
        segment: Segment<'_>,
        commands: &[HeldCommand],
        found: Option<Found<'_>>,
    ) -> Result<Vec<Self>> {
        let as_submitted = |command: usize| {
            let work = match commands.get(command)?.work.replay() {
                Replay::Nothing => return None,
                Replay::Kernel(_) => NodeWork::Launch(Submitted::new(segment, command)),
                Replay::Call(_) | Replay::Never => NodeWork::Call(Submitted::new(segment, command)),
            };
            Some(Self::new(command, work))
        };
        let Some(Found { structure, planned }) = found else {
            return Ok((0..commands.len()).filter_map(as_submitted).collect());
        };
        let misfit = || Error::panicked("a plan does not fit its commands");
        let (mut nodes, mut kernels) = (Vec::new(), planned.kernels.iter());
        let mut last_nodes = Vec::new();
        for step in &planned.plan.steps {
            let first = nodes.len();
            match &step.units[..] {
                [Unit::Command(index)] => nodes.extend(as_submitted(*index as usize)),
                [Unit::Fused(_, members)] => {
                    let kernel = kernels.next().ok_or_else(misfit)?;
                    let launch = FusedLaunch::new(kernel, members, structure, segment, commands)?;
                    nodes.push(Self::new(launch.earliest(), NodeWork::Fused(launch)));
                }
                units => {
                    let kernel = kernels.next().ok_or_else(misfit)?;
                    let launches = merge(kernel, units, structure, segment, commands)?.into_iter();
                    nodes.extend(
                        launches.map(|own| Self::new(own.earliest(), NodeWork::Merged(own))),
                    );
                }
            }
            let after = step.after.iter().map(|&step| last_nodes.get(step as usize).copied());
            let head = nodes.get_mut(first).filter(|_| usize::from(step.branch) < BRANCHES);
            head.ok_or_else(misfit)?.after = after.collect::<Option<_>>().ok_or_else(misfit)?;
            for node in &mut nodes[first..] {
                node.branch = step.branch;
                node.flags.loads_early =
                    step.loads_early && !matches!(node.work, NodeWork::Fused(_));
            }
            last_nodes.push(nodes.len() - 1);
        }
        Ok(nodes)
    }

    /// Tells `nodes` about each other: which ones each follows, which may start the next early, and how
    /// each finds the number of its command.
    pub(super) fn link(nodes: &mut [Self], commands: &[HeldCommand]) {
        let all = predecessors(nodes.iter().map(|node| (node.branch, &node.after[..])));
        let mut successors = vec![Vec::new(); nodes.len()];
        for (index, after) in all.into_iter().enumerate() {
            after.iter().for_each(|&earlier| successors[earlier].push(index));
            // Vendors describe a dependent launch only for one kernel behind another on a stream.
            let branch = nodes[index].branch;
            nodes[index].flags.waits_fully = after.iter().any(|&own| nodes[own].branch != branch);
            nodes[index].after = after;
        }
        let mut firsts = [None; BRANCHES];
        for (index, successors) in successors.into_iter().enumerate() {
            // A trigger reaches every successor, and one on another branch could be a vendor's kernel.
            let next = <[usize; 1]>::try_from(successors).ok().map(|[next]| &nodes[next]);
            let next =
                next.filter(|next| next.is_dependent_launch(commands) && !next.flags.waits_fully);
            let next_loads_early = next.map(|next| next.flags.loads_early);
            let node = &mut nodes[index];
            node.flags.may_trigger_next =
                next_loads_early.is_some() && node.is_dependent_launch(commands);
            node.flags.next_loads_early = next_loads_early == Some(true);
            if node.can_report(commands) {
                let seq = commands[node.command].seq;
                node.flags.number = match &mut firsts[usize::from(node.branch)] {
                    Some(first) => CommandNumber::AfterFirst(seq.wrapping_sub(*first)),
                    none => CommandNumber::First(*none.insert(seq)),
                };
            }
        }
    }

    /// What it launches for `commands`, unless it is a call.
    pub(super) fn launch<'a>(&'a self, commands: &'a [HeldCommand]) -> Option<&'a dyn Launch> {
        match (&self.work, commands[self.command].work.replay()) {
            (NodeWork::Fused(launch), _) => Some(launch),
            (NodeWork::Merged(launch), _) => Some(launch),
            (NodeWork::Launch(_), Replay::Kernel(launch)) => Some(launch),
            _ => None,
        }
    }

    /// Whether it is a generated kernel that waits by itself for the one ahead, and may start early.
    fn is_dependent_launch(&self, commands: &[HeldCommand]) -> bool {
        matches!(
            self.launch(commands).map(Launch::config),
            Some(LaunchDesc { origin: KernelOrigin::Generated(_), resident: false, .. })
        )
    }

    /// Whether its kernel needs the number of its command.
    fn can_report(&self, commands: &[HeldCommand]) -> bool {
        let origin = self.launch(commands).map(|launch| launch.config().origin);
        matches!(origin, Some(KernelOrigin::Generated(Some(_))))
    }

    /// Takes its grid and its parameters from a segment's `words`. Returns whether they have changed.
    #[inline]
    pub(super) fn update(&mut self, words: &[u64]) -> bool {
        match &mut self.work {
            NodeWork::Fused(launch) => launch.update(words),
            NodeWork::Merged(launch) => launch.update(words),
            NodeWork::Launch(own) => own.update(words),
            NodeWork::Call(_) => false,
        }
    }
}

/// The launches of the merged `kernel` that do the work of `units`.
fn merge(
    kernel: &Arc<Compilation>,
    units: &[Unit],
    structure: &Structure,
    segment: Segment<'_>,
    commands: &[HeldCommand],
) -> Result<Vec<MergedLaunch>> {
    let mut origin = KernelOrigin::Generated(None);
    let prepare = |unit: &Unit| match unit {
        Unit::Command(index) => {
            let index = *index as usize;
            let facts = structure.signature(index).and_then(|own| own.kernel.as_deref());
            if let Replay::Kernel(launch) = commands[index].work.replay()
                && facts.is_none_or(KernelFacts::needs_command_number)
            {
                origin = launch.config().origin;
            }
            Ok((index, MergedUnit::Launch(Submitted::new(segment, index))))
        }
        Unit::Fused(_, members) => {
            let launch = FusedLaunch::new(kernel, members, structure, segment, commands)?;
            origin = launch.config().origin;
            Ok((launch.earliest(), MergedUnit::Fused(launch)))
        }
    };
    let units = units.iter().map(prepare).collect::<Result<_>>()?;
    MergedLaunch::list(kernel, origin, units)
}
