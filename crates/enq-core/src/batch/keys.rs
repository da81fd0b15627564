//! The keys and the parameters of a run of commands, as lists of words.
//!
//! A command's key holds all that cannot be patched, so a graph can replay the commands only if it was
//! captured with the same keys. This is the only pass over a run that calls each command's own code.

use std::hash::Hash;
use std::ops::Range;

use enq_backend::RawFunction;

use crate::LaunchDims;
use crate::args::ArgBits;
use crate::scheduler::{
    Borrow, DenseTransfer, KernelOrigin, Launch, LaunchDesc, Replay, ReplayableCall, Run,
    TransferSource,
};
use crate::timeline::DroppedBuffer;

/// The tags that start a key, one for each kind of command.
const GENERATED: u64 = 1;
const FOREIGN: u64 = 2;
const CALL: u64 = 3;
const TRANSFER: u64 = 4;

/// The words of a launch's grid, which come before those of its parameters.
pub(super) const GRID_WORDS: usize = 4;

#[derive(Default)]
pub(super) struct RunKeys {
    entries: Vec<Entry>,
    /// Each command's key, and then that key's length.
    keys: ArgBits,
    /// For each command, the number of its borrows. If it is a kernel or a dense transfer, its grid
    /// and its raw parameters follow.
    words: ArgBits,
    /// The number of allocations that the device had freed.
    frees: u64,
    /// Whether the device has host memory.
    is_for_host: bool,
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    pub(super) class: Class,
    /// A digest of the function that the command runs, or 0 if it has no work.
    pub(super) function: u64,
    /// A digest of what cannot be patched of the command as it was submitted.
    pub(super) key: u64,
    /// The same under a plan, where a dense transfer is a kernel.
    pub(super) planned_key: u64,
    /// For an operator's call, digests of where its borrows start and of how long they are.
    pub(super) addresses: u64,
    pub(super) shapes: u64,
    /// Where its keys, its words and its borrows end. They start where the previous command's end.
    ends: Positions,
}

#[derive(Clone, Copy, Default)]
struct Positions {
    keys: usize,
    words: usize,
    borrows: usize,
}

/// What kind of work a command has, as far as a plan cares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Class {
    #[default]
    Nothing,
    /// A launch of a generated kernel that is not resident.
    Generated(RawFunction),
    /// Any other launch.
    OpaqueLaunch,
    /// A dense fill, with the size of an element.
    Fill(u32),
    /// A dense copy, likewise.
    Copy(u32),
    /// Any other copy or fill.
    Transfer,
    /// An operator's call.
    Call { is_self_contained: bool },
}

/// Consecutive commands of a run, which may become one graph.
#[derive(Clone, Copy)]
pub(super) struct Segment<'a> {
    list: &'a RunKeys,
    entries: &'a [Entry],
    starts: Positions,
    /// The borrows and the drops of the whole run.
    borrows: &'a [Borrow],
    drops: &'a [DroppedBuffer],
    /// The number of the segment's first command.
    first_seq: u64,
}

impl RunKeys {
    pub(super) fn for_host() -> Self {
        Self { is_for_host: true, ..Self::default() }
    }

    /// Replaces the keys with those of `run`. Unless `fuses`, no transfer counts as dense.
    ///
    /// `frees` is the number of allocations that the device has freed. It is part of each call's
    /// key, because a driver may tie a captured copy to the allocation behind its address. It is
    /// left out of the digests, so that the policy does not take a free for a change of the call's
    /// arguments.
    pub(super) fn describe(&mut self, run: &Run, frees: u64, fuses: bool) {
        self.entries.clear();
        self.keys.0.clear();
        self.words.0.clear();
        self.frees = frees;
        let mut borrows = 0;
        for held in &run.commands {
            let first_key = self.keys.0.len();
            self.words.push(held.borrows.into());
            let mut entry = match held.work.replay() {
                Replay::Never | Replay::Nothing => Entry::default(),
                Replay::Kernel(launch) => self.add_launch(launch),
                Replay::Call(call) => match fuses.then(|| call.as_dense_transfer()).flatten() {
                    Some(transfer) if self.is_for_host || !transfer.is_on_host => {
                        self.add_transfer(transfer)
                    }
                    _ => self.add_call(call, &run.borrows[borrows..][..held.borrows as usize]),
                },
            };
            self.keys.push((self.keys.0.len() - first_key) as u64);
            borrows += held.borrows as usize;
            entry.ends = Positions { keys: self.keys.0.len(), words: self.words.0.len(), borrows };
            self.entries.push(entry);
        }
    }

