//! The blocks of a pool that nobody owns.

use std::collections::{BTreeMap, VecDeque};

use super::heap::Block;
use crate::timeline::{SyncPoint, Timeline};

#[derive(Default)]
pub(super) struct FreeBlocks {
    /// The blocks of each size, oldest first.
    pub(super) classes: BTreeMap<usize, VecDeque<Block>>,
    /// Blocks that a held command uses, by that command's timeline and by their size. They are set
    /// aside when memory is short, so that each search for room does not examine them all again.
    held: BTreeMap<(u64, usize), HeldBlocks>,
    /// The total size of the blocks in `classes` and in `held`.
    pub(super) bytes: usize,
}

/// Each block with its held command, by that command's number and the block's address.
type HeldBlocks = BTreeMap<(u64, usize), (SyncPoint, Block)>;

impl FreeBlocks {
    pub(super) fn add(&mut self, block: Block) {
        self.bytes += block.size();
        self.classes.entry(block.size()).or_default().push_back(block);
    }

    pub(super) fn blocks(&mut self) -> impl Iterator<Item = &mut Block> {
        let held = self.held.values_mut().flat_map(BTreeMap::values_mut).map(|(_, block)| block);
        self.classes.values_mut().flatten().chain(held)
    }

    /// Takes out every block that no held command uses, and sets the others aside.
    pub(super) fn take_unheld(&mut self) -> Vec<Block> {
        self.restore_issued();
        let mut unheld = Vec::new();
        for block in std::mem::take(&mut self.classes).into_values().flatten() {
            match block.uses.pending(true).into_iter().find(is_held) {
                Some(point) => {
                    let list = self.held.entry((point.timeline.id(), block.size())).or_default();
                    list.insert((point.seq, block.ptr().addr()), (point, block));
                }
                None => {
                    self.bytes -= block.size();
                    unheld.push(block);
                }
            }
        }
        unheld
    }

    /// Moves the blocks that were set aside back to their classes, if their commands have been
    /// issued since.
    pub(super) fn restore_issued(&mut self) {
        self.held.retain(|&(_, size), list| {
            while let Some(first) = list.first_entry().filter(|first| !is_held(&first.get().0)) {
                self.classes.entry(size).or_default().push_back(first.remove().1);
            }
            !list.is_empty()
        });
    }

    /// For each stream and size, the first command that keeps a block set aside.
    pub(super) fn first_held_uses(&self) -> impl Iterator<Item = &SyncPoint> {
        self.held.values().filter_map(|list| list.values().next()).map(|(point, _)| point)
    }

    /// Takes a block that was set aside for a command of `stream`, if one of the newest `most` is `usable`.
    pub(super) fn take_held(
        &mut self,
        (stream, size): (&Timeline, usize),
        most: usize,
        usable: impl Fn(&Block) -> bool,
    ) -> Option<Block> {
        let list = self.held.get_mut(&(stream.id(), size))?;
        let (&key, _) = list.iter().rev().take(most).find(|(_, (_, block))| usable(block))?;
        self.bytes -= size;
        list.remove(&key).map(|(_, block)| block)
    }
}

pub(super) fn is_held(point: &SyncPoint) -> bool {
    !point.is_issued() && !point.is_settled()
}
