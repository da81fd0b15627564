//! The early prefix. In a loop of batch, download and wait, the device would idle while each batch
//! gathers. So once a run has often started on an idle device, its first commands are sent as a run of
//! their own. The cut then stays where it is, so that both parts get graphs and plans.

mod cut;

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::lru::LruCache;
use super::plans::Planned;
use crate::args::ArgBits;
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
    /// The lengths of its prefix, and of the whole run for which that was chosen.
    cut: Option<(usize, usize)>,
    /// The plans of its parts that lack a kernel. It runs whole meanwhile, which is quicker than unfused parts.
    compiling: Vec<Arc<Planned>>,
}

struct Current {
    digest: u64,
    /// The numbers of the prefix's commands.
    prefix: RangeInclusive<u64>,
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

    /// How many commands to send early, of a run that starts with `head` on an idle device.
    pub(super) fn length<'a>(
        &mut self,
        head: impl Iterator<Item = &'a HeldCommand> + Clone,
    ) -> Option<usize> {
        let (first, digest) = (head.clone().next()?.seq, digest(head));
        let IdleRun { cut, compiling, .. } = self.runs.get(digest)?;
        compiling.retain(|planned| planned.check_ready().is_err());
        let (length, whole) = cut.filter(|_| compiling.is_empty())?;
        self.current = Some(Current { digest, prefix: first..=first + length as u64 - 1, whole });
        Some(length)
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
        let length = match launched {
            Launched::Planned(planned) => cut::of_plan(&planned.program, &planned.plan),
            _ => cut::of_unplanned(run.len()),
        };
        known.cut = length.map(|length| (length, run.len()));
        known.cut.is_some()
    }

    /// Whether `run` is the current prefix, or what follows it. If the whole has turned out to be much
    /// shorter or longer than it used to be, its cut is forgotten.
    fn is_part_of_a_cut_run(&mut self, run: &[HeldCommand]) -> bool {
        let (Some(current), Some(last)) = (self.current.take(), run.last()) else { return false };
        if last.seq == *current.prefix.end() {
            self.current = Some(current);
            return true;
        }
        let whole = last.seq.saturating_sub(*current.prefix.start()) as usize + 1;
        let follows = run[0].seq == current.prefix.end() + 1;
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