    #[inline(always)]
    fn add_launch(&mut self, launch: &dyn Launch) -> Entry {
        let (first_key, first_word) = (self.keys.0.len(), self.words.0.len());
        let LaunchDesc { function, origin, ref dims, resident, .. } = *launch.config();
        self.words.0.extend_from_slice(&grid_words(dims));
        launch.describe_params(&mut self.words);
        let (class, tag, number) = match origin {
            KernelOrigin::Generated(number) => (
                if resident { Class::OpaqueLaunch } else { Class::Generated(function) },
                GENERATED,
                number.map_or(u64::MAX, u64::from),
            ),
            KernelOrigin::Foreign(module) => (Class::OpaqueLaunch, FOREIGN, module),
        };
        let (address, words) = (function.0.addr() as u64, (self.words.0.len() - first_word) as u64);
        self.keys.0.extend_from_slice(&[tag | words << 8, address, number]);
        let function = ArgBits::digest([address, number]) | 1;
        let mut key = function ^ words << 1;
        if resident {
            // The driver checks that all groups fit on the device at once only when it captures the
            // launch, so the grid of a cooperative launch must not be patched.
            dims.hash(&mut self.keys);
            key = self.digest_of_keys(first_key);
        }
        Entry { class, function, key, planned_key: key, ..Entry::default() }
    }

    fn add_call(&mut self, call: &dyn ReplayableCall, borrows: &[Borrow]) -> Entry {
        let (first_key, function) = (self.keys.0.len(), call.function() as u64);
        let is_self_contained = call.is_self_contained();
        self.keys.0.extend([CALL | u64::from(is_self_contained) << 8, function]);
        call.describe(&mut self.keys);
        let key = self.digest_of_keys(first_key);
        self.keys.push(self.frees);
        let class = match call.is_native_command() {
            true => Class::Call { is_self_contained },
            false => Class::Transfer,
        };
        let function = ArgBits::digest([function]) | 1;
        let addresses = ArgBits::digest(borrows.iter().map(|own| own.start as u64));
        let shapes = ArgBits::digest(borrows.iter().map(|own| (own.end - own.start) as u64));
        Entry { class, function, key, planned_key: key, addresses, shapes, ..Entry::default() }
    }

    /// Gives a transfer the raw parameters that [`Body`](crate::fusion::Body) promises. A graph in
    /// which it is still the driver's compares those.
    #[inline(always)]
    fn add_transfer(&mut self, transfer: DenseTransfer) -> Entry {
        let DenseTransfer { source, to, len, element_bytes, .. } = transfer;
        let (words, to, len) = (&mut self.words.0, to as u64, len as u64);
        let dense = |address| [address, 1, 0, 0];
        words.extend_from_slice(&[0; GRID_WORDS]);
        words.extend_from_slice(&[len, 1, 1, 0]);
        let (class, [low, high]) = match source {
            TransferSource::Value(bytes) => {
                let [low, high] = bytemuck::cast(bytes);
                words.extend_from_slice(&[0, low]);
                if element_bytes > 8 {
                    words.push(high);
                }
                (Class::Fill(element_bytes), [low, high])
            }
            TransferSource::Address(from) => {
                words.extend_from_slice(&dense(from as u64));
                (Class::Copy(element_bytes), [from as u64, 0])
            }
        };
        words.extend_from_slice(&dense(to));
        let is_fill = matches!(class, Class::Fill(_));
        let tag = TRANSFER | u64::from(is_fill) << 8 | u64::from(element_bytes) << 16;
        self.keys.push(tag);
        let key = ArgBits::digest([len, low, high, to, tag]);
        let function = ArgBits::digest([tag]) | 1;
        Entry { class, function, key, planned_key: function, ..Entry::default() }
    }

