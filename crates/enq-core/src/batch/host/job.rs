//! Gathered commands as one job of a CPU's stream.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::driver::Cores;
use crate::fusion::{HostKernel, Pieces};
use crate::label::Label;
use crate::scope::Scope;
use crate::timeline::Timeline;
use crate::{Error, Result, worker};

/// The bytes of own elements that a piece aims at, over all members. They fit the second-level cache of any
/// recent core. Pieces that fit the first level are slower, since each enters every member's loop anew.
const PIECE_BYTES: usize = 128 << 10;
/// A shorter piece would spend too much of its time on entering each member's loop.
const MIN_PIECE_ITEMS: usize = 1024;

/// A command with its host code.
pub(super) struct Member {
    pub(super) seq: u64,
    pub(super) label: Label,
    pub(super) kernel: Box<dyn HostKernel>,
}

/// Steps that the stream's thread runs one after another.
#[derive(Default)]
pub(super) struct Job {
    members: Vec<Member>,
    /// The members of each fused step, and the bytes of own elements of one work-item. Any other member
    /// is a step of its own.
    fused: Vec<(Range<usize>, usize)>,
    /// The work-items of all members.
    items: usize,
}

impl Job {
    pub(super) fn with_capacity(members: usize) -> Self {
        Self { members: Vec::with_capacity(members), ..Self::default() }
    }

    /// Adds a step. If it has several members, they take turns over pieces of their range.
    ///
    /// # Safety
    /// - The members may run once the earlier steps have ended. They are in the order of their commands.
    /// - Whatever one writes and another touches is the same work-item's own element in both.
    pub(super) unsafe fn push(&mut self, members: impl Iterator<Item = Member>, item_bytes: usize) {
        let first = self.members.len();
        for member in members {
            self.items = self.items.saturating_add(member.kernel.count());
            self.members.push(member);
        }
        if self.members.len() > first + 1 {
            self.fused.push((first..self.members.len(), item_bytes));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Whether it has so much work that handing it to the stream's thread costs nothing beside that.
    pub(super) fn is_long(&self) -> bool {
        self.items >= Cores::ALWAYS_PARALLEL_ITEMS
    }

    /// Runs the steps, and reports each failure under its own command.
    ///
    /// # Safety
    /// - This is a job of the stream of `timeline`, behind all that its commands wait for.
    pub(super) unsafe fn run(self, timeline: &Arc<Timeline>, cores: &Cores) {
        let (runner, mut next) = (Runner { timeline, cores }, 0);
        for (step, item_bytes) in self.fused {
            self.members[next..step.start].iter().for_each(|member| runner.run_whole(member));
            next = step.end;
            runner.run_fused(&self.members[step], item_bytes);
        }
        self.members[next..].iter().for_each(|member| runner.run_whole(member));
    }
}

/// A job that is running. Only [`Job::run`] makes one, so the promises to it and to [`Job::push`] hold.
struct Runner<'a> {
    timeline: &'a Arc<Timeline>,
    cores: &'a Cores,
}

/// A member of a fused step that is running.
struct Turn<'a> {
    member: &'a Member,
    pieces: Box<dyn Pieces + 'a>,
    may_spin: bool,
    /// Whether it has left a piece out. Its command has failed then, by itself or through an earlier one.
    is_stopped: AtomicBool,
    error: OnceLock<Error>,
}

impl Runner<'_> {
    /// Whether `member` must not start, because it could spin on what a failed command has left.
    fn must_skip(&self, member: &Member) -> bool {
        member.kernel.may_spin() && self.timeline.is_sure_to_fail(member.seq)
    }

    fn report(&self, member: &Member, outcome: Result<()>) {
        if let Err(error) = outcome {
            worker::catch_panic(|| {
                self.timeline.report(member.seq, error.in_command(&member.label))
            });
        }
    }

    fn run_whole(&self, member: &Member) {
        if !self.must_skip(member) {
            // SAFETY: the earlier steps have ended, and each member runs once.
            self.report(member, Scope::Native.run(|| unsafe { member.kernel.run(self.cores) }));
        }
    }

    /// A member that cannot run in pieces runs whole, between the members before it and those after it.
    fn run_fused(&self, members: &[Member], item_bytes: usize) {
        let mut turns = Vec::with_capacity(members.len());
        let count = members.first().map(|first| first.kernel.count());
        for member in members {
            let kernel = Some(&member.kernel).filter(|kernel| Some(kernel.count()) == count);
            match kernel.and_then(|kernel| kernel.in_pieces(self.cores)) {
                Some(pieces) => turns.push(Turn {
                    member,
                    pieces,
                    may_spin: member.kernel.may_spin(),
                    is_stopped: AtomicBool::new(self.must_skip(member)),
                    error: OnceLock::new(),
                }),
                None => {
                    self.take_turns(&mut turns, item_bytes);
                    self.run_whole(member);
                }
            }
        }
        self.take_turns(&mut turns, item_bytes);
    }

    /// Runs `turns` to their ends, and leaves the list empty.
    fn take_turns(&self, turns: &mut Vec<Turn<'_>>, item_bytes: usize) {
        let Some(count) = turns.first().map(|first| first.member.kernel.count()) else { return };
        // All are powers of two, so the largest granule is a multiple of the others, and a piece of it.
        let granule = turns.iter().map(|turn| turn.pieces.granule()).fold(1, usize::max);
        let piece =
            1 << (PIECE_BYTES / item_bytes.max(1)).max(MIN_PIECE_ITEMS).max(granule).ilog2();
        let run = |granules: Range<usize>| {
            let end = count.min(granules.end * granule);
            for start in (granules.start * granule..end).step_by(piece) {
                run_piece(turns, start..end.min(start + piece));
            }
        };
        let may_be_short = count < Cores::ALWAYS_PARALLEL_ITEMS;
        if let Some(chunks) = self.cores.share(count.div_ceil(granule), may_be_short, &run) {
            self.cores.for_each(chunks.count(), &|index| run(chunks.parts(index)));
        }
        for Turn { member, pieces, is_stopped, error, .. } in turns.drain(..) {
            let outcome = match error.into_inner() {
                Some(error) => Err(error),
                None if is_stopped.into_inner() => Ok(()),
                // SAFETY: it has run every piece, and the other cores are done.
                None => Scope::Native.run(|| unsafe { pieces.finish() }),
            };
            self.report(member, outcome);
        }
    }
}

/// Runs each member over `items`. A failure stops only later members, and only those that could spin.
fn run_piece(turns: &[Turn<'_>], items: Range<usize>) {
    let mut has_failed = false;
    for turn in turns {
        if turn.is_stopped.load(Ordering::Relaxed) || (has_failed && turn.may_spin) {
            turn.is_stopped.store(true, Ordering::Relaxed);
            has_failed = true;
            continue;
        }
        // SAFETY: the earlier members have run these work-items, which are all that this one depends on.
        // `take_turns` gives whole granules, each to one piece.
        if let Err(error) = Scope::Native.run(|| unsafe { turn.pieces.run(items.clone()) }) {
            turn.error.get_or_init(|| error);
            turn.is_stopped.store(true, Ordering::Relaxed);
            has_failed = true;
        }
        has_failed |= turn.pieces.has_faulted();
    }
}
