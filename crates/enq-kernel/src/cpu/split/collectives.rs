//! The collectives of [`Group`](crate::Group), over the `values` that the region before has set. They
//! combine in the order that resumable states do, so both forms give the same bits.

use super::{Argument, PerItem, WorkItems};
use crate::Combine;
use crate::cpu::{PARTIAL_RESULTS, SUB_GROUP_SIZE};
use crate::types::ops::Number;

/// Defines the scans over runs of `$len` work-items.
macro_rules! scans {
    ($($name:ident: $len:expr, inclusive: $inclusive:literal;)*) => {$(
        #[inline(always)]
        pub unsafe fn $name<T: Number, C: Combine<T>>(&self, results: &PerItem<T>, values: &PerItem<T>, _how: C) {
            // SAFETY: the caller's promise.
            unsafe {
                self.each_run($len, results, values, C::identity(), scan::<T, C, $inclusive>);
            }
        }
    )*};
}

/// Defines shuffles by the lane that each takes its value from.
macro_rules! shuffles {
    ($($name:ident: |$own:pat_param, $by:ident, $len:pat_param| $source:expr;)*) => {$(
        #[inline(always)]
        pub unsafe fn $name<T: Number>(&self, results: &PerItem<T>, values: &PerItem<T>, by: Argument<'_, usize>) {
            // SAFETY: the caller's promise.
            unsafe { self.permute(results, values, by, |$own, $by, $len| $source) }
        }
    )*};
}

