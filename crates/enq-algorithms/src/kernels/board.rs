//! How a work-group that has one tile of an array learns the total of all tiles before it.
//!
//! Totals are published on a board, in levels. Level 0 has an entry for each tile, and each further level
//! has one for every 32 entries of the level below. The tiles before a given one are then at most 31
//! entries of each level, as the digits of its number say. So the order in which totals are combined does
//! not depend on timing, and no tile waits for a chain of others.
//!
//! Where the device guarantees progress, one launch both fills the board and reads it. Tiles then go by
//! ticket, so a work-group waits only for those that have started. Elsewhere the board is filled first.

use enq_core::{AsViewMut, Queue, Result, ViewMut};
use enq_kernel::prelude::*;
use enq_kit::kernel::raw::unchecked;
use enq_kit::kernel::reduction::{Partial, identity, merge};

use super::collectives::{GROUP, set_word, sub_group_scan, to_words, words_of};
use crate::{KernelElement, Operation};

/// The bits of a digit of a tile's number.
const DIGIT_BITS: u32 = 5;
const FAN: u32 = 1 << DIGIT_BITS;
/// More levels than a tile's number has digits.
const LEVELS: usize = 8;
/// The board starts with the next ticket, which has a cache line to itself.
const HEADER: usize = 16;
/// Each word of an entry is stored with this mark, so relaxed order is enough.
const PUBLISHED: u64 = 1 << 32;

/// What a launch over the tiles does.
#[derive(Clone, Copy, PartialEq, KernelType)]
#[repr(u32)]
pub(super) enum Stage {
    /// All the work, for a single tile. There is no board.
    Alone,
    /// All the work, with a board that starts as zeros.
    Chained,
    /// It only publishes each tile's total.
    Totals,
    /// The rest of the work, with a board that is full.
    Finish,
}

/// Whether a tile of `T` is kept in local memory. Otherwise it has one element for each work-item.
pub(super) const fn is_staged<T>() -> bool {
    size_of::<T>() <= 128
}

/// How an array is cut into tiles. A work-item loads its part of one in `rounds` of several rows.
pub(super) struct Tiling {
    pub(super) tiles: usize,
    /// It is odd.
    pub(super) rounds: u32,
    /// The elements of a work-group's local memory.
    pub(super) staged: usize,
}

impl Tiling {
    pub(super) fn new<T>(q: &Queue, len: usize, rows: usize) -> Self {
        /// A tile spends most of its time waiting for those before it. So the speed depends on how many bytes
        /// the tiles of a multiprocessor hold, and four of this size fill most of its local memory.
        const TILE_BYTES: usize = 52 << 10;
        let round = rows * GROUP;
        let info = q.device().info();
        // The rest is for the totals that a work-group exchanges.
        let room =
            (info.launch_limits.unwrap_or_default().local_bytes as usize).saturating_sub(4096);
        let most = TILE_BYTES.min(room) / (round * size_of::<T>().max(4));
        // A single tile needs no board. Several are no larger than it takes to fill the device.
        let wanted = match len.div_ceil(round) {
            all if all <= most => all | 1,
            all => all / (4 * info.compute_units as usize).max(1),
        };
        let rounds = if is_staged::<T>() { (wanted.min(most).max(1) - 1) | 1 } else { 1 };
        let staged = if is_staged::<T>() { rounds * round } else { 0 };
        Self { tiles: len.div_ceil(rounds * round), rounds: rounds as u32, staged }
    }
}

/// Whether a sub-group may wait for one that has started, in any work-group.
pub(super) fn can_chain(q: &Queue) -> bool {
    let progress = q.device().info().progress;
    progress.strongest(ExecutionScope::SubGroup, ExecutionScope::Root) >= Some(Guarantee::Parallel)
}

