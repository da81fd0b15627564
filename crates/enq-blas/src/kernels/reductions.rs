//! Reductions of a vector, in an order that depends on its length alone.
//!
//! A long vector takes two launches of one kernel: a partial result for each group, and then the
//! result of those.

use enq_core::{Args, Element, Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::{Ptr, ptr};

use super::operands::{Coefficient, Field, wide_value_of};
use super::{GROUP, Kernel};
use crate::encoder::Encoder;
use crate::problem::{ABSENT, Factor, Operand, Operation, Problem};

impl Encoder<'_> {
    pub(super) fn wide_dot(&mut self, p: &Problem) -> Result<()> {
        let start = if p.alpha.ty == ABSENT { Factor::zero(ElementType::F32) } else { p.alpha };
        let result = (p.c.first(), Value(p.c.ty == ElementType::F32));
        let args = (vector(&p.a), vector(&p.b), start.coefficient(), result);
        // SAFETY: these are its parameters, and the vectors are equally long.
        unsafe { self.reduce(Kernel::WideDot, p.a.rows, args) }
    }

    pub(super) fn nrm2(&mut self, p: &Problem) -> Result<()> {
        // SAFETY: these are its parameters.
        unsafe { self.reduce(Kernel::Norm(p.a.ty), p.a.rows, (vector(&p.a), p.c.first())) }
    }

    /// `iamax` and `iamin`.
    pub(super) fn extreme(&mut self, p: &Problem) -> Result<()> {
        let args = (vector(&p.a), Value(p.operation == Operation::Iamax), p.c.first());
        // SAFETY: these are its parameters.
        unsafe { self.reduce(Kernel::Extreme(p.a.ty), p.a.rows, args) }
    }

    /// # Safety
    /// - The kernel takes a length, the partial results, and then `args`.
    /// - Its vectors have `len` elements, and its result has one.
    unsafe fn reduce(&mut self, kernel: Kernel, len: usize, args: impl Args + Copy) -> Result<()> {
        let (kernel, groups) = (self.load(kernel)?, groups_for(len));
        // A partial result has up to three words.
        let partials =
            if groups > 1 { self.temporary(ElementType::U64, [3, groups, 1])?.first() } else { 0 };
        let launches = if groups > 1 { &[groups, 1][..] } else { &[1] };
        // SAFETY: the caller's promise. The first launch writes each partial result that the second reads.
        launches
            .iter()
            .try_for_each(|&groups| unsafe { self.launch(kernel, groups, (len, partials, args)) })
    }
}

/// The address of a vector's first element, and the distance to the next.
type Vector = [i64; 2];

fn vector(x: &Operand) -> Value<Vector> {
    Value([x.address as i64, x.strides().0 as i64])
}

#[device_fn]
fn element<T: Field>(x: Vector, index: usize) -> T {
    let [address, step] = x;
    Ptr::<T>::new(address as u64)[index as i64 * step]
}

/// The groups that share a vector.
#[device_fn]
fn groups_for(len: usize) -> usize {
    len.div_ceil(16 * GROUP).min(1024)
}

/// Reduces `len` terms. `load` reads the term at an index, `add` takes it into a partial result, and
/// `merge` joins two of those. The partial result of no terms is `zero`.
///
/// Each of several groups writes its partial result to `partials`. A single group reads those instead of
/// the terms, unless that is null, and its first work-item then calls `finish`.
#[device_fn]
fn reduce<Term: KernelType, Partial: KernelType + Element>(
    g: Group,
    len: usize,
    partials: Ptr<Partial>,
    zero: Partial,
    load: impl Fn(usize) -> Term,
    add: impl Fn(Partial, Term, usize) -> Partial,
    merge: impl Fn(Partial, Partial) -> Partial,
    finish: impl Fn(Partial),
) {
    let (id, step, mut own) = (g.local_id(0), g.global_size(0), zero);
    if g.group_count(0) == 1 && !ptr::is_null(partials) {
        #[unroll(4)]
        for group in (id..groups_for(len)).step_by(GROUP) {
            own = merge(own, partials[group]);
        }
    } else {
        let mut first = g.global_id(0);
        #[unroll(1)]
        while first + 3 * step < len {
            // Four terms are loaded before any is added, so that the loads overlap.
            let at = [first, first + step, first + 2 * step, first + 3 * step];
            let terms = [load(at[0]), load(at[1]), load(at[2]), load(at[3])];
            #[unroll]
            for i in 0..4 {
                own = add(own, terms[i], at[i]);
            }
            first += 4 * step;
        }
        #[unroll(1)]
        for index in (first..len).step_by(step) {
            own = add(own, load(index), index);
        }
    }
    let total = merge_group(g, own, merge);
    if id == 0 && g.group_count(0) > 1 {
        partials[g.group_id(0)] = total;
    } else if id == 0 {
        finish(total);
    }
}

/// Gives the first work-item the merged values of the whole group.
#[device_fn]
fn merge_group<Partial: KernelType + Element>(
    g: Group,
    mut own: Partial,
    merge: impl Fn(Partial, Partial) -> Partial,
) -> Partial {
    let (id, tree) = (g.local_id(0), g.local::<Partial, GROUP>());
    #[unroll]
    for level in 1..=const { GROUP.ilog2() } {
        let half = GROUP >> level;
        if id / half == 1 {
            tree[id] = own;
        }
        g.barrier();
        if id < half {
            own = merge(own, tree[id + half]);
        }
    }
    own
}

