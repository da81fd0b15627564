//! The `_group` functions: lists of problems that lie anywhere in memory.
//!
//! A group is gathered as *runs*: items of one shape, at equal distances in the same buffers. A run is checked
//! and borrowed once, however long it is. The items of several runs may come in turns.

mod parts;

use enq_core::bytemuck::Zeroable;
use enq_core::{Error, ErrorKind};
use smallvec::SmallVec;

use super::accesses::Accesses;
use crate::problem::Problem;
use crate::problem::items::Entry;

/// The most runs that can take more items at a time.
const MOST_OPEN: usize = 16;
/// After so many items in a row that join no run, only the latest run is tried.
const PATIENCE: usize = 2 * MOST_OPEN;
/// The most parameters of a routine.
const MOST_PARAMETERS: usize = 7;

/// Adds to `error` that it is about the item at `index` of a group.
#[cold]
pub(crate) fn in_item(name: &str, index: usize, error: Error) -> Error {
    match error.kind() {
        ErrorKind::InvalidArgument { argument, problem, .. } => {
            Error::invalid_argument(name, argument, format!("in item {index}, {problem}"))
        }
        _ => error,
    }
}

/// What an argument adds to an item's borrows.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Role {
    #[default]
    Nothing,
    /// A read that is the same for all items.
    Factor,
    Reads,
    Writes,
}

/// What tells whether an item's argument continues a run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Key {
    pub(crate) role: Role,
    /// Its buffer, and all of its shape.
    pub(crate) identity: [usize; 6],
    pub(crate) address: usize,
}

impl Key {
    /// That of a factor, which may be on the device.
    #[inline(always)]
    pub(crate) fn of_factor(is_on_device: bool) -> Self {
        Self { role: if is_on_device { Role::Factor } else { Role::Nothing }, ..Self::default() }
    }

    #[inline(always)]
    fn is_span(&self) -> bool {
        matches!(self.role, Role::Reads | Role::Writes)
    }
}

/// Items that share all but their addresses.
#[derive(Clone, Copy)]
struct Run {
    first: Entry,
    count: usize,
    /// The bytes from an item's `a`, `b` and `c` to the next one's.
    strides: [usize; 3],
}

/// A run that can take more items.
#[derive(Clone, Copy, Default)]
struct Open {
    /// Its place among the runs, and those of its first read and its first write among the borrows.
    run: usize,
    borrows: [usize; 2],
    count: usize,
    /// Those of its first item.
    keys: [Key; MOST_PARAMETERS],
    /// The bytes from each argument to that of the next item, once there are two.
    strides: [usize; MOST_PARAMETERS],
}

impl Open {
    /// Whether an item with these `keys` can be its next.
    #[inline(always)]
    fn takes<const N: usize>(&self, keys: &[Key; N]) -> bool {
        let mut takes = true;
        for ((key, first), stride) in keys.iter().zip(&self.keys).zip(self.strides) {
            let follows = match self.count {
                1 => key.address >= first.address,
                count => key.address == first.address.wrapping_add(count.wrapping_mul(stride)),
            };
            // Comparing the arrays would call `memcmp`.
            let differs = key
                .identity
                .iter()
                .zip(first.identity)
                .fold(0, |bits, (own, other)| bits | (own ^ other));
            takes = takes && (!key.is_span() || (follows && differs == 0));
        }
        takes
    }
}

/// The items of a group, as its function goes through them.
#[derive(Default)]
pub(crate) struct Group<'a> {
    /// Every run has the same number of borrows here.
    pub(crate) accesses: Accesses<'a>,
    /// The first item's problem, for all that the items share.
    model: Option<Problem>,
    runs: SmallVec<[Run; 2]>,
    /// The items that no entry can describe, with the places of their runs, whose entries are empty.
    huge: Vec<(usize, Problem)>,
    open: Vec<Open>,
    /// The place in `open` of the latest item's run.
    latest: usize,
    /// The items that have started a run since one last joined a run.
    misses: usize,
}

impl Group<'_> {
    /// Adds the item to a run of two or more that it continues, which makes checking it needless. Otherwise
    /// it must be [pushed](Self::push) with the error, which names any run of one item that it can join.
    #[inline(always)]
    pub(crate) fn continues<const N: usize>(
        &mut self,
        keys: &[Key; N],
    ) -> Result<(), Option<usize>> {
        const { assert!(N <= MOST_PARAMETERS) };
        let (len, mut place) = (self.open.len(), self.latest);
        for _ in 0..if self.misses < PATIENCE { len } else { 1 } {
            let open = &mut self.open[place];
            if open.takes(keys) {
                (self.latest, self.misses) = (place, 0);
                if open.count == 1 {
                    return Err(Some(place));
                }
                open.count += 1;
                return Ok(());
            }
            place = if place + 1 == len { 0 } else { place + 1 };
        }
        Err(None)
    }

    /// Adds an item that has passed its checks, and after which so many are `left`. The result says whether
    /// it starts a run, and its borrows must then be entered.
    pub(crate) fn push(
        &mut self,
        problem: &Problem,
        keys: &[Key],
        joins: Option<usize>,
        left: usize,
    ) -> bool {
        let entry = Entry::of(problem);
        if let (Some(place), Some(entry)) = (joins, entry) {
            let open = &mut self.open[place];
            let run = &mut self.runs[open.run];
            run.strides = [0, 1, 2]
                .map(|index| (entry.addresses[index] - run.first.addresses[index]) as usize);
            for (index, key) in keys.iter().enumerate() {
                open.strides[index] = key.address - open.keys[index].address;
            }
            open.count = 2;
            return false;
        }
        self.model.get_or_insert(*problem);
        let (run, borrows) =
            (self.runs.len(), [self.accesses.reads.len(), self.accesses.writes.len()]);
        if run == PATIENCE {
            self.runs.reserve(left + 1);
            self.accesses.reads.reserve(borrows[0] / run * (left + 1));
            self.accesses.writes.reserve(left + 1);
        }
        self.runs.push(Run { first: entry.unwrap_or(Entry::zeroed()), count: 1, strides: [0; 3] });
        if entry.is_none() {
            self.huge.push((run, *problem));
            return true;
        }
        self.misses += 1;
        if self.open.len() < MOST_OPEN {
            self.latest = self.open.len();
            self.open.push(Open::default());
        } else {
            self.latest = run % MOST_OPEN;
            self.close(self.latest);
        }
        let open = &mut self.open[self.latest];
        (open.run, open.borrows, open.count) = (run, borrows, 1);
        open.keys[..keys.len()].copy_from_slice(keys);
        true
    }

    /// Gives an open run its count, and widens its borrows to all of its items.
    fn close(&mut self, place: usize) {
        let Open { run, borrows: [mut read, mut write], count, ref keys, ref strides } =
            self.open[place];
        if count == 1 {
            return;
        }
        self.runs[run].count = count;
        for (key, &stride) in keys.iter().zip(strides) {
            // SAFETY: each borrow is that of the run's first item, which is no batch. The function has
            // given up those of the others, which are alike, in the same buffer and so far apart.
            unsafe {
                match key.role {
                    Role::Reads => self.accesses.reads[read].repeat(count, stride),
                    Role::Writes => self.accesses.writes[write].repeat(count, stride),
                    Role::Nothing | Role::Factor => {}
                }
            }
            read += usize::from(matches!(key.role, Role::Reads | Role::Factor));
            write += usize::from(key.role == Role::Writes);
        }
    }
}