/// Calls `launch` for each stage that `tiles` need. Unless `may_chain`, the board is full in the last.
pub(super) fn run_stages<T: KernelElement, R: Operation<T>>(
    q: &Queue,
    tiles: usize,
    may_chain: bool,
    mut launch: impl FnMut(LaunchConfig, Stage, ViewMut<'_, u64>) -> Result<()>,
) -> Result<()> {
    let range = NdRange::groups(tiles.max(1), GROUP);
    if tiles <= 1 {
        // SAFETY: it has no elements.
        return launch(range.into(), Stage::Alone, unsafe { q.uninit(0) }?.view_mut());
    }
    let entries = tiles + tiles / (FAN as usize - 1);
    let len = HEADER + entries * words_of::<Partial<T, R>>();
    if may_chain && can_chain(q) {
        let config =
            range.progress(ExecutionScope::SubGroup, Guarantee::Parallel, ExecutionScope::Root);
        return launch(config, Stage::Chained, q.zeros(len)?.view_mut());
    }
    // SAFETY: an entry is read only after an earlier launch has published it.
    let mut board = unsafe { q.uninit(len) }?;
    launch(range.into(), Stage::Totals, board.view_mut())?;
    for level in 1..levels(tiles as u32) {
        let range = NdRange::groups(tiles >> (DIGIT_BITS * level), FAN as usize);
        q.launch(range, fill_level::<T, R>(tiles as u32, level, &mut board))?;
    }
    launch(range.into(), Stage::Finish, board.view_mut())
}

/// The number of this work-group's tile.
#[device_fn]
pub(super) fn claim_tile(g: Group, #[uniform] stage: Stage, board: Atomics<u64>) -> u32 {
    if stage != Stage::Chained {
        return g.group_id(0) as u32;
    }
    let ticket = g.local::<u32, 1>();
    if g.local_id(0) == 0 {
        // SAFETY: the board of this stage has a header.
        let board = unsafe { unchecked(board, 0) };
        ticket[0] = board[0_u32].fetch_add(1, MemoryOrder::Relaxed) as u32;
    }
    g.barrier();
    ticket[0]
}

/// Publishes a tile's `total` if the stage does so, and gives that of the tiles before it if the stage knows.
#[device_fn]
pub(super) fn exchange_totals<T: KernelElement, R: Operation<T>>(
    g: Group,
    #[uniform] stage: Stage,
    board: Atomics<u64>,
    tile: u32,
    total: Partial<T, R>,
) -> Partial<T, R> {
    if (stage == Stage::Chained || stage == Stage::Totals) && g.local_id(0) == 0 {
        publish(board, tile as usize, total);
    }
    if stage == Stage::Alone || stage == Stage::Totals {
        return identity::<T, R>();
    }
    look_back::<T, R>(g, stage == Stage::Chained, board, tile, total)
}

/// The total of the tiles before `tile`. Each sub-group reads one level. If the launch `is_chained`, the
/// last tile under an entry of a higher level publishes that entry, for which it needs its own `total`.
#[device_fn]
pub(super) fn look_back<T: KernelElement, R: Operation<T>>(
    g: Group,
    is_chained: bool,
    board: Atomics<u64>,
    tile: u32,
    total: Partial<T, R>,
) -> Partial<T, R> {
    let of_level = g.local::<Partial<T, R>, LEVELS>();
    let (tiles, lane) = (g.group_count(0) as u32, g.lane() as u32);
    let count = levels(tiles);
    let (own, step) = (g.sub_group_id() as u32, g.sub_group_count() as u32);
    // A work-group has at least four sub-groups.
    #[unroll]
    for turn in 0..2_u32 {
        let level = own + turn * step;
        if turn * step >= LEVELS as u32 || level >= count {
            continue;
        }
        let index = tile >> (DIGIT_BITS * level);
        let digit = index % FAN;
        let completes = is_chained && (tile + 1).trailing_zeros() >= DIGIT_BITS * (level + 1);
        let mut entry = if level == 0 && lane == digit { total } else { identity::<T, R>() };
        if lane < digit || (lane == digit && completes && level > 0) {
            entry = wait_for(board, place(tiles, level, index - digit + lane), entry);
        }
        let scanned = sub_group_scan::<T, R>(g, entry);
        if lane == digit && completes {
            publish(board, place(tiles, level + 1, index / FAN), scanned);
        }
        if lane + 1 == digit {
            of_level[level % LEVELS as u32] = scanned;
        }
    }
    g.barrier();
    let mut before = identity::<T, R>();
    #[unroll]
    for level in (0..LEVELS as u32 - 1).rev() {
        if (tile >> (DIGIT_BITS * level)) % FAN != 0 {
            before = merge::<T, R>(before, of_level[level % LEVELS as u32]);
        }
    }
    before
}

/// Each work-group publishes one entry of `level`.
#[kernel(gpu_only, group_size = FAN as usize)]
fn fill_level<T: KernelElement, R: Operation<T>>(
    g: Group,
    tiles: u32,
    level: u32,
    board: Atomics<u64>,
) {
    let below = place(tiles, level - 1, g.global_id(0) as u32);
    let scanned = sub_group_scan::<T, R>(g, wait_for(board, below, identity::<T, R>()));
    if g.local_id(0) as u32 == FAN - 1 {
        publish(board, place(tiles, level, g.group_id(0) as u32), scanned);
    }
}

/// The number of digits of `tiles`.
#[device_fn]
fn levels(tiles: u32) -> u32 {
    (32 - tiles.leading_zeros() + DIGIT_BITS - 1) / DIGIT_BITS
}

/// The place of an entry among those of all levels.
#[device_fn]
fn place(tiles: u32, level: u32, index: u32) -> usize {
    let mut place = index;
    #[unroll]
    for lower in 0..LEVELS as u32 - 1 {
        place += if lower < level { tiles >> (DIGIT_BITS * lower) } else { 0 };
    }
    place as usize
}

#[device_fn]
fn publish<V: KernelType>(board: Atomics<u64>, place: usize, value: V) {
    // SAFETY: the board has room for every entry.
    let entry = unsafe { unchecked(board, HEADER + place * const { words_of::<V>() }) };
    to_words(value, |number: u32, bits: u32| {
        entry[number].store(PUBLISHED | bits as u64, MemoryOrder::Relaxed);
    });
}

/// The entry at `place`, once it is published. `value` is any value, which is overwritten.
#[device_fn]
fn wait_for<V: KernelType>(board: Atomics<u64>, place: usize, mut value: V) -> V {
    // SAFETY: the board has room for every entry.
    let entry = unsafe { unchecked(board, HEADER + place * const { words_of::<V>() }) };
    let mut marks = 0_u64;
    while marks == 0 {
        marks = PUBLISHED;
        for number in 0..const { words_of::<V>() as u32 } {
            let marked = entry[number].load(MemoryOrder::Relaxed);
            marks &= marked;
            set_word::<V>(&mut value, number, marked as u32);
        }
    }
    value
}
