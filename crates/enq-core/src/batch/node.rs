//! The nodes of a graph: what each step of a plan launches, and how that follows a new run.

use std::ops::Range;

use super::fused_launch::FusedLaunch;
use super::keys::Segment;
use super::plan::Unit;
use super::plans::Found;
use crate::scheduler::{
    CommandNumber, HeldCommand, KernelMemory, KernelOrigin, Launch, LaunchDesc, LaunchFlags, Replay,
};
use crate::{Error, Result};

/// A launch or a call that is to be captured.
pub(super) struct Node {
    /// The index of its command, or of the earliest one if it has several.
    pub(super) command: usize,
    pub(super) work: NodeWork,
    /// What a generated kernel is told. [`Node::link`] and the capture complete them.
    pub(super) flags: LaunchFlags,
    pub(super) memory: KernelMemory,
}

pub(super) enum NodeWork {
    /// A kernel as it was submitted.
    Launch(Submitted),
    Fused(FusedLaunch),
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
}

impl Node {
    fn new(command: usize, work: NodeWork, loads_early: bool) -> Self {
        let number = CommandNumber::Own(0);
        let flags =
            LaunchFlags { number, may_trigger_next: false, loads_early, next_loads_early: false };
        Self { command, work, flags, memory: KernelMemory::default() }
    }

    /// The nodes of `commands`: those of the steps of their plan, or else one for each command.
    pub(super) fn list(
        segment: Segment<'_>,
        commands: &[HeldCommand],
        found: Option<Found<'_>>,
    ) -> Result<Vec<Self>> {
        let as_submitted = |command: usize, loads_early| {
            let work = match commands.get(command)?.work.replay() {
                Replay::Nothing => return None,
                Replay::Kernel(_) => NodeWork::Launch(Submitted::new(segment, command)),
                Replay::Call(_) | Replay::Never => NodeWork::Call(Submitted::new(segment, command)),
            };
            Some(Self::new(command, work, loads_early))
        };
        let Some(Found { structure, planned }) = found else {
            return Ok((0..commands.len())
                .filter_map(|index| as_submitted(index, false))
                .collect());
        };
        let (mut nodes, mut kernels) = (Vec::new(), planned.kernels.iter());
        for step in &planned.plan.steps {
            for unit in &step.units {
                nodes.extend(match unit {
                    Unit::Command(index) => as_submitted(*index as usize, step.loads_early),
                    Unit::Fused(_, members) => {
                        let missing = || Error::panicked("a fused step has no kernel");
                        let kernel = kernels.next().ok_or_else(missing)?;
                        let launch =
                            FusedLaunch::new(kernel, members, structure, segment, commands)?;
                        Some(Self::new(launch.earliest(), NodeWork::Fused(launch), false))
                    }
                });
            }
        }
        Ok(nodes)
    }

    /// Tells `chain`, whose nodes run one after another, about each other: which may start the next
    /// early, and how each finds the number of its command.
    pub(super) fn link(chain: &mut [Self], commands: &[HeldCommand]) {
        let mut first = None;
        for index in 0..chain.len() {
            let next = chain.get(index + 1).filter(|next| next.is_dependent_launch(commands));
            let next_loads_early = next.map(|next| next.flags.loads_early);
            let node = &mut chain[index];
            node.flags.may_trigger_next =
                next_loads_early.is_some() && node.is_dependent_launch(commands);
            node.flags.next_loads_early = next_loads_early == Some(true);
            if node.can_report(commands) {
                let seq = commands[node.command].seq;
                node.flags.number = match first {
                    None => CommandNumber::First(*first.insert(seq)),
                    Some(first) => CommandNumber::AfterFirst(seq.wrapping_sub(first)),
                };
            }
        }
    }

    /// What it launches for `commands`, unless it is a call.
    pub(super) fn launch<'a>(&'a self, commands: &'a [HeldCommand]) -> Option<&'a dyn Launch> {
        match (&self.work, commands[self.command].work.replay()) {
            (NodeWork::Fused(launch), _) => Some(launch),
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
            NodeWork::Launch(own) if !own.is_current(words) => {
                own.words.copy_from_slice(&words[own.place.clone()]);
                true
            }
            _ => false,
        }
    }
}