impl<R: Copy> WorkItems<'_, R> {
    /// All values, with `neutral` for each work-item that has stopped.
    ///
    /// # Safety
    /// - The others have set theirs, and nothing writes the array while the result is used.
    #[inline(always)]
    unsafe fn complete<'v, T: Copy>(&self, values: &'v PerItem<T>, neutral: T) -> &'v [T] {
        // SAFETY: every work-item has an element; and the caller's promise.
        unsafe {
            if self.has_gaps() {
                for index in (0..self.len()).filter(|&index| self.has_stopped(index)) {
                    values.element(index).write(neutral);
                }
            }
            std::slice::from_raw_parts(values.element(0), self.len())
        }
    }

    /// Calls `each` with the results and the values of every run of `len` work-items.
    ///
    /// # Safety
    /// - As for [`complete`](Self::complete). The two arrays differ, and zeros are a `U`.
    #[inline(always)]
    unsafe fn each_run<T: Copy, U: Copy>(
        &self,
        len: usize,
        results: &PerItem<U>,
        values: &PerItem<T>,
        neutral: T,
        each: impl Fn(&mut [U], &[T]),
    ) {
        // SAFETY: the caller's promise.
        let (results, values) = unsafe {
            results.element(0).write_bytes(0, self.len());
            let results = std::slice::from_raw_parts_mut(results.element(0), self.len());
            (results, self.complete(values, neutral))
        };
        for (results, values) in results.chunks_mut(len).zip(values.chunks(len)) {
            each(results, values);
        }
    }

    /// # Safety
    /// - As for [`each_run`](Self::each_run), and work-items that have not stopped have set `by`.
    #[inline(always)]
    unsafe fn permute<T: Number>(
        &self,
        results: &PerItem<T>,
        values: &PerItem<T>,
        by: Argument<'_, usize>,
        source: impl Fn(usize, usize, usize) -> usize,
    ) {
        // SAFETY: the caller's promise.
        let values = unsafe { self.complete(values, T::ZERO) };
        for (number, values) in values.chunks(SUB_GROUP_SIZE).enumerate() {
            for (lane, own) in values.iter().enumerate() {
                let index = number * SUB_GROUP_SIZE + lane;
                if !self.has_stopped(index) {
                    // SAFETY: the caller's promise, and every work-item has a result.
                    unsafe {
                        let source = source(lane, by.at(index), values.len());
                        results.element(index).write(*values.get(source).unwrap_or(own));
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub unsafe fn reduce<T: Number, C: Combine<T>>(&self, values: &PerItem<T>, _how: C) -> T {
        // SAFETY: the caller's promise.
        reduce::<T, C>(unsafe { self.complete(values, C::identity()) })
    }

    #[inline(always)]
    pub unsafe fn broadcast<T: Number>(&self, values: &PerItem<T>, from: usize) -> T {
        // SAFETY: the caller's promise.
        let values = unsafe { self.complete(values, T::ZERO) };
        values[from.min(values.len() - 1)]
    }

    #[inline(always)]
    pub unsafe fn any(&self, values: &PerItem<bool>) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.complete(values, false) }.iter().fold(false, |any, own| any | own)
    }

    #[inline(always)]
    pub unsafe fn all(&self, values: &PerItem<bool>) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.complete(values, true) }.iter().fold(true, |all, own| all & own)
    }

    scans! {
        inclusive_scan: usize::MAX, inclusive: true;
        exclusive_scan: usize::MAX, inclusive: false;
        sub_group_inclusive_scan: SUB_GROUP_SIZE, inclusive: true;
        sub_group_exclusive_scan: SUB_GROUP_SIZE, inclusive: false;
    }

    shuffles! {
        shuffle: |_, lane, _| lane;
        shuffle_up: |own, distance, _| own.checked_sub(distance).unwrap_or(usize::MAX);
        shuffle_down: |own, distance, _| own.saturating_add(distance);
        shuffle_xor: |own, mask, _| own ^ mask;
        sub_group_broadcast: |_, from, len| from.min(len - 1);
    }

    #[inline(always)]
    pub unsafe fn sub_group_reduce<T: Number, C: Combine<T>>(
        &self,
        results: &PerItem<T>,
        values: &PerItem<T>,
        _how: C,
    ) {
        let each = |results: &mut [T], values: &[T]| results.fill(reduce::<T, C>(values));
        // SAFETY: the caller's promise.
        unsafe { self.each_run(SUB_GROUP_SIZE, results, values, C::identity(), each) }
    }

    #[inline(always)]
    pub unsafe fn sub_group_any(&self, results: &PerItem<bool>, values: &PerItem<bool>) {
        let each = |results: &mut [bool], values: &[bool]| results.fill(values.contains(&true));
        // SAFETY: the caller's promise.
        unsafe { self.each_run(SUB_GROUP_SIZE, results, values, false, each) }
    }

    #[inline(always)]
    pub unsafe fn sub_group_all(&self, results: &PerItem<bool>, values: &PerItem<bool>) {
        let each = |results: &mut [bool], values: &[bool]| results.fill(!values.contains(&false));
        // SAFETY: the caller's promise.
        unsafe { self.each_run(SUB_GROUP_SIZE, results, values, true, each) }
    }

    #[inline(always)]
    pub unsafe fn ballot(&self, results: &PerItem<u64>, values: &PerItem<bool>) {
        let each = |results: &mut [u64], values: &[bool]| {
            results.fill(values.iter().rfold(0, |bits, &own| bits << 1 | u64::from(own)));
        };
        // SAFETY: the caller's promise.
        unsafe { self.each_run(SUB_GROUP_SIZE, results, values, false, each) }
    }
}

/// Combines at least one value, in the order that [`PARTIAL_RESULTS`] describes.
#[inline(always)]
fn reduce<T: Number, C: Combine<T>>(values: &[T]) -> T {
    let (rows, rest) = values.as_chunks::<PARTIAL_RESULTS>();
    let Some((&(mut partial), rows)) = rows.split_first() else {
        return rest.iter().copied().reduce(C::combine).unwrap_or_else(C::identity);
    };
    for row in rows {
        for lane in 0..PARTIAL_RESULTS {
            partial[lane] = C::combine(partial[lane], row[lane]);
        }
    }
    for (own, value) in partial.iter_mut().zip(rest) {
        *own = C::combine(*own, *value);
    }
    partial[1..].iter().copied().fold(partial[0], C::combine)
}

#[inline(always)]
fn scan<T: Number, C: Combine<T>, const INCLUSIVE: bool>(results: &mut [T], values: &[T]) {
    let mut before = None;
    for (result, &own) in results.iter_mut().zip(values) {
        let with = before.map_or(own, |before| C::combine(before, own));
        *result = if INCLUSIVE { with } else { before.unwrap_or_else(C::identity) };
        before = Some(with);
    }
}
