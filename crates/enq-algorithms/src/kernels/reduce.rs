//! Many reductions at once on a GPU: of a tensor's lines, or of segments.
//!
//! A team of work-items in one work-group shares each line. Where that would leave the device idle, several
//! teams do, and further launches combine their partial results.

use enq_core::op::Outputs;
use enq_core::{AsViewMut, Buffer, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kit::kernel::raw::unchecked;
use enq_kit::kernel::reduction::{Partial, finish, identity, lift, merge};

use super::collectives::{GROUP, from_words, to_words, words_of};
use crate::KernelElement;
use crate::lines::{Axis, Fold, Lines, OTHER_AXES, locate, term};

/// The elements that a work-item loads at a time.
const LOADS: usize = 8;
/// A team has one work-item if a partial result has more bytes, since local memory could not hold a group's.
const LARGEST_SHARED: usize = 128;
/// A segment is left to its whole work-group if it has more elements than this for each member of its team.
const LONG_SEGMENT: usize = 256;

/// Masking an index with this shows the compiler that it is within unchecked memory.
const MAX_INDEX: usize = usize::MAX >> 1;

/// How the work-items of a launch share its lines.
#[derive(Clone, Copy, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Teams {
    lines: usize,
    /// A line has 2 to the power of this many teams.
    line_shift: u32,
    /// A team has 2 to the power of this many members.
    team_shift: u32,
    /// The local ids of a team's members are 2 to the power of this apart.
    spacing_shift: u32,
    /// Whether the launch writes results, and not partial ones.
    is_last: u32,
}

impl Teams {
    /// Teams for `lines` of about `len` elements, `per_result` of which make up a result. If `abreast` lines
    /// lie side by side in memory, neighbouring work-items take neighbouring lines.
    fn new<V>(q: &Queue, lines: usize, len: usize, per_result: usize, abreast: usize) -> Self {
        let busy = 2048 * q.device().info().compute_units as usize;
        let shift = |count: usize| count.max(1).ilog2();
        // A line along memory needs several work-items for its loads to be wide.
        let least = if abreast == 1 { (len / LOADS).min(4).max(len / 32).min(32) } else { 1 };
        let sharers = shift((2 * busy / lines).min(len / 4).max(least));
        let room = GROUP / abreast.min(32).next_power_of_two();
        let team_shift = sharers.min(shift(if size_of::<V>() > LARGEST_SHARED { 1 } else { room }));
        // A second launch costs about as much as this many elements for each work-item.
        let line_shift = if len >> team_shift <= 32 { 0 } else { sharers - team_shift };
        let spacing_shift = if abreast == 1 { 0 } else { GROUP.ilog2() - team_shift };
        let is_last = u32::from(line_shift == 0 && per_result == 1);
        Self { lines, line_shift, team_shift, spacing_shift, is_last }
    }

    fn range(self) -> NdRange {
        NdRange::groups(self.lines.div_ceil(GROUP >> self.team_shift) << self.line_shift, GROUP)
    }
}

/// Where a launch leaves its results, or else the words of its partial ones.
#[derive(Clone, Copy, KernelParam)]
struct Sink<T> {
    out: Cells<T>,
    partials: Cells<u32>,
}

type GivenSink<'a, T> = SinkArgs<ViewMut<'a, T>, ViewMut<'a, u32>>;

pub(crate) fn lines<T: KernelElement, R: Fold<T>>(
    q: &Queue,
    lines: Lines,
    x: View<'_, T>,
    out: ViewMut<'_, R::Output>,
) -> Result<()> {
    let abreast = if lines.is_along_memory() { 1 } else { lines.axes[0].size };
    let teams = Teams::new::<Partial<T, R>>(q, lines.count, lines.len, lines.per_result, abreast);
    run::<T, R>(q, teams, out, |sink, local| {
        let local = if teams.team_shift == 0 { 0 } else { local };
        // A kernel holds its arguments in registers, so the usual few axes have a kernel of their own.
        let (Lines { len, stride, rank, axes, .. }, range) = (lines, teams.range());
        if rank <= 2 {
            let axes = [axes[0], axes[1]];
            q.launch(
                range,
                reduce_axes::<T, R, 2>(teams, [len, stride, rank], axes, &x, sink, local),
            )
        } else {
            q.launch(
                range,
                reduce_axes::<T, R, OTHER_AXES>(teams, [len, stride, rank], axes, &x, sink, local),
            )
        }
    })
}

