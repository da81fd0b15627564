//! The kernel of a large call whose rows cannot be cut into aligned packs: a bias over planes of 7 × 7,
//! or a block at an odd place in a matrix.
//!
//! A work-item takes several positions, whichever rows they are in, and finds each by its own divisions.
//! It reads all of them before it computes, so as many bytes are in flight as with packs.

use enq_core::{Queue, Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::assembly::{
    self, Address, Assembly, Expr, Parameter, Range, address_or, branch, constant, parameter,
    repeat, traced,
};

use super::{MIN_PACKED_LEN, PACK, divider, lanes, number_of, steps};
use crate::nest::{Nest, TENSORS};
use crate::program::{STEPS, Signature};
use crate::routines::Call;

/// The most loops. The kernel has the code of each.
const DEPTH: usize = 5;
/// Without packs, this many work-items take turns over consecutive positions, so their accesses coalesce.
const TEAM: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Unrolled {
    pub(super) signature: Signature,
    pub(super) depth: u8,
    /// A bit for each tensor in which a work-item's positions are one aligned pack. The output is the first,
    /// and no other has packs unless it does.
    pub(super) packed: u8,
}

/// With q₀ for a position's number and qₗ₊₁ = qₗ / sizeₗ, its offset in a tensor is Σ qₗ·weightₗ.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Walk {
    constants: [[u64; 3]; STEPS],
    /// For each loop, the factor and the shift that divide by its size.
    dividers: [[u32; 2]; DEPTH],
    /// They wrap, and only their sum is an offset.
    weights: [[i32; TENSORS]; DEPTH],
    /// The number of positions.
    len: u32,
    /// The lanes of the first pack that lie before the first element.
    lead: u32,
}

// SAFETY: each field is a whole number of words, and so are the last two together.
unsafe impl enq_core::bytemuck::NoUninit for Walk {}

/// Whether the call is large, has no padding, and has positions and offsets of 31 bits.
pub(super) fn takes(nest: &Nest) -> bool {
    let reach = |column: usize| {
        let reach = nest.loops().iter().map(|own| (own.size - 1) * own.step[column].unsigned_abs());
        reach.fold(0, u64::saturating_add)
    };
    // The gaps of a strided vector cost more than its addresses, so it is better fused.
    let is_strided_vector = nest.depth == 1 && nest.loops[0].step[0].abs() > 1;
    (MIN_PACKED_LEN..i32::MAX as usize - TEAM * PACK).contains(&nest.len())
        && (nest.bounds == 0 && nest.loops().len() <= DEPTH && !is_strided_vector)
        && (0..TENSORS).all(|column| reach(column) <= i32::MAX as u64)
}

/// [`takes`] has accepted `nest`.
pub(super) fn submit(q: &Queue, mut call: Call<'_, '_>, nest: &Nest) -> Result<()> {
    let (signature, constants) = (call.program.signature, call.program.constants);
    let (dividers, weights, len) = ([[0; 2]; DEPTH], [[0; TENSORS]; DEPTH], nest.len() as u32);
    let mut walk = Walk { constants, dividers, weights, len, lead: 0 };
    let mut passed = [0_i64; TENSORS];
    for (level, own) in nest.loops().iter().enumerate() {
        walk.dividers[level] = divider(own.size, 32).map(|word| word as u32);
        walk.weights[level] = std::array::from_fn(|i| own.step[i].wrapping_sub(passed[i]) as i32);
        passed = std::array::from_fn(|i| own.step[i].wrapping_mul(own.size as i64));
    }

    let (ty, lead) = (signature.ty, call.output.address() % PACK / signature.ty.size());
    let (mut packed, mut has_packs) = (0, true);
    for (column, (address, own)) in call.places().enumerate() {
        let first_pack = address.wrapping_sub(lead * own.size());
        let is_flat = (0..DEPTH).all(|level| walk.weights[level][column] == i32::from(level == 0));
        if is_flat && first_pack.is_multiple_of(PACK.min(lanes(ty) * own.size())) {
            packed |= 1 << column;
        } else {
            // Lanes that read neighbours are slow, unless what they read repeats and so is cached.
            has_packs &= nest.loops().iter().any(|own| own.step[column] == 0);
        }
    }
    let has_packs = has_packs && packed & 1 == 1;
    let kernel =
        Unrolled { signature, depth: nest.depth as u8, packed: packed * u8::from(has_packs) };
    walk.lead = if has_packs { lead as u32 } else { 0 };
    let items = (walk.lead as usize + nest.len()).div_ceil(kernel.positions());
    let range = Range::new([items.next_multiple_of(TEAM), 1, 1]);
    // SAFETY: each position below `len` is an element, and goes to one work-item. Packs are aligned.
    unsafe { assembly::launch(q, &kernel, &range, (call.borrows(), Value(walk))) }
}

