//! Reductions as parameters: what a work-item contributes to, and the operations that enq has.

use std::fmt;
use std::marker::PhantomData;

use enq_core::Element;
use enq_macros::device_fn;

use super::{BitAnd, BitOr, BitXor, Max, Min, Product, Sum};
use crate::cpu::{Faults, TOTAL_LANES};
use crate::ir::{self, Expr, Op, Ty, Typed};
use crate::types::summand::Summand;
use crate::types::{handle_type, ops};
use crate::{Int, KernelType, Number, Real};

/// A parameter that combines values from all work-items of a plain range into one.
///
/// The launcher takes `&mut` of a buffer or a view of one element, which the launch overwrites.
/// An empty range gives the identity. The order in which values are combined depends on the range's
/// length and on the device alone, so a launch always gives the same bits.
///
/// | `R` | `T` | [`combine`](Self::combine) takes | The result |
/// |---|---|---|---|
/// | [`Sum`], [`Product`] | any [`Number`] | a `T` | a `T`. `f16` and `bf16` are combined in `f32`, and rounded once |
/// | [`Min`], [`Max`] | any [`Real`] | a `T` | a `T`, which is NaN if any value is |
/// | [`ArgMin`], [`ArgMax`] | any [`Real`] | a `T` and its index, as `(T, usize)` | the index, a `usize` |
/// | [`BitAnd`], [`BitOr`], [`BitXor`] | any [`Int`] | a `T` | a `T` |
/// | a [`macro@crate::reduction`] function | the type that it returns | the type that it takes | a `T` |
pub struct Reducer<T, R> {
    /// Valid for [`TOTAL_LANES`] totals while the kernel runs, and only kernel code has one.
    pub(crate) totals: *mut u8,
    /// The total that this work-item contributes to. It is set, and no other thread uses it.
    pub(crate) lane: usize,
    pub(crate) operation: PhantomData<fn(T, R)>,
}

handle_type!([T: 'static, R: Reduction<T>] Reducer<T, R> = Ty::Pointer(R::Total::ty().into()););

impl<T: 'static, R: Reduction<T>> Reducer<T, R> {
    /// Contributes `value`. A work-item may do so any number of times.
    pub fn combine(self, value: R::Input) {
        crate::__private::on_host(|faults| contribute(self, value, faults));
    }
}

/// [`Reducer::combine`], as the CPU does it.
#[inline(always)]
pub fn contribute<T: 'static, R: Reduction<T>>(
    to: Reducer<T, R>,
    value: R::Input,
    faults: &Faults,
) {
    // SAFETY: the fields' promises.
    unsafe {
        let total = R::__merge(faults, R::__load(to.totals, to.lane), R::__lift(value));
        R::__store(to.totals, to.lane, total);
    }
}

impl<T, R> Clone for Reducer<T, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, R> Copy for Reducer<T, R> {}

impl<T, R> fmt::Debug for Reducer<T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Reducer")
    }
}

/// An operation with which a [`Reducer`] combines values of type `T`.
///
/// # Safety
/// Do not implement it by hand: mark a function with [`macro@crate::reduction`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot reduce values of type `{T}`",
    note = "`Sum` and `Product` take any number; `Min`, `Max`, `ArgMin` and `ArgMax` integers and floats. For an operation of your own, mark a function of two `{T}`s `#[reduction(identity = ..)]`"
)]
pub unsafe trait Reduction<T>: 'static {
    /// What a work-item contributes.
    type Input: KernelType;
    /// The result.
    type Output: KernelType + Element;
    /// A partial result.
    #[doc(hidden)]
    type Total: KernelType;
    /// Whether every order gives the same bits.
    #[doc(hidden)]
    const IS_EXACT: bool = false;

    #[doc(hidden)]
    fn __identity() -> Self::Total;
    #[doc(hidden)]
    fn __lift(value: Self::Input) -> Self::Total;
    #[doc(hidden)]
    fn __merge(faults: &Faults, a: Self::Total, b: Self::Total) -> Self::Total;
    #[doc(hidden)]
    fn __finish(faults: &Faults, total: Self::Total) -> Self::Output;

    #[doc(hidden)]
    fn __trace_merge(a: Expr<Self::Total>, b: Expr<Self::Total>) -> Expr<Self::Total>;

    #[doc(hidden)]
    fn __trace_finish(total: Expr<Self::Total>) -> Expr<Self::Output> {
        convert(total)
    }

    /// # Safety
    /// - `totals` is aligned and valid for [`TOTAL_LANES`] totals, and that at `lane` is set.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn __load(totals: *mut u8, lane: usize) -> Self::Total {
        // SAFETY: the caller's promise.
        unsafe { totals.cast::<Self::Total>().add(lane).read() }
    }

    /// # Safety
    /// - `totals` is aligned and valid for [`TOTAL_LANES`] totals, and `lane` is one of them.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn __store(totals: *mut u8, lane: usize, total: Self::Total) {
        // SAFETY: the caller's promise.
        unsafe { totals.cast::<Self::Total>().add(lane).write(total) }
    }
}

/// `value` itself, or a 16-bit float cast to or from `f32`.
pub(crate) fn convert<T: Typed, U: Typed>(value: Expr<T>) -> Expr<U> {
    ir::op(if T::ty() == U::ty() { Op::Identity } else { Op::Cast }, &[value.id()])
}

/// Finds the index of the least value. A NaN counts as less than any number, and of equal values the
/// lowest index wins. If nothing is contributed, the index is `usize::MAX`.
#[derive(Clone, Copy, Debug)]
pub struct ArgMin;

/// As [`ArgMin`], for the greatest value. A NaN counts as greater than any number.
#[derive(Clone, Copy, Debug)]
pub struct ArgMax;

