//! Issuing the commands that a batch has gathered: as graphs where that pays, and otherwise directly.
//!
//! A run is launched in the first of these ways that is possible: as the graph of its plan; as the
//! graph of its commands; in pieces, between the commands whose keys keep changing; one by one.

mod branches;
mod capture;
mod describe;
mod fused_launch;
mod graph;
mod host;
mod keys;
mod merged_launch;
mod node;
mod plan;
mod plans;
mod policy;
mod prefix;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use self::capture::{CaptureFailure, CaptureStream, FailureScope};
use self::graph::Graph;
use self::host::HostReplayer;
use self::keys::{RunKeys, Segment};
use self::plans::{Found, Planned, Plans};
use self::policy::Policy;
use self::prefix::{Launched, Prefixes};
use crate::args::ArgBits;
use crate::lru::LruCache;
use crate::scheduler::{BatchCause, HeldCommand, Mode, Replayer, Run, Scheduler, Stream};
use crate::scope::Scope;
use crate::{Device, worker};

/// The most graphs that a stream caches. The least recently launched one is evicted first.
const MAX_GRAPHS: usize = 128;

/// A stream's [`Replayer`], with its caches.
struct GraphReplayer {
    /// The keys of the current run. The list is kept for its capacity.
    list: RunKeys,
    plans: Plans,
    prefixes: Prefixes,
    cache: Cache,
}

struct Cache {
    graphs: LruCache<Graph>,
    policy: Policy,
    /// This field comes last, so that it is dropped after the graphs, which use its states.
    capture: Option<CaptureStream>,
}

/// One run that is being issued.
struct Issuer<'a> {
    scheduler: &'a Scheduler,
    stream: &'a mut Stream,
    plans: &'a mut Plans,
    cache: &'a mut Cache,
    run: Segment<'a>,
    commands: &'a mut [HeldCommand],
    /// Whether the run is a part of one that has often repeated.
    plans_at_once: bool,
    /// The plan of the commands that were last replayed.
    planned: Option<Arc<Planned>>,
}

/// The index of a command at which a run is split, with the reason.
type Cut = (usize, BatchCause);

pub(crate) fn new_replayer(device: &Device) -> Box<dyn Replayer> {
    if !device.info().graphs {
        return Box::new(HostReplayer::new());
    }
    let cache = Cache { graphs: LruCache::new(MAX_GRAPHS), policy: Policy::new(), capture: None };
    Box::new(GraphReplayer {
        list: RunKeys::default(),
        plans: Plans::new(),
        prefixes: Prefixes::new(),
        cache,
    })
}

impl Replayer for GraphReplayer {
    fn issue(&mut self, scheduler: &Scheduler, stream: &mut Stream, run: &mut Run) {
        let (Self { list, plans, prefixes, cache }, device) = (self, scheduler.device());
        cache.policy.begin_run();
        let fuses = scheduler.batch_options.fuses && device.kernels().fuser.get().is_some();
        // The `Hash` and `Eq` of a state's key are an operator's code, which may panic or call enq.
        let described = Scope::Native.run(|| {
            list.describe(run, device.driver().frees(), fuses);
            Ok(())
        });
        let Run { commands, borrows, drops, .. } = run;
        if let Err(error) = described {
            let cause = BatchCause::CaptureFailed(error);
            return cache.issue_directly(scheduler, stream, commands, cause);
        }
        let first = commands.first().map_or(0, |first| first.seq);
        let (run, was_idle) =
            (list.segment(first, borrows, drops), scheduler.is_known_idle_before(first));
        let plans_at_once = prefixes.is_cutting();
        let mut issuer =
            Issuer { scheduler, stream, plans, cache, run, commands, plans_at_once, planned: None };
        let (is_one_graph, planned) = (issuer.issue(), issuer.planned.take());
        if scheduler.batch_options.is_eager {
            // Such a queue cannot afford the captures that a later change of its runs would bring.
            return;
        }
        let launched = match planned {
            Some(planned) if planned.check_ready().is_err() => Launched::Compiling(planned),
            Some(planned) if is_one_graph => Launched::Planned(planned),
            None if is_one_graph && !scheduler.batch_options.fuses => Launched::Unplanned,
            _ => Launched::Unsettled,
        };
        if prefixes.observe(commands, was_idle, launched) {
            scheduler.expect_prefixes();
        }
        scheduler.batches.lock().repeats.note_run(cache.policy.is_run_new());
    }

    fn early_parts(&mut self, head: &VecDeque<HeldCommand>) -> Option<Vec<usize>> {
        self.prefixes.early_parts(head.iter())
    }

    /// The graphs hold the address of the old scheduler's fault record, so they are destroyed.
    fn reset(&mut self) {
        (self.cache.policy, self.plans) = (Policy::new(), Plans::new());
        self.prefixes = Prefixes::new();
        if !self.cache.graphs.is_empty() {
            let graphs = std::mem::replace(&mut self.cache.graphs, LruCache::new(MAX_GRAPHS));
            worker::destroy(move || drop(graphs));
        }
    }
}

