//! How threads share a tensor. A task is a set of lines: short runs of memory that all have the
//! same channel at the same position. So every loop is over plain slices, whatever the layout.

use std::ops::Range;

use enq_core::Result;
use enq_kit::host::fallible;
use rayon::prelude::*;

use crate::bnorm::geometry::Geometry;

/// The usual length of a line. Its coefficients and sums stay in the first-level cache.
const LINE: usize = 512;
/// Tasks depend on the layout alone, so that the bits do not depend on the cores.
const MAX_TASKS: usize = 512;
const MIN_TASK_LEN: usize = 1 << 15;

pub(super) struct Task {
    geometry: Geometry,
    blocks: Range<usize>,
    /// Its lines, which are numbered across all outer indices.
    lines: Range<usize>,
    /// The elements of a line. The last of each outer index may have fewer.
    pub(super) len: usize,
}

pub(super) struct Line {
    /// Its elements in the tensor.
    pub(super) range: Range<usize>,
    is_ragged: bool,
}

/// Runs `work` for each task, and gives the results in order. The lines of all tasks are disjoint,
/// and cover the tensor. Call it within [`on_pool`].
pub(super) fn each_task<R: Send>(
    geometry: Geometry,
    work: &(dyn Fn(&Task) -> Result<R> + Sync),
) -> Result<Vec<R>> {
    let Geometry { outer, blocks, rows, lanes, batch_block, .. } = geometry;
    let (slab, period) = (rows * lanes, lanes * batch_block);
    let (joined, total) = ((LINE / slab).max(1), outer * blocks * slab);
    let tasks = (0..blocks).step_by(joined).flat_map(|first| {
        let blocks = first..blocks.min(first + joined);
        let len = if slab > LINE { (LINE / period).max(1) * period } else { blocks.len() * slab };
        let lines = outer * slab.div_ceil(len);
        let each = (total / MAX_TASKS).max(MIN_TASK_LEN).div_ceil(len);
        // A task has tables and sums for each element of a line, which must be worth their making.
        let each = if period > LINE { each.max(32) } else { each };
        let each = lines.div_ceil(lines.div_ceil(each));
        (0..lines).step_by(each).map(move |first| Task {
            geometry,
            blocks: blocks.clone(),
            lines: first..lines.min(first + each),
            len,
        })
    });
    let count = tasks.clone().count();
    let (mut listed, mut results) =
        (fallible::with_capacity(count)?, fallible::with_capacity(count)?);
    listed.extend(tasks);
    if is_small(geometry) {
        results.extend(listed.iter().map(work));
    } else {
        listed.par_iter().map(work).collect_into_vec(&mut results);
    }
    let mut all = fallible::with_capacity(count)?;
    results.into_iter().try_for_each(|result| result.map(|result| all.push(result)))?;
    Ok(all)
}

/// Runs all of a pass where [`each_task`] finds its threads, so that they stay awake between steps.
pub(super) fn on_pool(geometry: Geometry, pass: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    if is_small(geometry) { pass() } else { enq_cpu::on_compute_pool(pass) }
}

fn is_small(Geometry { outer, blocks, rows, lanes, .. }: Geometry) -> bool {
    outer * blocks * rows * lanes < 2 * MIN_TASK_LEN
}

impl Task {
    #[inline(always)]
    pub(super) fn lines(&self) -> impl ExactSizeIterator<Item = Line> {
        let Geometry { outer, blocks, rows, lanes, batch_block, ragged, .. } = self.geometry;
        let (slab, run) = (rows * lanes, self.blocks.len() * rows * lanes);
        let each = run.div_ceil(self.len);
        self.lines.clone().map(move |line| {
            let (start, within) = ((line / each * blocks + self.blocks.start) * slab, line % each);
            Line {
                range: start + within * self.len..start + run.min((within + 1) * self.len),
                is_ragged: ragged < batch_block && line / each == outer - 1,
            }
        })
    }

    /// The channels that its lines have, without padding.
    pub(super) fn channels(&self) -> Range<usize> {
        let Geometry { lanes, channels, .. } = self.geometry;
        channels.min(self.blocks.start * lanes)..channels.min(self.blocks.end * lanes)
    }

    pub(super) fn pattern(&self) -> Result<Pattern> {
        let Geometry { lanes, channels: real, batch_block, ragged, .. } = self.geometry;
        let (blocks, rows) = (self.blocks.clone(), self.len / self.blocks.len() / lanes);
        let channel = |at: usize| (blocks.start + at / (rows * lanes)) * lanes + at % lanes;
        let padding = |with_samples: bool| {
            let of_sample = |at: usize| with_samples && at / lanes % batch_block >= ragged;
            let any = with_samples || self.blocks.end * lanes > real;
            let flags = (0..self.len).map(|at| channel(at) >= real || of_sample(at));
            any.then(|| fallible::collect(flags)).transpose()
        };
        let padding = [padding(false)?, padding(ragged < batch_block)?];
        Ok(Pattern { blocks, rows, lanes, padding })
    }
}

/// What each position in a task's lines holds.
pub(super) struct Pattern {
    /// A line has `rows` rows of each of these blocks in turn, and a row has the block's `lanes` channels.
    /// Those of padding are past the last real channel.
    blocks: Range<usize>,
    rows: usize,
    lanes: usize,
    /// Which positions are padding: in an ordinary line, and in a line of a batch block that is not full.
    padding: [Option<Vec<bool>>; 2],
}

impl Pattern {
    /// A value of its channel for each position.
    pub(super) fn spread<T, F: Copy + Default>(
        &self,
        by_channel: &[T],
        value: impl Fn(&T) -> F,
    ) -> Result<Vec<F>> {
        let Self { rows, lanes, .. } = *self;
        let of = |channel: usize| by_channel.get(channel).map(&value).unwrap_or_default();
        let mut values = fallible::with_capacity(self.blocks.len() * rows * lanes)?;
        for block in self.blocks.clone() {
            let (start, end) = (values.len(), values.len() + rows * lanes);
            values.extend((block * lanes..(block + 1) * lanes).map(of));
            // Each copy doubles the rows.
            while values.len() < end {
                values.extend_from_within(start..values.len().min(start + end - values.len()));
            }
        }
        Ok(values)
    }

    /// The sum of the positions of each channel, from the line's first on, and padding too.
    pub(super) fn totals(&self, by_position: &[f64]) -> impl Iterator<Item = f64> {
        by_position.chunks(self.rows * self.lanes).flat_map(move |block| {
            (0..self.lanes).map(move |lane| block[lane..].iter().step_by(self.lanes).sum())
        })
    }

    /// Each of its channel's coefficients for each position.
    pub(super) fn planes<const N: usize>(&self, table: &[[f32; N]]) -> Result<[Vec<f32>; N]> {
        let mut planes = [const { Vec::new() }; N];
        for (index, plane) in planes.iter_mut().enumerate() {
            *plane = self.spread(table, |entry| entry[index])?;
        }
        Ok(planes)
    }

    #[inline(always)]
    pub(super) fn clear_padding<F: Copy + Default>(&self, line: &Line, values: &mut [F]) {
        if let Some(padding) = &self.padding[usize::from(line.is_ragged)] {
            for (value, &is_padding) in values.iter_mut().zip(padding) {
                *value = if is_padding { F::default() } else { *value };
            }
        }
    }
}