/// `start + xᵀ·y`, summed in `f64`. The result is an `f32` if `is_narrow`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_wide_dot(
    g: Group,
    len: usize,
    partials: Ptr<f64>,
    x: Vector,
    y: Vector,
    start: Coefficient,
    result: Ptr<f64>,
    is_narrow: bool,
) {
    let load = |index: usize| [element::<f32>(x, index), element::<f32>(y, index)];
    let add = |sum: f64, pair: [f32; 2], _: usize| (pair[0] as f64).mul_add(pair[1] as f64, sum);
    let finish = |sum: f64| {
        let total = sum + wide_value_of(&start);
        if is_narrow {
            ptr::cast::<f64, f32>(result)[0] = total as f32;
        } else {
            result[0] = total;
        }
    };
    reduce(g, len, partials, 0.0_f64, load, add, |a: f64, b: f64| a + b, finish);
}

/// The sums of the squares of very small, usual and very large numbers. As in Blue's method, the first
/// and the last are of numbers that were scaled, by [`GROW`] and by [`SHRINK`].
type Squares = [f64; 3];

/// 2⁶⁰⁰.
const GROW: f64 = f64::from_bits((1023 + 600) << 52);
const SHRINK: f64 = 1.0 / GROW;

/// `‖x‖₂`. The squares are summed in `f64`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_norm<T: Field>(
    g: Group,
    len: usize,
    partials: Ptr<Squares>,
    x: Vector,
    result: Ptr<T::Part>,
) {
    let load = |index: usize| element::<T>(x, index);
    let add = |sums: Squares, z: T, _: usize| {
        let sums = add_square(sums, z.re());
        if T::IS_COMPLEX { add_square(sums, z.im()) } else { sums }
    };
    let finish = |sums: Squares| result[0] = root_of(sums) as T::Part;
    reduce(g, len, partials, [0.0_f64; 3], load, add, merge_squares, finish);
}

#[device_fn]
fn add_square<R: Float>(sums: Squares, x: R) -> Squares {
    let ([small, usual, large], x) = (sums, x as f64);
    // The bits of the exponent are compared, because many GPUs are slow with `f64`.
    let exponent = ((x.to_bits() >> 52) & 0x7ff) as i32 - 1023;
    let is_wide = const { size_of::<R>() == 8 };
    if is_wide && exponent >= 480 {
        [small, usual, (x * SHRINK).mul_add(x * SHRINK, large)]
    } else if is_wide && exponent < -480 {
        [(x * GROW).mul_add(x * GROW, small), usual, large]
    } else {
        [small, x.mul_add(x, usual), large]
    }
}

#[device_fn]
fn merge_squares(x: Squares, y: Squares) -> Squares {
    [x[0] + y[0], x[1] + y[1], x[2] + y[2]]
}

/// The root of the sum of all squares. A NaN makes its own sum differ from 0, and so comes through.
#[device_fn]
fn root_of(sums: Squares) -> f64 {
    let [small, usual, large] = sums;
    if large != 0.0 {
        (large + usual * SHRINK * SHRINK).sqrt() * GROW
    } else if usual != 0.0 {
        (usual + small * SHRINK * SHRINK).sqrt()
    } else {
        small.sqrt() * SHRINK
    }
}

/// The rank of an element, and its index.
type Ranked = [u64; 2];

/// The index of the first element of the highest rank.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_extreme<T: Field>(
    g: Group,
    len: usize,
    partials: Ptr<Ranked>,
    x: Vector,
    seeks_largest: bool,
    result: Ptr<u64>,
) {
    let load = |index: usize| element::<T>(x, index);
    let add = |best: Ranked, z: T, index: usize| {
        let rank = rank_of(z, seeks_largest);
        if rank > best[0] { [rank, index as u64] } else { best }
    };
    let finish = |best: Ranked| result[0] = best[1];
    reduce(g, len, partials, [0_u64; 2], load, add, first_of_highest, finish);
}

/// A number that grows with `|re z| + |im z|` if it `seeks_largest`, and otherwise shrinks. NaN has the
/// highest of all, and nothing has 0. The sum is rounded to `T`, but does not overflow.
#[device_fn]
fn rank_of<T: Field>(z: T, seeks_largest: bool) -> u64 {
    let (re, im) = (z.re().abs(), z.im().abs());
    let (infinity, sum) =
        (bits(f64::INFINITY as T::Part), if T::IS_COMPLEX { re + im } else { re });
    let mut order = bits(sum);
    if T::IS_COMPLEX && order == infinity {
        // Adding to the bits of the exponent doubles the half again.
        let half = 0.5 as T::Part;
        order = bits(re * half + im * half) + (bits(1.0 as T::Part) - bits(half));
    }
    if bits(sum) > infinity {
        u64::MAX
    } else if seeks_largest {
        order + 1
    } else {
        u64::MAX - 1 - order
    }
}

/// The bits of `x`. They are in the order of the numbers that are not negative.
#[device_fn]
fn bits<R: Float>(x: R) -> u64 {
    x.to_bits() as u64
}

#[device_fn]
fn first_of_highest(x: Ranked, y: Ranked) -> Ranked {
    if y[0] > x[0] || (y[0] == x[0] && y[1] < x[1]) { y } else { x }
}
