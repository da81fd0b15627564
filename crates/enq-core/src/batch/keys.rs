//! The keys of a run of commands. A command's key holds all that cannot be patched, so a graph can
//! replay the commands only if it was captured with the same keys.

use std::hash::Hash;
use std::ops::Range;

use crate::LaunchDims;
use crate::args::ArgBits;
use crate::scheduler::{HeldCommand, KernelOrigin, Launch, LaunchDesc, Replay};

/// The tags that start a key, one for each kind of command.
const GENERATED: u64 = 1;
const FOREIGN: u64 = 2;
const CALL: u64 = 3;

#[derive(Default)]
pub(super) struct RunKeys {
    entries: Vec<Entry>,
    /// Each command's key, and then that key's length.
    keys: ArgBits,
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    /// A digest of the function that the command runs, or 0 if it has no work.
    pub(super) function: u64,
    /// A digest of the command's key.
    pub(super) key: u64,
    keys: Range<usize>,
}

/// Consecutive commands of a run, which may become one graph.
#[derive(Clone, Copy)]
pub(super) struct Segment<'a> {
    list: &'a RunKeys,
    entries: &'a [Entry],
}

impl RunKeys {
    /// Replaces the keys with those of `run`.
    ///
    /// `frees` is the number of allocations that the device has freed. It is part of each call's
    /// key, because a driver may tie a captured copy to the allocation behind its address. It is
    /// left out of the digests, so that the policy does not take a free for a change of the call's
    /// arguments.
    pub(super) fn describe(&mut self, run: &[HeldCommand], frees: u64) {
        let Self { entries, keys } = self;
        entries.clear();
        keys.0.clear();
        for held in run {
            let first_key = keys.0.len();
            let function = match held.work.replay() {
                Replay::Never | Replay::Nothing => 0,
                Replay::Kernel(launch) => {
                    let LaunchDesc { function, origin, dims, resident, .. } = *launch.config();
                    let function = function.0.addr() as u64;
                    let (tag, number) = match origin {
                        KernelOrigin::Generated(number) => {
                            (GENERATED, number.map_or(u64::MAX, u64::from))
                        }
                        KernelOrigin::Foreign(module) => (FOREIGN, module),
                    };
                    keys.0.extend([tag, function, number]);
                    if resident {
                        // The driver checks that all groups fit on the device at once only when it
                        // captures the launch, so the grid of a cooperative launch must not be
                        // patched.
                        dims.hash(keys);
                    }
                    ArgBits::digest([function, number]) | 1
                }
                Replay::Call(call) => {
                    let function = call.function() as u64;
                    keys.0.extend([CALL, function]);
                    call.describe(keys);
                    ArgBits::digest([function]) | 1
                }
            };
            let key = ArgBits::digest(keys.0[first_key..].iter().copied());
            if keys.0.get(first_key) == Some(&CALL) {
                keys.push(frees);
            }
            keys.push((keys.0.len() - first_key) as u64);
            entries.push(Entry { function, key, keys: first_key..keys.0.len() });
        }
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(super) fn segment(&self, range: Range<usize>) -> Segment<'_> {
        Segment { list: self, entries: &self.entries[range] }
    }
}

#[cfg(all(test, not(loom)))]
impl Entry {
    pub(super) fn new(function: u64, key: u64) -> Self {
        Self { function, key, ..Self::default() }
    }
}

impl<'a> Segment<'a> {
    pub(super) fn entries(self) -> &'a [Entry] {
        self.entries
    }

    pub(super) fn digest(self) -> u64 {
        ArgBits::digest(self.entries.iter().map(|entry| entry.key))
    }

    pub(super) fn keys(self) -> &'a [u64] {
        let ends = self.entries.first().zip(self.entries.last());
        ends.map_or(&[], |(first, last)| &self.list.keys.0[first.keys.start..last.keys.end])
    }
}

/// Replaces `words` with what can be patched of a kernel: its grid and its parameters.
pub(super) fn describe_patchable(launch: &dyn Launch, words: &mut ArgBits) {
    let LaunchDims { groups: [x, y, z], group_size: [a, b, c], local_bytes, .. } =
        launch.config().dims;
    let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
    words.0.clear();
    words.0.extend([pair(x, a), pair(y, b), pair(z, c), local_bytes.into()]);
    launch.describe_params(words);
}