impl Assembly for Unrolled {
    fn name(&self) -> &'static str {
        "eltwise"
    }

    fn variant(&self) -> usize {
        number_of(self.signature, [self.packed, self.depth])
    }

    fn parameters(&self) -> Vec<Parameter> {
        [&[Parameter::Item][..], &[Parameter::Address; TENSORS], &[Parameter::Reference]].concat()
    }

    fn body(&self) {
        if self.signature.in_f64 { self.build::<f64>() } else { self.build::<f32>() }
    }
}

impl Unrolled {
    /// How many a work-item takes.
    fn positions(&self) -> usize {
        let lanes = lanes(self.signature.ty);
        if self.packed == 0 { lanes.clamp(4, 8) } else { lanes }
    }

    fn build<F: Float>(&self) {
        let item = parameter::<Item>("item");
        let given = [(); TENSORS].map(|()| parameter::<Address>("tensor"));
        let walk = parameter::<&Walk>("walk");
        let (count, spacing) = (self.positions(), if self.packed == 0 { TEAM as u32 } else { 1 });
        let first = traced!(first_position)(item, walk, constant(count as u32), constant(spacing));
        let position = |lane: Expr<i64>| traced!(advance)(first, lane, constant(spacing));

        let place = |column: usize, mut quotient: Expr<u32>| {
            let mut offset = constant(0);
            for level in 0..usize::from(self.depth) {
                offset = traced!(weigh)(walk, constant(level), constant(column), quotient, offset);
                quotient = traced!(divide)(walk, constant(level), quotient);
            }
            (address_or(given[column], given[0]), traced!(widen)(offset))
        };
        let run = |positions: &[Expr<u32>]| {
            // The places of a tensor's accesses, and the elements of each.
            let accesses = |column: usize| -> (Vec<_>, usize) {
                if self.packed >> column & 1 == 0 {
                    return (positions.iter().map(|&at| place(column, at)).collect(), 1);
                }
                let offset = traced!(flat)(positions[0]);
                (vec![(address_or(given[column], given[0]), offset)], positions.len())
            };
            let fetch = |input: usize, ty: ElementType| {
                let (places, lanes) = accesses(input + 1);
                places.into_iter().flat_map(|at| steps::load::<F>(ty, at, lanes)).collect()
            };
            let constants = |step: usize| traced!(constants)(walk, constant(step));
            let (values, (places, lanes)) =
                (steps::compute(&self.signature, &constants, &fetch), accesses(0));
            for (at, values) in places.into_iter().zip(values.chunks(lanes)) {
                steps::store(self.signature.ty, at, values);
            }
        };
        let all: Vec<_> = (0..count as i64).map(|lane| position(constant(lane))).collect();
        let one = |at| branch(traced!(are_inside)(walk, at, at), &|| run(&[at]), &|| {});
        let by_lane = || repeat(count, &|lane| one(position(lane)));
        branch(traced!(are_inside)(walk, first, all[count - 1]), &|| run(&all), &by_lane);
    }
}

/// Positions before the first element wrap, and so lie past the last.
#[device_fn]
fn first_position(item: Item, walk: &Walk, count: u32, spacing: u32) -> u32 {
    let id = item.global_id(0) as u32;
    (id / spacing * spacing * count + id % spacing).wrapping_sub(walk.lead)
}

#[device_fn]
fn advance(first: u32, lane: i64, spacing: u32) -> u32 {
    first.wrapping_add(lane as u32 * spacing)
}

#[device_fn]
fn are_inside(walk: &Walk, first: u32, last: u32) -> bool {
    (first < walk.len) & (last < walk.len)
}

#[device_fn]
fn divide(walk: &Walk, level: usize, number: u32) -> u32 {
    (number << 1).mul_high(walk.dividers[level][0]) >> walk.dividers[level][1]
}

#[device_fn]
fn weigh(walk: &Walk, level: usize, column: usize, quotient: u32, sum: i32) -> i32 {
    sum.wrapping_add((quotient as i32).wrapping_mul(walk.weights[level][column]))
}

#[device_fn]
fn widen(offset: i32) -> i64 {
    offset as i64
}

#[device_fn]
fn flat(position: u32) -> i64 {
    position as i64
}

#[device_fn]
fn constants(walk: &Walk, step: usize) -> [u64; 3] {
    walk.constants[step]
}