    fn digest_of_keys(&self, first: usize) -> u64 {
        ArgBits::digest(self.keys.0[first..].iter().copied())
    }

    /// All of the run that it has described, which has these `borrows` and `drops`, and whose first
    /// command has the number `first_seq`.
    pub(super) fn segment<'a>(
        &'a self,
        first_seq: u64,
        borrows: &'a [Borrow],
        drops: &'a [DroppedBuffer],
    ) -> Segment<'a> {
        let (entries, starts) = (&self.entries, Positions::default());
        Segment { list: self, entries, starts, borrows, drops, first_seq }
    }
}

#[inline]
fn grid_words(dims: &LaunchDims) -> [u64; GRID_WORDS] {
    let LaunchDims { groups: [x, y, z], group_size: [a, b, c], local_bytes, .. } = *dims;
    let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
    [pair(x, a), pair(y, b), pair(z, c), local_bytes.into()]
}

/// The grid whose words a launch's `words` start with.
pub(super) fn grid_of(words: &[u64]) -> LaunchDims {
    let [groups, group_size] = [0, 32].map(|shift| [0, 1, 2].map(|i| (words[i] >> shift) as u32));
    LaunchDims::new(groups, group_size).with_local_bytes(words[3] as u32)
}

impl Class {
    /// Whether it is a kernel under a plan, and otherwise the driver's work.
    pub(super) fn is_dense_transfer(self) -> bool {
        matches!(self, Self::Fill(_) | Self::Copy(_))
    }
}

#[cfg(all(test, not(loom)))]
impl Entry {
    pub(super) fn new(function: u64, key: u64) -> Self {
        Self { class: Class::Call { is_self_contained: true }, function, key, ..Self::default() }
    }
}

impl<'a> Segment<'a> {
    /// Its commands with these indices.
    pub(super) fn part(self, range: Range<usize>) -> Self {
        let (starts, first_seq) =
            (self.starts_of(range.start), self.first_seq + range.start as u64);
        Self { entries: &self.entries[range], starts, first_seq, ..self }
    }

    fn starts_of(self, index: usize) -> Positions {
        index.checked_sub(1).map_or(self.starts, |previous| self.entries[previous].ends)
    }

    fn ends(self) -> Positions {
        self.starts_of(self.entries.len())
    }

    pub(super) fn entries(self) -> &'a [Entry] {
        self.entries
    }

    /// A digest of the keys of its commands as they were submitted.
    pub(super) fn digest(self) -> u64 {
        ArgBits::digest(self.entries.iter().map(|entry| entry.key))
    }

    /// A digest of their keys under a plan.
    pub(super) fn planned_digest(self) -> u64 {
        ArgBits::digest(self.entries.iter().map(|entry| entry.planned_key))
    }

    pub(super) fn keys(self) -> &'a [u64] {
        &self.list.keys.0[self.starts.keys..self.ends().keys]
    }

    pub(super) fn frees(self) -> u64 {
        self.list.frees
    }

    /// The words of all its commands. Segments with equal keys have them in the same places.
    pub(super) fn words(self) -> &'a [u64] {
        &self.list.words.0[self.starts.words..self.ends().words]
    }

    /// Where [`Segment::words`] has the grid and the raw parameters of the command at `index`.
    pub(super) fn launch_words(self, index: usize) -> Range<usize> {
        let base = self.starts.words;
        self.starts_of(index).words + 1 - base..self.entries[index].ends.words - base
    }

    pub(super) fn borrows(self) -> &'a [Borrow] {
        &self.borrows[self.starts.borrows..self.ends().borrows]
    }

    /// Each buffer whose last use is one of its commands: how many of them have run by then, and
    /// the buffer's addresses.
    pub(super) fn drops(self) -> impl Iterator<Item = (u32, Range<usize>)> + 'a {
        let commands = self.first_seq..self.first_seq + self.entries.len() as u64;
        let [start, end] = [commands.start, commands.end]
            .map(|seq| self.drops.partition_point(|buffer| buffer.last_use < seq));
        self.drops[start..end].iter().map(move |buffer| {
            ((buffer.last_use + 1 - commands.start) as u32, buffer.addresses.clone())
        })
    }
}
