//! The early prefix. In a loop of batch, download and wait, the device would idle while each batch
//! gathers. So once a run has often started on an idle device, its first commands are sent ahead, as one or
//! more runs of their own. The cuts then stay where they are, so that all parts get graphs and plans.

mod cut;

use std::sync::Arc;

use super::plans::Planned;
use crate::args::ArgBits;
use crate::lru::LruCache;
use crate::scheduler::{HeldCommand, MAX_RUN_LENGTH, MIN_PREFIX_LENGTH, Replay};

/// A run is cut when it has started on an idle device this many times in a row.
const IDLE_STARTS_TO_CUT: u32 = 4;
/// No cut repays a second graph in a shorter run.
const MIN_RUN_LENGTH: usize = 24;
/// The most runs that are remembered.
const MAX_RUNS: usize = 16;

pub(super) struct Prefixes {
    /// The runs that have started on an idle device, by the digest of their first commands.
    runs: LruCache<IdleRun>,
    /// The run that is being cut now.
    current: Option<Current>,
    /// Whether the last run was cut off only because of its length.
    was_too_long: bool,
}

#[derive(Default)]
struct IdleRun {
    idle_starts: u32,
    /// The lengths of the parts of its prefix, and that of the whole run for which they were chosen.
    cut: Option<(Vec<usize>, usize)>,
    /// The plans of its parts that lack a kernel. It runs whole meanwhile, which is quicker than unfused parts.
    compiling: Vec<Arc<Planned>>,
}

struct Current {
    digest: u64,
    /// The numbers of its first command, and of the last one of each part of its prefix.
    first: u64,
    ends: Vec<u64>,
    /// The number of commands of the whole run, when its cuts were chosen.
    whole: usize,
}

/// How a run was launched.
pub(super) enum Launched {
    /// Not as one graph, or not yet under a plan.
    Unsettled,
    /// As a graph of its commands, on a queue that makes no plans.
    Unplanned,
    /// Without its plan, whose kernels are not ready or have failed to compile.
    Compiling(Arc<Planned>),
    Planned(Arc<Planned>),
}

impl Prefixes {
    pub(super) fn new() -> Self {
        Self { runs: LruCache::new(MAX_RUNS), current: None, was_too_long: false }
    }

    /// The lengths of the parts to send early, of a run that starts with `head` on an idle device.
    pub(super) fn early_parts<'a>(
        &mut self,
        head: impl Iterator<Item = &'a HeldCommand> + Clone,
    ) -> Option<Vec<usize>> {
        let (first, digest) = (head.clone().next()?.seq, digest(head));
        let IdleRun { cut, compiling, .. } = self.runs.get(digest)?;
        compiling.retain(|planned| planned.check_ready().is_err());
        let (parts, whole) = cut.clone().filter(|_| compiling.is_empty())?;
        let ends = parts.iter().scan(first - 1, |end, &length| {
            *end += length as u64;
            Some(*end)
        });
        self.current = Some(Current { digest, first, ends: ends.collect(), whole });
        Some(parts)
    }

    /// Whether the next run to be issued is a prefix, or what follows one.
    pub(super) fn is_cutting(&self) -> bool {
        self.current.is_some()
    }

    /// Learns from a run that has been issued. Returns whether it will be cut from now on.
    pub(super) fn observe(
        &mut self,
        run: &[HeldCommand],
        was_idle: bool,
        launched: Launched,
    ) -> bool {
        if let (Some(current), Launched::Compiling(planned)) = (&self.current, &launched)
            && let Some(known) = self.runs.get(current.digest)
        {
            known.compiling.push(planned.clone());
        }
        let is_full = run.len() as u64 >= MAX_RUN_LENGTH;
        let continues = std::mem::replace(&mut self.was_too_long, is_full);
        if self.is_part_of_a_cut_run(run) || continues || run.len() < MIN_RUN_LENGTH {
            return false;
        }
        let digest = digest(run.iter());
        if !was_idle {
            self.runs.remove(digest);
            return false;
        }
        if self.runs.get(digest).is_none() {
            self.runs.insert(digest, IdleRun::default());
        }
        let Some(known) = self.runs.get(digest) else { return false };
        if matches!(launched, Launched::Unsettled | Launched::Compiling(_)) {
            return false;
        }
        known.idle_starts = known.idle_starts.wrapping_add(1);
        // A run that gains nothing is looked at again ever more rarely, in case its plan has changed.
        if known.idle_starts < IDLE_STARTS_TO_CUT || !known.idle_starts.is_power_of_two() {
            return false;
        }
        let parts = match launched {
            Launched::Planned(planned) => cut::of_plan(&planned.program, &planned.plan),
            _ => cut::of_unplanned(run.len()),
        };
        known.cut = (!parts.is_empty()).then_some((parts, run.len()));
        known.cut.is_some()
    }

    /// Whether `run` is a part of the current prefix, or what follows it. If the whole has turned out to be much
    /// shorter or longer than it used to be, its cut is forgotten.
    fn is_part_of_a_cut_run(&mut self, run: &[HeldCommand]) -> bool {
        let (Some(current), Some(last)) = (self.current.take(), run.last()) else { return false };
        if current.ends.contains(&last.seq) {
            self.current = Some(current);
            return true;
        }
        let whole = last.seq.saturating_sub(current.first) as usize + 1;
        let follows = current.ends.last() == Some(&(run[0].seq - 1));
        if !follows || !(current.whole * 3 / 4..=current.whole * 2).contains(&whole) {
            self.runs.remove(current.digest);
        }
        follows
    }
}

/// Stands for the first commands of a run: their functions, and roughly their sizes.
fn digest<'a>(run: impl Iterator<Item = &'a HeldCommand>) -> u64 {
    ArgBits::digest(run.take(MIN_PREFIX_LENGTH).flat_map(|held| match held.work.replay() {
        Replay::Kernel(launch) => {
            let config = launch.config();
            let size = config.dims.groups.map(|groups| u64::from(groups.max(1).ilog2()));
            [config.function.0.addr() as u64, size.iter().sum::<u64>() / 3]
        }
        Replay::Call(call) => [call.function() as u64, 0],
        _ => [0, 0],
    }))
}
