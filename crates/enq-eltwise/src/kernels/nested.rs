//! The kernel of any call: each work-item finds its position in the [`Nest`].

use enq_core::{Queue, Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::assembly::{
    self, Address, Assembly, Expr, Parameter, Range, address_or, branch, constant, parameter,
    repeat, traced,
};

use super::{MIN_PACKED_LEN, PACK, divider, lanes, number_of, steps};
use crate::nest::{BOUNDS, COLUMNS, LOOPS, Nest, Position, TENSORS};
use crate::program::{STEPS, Signature};
use crate::routines::Call;

#[derive(Clone, Copy)]
pub(super) struct Nested {
    pub(super) signature: Signature,
    /// Whether a work-item takes a pack of the innermost loop. If not, it takes one position.
    pub(super) wide: bool,
    /// A bit for each tensor that has one element for a whole pack.
    pub(super) repeated: u8,
    /// Whether some positions are not elements.
    pub(super) bounded: bool,
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Walk {
    /// Each work-item takes one iteration of the innermost loop.
    nest: Nest,
    /// The step from one position of a pack to the next.
    lane: Position,
    /// As in [`Packs`].
    lead: i64,
    /// For each loop, the factor and the shift that divide by its size.
    dividers: [[u64; 2]; LOOPS],
    constants: [[u64; 3]; STEPS],
}

// SAFETY: each field is a whole number of words, with no padding.
unsafe impl enq_core::bytemuck::NoUninit for Walk {}

/// How the work-items of a call take packs.
#[derive(Clone, Copy)]
pub(super) struct Packs {
    /// A bit for each tensor that has one element for a whole pack.
    repeated: u8,
    /// The lanes of a row's first pack that lie before its first element.
    lead: usize,
}

impl Packs {
    /// Work-items take packs if the call is large, and in every tensor a pack is either aligned or one
    /// repeated element.
    pub(super) fn of(nest: &Nest, call: &Call<'_, '_>) -> Option<Self> {
        let (start, ty) = (call.output.address(), call.output.element_type());
        let (lanes, (inner, outer)) = (lanes(ty), nest.loops().split_first()?);
        if nest.len() < MIN_PACKED_LEN || inner.step[0] != 1 || inner.size < lanes as u64 {
            return None;
        }
        let lead = if nest.bounds == 0 { start % PACK / ty.size() } else { 0 };
        let mut repeated = 0;
        for (column, (address, ty)) in call.places().enumerate() {
            let first_pack = address.wrapping_sub(lead * ty.size());
            let aligned = first_pack.is_multiple_of(PACK.min(lanes * ty.size()))
                && outer.iter().all(|own| own.step[column] % lanes as i64 == 0);
            match inner.step[column] {
                0 => repeated |= 1 << column,
                1 if aligned => {}
                _ => return None,
            }
        }
        let has_room = inner.size.is_multiple_of(lanes as u64) || (nest.bounds as usize) < BOUNDS;
        has_room.then_some(Self { repeated, lead })
    }
}

pub(super) fn submit(
    q: &Queue,
    mut call: Call<'_, '_>,
    mut nest: Nest,
    packs: Option<Packs>,
) -> Result<()> {
    let (signature, size) = (call.program.signature, nest.loops[0].size as usize);
    let (lanes, Packs { repeated, lead }) =
        packs.map_or((1, Packs { repeated: 0, lead: 0 }), |packs| (lanes(signature.ty), packs));
    // A row that is not whole packs needs a bounds check, for which `Packs::of` has found room.
    if (lead > 0 || !size.is_multiple_of(lanes))
        && let Some(column) = nest.bound(size, size)
    {
        nest.loops[0].step[column] = 1;
    }
    let inner = &mut nest.loops[0];
    let lane = inner.step;
    inner.size = (lead + size).div_ceil(lanes) as u64;
    inner.step = lane.map(|step| step.wrapping_mul(lanes as i64));

    let (dividers, constants) = ([[0; 2]; LOOPS], call.program.constants);
    let mut walk = Walk { nest, lane, lead: lead as i64, dividers, constants };
    walk.dividers
        .iter_mut()
        .zip(nest.loops())
        .for_each(|(slot, own)| *slot = divider(own.size, 64));
    let kernel = Nested { signature, wide: packs.is_some(), repeated, bounded: nest.bounds > 0 };
    let range = Range::new([nest.len(), 1, 1]);
    // SAFETY: the nest gives each element and all padding to one work-item, and packs are aligned.
    unsafe { assembly::launch(q, &kernel, &range, (call.borrows(), Value(walk))) }
}

impl Assembly for Nested {
    fn name(&self) -> &'static str {
        "eltwise"
    }

    fn variant(&self) -> usize {
        number_of(
            self.signature,
            [self.repeated, u8::from(self.wide) << 1 | u8::from(self.bounded)],
        )
    }

    fn parameters(&self) -> Vec<Parameter> {
        [&[Parameter::Item][..], &[Parameter::Address; TENSORS], &[Parameter::Reference]].concat()
    }

    fn body(&self) {
        if self.signature.in_f64 { self.build::<f64>() } else { self.build::<f32>() }
    }
}

impl Nested {
    fn build<F: Float>(&self) {
        let item = parameter::<Item>("item");
        let given = [(); TENSORS].map(|()| parameter::<Address>("tensor"));
        let walk = parameter::<&Walk>("walk");
        let (ty, first) = (self.signature.ty, traced!(locate)(item, walk));
        let place = |column: usize, at: Expr<Position>| {
            (address_or(given[column], given[0]), traced!(offset)(at, constant(column)))
        };

        let run = |at: Expr<Position>, lanes: usize| {
            let fetch = |input: usize, ty| match self.repeated >> (input + 1) & 1 {
                0 => steps::load::<F>(ty, place(input + 1, at), lanes),
                _ => steps::load::<F>(ty, place(input + 1, at), 1).repeat(lanes),
            };
            let constants = |step: usize| traced!(constants)(walk, constant(step));
            steps::store(ty, place(0, at), &steps::compute(&self.signature, &constants, &fetch));
        };
        let one_position = |at: Expr<Position>| {
            let clear = || steps::store(ty, place(0, at), &[constant(F::zeroed())]);
            let outside = || branch(traced!(is_stored)(walk, at), &clear, &|| {});
            branch(traced!(is_element)(walk, at), &|| run(at, 1), &outside);
        };
        let lanes = if self.wide { lanes(ty) } else { 1 };
        if !self.bounded {
            return run(first, lanes);
        } else if !self.wide {
            return one_position(first);
        }
        let first = traced!(start_of_pack)(walk, first);
        let last = traced!(advance)(walk, first, constant(lanes as i64 - 1));
        let by_lane = || repeat(lanes, &|lane| one_position(traced!(advance)(walk, first, lane)));
        let clear = || steps::store(ty, place(0, first), &vec![constant(F::zeroed()); lanes]);
        let outside = || branch(traced!(is_padding)(walk, first, last), &clear, &by_lane);
        branch(traced!(is_whole)(walk, first, last), &|| run(first, lanes), &outside);
    }
}

#[device_fn]
fn locate(item: Item, walk: &Walk) -> Position {
    let (mut at, mut rest) = ([0_i64; COLUMNS], item.global_id(0) as u64);
    #[unroll(1)]
    for level in 0..walk.nest.depth.min(LOOPS as u32) {
        // This changes nothing, but lets the compiler drop the checks of the indices.
        let level = level.min(LOOPS as u32 - 1);
        let outer = (rest << 1).mul_high(walk.dividers[level][0]) >> walk.dividers[level][1];
        let round = (rest - outer * walk.nest.loops[level].size) as i64;
        #[unroll]
        for column in 0..COLUMNS {
            at[column] += round * walk.nest.loops[level].step[column];
        }
        rest = outer;
    }
    at
}

#[device_fn]
fn advance(walk: &Walk, mut at: Position, lanes: i64) -> Position {
    #[unroll]
    for column in 0..COLUMNS {
        at[column] += lanes * walk.lane[column];
    }
    at
}

/// Moves back from a whole number of packs into a row to where that pack is aligned.
#[device_fn]
fn start_of_pack(walk: &Walk, at: Position) -> Position {
    advance(walk, at, -walk.lead)
}

#[device_fn]
fn offset(at: Position, column: usize) -> i64 {
    at[column]
}

#[device_fn]
fn constants(walk: &Walk, step: usize) -> [u64; 3] {
    walk.constants[step]
}

#[device_fn]
fn is_element(walk: &Walk, at: Position) -> bool {
    is_below(at, walk.nest.valid)
}

#[device_fn]
fn is_stored(walk: &Walk, at: Position) -> bool {
    is_below(at, walk.nest.padded)
}

/// Whether a whole pack is elements. Indices never fall along a pack, so its two ends tell.
#[device_fn]
fn is_whole(walk: &Walk, first: Position, last: Position) -> bool {
    // Only the first bound is ever negative.
    (first[TENSORS] >= 0) & is_element(walk, last)
}

/// Whether a whole pack is padding.
#[device_fn]
fn is_padding(walk: &Walk, first: Position, last: Position) -> bool {
    (first[TENSORS] >= 0) & !is_element(walk, first) & is_stored(walk, last)
}

/// A negative index is below no limit.
#[device_fn]
fn is_below(at: Position, limits: [i64; BOUNDS]) -> bool {
    let mut below = true;
    #[unroll]
    for bound in 0..BOUNDS {
        below &= (at[TENSORS + bound] as u64) < limits[bound] as u64;
    }
    below
}
