//! Reductions of a vector, in an order that depends on its length alone.
//!
//! A long vector takes two launches of one kernel: a partial result for each group, and then the
//! result of those.

use enq_core::{Args, Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::{Ptr, ptr};

use super::operands::{Coefficient, Field, wide_value_of};
use super::{GROUP, Kernel};
use crate::encoder::Encoder;
use crate::problem::{ABSENT, Factor, Operand, Operation, Problem};

/// The terms that a work-item loads before it adds any, so that the loads overlap.
const LOADS: usize = 4;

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

/// A vector's first element, and the distance to the next.
fn vector(x: &Operand) -> (u64, i64) {
    (x.first(), x.strides().0 as i64)
}

/// The groups that share a vector.
#[device_fn]
fn groups_for(len: usize) -> usize {
    len.div_ceil(16 * GROUP).min(1024)
}

/// Defines a kernel that reduces `len` terms to a partial result, which starts as `zero`. `load` reads
/// the term at an index, `add` takes it in, and `merge` joins two partial results.
///
/// Each of several groups writes its partial result to `partials`. A single group reads those instead of
/// the terms, unless that is null, and its first work-item then runs `finish`.
macro_rules! reduction {
    (
        $(#[$doc:meta])*
        fn $name:ident $(<$T:ident>)? ($($param:ident: $ty:ty),*) -> $Partial:ty {
            zero: $zero:expr,
            load: |$index:ident| $load:expr,
            add: |$own:ident, $term:pat_param, $at:pat_param| $add:expr,
            merge: $merge:ident,
            finish: |$total:pat_param| $finish:expr,
        }
    ) => {
        $(#[$doc])*
        #[kernel(gpu_only, group_size = GROUP)]
        pub(super) fn $name $(<$T: Field>)? (g: Group, len: usize, partials: Ptr<$Partial>, $($param: $ty),*) {
            let (id, step, mut $own) = (g.local_id(0), g.global_size(0), $zero);
            if g.group_count(0) == 1 && !ptr::is_null(partials) {
                #[unroll(4)]
                for group in (id..groups_for(len)).step_by(GROUP) {
                    $own = $merge($own, partials[group]);
                }
            } else {
                let mut first = g.global_id(0);
                #[unroll(1)]
                while first + (LOADS - 1) * step < len {
                    let mut terms = [{ let $index = first; $load }; LOADS];
                    #[unroll]
                    for i in 1..LOADS {
                        let $index = first + i * step;
                        terms[i] = $load;
                    }
                    #[unroll]
                    for i in 0..LOADS {
                        let ($term, $at) = (terms[i], first + i * step);
                        $own = $add;
                    }
                    first += LOADS * step;
                }
                #[unroll(1)]
                for $index in (first..len).step_by(step) {
                    let ($term, $at) = ($load, $index);
                    $own = $add;
                }
            }
            let tree = g.local::<$Partial, GROUP>();
            #[unroll]
            for level in 1..=const { GROUP.ilog2() } {
                let half = GROUP >> level;
                if id / half == 1 {
                    tree[id] = $own;
                }
                g.barrier();
                if id < half {
                    $own = $merge($own, tree[id + half]);
                }
            }
            if id == 0 && g.group_count(0) > 1 {
                partials[g.group_id(0)] = $own;
            } else if id == 0 {
                let $total = $own;
                $finish;
            }
        }
    };
}

reduction! {
    /// `start + xᵀ·y`, summed in `f64`. The result is an `f32` if `is_narrow`.
    fn blas_wide_dot(
        x: Ptr<f32>, x_step: i64, y: Ptr<f32>, y_step: i64, start: Coefficient, result: Ptr<f64>,
        is_narrow: bool
    ) -> f64 {
        zero: 0.0_f64,
        load: |index| (x[index as i64 * x_step], y[index as i64 * y_step]),
        add: |sum, (left, right), _| (left as f64).mul_add(right as f64, sum),
        merge: add,
        finish: |total| store_real(result, is_narrow, total + wide_value_of(&start)),
    }
}

#[device_fn]
fn add(x: f64, y: f64) -> f64 {
    x + y
}

#[device_fn]
fn store_real(result: Ptr<f64>, is_narrow: bool, value: f64) {
    if is_narrow {
        ptr::cast::<f64, f32>(result)[0] = value as f32;
    } else {
        result[0] = value;
    }
}

/// The sums of the squares of very small, usual and very large numbers. As in Blue's method, the first
/// and the last are of numbers that were scaled, by [`GROW`] and by [`SHRINK`].
type Squares = [f64; 3];

/// 2⁶⁰⁰.
const GROW: f64 = f64::from_bits((1023 + 600) << 52);
const SHRINK: f64 = 1.0 / GROW;

reduction! {
    /// `‖x‖₂`. The squares are summed in `f64`.
    fn blas_norm<T>(x: Ptr<T>, x_step: i64, result: Ptr<T::Part>) -> Squares {
        zero: [0.0_f64; 3],
        load: |index| x[index as i64 * x_step],
        add: |sums, z, _| {
            let sums = add_square(sums, z.re());
            if T::IS_COMPLEX { add_square(sums, z.im()) } else { sums }
        },
        merge: merge_squares,
        finish: |total| result[0] = root_of(total) as T::Part,
    }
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

reduction! {
    /// The index of the first element of the highest [`rank_of`].
    fn blas_extreme<T>(x: Ptr<T>, x_step: i64, seeks_largest: bool, result: Ptr<u64>) -> Ranked {
        zero: [0_u64; 2],
        load: |index| x[index as i64 * x_step],
        add: |best, z, at| {
            let rank = rank_of(z, seeks_largest);
            if rank > best[0] { [rank, at as u64] } else { best }
        },
        merge: first_of_highest,
        finish: |[_, winner]| result[0] = winner,
    }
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
