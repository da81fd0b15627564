//! From a segment of a run to its [`Program`].
//!
//! That is a function of the segment's [`Structure`], which its keys decide, and of its [`Geometry`]:
//! its addresses, sizes and drops. A repeated batch mostly has the geometry of a recent one, and
//! finding that out is one pass over its words.

mod numbering;
mod program;
mod signature;

use std::ops::Range;

pub(super) use self::numbering::WordHasher;
pub(super) use self::program::Describer;
pub(super) use self::signature::{RawParameter, Signature};
use super::keys::{Class, Segment};
use crate::Device;
use crate::scheduler::Borrow;

/// What is the same in all segments that launch the same functions in the same order.
pub(super) struct Structure {
    commands: Vec<Slot>,
    /// For each of a segment's words: all ones if it is a part of the geometry, and otherwise 0.
    mask: Vec<u64>,
}

/// One command of a structure.
struct Slot {
    class: Class,
    /// Where a segment's words have its grid and its raw parameters.
    words: Range<usize>,
    /// `None` unless the planner can see through it.
    signature: Option<Signature>,
}

/// All that a [`Program`](super::plan::Program) depends on, beside its structure.
#[derive(Default)]
pub(super) struct Geometry {
    /// The segment's words, of which those outside the structure's mask are 0.
    words: Vec<u64>,
    borrows: Vec<Borrow>,
    drops: Vec<(u32, Range<usize>)>,
}

impl Structure {
    pub(super) fn of(segment: Segment<'_>, device: &Device) -> Self {
        let mut mask = vec![0; segment.words().len()];
        let slot = |(index, entry): (usize, &super::keys::Entry)| {
            let (class, words) = (entry.class, segment.launch_words(index));
            let signature = Signature::of(class, device, words.len());
            // The word before the others is the number of the command's borrows.
            mask[words.start - 1] = u64::MAX;
            if let Some(signature) = &signature {
                signature.mark_geometry(&mut mask[words.clone()]);
            }
            Slot { class, words, signature }
        };
        Self { commands: segment.entries().iter().enumerate().map(slot).collect(), mask }
    }

    /// Whether it is the structure of `segment`.
    pub(super) fn matches(&self, segment: Segment<'_>) -> bool {
        let entries = segment.entries();
        let has = |(index, slot): (usize, &Slot)| {
            slot.class == entries[index].class && slot.words.end == segment.launch_words(index).end
        };
        self.commands.len() == entries.len() && self.commands.iter().enumerate().all(has)
    }

    /// The signature of the command at `index`, if the planner can see through it.
    pub(super) fn signature(&self, index: usize) -> Option<&Signature> {
        self.commands.get(index)?.signature.as_ref()
    }
}

impl Geometry {
    /// Becomes the geometry of `segment`, which has `structure`.
    pub(super) fn read(&mut self, structure: &Structure, segment: Segment<'_>) {
        self.words.clear();
        self.words
            .extend(segment.words().iter().zip(&structure.mask).map(|(own, mask)| own & mask));
        segment.borrows().clone_into(&mut self.borrows);
        self.drops.clear();
        self.drops.extend(segment.drops());
    }

    /// Whether it is the geometry of `segment`. Both have `structure`.
    pub(super) fn matches(&self, structure: &Structure, segment: Segment<'_>) -> bool {
        // With no early exit, the compiler vectorises this.
        let words = segment.words().iter().zip(&structure.mask).zip(&self.words);
        let differences = || words.fold(0, |bits, ((new, mask), old)| bits | (new & mask ^ old));
        self.borrows == segment.borrows()
            && self.drops.iter().cloned().eq(segment.drops())
            && differences() == 0
    }
}