/// The parts of an `impl Reduction` whose totals the device function `$merge` combines.
macro_rules! merges_with {
    ($merge:ident $(::<$($generic:tt),*>)?, $identity:expr) => {
        #[inline(always)]
        fn __identity() -> Self::Total {
            $identity
        }

        #[inline(always)]
        fn __merge(faults: &Faults, a: Self::Total, b: Self::Total) -> Self::Total {
            $merge::__cpu$(::<$($generic),*>)?(faults, a, b)
        }

        fn __trace_merge(a: Expr<Self::Total>, b: Expr<Self::Total>) -> Expr<Self::Total> {
            $merge::__gpu$(::<$($generic),*>)?(a, b)
        }
    };
}

macro_rules! arithmetic {
    ($($name:ident: $merge:ident, $identity:ident;)*) => {$(
        // SAFETY: both targets run one device function, and cast alike.
        unsafe impl<T: Number> Reduction<T> for $name {
            type Input = T;
            type Output = T;
            type Total = <T as Summand>::Total;
            const IS_EXACT: bool = T::SUMS_EXACTLY;
            merges_with!($merge, <Self::Total as ops::Number>::$identity);
            ops::inlined! {
                fn __lift(value: T) -> Self::Total = T::to_total(value);
                fn __finish(_: &Faults, total: Self::Total) -> T = T::from_total(total);
            }
        }
    )*};
}

macro_rules! exact {
    ($($name:ident: $bound:ident, $merge:ident $(::<$($generic:tt),*>)?, $identity:expr;)*) => {$(
        // SAFETY: both targets run one device function.
        unsafe impl<T: $bound> Reduction<T> for $name {
            type Input = T;
            type Output = T;
            type Total = T;
            const IS_EXACT: bool = true;
            merges_with!($merge $(::<$($generic),*>)?, $identity);
            ops::inlined! {
                fn __lift(value: T) -> T = value;
                fn __finish(_: &Faults, total: T) -> T = total;
            }
        }
    )*};
}

macro_rules! indexed {
    ($($name:ident: $is_max:tt, $identity:ident;)*) => {$(
        // SAFETY: both targets run the same device functions. The indices and then the values take no
        // more room than the pairs would.
        unsafe impl<T: Real> Reduction<T> for $name {
            type Input = (T, usize);
            type Output = usize;
            type Total = (T, usize);
            const IS_EXACT: bool = true;
            merges_with!(first_extreme::<T, $is_max>, (T::$identity, usize::MAX));
            ops::inlined! {
                fn __lift(pair: (T, usize)) -> (T, usize) = pair;
                fn __finish(_: &Faults, pair: (T, usize)) -> usize = pair.1;
            }

            fn __trace_finish(pair: Expr<(T, usize)>) -> Expr<usize> {
                ir::variable("pair", pair).field("1").load()
            }

            // Indices and values have an array each, because a loop over pairs does not vectorise.
            #[inline(always)]
            unsafe fn __load(totals: *mut u8, lane: usize) -> (T, usize) {
                let indices = totals.cast::<usize>();
                // SAFETY: the caller's promise.
                unsafe { (indices.add(TOTAL_LANES).cast::<T>().add(lane).read(), indices.add(lane).read()) }
            }

            #[inline(always)]
            unsafe fn __store(totals: *mut u8, lane: usize, (value, index): (T, usize)) {
                let indices = totals.cast::<usize>();
                // SAFETY: the caller's promise.
                unsafe {
                    indices.add(TOTAL_LANES).cast::<T>().add(lane).write(value);
                    indices.add(lane).write(index);
                }
            }
        }
    )*};
}

arithmetic! {
    Sum: add, ZERO;
    Product: multiply, ONE;
}

exact! {
    Min: Real, extreme::<T, false>, T::GREATEST;
    Max: Real, extreme::<T, true>, T::LEAST;
    BitAnd: Int, and, ops::Bits::not(T::ZERO);
    BitOr: Int, or, T::ZERO;
    BitXor: Int, xor, T::ZERO;
}

indexed! {
    ArgMin: false, GREATEST;
    ArgMax: true, LEAST;
}

#[device_fn]
fn add<T: Number>(a: T, b: T) -> T {
    a + b
}

#[device_fn]
fn multiply<T: Number>(a: T, b: T) -> T {
    a * b
}

#[device_fn]
fn and<T: Int>(a: T, b: T) -> T {
    a & b
}

#[device_fn]
fn or<T: Int>(a: T, b: T) -> T {
    a | b
}

#[device_fn]
fn xor<T: Int>(a: T, b: T) -> T {
    a ^ b
}

/// Every NaN becomes the same one, so that the order does not matter.
#[device_fn]
fn extreme<T: Real, const IS_MAX: bool>(a: T, b: T) -> T {
    let chosen = if IS_MAX { a.max(b) } else { a.min(b) };
    if (a != a) | (b != b) { f32::NAN as T } else { chosen }
}

/// It has no branches, so that the CPU's loop vectorises.
#[device_fn]
fn first_extreme<T: Real, const IS_MAX: bool>(a: (T, usize), b: (T, usize)) -> (T, usize) {
    let is_beyond = if IS_MAX { b.0 > a.0 } else { b.0 < a.0 };
    let (a_is_nan, b_is_nan) = (a.0 != a.0, b.0 != b.0);
    let is_as_good = (a.0 == b.0) | b_is_nan;
    let wins = is_beyond | b_is_nan & !a_is_nan | is_as_good & (b.1 < a.1);
    (if wins { b.0 } else { a.0 }, if wins { b.1 } else { a.1 })
}
