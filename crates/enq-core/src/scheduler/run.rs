//! A run of gathered commands, with what the planner must know about their memory.

use std::collections::VecDeque;

use super::{HeldCommand, MAX_RUN_LENGTH, NoWork, SpareBoxes};
use crate::memory::ResourceAccess;
use crate::timeline::DroppedBuffer;

/// The commands that a batch has gathered between two splits. It is empty between runs, and kept
/// for its capacity.
#[derive(Default)]
pub(crate) struct Run {
    pub(crate) commands: Vec<HeldCommand>,
    /// Those of each command in turn.
    pub(crate) borrows: Vec<Borrow>,
    /// The buffers whose last use is one of the commands, in the order of those uses.
    pub(crate) drops: Vec<DroppedBuffer>,
    pub(super) spare: SpareBoxes,
}

/// The addresses that an argument borrows, from its first byte to the end of its last. It is not empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Borrow {
    pub(crate) start: usize,
    pub(crate) end: usize,
    pub(crate) writes: bool,
}

/// The borrows of the held commands that a batch has gathered, in order. Each command knows how
/// many are its own, so that none needs an allocation for them.
#[derive(Default)]
pub(super) struct BorrowLog {
    borrows: VecDeque<Borrow>,
    /// How many of them belong to the command that is being submitted.
    newest: u32,
}

impl BorrowLog {
    #[inline(always)]
    pub(super) fn add(&mut self, access: &ResourceAccess<'_>) {
        let hull = access.footprint.hull();
        self.push(hull.start, hull.end, access.writes);
    }

    #[inline(never)]
    fn push(&mut self, start: usize, end: usize, writes: bool) {
        if start < end {
            self.borrows.push_back(Borrow { start, end, writes });
            self.newest += 1;
        }
    }

    /// Returns how many borrows were added since the last call.
    #[inline]
    pub(super) fn end_command(&mut self) -> u32 {
        std::mem::take(&mut self.newest)
    }

    /// Removes the oldest `count` borrows.
    pub(super) fn discard(&mut self, count: usize) {
        self.borrows.drain(..count);
    }
}

impl Run {
    /// Takes the first `count` of the `held` commands, and their `borrows`. It must be empty.
    pub(super) fn take(
        &mut self,
        (held, count): (&mut VecDeque<HeldCommand>, usize),
        (log, borrows): (&mut BorrowLog, usize),
    ) {
        take_front(held, count, &mut self.commands);
        take_front(&mut log.borrows, borrows, &mut self.borrows);
    }

    /// Empties it, and frees what a long list of held commands has left unused.
    pub(super) fn clear(&mut self) {
        self.spare.note_run(self.commands.len());
        // A command is large, so it is dropped in its place and not moved out.
        for held in &mut self.commands {
            self.spare.recycle(std::mem::replace(&mut held.work, Box::new(NoWork)));
        }
        self.commands.clear();
        self.commands.shrink_to(MAX_RUN_LENGTH as usize);
        self.borrows.clear();
        self.borrows.shrink_to(8 * MAX_RUN_LENGTH as usize);
        self.drops.clear();
    }
}

/// Moves the first `count` of `from` to the empty list `to`. Those are mostly all, and then the two
/// only swap their memory.
fn take_front<T>(from: &mut VecDeque<T>, count: usize, to: &mut Vec<T>) {
    if count == from.len() {
        *to = std::mem::replace(from, std::mem::take(to).into()).into();
    } else {
        to.extend(from.drain(..count));
    }
}
