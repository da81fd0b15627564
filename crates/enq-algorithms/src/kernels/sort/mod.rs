//! A radix sort on a GPU, from the least significant byte up.
//!
//! | Keys | Launches |
//! |---|---|
//! | one tile | one, which sorts in local memory |
//! | more, where work-groups may wait for each other | one that counts all digits, and one for each byte |
//! | more, elsewhere | for each byte, one that counts each tile's digits, a scan, and one that moves the keys |
//!
//! The kernels are unchecked: they run no code of the user's, and no index depends on more than a digit.

mod pass;
mod tile;

use enq_core::view::{Access, Contiguous, ErasedSpan, Read, Span, Write};
use enq_core::{Args, AsView, AsViewMut, Borrowed, Buffer, Element, Error, Queue, Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::{LoadedKernel, load};

use self::pass::{COUNTED, Mode, Pass, count_digits, sort_pass};
use self::tile::{Arrays, RADIX, local_bytes, sort_tile};
use super::board::can_chain;
use super::collectives::GROUP;
use crate::Counter;
use crate::key::Coding;
use crate::routines::sort::{Column, Sort};

/// The tile of a sort that is too short to fill the device with larger ones.
const SMALL_TILE: usize = 8 * GROUP;
/// A count on the board leaves two bits of its word for marks, and includes the last tile's padding.
const MOST_FOR_32_BITS: usize = (1 << 30) - (1 << 16);

/// `V` is the unsigned integer of the values' size. There is at least one key.
pub(crate) fn submit<K: Int, V: Int, const HAS_VALUES: bool>(
    sort: Sort<'_, K>,
    values: Column<'_, V>,
) -> Result<()> {
    macro_rules! in_tiles {
        ($count:ty, $items:literal) => {
            in_tiles::<K, V, $count, { $items * GROUP }, HAS_VALUES>(sort, values)
        };
    }
    let (info, len) = (sort.q.device().info(), sort.len);
    let room = info.launch_limits.unwrap_or_default().local_bytes as usize;
    let fits = |items: usize| local_bytes::<K, V>(items * GROUP) <= room;
    let is_long = len >= 4 * SMALL_TILE * info.compute_units as usize;
    if len > MOST_FOR_32_BITS {
        in_tiles!(u64, 8)
    } else if const { size_of::<K>() + size_of::<V>() <= 9 } && len <= 16 * GROUP && fits(16) {
        in_one_tile::<K, V, { 16 * GROUP }, HAS_VALUES>(sort, values)
    } else if const { size_of::<K>() + size_of::<V>() > 9 } && len <= SMALL_TILE {
        in_one_tile::<K, V, SMALL_TILE, HAS_VALUES>(sort, values)
    } else if const { size_of::<K>() <= 4 && size_of::<V>() <= 4 } && is_long && fits(32) {
        in_tiles!(u32, 32)
    } else if const { size_of::<K>() > 4 && !HAS_VALUES } && is_long && fits(24) {
        in_tiles!(u32, 24)
    } else if is_long && fits(16) {
        in_tiles!(u32, 16)
    } else {
        in_tiles!(u32, 8)
    }
}

fn in_one_tile<K: Int, V: Int, const TILE: usize, const HAS_VALUES: bool>(
    Sort { q, len, coding, keys, numbers_keys, .. }: Sort<'_, K>,
    values: Column<'_, V>,
) -> Result<()> {
    let kernel = load(q.device(), sort_tile::kernel::<K, V, TILE, HAS_VALUES>())?;
    let mut borrows = Borrows::default();
    let [keys, values] =
        [borrows.add_column(keys, false), borrows.add_column(values, numbers_keys)];
    let arrays =
        Arrays { keys_from: keys.0, keys_to: keys.1, values_from: values.0, values_to: values.1 };
    // SAFETY: these are its parameters, and each array has `len` elements, which fit the tile.
    unsafe { borrows.launch(q, kernel, 1, (Value(arrays), Value(coding), len as u32)) }
}

/// `C` counts the keys.
fn in_tiles<K: Int, V: Int, C: Counter, const TILE: usize, const HAS_VALUES: bool>(
    Sort { q, len, coding, keys, numbers_keys, .. }: Sort<'_, K>,
    values: Column<'_, V>,
) -> Result<()> {
    let (passes, tiles, is_chained) = (size_of::<K>(), len.div_ceil(TILE), can_chain(q));
    if tiles > 1 << 23 {
        let reason = format!("it has {len} keys, and a GPU sorts at most {}", TILE << 23);
        return Err(Error::unsupported("a sort", reason));
    }
    let mover = load(q.device(), sort_pass::kernel::<K, V, C, TILE, HAS_VALUES>())?;
    let counter =
        is_chained.then(|| load(q.device(), count_digits::kernel::<K, C>())).transpose()?;
    let mut spare_keys = spares::<K>(q, len, passes, &keys)?;
    let mut spare_values = spares::<V>(q, if HAS_VALUES { len } else { 0 }, passes, &values)?;
    // A chained sort has a row of tickets, each pass's counts of all keys, and two boards that take turns.
    let (header, board) = if is_chained { ((1 + passes) * RADIX, tiles * RADIX) } else { (0, 0) };
    let mut table: Buffer<C> = match is_chained {
        true => q.zeros(header + board * passes.min(2))?,
        // SAFETY: each pass starts with a launch that writes all of it.
        false => unsafe { q.uninit(tiles * RADIX) }?,
    };
    let first_word = address(&table);
    let word = |index: usize| first_word + (index * size_of::<C>()) as u64;

    let mut borrows = Borrows::default();
    let keys = borrows.add_route(q, keys, false, passes, &mut spare_keys)?;
    let values = borrows.add_route(q, values, numbers_keys, passes, &mut spare_values)?;
    let launch = |kernel, groups, table: &mut Buffer<C>, args: Pass| {
        let table = [table];
        // SAFETY: both kernels take a `Pass`. Its arrays have `len` elements, its table is as they describe,
        // and all of them are borrowed.
        unsafe { borrows.launch(q, kernel, groups, (Value(args), Borrowed(&table))) }
    };
    for number in 0..passes {
        let ((keys_from, keys_to), (values_from, values_to)) = (keys.at(number), values.at(number));
        let mut pass = Pass {
            arrays: Arrays { keys_from, keys_to, values_from, values_to },
            encoding: if number == 0 { coding } else { Coding::default() },
            decoding: if number + 1 == passes { coding } else { Coding::default() },
            len: len as u64,
            ticket: word(number),
            totals: word((1 + number) * RADIX),
            board: word(header + number % 2 * board),
            board_to_clear: if is_chained && (1..passes - 1).contains(&number) {
                word(header + (number + 1) % 2 * board)
            } else {
                0
            },
            shift: 8 * number as u32,
            mode: Mode::Chained,
        };
        match counter {
            Some(counter) if number == 0 => {
                let groups =
                    len.div_ceil(COUNTED).min(6 * q.device().info().compute_units as usize);
                launch(counter, groups.max((len >> 31) + 1), &mut table, pass)?;
            }
            Some(_) => {}
            None => {
                launch(mover, tiles, &mut table, Pass { mode: Mode::Count, ..pass })?;
                super::scan::submit::<C, Sum>(q, false, None, table.view_mut())?;
                pass.mode = Mode::Place;
            }
        }
        launch(mover, tiles, &mut table, pass)?;
    }
    Ok(())
}

fn address<T: Element>(view: &impl AsView<T>) -> u64 {
    view.view().erase_shape().as_ptr() as u64
}

/// The arrays that a column passes through, other than its own.
fn spares<T: Element>(
    q: &Queue,
    len: usize,
    passes: usize,
    column: &Column<'_, T>,
) -> Result<[Option<Buffer<T>>; 2]> {
    let needs = [passes > 1 || column.from.is_none(), passes > 2 && column.to.is_none()];
    // SAFETY: a pass writes all of an array before the next one reads it.
    let spare =
        |is_needed: bool| (is_needed && len > 0).then(|| unsafe { q.uninit(len) }).transpose();
    Ok([spare(needs[0])?, spare(needs[1])?])
}

/// The addresses that a column has between the passes. That of an array which does not exist is 0.
struct Route {
    passes: usize,
    first: u64,
    last: u64,
    /// The arrays that have it an odd and an even number of passes before the end.
    turns: [u64; 2],
}

impl Route {
    /// What a pass reads, and what it writes.
    fn at(&self, pass: usize) -> (u64, u64) {
        let after = |done: usize| match self.passes - done {
            _ if done == 0 => self.first,
            0 => self.last,
            left => self.turns[(left + 1) % 2],
        };
        (after(pass), after(pass + 1))
    }
}

/// All arrays of a sort, which each of its launches borrows.
#[derive(Default)]
struct Borrows<'a> {
    reads: [Option<ErasedSpan<'a, u8, Read>>; 2],
    writes: [Option<ErasedSpan<'a, u8, Write>>; 6],
}

impl<'a> Borrows<'a> {
    /// Returns the array's address, or 0 if there is none.
    fn add<T: Element, A: Access>(
        list: &mut [Option<ErasedSpan<'a, u8, A>>],
        array: Option<Span<'a, T, Contiguous, A>>,
    ) -> u64 {
        let (Some(array), Some(free)) = (array, list.iter_mut().find(|it| it.is_none())) else {
            return 0;
        };
        free.insert(array.erase_shape().into_bytes()).as_ptr() as u64
    }

    /// Returns the addresses to read it from, and to write it to.
    fn add_column<T: Element>(&mut self, column: Column<'a, T>, is_made_up: bool) -> (u64, u64) {
        let (from, to) =
            (Self::add(&mut self.reads, column.from), Self::add(&mut self.writes, column.to));
        (if from == 0 && !is_made_up { to } else { from }, to)
    }

    fn add_route<T: Element>(
        &mut self,
        q: &Queue,
        column: Column<'a, T>,
        is_made_up: bool,
        passes: usize,
        spares: &'a mut [Option<Buffer<T>>; 2],
    ) -> Result<Route> {
        // A single pass cannot work in place, so it reads a copy.
        let is_copied = passes == 1 && column.from.is_none() && !is_made_up;
        if is_copied && let (Some(to), Some(spare)) = (&column.to, &mut spares[0]) {
            q.copy(to, spare)?;
        }
        let (first, last) = self.add_column(column, is_made_up);
        let [odd, even] = spares
            .each_mut()
            .map(|it| Self::add(&mut self.writes, it.as_mut().map(Buffer::view_mut)));
        let turns = [odd, if last == 0 { even } else { last }];
        Ok(Route { passes, first: if is_copied { odd } else { first }, last, turns })
    }

    /// # Safety
    /// - As for [`LoadedKernel::launch`], with these borrows beside `args`.
    unsafe fn launch(
        &self,
        q: &Queue,
        kernel: LoadedKernel,
        groups: usize,
        args: impl Args,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { kernel.launch(q, groups, (args, Borrowed(&self.reads), Borrowed(&self.writes))) }
    }
}
