//! One pass of a transform. Neighbouring lines are copied into a dense tile, transformed, and copied out.

use std::ops::Range;
use std::slice;

use enq_core::Result;
use enq_core::bytemuck::cast_slice_mut;
use enq_kit::host::{fallible, vectorized};
use rayon::prelude::*;

use super::copy::copy;
use super::plan::{Line, Real};
use super::split::Roots;
use crate::problem::{Dim, Dims, INPUT, OUTPUT};

/// Short lines are taken so many at once that a tile has this many elements.
const TILE: usize = 2048;
/// The fewest and the most lines of a tile that is read across its lines. They share cache lines.
const ACROSS: [usize; 2] = [4, 16];
/// A tile of more elements would leave the second-level cache.
const LARGE_TILE: usize = 1 << 16;
/// The shares of the work for each thread, so that a slow one does not hold the others up.
const JOBS_PER_THREAD: usize = 4;

pub(super) struct Pass<'a, T> {
    pub(super) axis: Dim,
    /// A line starts at each of their positions.
    pub(super) others: Dims,
    pub(super) scale: T,
    /// For the first pass of a split line. It has one other dimension, which numbers its lines.
    pub(super) roots: Option<&'a Roots>,
    pub(super) is_parallel: bool,
}

/// A pass with its memory, cut into tiles.
struct Tiles<'a, T: Real, L: Line<T>> {
    pass: &'a Pass<'a, T>,
    line: &'a L,
    from: *const L::Input,
    to: *mut L::Output,
    /// The dimension along which a tile has up to `width` lines, and the others.
    across: Dim,
    outer: Dims,
    width: usize,
}

// SAFETY: tiles share no position of the output, and read no input that another writes.
unsafe impl<T: Real, L: Line<T>> Sync for Tiles<'_, T, L> {}

impl<T: Real> Pass<'_, T> {
    /// # Safety
    /// - Each line, with the lengths of `line`, may be read at `from` and written at `to`.
    /// - No two lines share memory that one of them writes. If `from` is `to`, each line is in place.
    pub(super) unsafe fn run<L: Line<T>>(
        &self,
        line: &L,
        from: *const L::Input,
        to: *mut L::Output,
    ) -> Result<()> {
        let (mut outer, len) = (self.others, self.axis.len);
        let across = outer.pop();
        let is_dense = self.axis.strides == [1; 2];
        let least = if is_dense { 1 } else { (LARGE_TILE / len).clamp(ACROSS[0], ACROSS[1]) };
        let width = (TILE / len).max(least).min(across.len);
        let tiles = Tiles { pass: self, line, from, to, across, outer, width };
        let count = outer.positions() * across.len.div_ceil(width);
        if !self.is_parallel || count == 1 {
            // SAFETY: the caller's promise.
            return unsafe { tiles.run(0..count) };
        }
        let share = count.div_ceil(JOBS_PER_THREAD * rayon::current_num_threads());
        // SAFETY: the same, and each tile is in one job.
        let job = |job: usize| unsafe { tiles.run(job * share..count.min((job + 1) * share)) };
        in_parallel(count.div_ceil(share), &job)
    }
}

fn in_parallel(jobs: usize, job: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    (0..jobs).into_par_iter().try_for_each(job)
}

impl<T: Real, L: Line<T>> Tiles<'_, T, L> {
    /// # Safety
    /// - As for [`Pass::run`], and nothing else runs these tiles.
    unsafe fn run(&self, tiles: Range<usize>) -> Result<()> {
        let (&Pass { axis, scale, roots, .. }, across, width) =
            (self.pass, self.across, self.width);
        let [input_len, output_len, scratch_len] = self.line.lens();
        let is_dense = |side: usize, len: usize| {
            axis.strides[side] == 1 && (width == 1 || across.strides[side] == len as isize)
        };
        // The library reads and writes the tensors themselves where it can.
        let is_direct = is_dense(OUTPUT, output_len);
        let is_apart = !std::ptr::addr_eq(self.from, self.to);
        let keeping = L::KEEPING.filter(|_| is_apart && is_dense(INPUT, input_len));
        let mut input = fallible::zeros(if keeping.is_some() { 0 } else { width * input_len })?;
        let mut output = fallible::zeros(if is_direct { 0 } else { width * output_len })?;
        let mut scratch = fallible::zeros(scratch_len)?;
        let per_row = across.len.div_ceil(width);
        for tile in tiles {
            let first = tile % per_row * width;
            let lines = width.min(across.len - first);
            let outer = self.outer.offsets(tile / per_row);
            let offsets =
                [INPUT, OUTPUT].map(|side| outer[side] + first as isize * across.strides[side]);
            let strides = |side: usize| [across.strides[side], axis.strides[side]];
            // SAFETY: these lines are the caller's, and each buffer has room for `width` of them. Lines
            // that are in place have been copied before the slice of the output is made.
            unsafe {
                let (from, to) =
                    (self.from.offset(offsets[INPUT]), self.to.offset(offsets[OUTPUT]));
                let dense = [input_len as isize, 1];
                if keeping.is_none() {
                    copy([lines, input_len], (from, strides(INPUT)), (input.as_mut_ptr(), dense));
                }
                let result = if is_direct { to } else { output.as_mut_ptr() };
                let result = slice::from_raw_parts_mut(result, lines * output_len);
                let len = lines * input_len;
                match keeping {
                    Some(run) => {
                        run(self.line, slice::from_raw_parts(from, len), result, &mut scratch)
                    }
                    None => self.line.process(&mut input[..len], result, &mut scratch),
                }
                if let Some(roots) = roots {
                    let lines = cast_slice_mut(result).chunks_exact_mut(output_len);
                    lines.zip(first..).for_each(|(line, number)| roots.apply::<T>(number, line));
                }
                if scale != T::one() {
                    multiply(cast_slice_mut(result), scale);
                }
                if !is_direct {
                    let dense = [output_len as isize, 1];
                    copy([lines, output_len], (result.as_ptr(), dense), (to, strides(OUTPUT)));
                }
            }
        }
        Ok(())
    }
}

fn multiply<T: Real>(values: &mut [T], scale: T) {
    vectorized(
        #[inline(always)]
        || values.iter_mut().for_each(|value| *value = *value * scale),
    );
}
