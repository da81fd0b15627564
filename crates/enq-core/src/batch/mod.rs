//! Issuing the commands that a batch has gathered: as graphs where that pays, and otherwise directly.

mod capture;
mod graph;
mod keys;
mod lru;
mod plan;
mod policy;

use std::ops::Range;

use self::capture::{CaptureFailure, CaptureStream, FailureScope};
use self::graph::Graph;
use self::keys::{RunKeys, Segment};
use self::lru::LruCache;
use self::policy::Policy;
use crate::scheduler::{BatchCause, HeldCommand, Mode, Replayer, Scheduler, Stream};
use crate::scope::Scope;
use crate::worker;

/// The most graphs that a stream caches. The least recently launched one is evicted first.
const MAX_GRAPHS: usize = 128;

/// A stream's [`Replayer`], with its cache of graphs.
struct GraphReplayer {
    /// The keys of the current run. The list is kept for its capacity.
    list: RunKeys,
    cache: Cache,
}

struct Cache {
    graphs: LruCache<Graph>,
    policy: Policy,
    /// This field comes last, so that it is dropped after the graphs, which use its states.
    capture: Option<CaptureStream>,
}

pub(crate) fn new_replayer() -> Box<dyn Replayer> {
    let cache = Cache { graphs: LruCache::new(MAX_GRAPHS), policy: Policy::new(), capture: None };
    Box::new(GraphReplayer { list: RunKeys::default(), cache })
}

impl Replayer for GraphReplayer {
    fn issue(&mut self, scheduler: &Scheduler, stream: &mut Stream, run: &mut [HeldCommand]) {
        let Self { list, cache } = self;
        cache.policy.begin_run();
        // The `Hash` and `Eq` of a state's key are an operator's code, which may panic or call enq.
        let described = Scope::Native.run(|| {
            list.describe(run, scheduler.device().driver().frees());
            Ok(())
        });
        if let Err(error) = described {
            cache.issue_directly(scheduler, stream, run, BatchCause::CaptureFailed(error));
        } else if let Err(cause) = cache.replay(scheduler, stream, list.segment(0..run.len()), run)
        {
            let cuts = cache.policy.cuts(list.entries());
            if cuts.is_empty() {
                cache.issue_directly(scheduler, stream, run, cause);
            } else {
                cache.issue_in_pieces(scheduler, stream, list, run, cuts);
            }
        }
    }

    /// The graphs hold the address of the old scheduler's fault record, so they are destroyed.
    fn reset(&mut self) {
        self.cache.policy = Policy::new();
        if !self.cache.graphs.is_empty() {
            let graphs = std::mem::replace(&mut self.cache.graphs, LruCache::new(MAX_GRAPHS));
            worker::destroy(move || drop(graphs));
        }
    }
}

impl Cache {
    fn issue_in_pieces(
        &mut self,
        scheduler: &Scheduler,
        stream: &mut Stream,
        list: &RunKeys,
        run: &mut [HeldCommand],
        cuts: Vec<(usize, BatchCause)>,
    ) {
        let piece =
            |this: &mut Self, stream: &mut Stream, run: &mut [HeldCommand], range: Range<usize>| {
                let commands = &mut run[range.clone()];
                if !commands.is_empty()
                    && let Err(cause) =
                        this.replay(scheduler, stream, list.segment(range), commands)
                {
                    this.issue_directly(scheduler, stream, commands, cause);
                }
            };
        let (mut start, end) = (0, run.len());
        for (cut, cause) in cuts {
            piece(self, stream, run, start..cut);
            scheduler.batches.lock().counts.splits += 1;
            self.issue_directly(scheduler, stream, &mut run[cut..=cut], cause);
            start = cut + 1;
        }
        piece(self, stream, run, start..end);
    }

    /// Issues `commands` as one graph, or says why not and issues nothing.
    fn replay(
        &mut self,
        scheduler: &Scheduler,
        stream: &mut Stream,
        segment: Segment<'_>,
        commands: &[HeldCommand],
    ) -> Result<(), BatchCause> {
        let digest = segment.digest();
        let mut hit = false;
        let compared = Scope::Native.run(|| {
            hit = self.graphs.get(digest).is_some_and(|graph| graph.matches(segment, commands));
            Ok(())
        });
        compared.map_err(BatchCause::CaptureFailed)?;
        if !hit {
            self.policy.allow_capture(
                digest,
                segment.entries(),
                scheduler.batch_options.is_eager,
            )?;
            let graph = Graph::capture(scheduler, stream, &mut self.capture, segment, commands);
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
        match graph.launch(scheduler, stream, commands) {
            Ok(patches) => {
                scheduler.count(Mode::Native, graph.native_commands());
                scheduler.finish_run(commands);
                self.policy.earn_by_replaying(commands.len());
                let mut stats = scheduler.batches.lock();
                stats.counts.hits += u64::from(hit);
                stats.counts.patches += patches;
                stats.counts.replayed_commands += commands.len() as u64;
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
