//! Issuing the commands that a batch has gathered: as graphs where that pays, and otherwise directly.

mod capture;
mod graph;
mod list;
mod policy;
mod recent;
mod report;

use std::ops::Range;

pub(crate) use report::Ledger;
pub use report::{BatchCause, BatchNote, BatchReport};

use self::capture::{Culprit, Refusal, Studio};
use self::graph::Graph;
use self::list::{List, Segment};
use self::policy::Policy;
use self::recent::Recent;
use crate::command::Mode;
use crate::queue::{Held, Lane, Stream};
use crate::scope::Scope;
use crate::worker;

/// The most graphs that a lane keeps. The one that was launched longest ago makes room.
const GRAPHS: usize = 128;

/// What a stream knows of the batches that ran on it.
pub(crate) struct Replayer {
    /// The commands to issue. It and their description are kept for their capacity.
    pub(crate) run: Vec<Held>,
    list: List,
    cache: Cache,
}

struct Cache {
    graphs: Recent<Graph>,
    policy: Policy,
    /// Dropped after the graphs, which use its states.
    studio: Option<Studio>,
}

impl Replayer {
    pub(crate) fn new() -> Box<Self> {
        let cache = Cache { graphs: Recent::new(GRAPHS), policy: Policy::new(), studio: None };
        Box::new(Self { run: Vec::new(), list: List::default(), cache })
    }

    /// Issues the run. Its commands are consecutive, and the stream can wait for all their inputs.
    pub(crate) fn issue(&mut self, lane: &Lane, stream: &mut Stream) {
        let Self { run, list, cache } = self;
        cache.policy.begin_run();
        // Hashing and comparing the key of a state is its author's code.
        let described = Scope::Native.run(|| {
            list.describe(run, lane.device().driver().frees());
            Ok(())
        });
        if let Err(error) = described {
            cache.issue_directly(lane, stream, run, BatchCause::CaptureFailed(error));
        } else if let Err(cause) = cache.replay(lane, stream, list.segment(0..run.len()), run) {
            let cuts = cache.policy.cuts(list.entries());
            if cuts.is_empty() {
                cache.issue_directly(lane, stream, run, cause);
            } else {
                cache.issue_in_pieces(lane, stream, list, run, cuts);
            }
        }
        run.clear();
    }

    /// The lane has finished. Its graphs name its fault record, so the next lane cannot have them.
    pub(crate) fn leave_lane(&mut self) {
        self.cache.policy = Policy::new();
        if !self.cache.graphs.is_empty() {
            let graphs = std::mem::replace(&mut self.cache.graphs, Recent::new(GRAPHS));
            worker::destroy(move || drop(graphs));
        }
    }
}

impl Cache {
    fn issue_in_pieces(
        &mut self,
        lane: &Lane,
        stream: &mut Stream,
        list: &List,
        run: &mut [Held],
        cuts: Vec<(usize, BatchCause)>,
    ) {
        let piece =
            |this: &mut Self, stream: &mut Stream, run: &mut [Held], range: Range<usize>| {
                let commands = &mut run[range.clone()];
                if !commands.is_empty()
                    && let Err(cause) = this.replay(lane, stream, list.segment(range), commands)
                {
                    this.issue_directly(lane, stream, commands, cause);
                }
            };
        let (mut start, end) = (0, run.len());
        for (cut, cause) in cuts {
            piece(self, stream, run, start..cut);
            lane.batches.lock().splits += 1;
            self.issue_directly(lane, stream, &mut run[cut..=cut], cause);
            start = cut + 1;
        }
        piece(self, stream, run, start..end);
    }

    /// Issues `commands` as one graph, or says why not and issues nothing.
    fn replay(
        &mut self,
        lane: &Lane,
        stream: &mut Stream,
        segment: Segment<'_>,
        commands: &[Held],
    ) -> Result<(), BatchCause> {
        let digest = segment.digest();
        let mut hit = false;
        let compared = Scope::Native.run(|| {
            hit = self.graphs.get(digest).is_some_and(|graph| graph.is_of(segment, commands));
            Ok(())
        });
        compared.map_err(BatchCause::CaptureFailed)?;
        if !hit {
            self.policy.allow_capture(digest, segment.entries(), lane.captures_eagerly())?;
            let graph = Graph::capture(lane, stream, &mut self.studio, segment, commands);
            let graph = graph.map_err(|Refusal { culprit, error }| match culprit {
                Culprit::Command(part) => self.policy.refuse(part, error),
                Culprit::Segment => self.policy.refuse(digest, error),
                Culprit::Moment => {
                    self.policy.refund(segment.entries());
                    BatchCause::CaptureFailed(error)
                }
            })?;
            lane.batches.lock().captures += 1;
            self.graphs.insert(digest, graph).into_iter().for_each(|oldest| oldest.retire(lane));
        }

        let graph = self.graphs.get(digest).ok_or(BatchCause::NotRepeated)?;
        match graph.launch(lane, stream, commands) {
            Ok(patches) => {
                lane.count(Mode::Native, graph.native_commands());
                lane.finish_run(commands);
                self.policy.earn_by_replaying(commands.len());
                let mut ledger = lane.batches.lock();
                ledger.hits += u64::from(hit);
                ledger.patches += patches;
                ledger.replayed_commands += commands.len() as u64;
                Ok(())
            }
            Err(error) => {
                self.graphs.remove(digest).into_iter().for_each(|graph| graph.retire(lane));
                Err(self.policy.refuse(digest, error))
            }
        }
    }

    fn issue_directly(
        &mut self,
        lane: &Lane,
        stream: &mut Stream,
        commands: &mut [Held],
        cause: BatchCause,
    ) {
        self.policy.earn_by_issuing(commands.len());
        if let Some(first) = commands.first() {
            let mut ledger = lane.batches.lock();
            ledger.direct_commands += commands.len() as u64;
            ledger.note(&first.label, cause);
        }
        commands.iter_mut().for_each(|held| lane.issue(held, stream));
    }
}