pub(crate) fn segments<T: KernelElement, R: Fold<T>, I: Int>(
    q: &Queue,
    x: View<'_, T>,
    offsets: View<'_, I>,
    out: ViewMut<'_, R::Output>,
) -> Result<()> {
    let teams = Teams::new::<Partial<T, R>>(q, out.len(), x.len() / out.len(), 1, 1);
    run::<T, R>(q, teams, out, |sink, local| {
        q.launch(teams.range(), reduce_segments::<T, R, I>(teams, &x, &offsets, sink, local))
    })
}

/// Calls `launch`, and then combines the partial results that it leaves.
fn run<T: KernelElement, R: Fold<T>>(
    q: &Queue,
    mut teams: Teams,
    mut out: ViewMut<'_, R::Output>,
    launch: impl FnOnce(GivenSink<'_, R::Output>, usize) -> Result<()>,
) -> Result<()> {
    let (results, words) = (out.len(), words_of::<Partial<T, R>>());
    let local = if size_of::<Partial<T, R>>() > LARGEST_SHARED { 0 } else { GROUP * words };
    let allocate = |teams: Teams| -> Result<Buffer<u32>> {
        let count = if teams.is_last == 1 { 0 } else { teams.lines << teams.line_shift };
        // SAFETY: the launch of these teams writes all of it.
        unsafe { q.uninit(count.saturating_mul(words)) }
    };
    let mut outputs = Outputs::new(q);
    outputs.overwrites(&out);
    let mut partials = allocate(teams)?;
    launch(SinkArgs { out: out.view_mut(), partials: partials.view_mut() }, local)?;
    let mut combine = || {
        while teams.is_last == 0 {
            let len = partials.len() / words / results;
            teams = Teams::new::<Partial<T, R>>(q, results, len, 1, 1);
            let earlier = std::mem::replace(&mut partials, allocate(teams)?);
            let sink = SinkArgs { out: &mut out, partials: &mut partials };
            q.launch(teams.range(), reduce_partials::<T, R>(teams, len, &earlier, sink, local))?;
        }
        Ok(())
    };
    outputs.finish(combine())
}

/// `lines` is the `len`, the `stride` and the `rank` of the [`Lines`].
#[kernel(gpu_only, group_size = GROUP)]
fn reduce_axes<T: KernelElement, R: Fold<T>, const N: usize>(
    g: Group,
    teams: Teams,
    lines: [usize; 3],
    axes: [Axis; N],
    x: &[T],
    sink: Sink<R::Output>,
    local: Local<u32>,
) {
    let seat = seat_of(g, teams);
    let [len, stride, rank] = lines;
    let (first, place) = locate(&axes, rank, seat.line);
    let len = if seat.line < teams.lines { len } else { 0 };
    // SAFETY: `x` is the storage of the tensor whose lines these are.
    let line = unsafe { unchecked(x, first) };
    let element = |i: usize| lift::<T, R>(term::<T, R>(line[(i * stride) & MAX_INDEX], i));
    let total = fold_share::<T, R>(teams, seat, len, element);
    deliver::<T, R>(g, teams, seat, total, place, sink, local);
}

/// Each line is `len` consecutive partial results.
#[kernel(gpu_only, group_size = GROUP)]
fn reduce_partials<T: KernelElement, R: Fold<T>>(
    g: Group,
    teams: Teams,
    len: usize,
    earlier: &[u32],
    sink: Sink<R::Output>,
    local: Local<u32>,
) {
    let seat = seat_of(g, teams);
    let element = |i: usize| {
        let first = (seat.line * len + i) * const { words_of::<Partial<T, R>>() };
        from_words(identity::<T, R>(), |number: u32| earlier[first + number as usize])
    };
    let total =
        fold_share::<T, R>(teams, seat, if seat.line < teams.lines { len } else { 0 }, element);
    deliver::<T, R>(g, teams, seat, total, seat.line, sink, local);
}

/// The teams suit a segment of the mean length. In the first round each takes its own, unless that is far
/// longer. Each further round gives one such segment to the whole work-group.
#[kernel(gpu_only, group_size = GROUP)]
fn reduce_segments<T: KernelElement, R: Fold<T>, I: Int>(
    g: Group,
    teams: Teams,
    x: &[T],
    offsets: &[I],
    sink: Sink<R::Output>,
    local: Local<u32>,
) {
    let own = seat_of(g, teams);
    let (mut round, mut seat) = (teams, own);
    let (mut is_waiting, can_wait) = (false, teams.team_shift < 8 && !local.is_empty());
    loop {
        let is_real = seat.line < teams.lines;
        let start = if is_real { offsets[seat.line] } else { I::ZERO };
        let segment = &x[start..if is_real { offsets[seat.line + 1] } else { I::ZERO }];
        let is_first = round.team_shift == teams.team_shift;
        if is_first && can_wait && segment.len() > LONG_SEGMENT << teams.team_shift {
            is_waiting = true;
        }
        let len = if is_first && is_waiting { 0 } else { segment.len() };
        // SAFETY: no index reaches `len`.
        let line = unsafe { unchecked(segment, 0) };
        let element = |i: usize| lift::<T, R>(term::<T, R>(line[i & MAX_INDEX], i));
        let total = fold_share::<T, R>(round, seat, len, element);
        deliver::<T, R>(g, round, seat, total, seat.line, sink, local);
        if !g.any(is_waiting) {
            return;
        }
        let line = g.reduce(if is_waiting { own.line } else { usize::MAX }, Min);
        is_waiting &= own.line != line;
        round.team_shift = 8;
        seat = Seat { line, team: 0, member: g.local_id(0) as u32 };
    }
}

/// A work-item's place among the [`Teams`]. Its line may be beyond the last.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Seat {
    line: usize,
    team: u32,
    member: u32,
}