impl Issuer<'_> {
    /// Returns whether the whole run was launched as one graph.
    fn issue(&mut self) -> bool {
        let all = 0..self.commands.len();
        let Err(cause) = self.replay(all.clone(), true) else { return true };
        // A plan patches its dense transfers, so those split only the pieces that have no plan yet.
        let (transfers, calls): (Vec<Cut>, Vec<Cut>) = self
            .cache
            .policy
            .cuts(self.run.entries())
            .into_iter()
            .partition(|(index, _)| self.run.entries()[*index].class.is_dense_transfer());
        if calls.is_empty() {
            self.issue_unplanned(all, &transfers, cause);
            return false;
        }
        self.split(all, &calls, |this, piece| {
            if let Err(cause) = this.replay(piece.clone(), true) {
                this.issue_unplanned(piece, &transfers, cause);
            }
        });
        false
    }

    /// Issues commands that could not be one graph because of `cause`, in pieces between those of
    /// `transfers` that are among them.
    fn issue_unplanned(&mut self, range: Range<usize>, transfers: &[Cut], cause: BatchCause) {
        let [start, end] =
            [range.start, range.end].map(|end| transfers.partition_point(|cut| cut.0 < end));
        if start == end {
            return self.issue_directly(range, cause);
        }
        self.split(range, &transfers[start..end], |this, piece| {
            if let Err(cause) = this.replay(piece.clone(), false) {
                this.issue_directly(piece, cause);
            }
        });
    }

    /// Issues the commands at `cuts` directly, and the rest of `range` with `issue_piece`.
    fn split(
        &mut self,
        range: Range<usize>,
        cuts: &[Cut],
        issue_piece: impl Fn(&mut Self, Range<usize>),
    ) {
        let mut start = range.start;
        for (cut, cause) in cuts {
            if start < *cut {
                issue_piece(self, start..*cut);
            }
            start = cut + 1;
            self.scheduler.batches.lock().counts.splits += 1;
            self.issue_directly(*cut..start, cause.clone());
        }
        if start < range.end {
            issue_piece(self, start..range.end);
        }
    }

    /// Issues the commands in `range` as one graph, or says why not and issues nothing.
    fn replay(&mut self, range: Range<usize>, may_plan: bool) -> Result<(), BatchCause> {
        let Self { scheduler, stream, plans, cache, .. } = self;
        let (segment, commands) = (self.run.part(range.clone()), &self.commands[range]);
        if may_plan && scheduler.batch_options.fuses {
            let digest = segment.planned_digest();
            let found =
                plans.find(scheduler, &mut cache.policy, (digest, segment), self.plans_at_once);
            self.planned = found.map(|found| found.planned.clone());
            found
                .inspect(|own| scheduler.batches.lock().plans.note(&own.planned.outline, commands));
            if let Some(found) = found.filter(|found| found.planned.changes_anything()) {
                let digest = ArgBits::digest([digest, found.planned.digest]);
                let replayed = found.planned.check_ready().and_then(|()| {
                    cache.replay(scheduler, stream, (digest, segment), commands, Some(found))
                });
                let Err(cause) = replayed else { return Ok(()) };
                scheduler.batches.lock().note(&commands[0].label, cause);
            }
        }
        cache.replay(scheduler, stream, (segment.digest(), segment), commands, None)
    }

    fn issue_directly(&mut self, range: Range<usize>, cause: BatchCause) {
        self.cache.issue_directly(self.scheduler, self.stream, &mut self.commands[range], cause);
    }
}

impl Cache {
    /// Issues `commands` as the graph of the plan that was `found`, or else as they were submitted.
    /// If it cannot, it says why and issues nothing. `digest` stands for that graph.
    fn replay(
        &mut self,
        scheduler: &Scheduler,
        stream: &mut Stream,
        (digest, segment): (u64, Segment<'_>),
        commands: &[HeldCommand],
        found: Option<Found<'_>>,
    ) -> Result<(), BatchCause> {
        let planned = found.map(|found| found.planned);
        let mut hit = false;
        let compared = Scope::Native.run(|| {
            hit = self
                .graphs
                .get(digest)
                .is_some_and(|graph| graph.matches(segment, commands, planned));
            Ok(())
        });
        compared.map_err(BatchCause::CaptureFailed)?;
        if !hit {
            self.policy.allow_capture(
                digest,
                segment.entries(),
                scheduler.batch_options.is_eager,
                planned.is_some(),
            )?;
            let graph =
                Graph::capture(scheduler, stream, &mut self.capture, segment, commands, found);
            let graph = graph.map_err(|CaptureFailure { scope, error }| match scope {
                FailureScope::Command(part) => self.policy.exclude(part, error),
                FailureScope::Segment => self.policy.exclude(digest, error),
                FailureScope::Transient => {
                    self.policy.refund(segment.entries());
                    BatchCause::CaptureFailed(error)
                }
            })?;
            scheduler.batches.lock().counts.captures += 1;
            self.graphs
                .insert(digest, graph)
                .into_iter()
                .for_each(|oldest| oldest.retire(scheduler));
        }

        let graph = self.graphs.get(digest).ok_or(BatchCause::NotRepeated)?;
        match graph.launch(scheduler, stream, segment, commands) {
            Ok(patches) => {
                scheduler.count(Mode::Native, graph.native_commands());
                scheduler.finish_run(commands);
                self.policy.earn_by_replaying(commands.len());
                let mut stats = scheduler.batches.lock();
                stats.counts.hits += u64::from(hit);
                stats.counts.patches += patches;
                stats.counts.replayed_commands += commands.len() as u64;
                if let Some(planned) = planned {
                    stats.counts.rewrites += planned.plan.rewrites;
                }
                Ok(())
            }
            Err(error) => {
                self.graphs.remove(digest).into_iter().for_each(|graph| graph.retire(scheduler));
                Err(self.policy.exclude(digest, error))
            }
        }
    }

    fn issue_directly(
        &mut self,
        scheduler: &Scheduler,
        stream: &mut Stream,
        commands: &mut [HeldCommand],
        cause: BatchCause,
    ) {
        self.policy.earn_by_issuing(commands.len());
        if let Some(first) = commands.first() {
            let mut stats = scheduler.batches.lock();
            stats.counts.direct_commands += commands.len() as u64;
            stats.note(&first.label, cause);
        }
        commands.iter_mut().for_each(|held| scheduler.issue(held, stream));
    }
}