#[device_fn]
fn seat_of(g: Group, teams: Teams) -> Seat {
    let (id, group) = (g.local_id(0) as u32, g.group_id(0));
    let per_group = GROUP as u32 >> teams.team_shift;
    let within =
        if teams.spacing_shift == 0 { id >> teams.team_shift } else { id & (per_group - 1) };
    Seat {
        line: (group >> teams.line_shift) * per_group as usize + within as usize,
        team: group as u32 & ((1 << teams.line_shift) - 1),
        member: id >> teams.spacing_shift & ((1 << teams.team_shift) - 1),
    }
}

/// Combines this work-item's share of a line's `len` elements.
#[device_fn]
fn fold_share<T: KernelElement, R: Fold<T>>(
    teams: Teams,
    seat: Seat,
    len: usize,
    element: impl Fn(usize) -> Partial<T, R>,
) -> Partial<T, R> {
    let shift = teams.line_shift + teams.team_shift;
    let step = 1_usize << shift;
    let mut next = ((seat.team as usize) << teams.team_shift) + seat.member as usize;
    let mut total = identity::<T, R>();
    #[unroll(1)]
    while next < len {
        let mut own = [identity::<T, R>(); LOADS];
        let left = (((len - next - 1) >> shift).min(LOADS) + 1) as u32;
        #[unroll]
        for k in 0..LOADS {
            if (k as u32) < left {
                own[k] = element(next + k * step);
            }
        }
        #[unroll]
        for k in 1..LOADS {
            own[0] = merge::<T, R>(own[0], own[k]);
        }
        total = merge::<T, R>(total, own[0]);
        next += LOADS * step;
    }
    total
}

/// Combines the totals of each team, and stores that as the result, or a partial result, at `place`.
#[device_fn]
fn deliver<T: KernelElement, R: Fold<T>>(
    g: Group,
    #[uniform] teams: Teams,
    seat: Seat,
    mut total: Partial<T, R>,
    place: usize,
    sink: Sink<R::Output>,
    local: Local<u32>,
) {
    let id = g.local_id(0) as u32;
    for shift in (0..teams.team_shift).rev() {
        // The upper half of the members that are left hands its totals to the lower half.
        if seat.member >> shift == 1 {
            to_words(total, |number: u32, bits: u32| local[number * GROUP as u32 + id] = bits);
        }
        g.barrier();
        if seat.member >> shift == 0 {
            let partner = id + (1_u32 << (shift + teams.spacing_shift));
            let other = from_words(total, |number: u32| local[number * GROUP as u32 + partner]);
            total = merge::<T, R>(total, other);
        }
    }
    if seat.member != 0 || seat.line >= teams.lines {
        return;
    }
    if teams.is_last == 1 {
        sink.out[place] = finish::<T, R>(total);
    } else {
        let first = ((place << teams.line_shift) + seat.team as usize)
            * const { words_of::<Partial<T, R>>() };
        to_words(total, |number: u32, bits: u32| sink.partials[first + number as usize] = bits);
    }
}
