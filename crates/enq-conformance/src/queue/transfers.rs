//! Fills, copies, uploads and downloads move exactly the bytes that they are asked to.

use std::fmt::Debug;

use enq_core::bytemuck::{bytes_of, cast_slice};
use enq_core::prelude::*;
use enq_core::{Element, ViewMut};

use crate::Target;
use crate::check::{Checked, each, holds, noise, refused, same, same_elements};
use crate::fixture::Mix;

cases![
    fills_of_any_element_size_and_alignment_touch_only_their_range,
    copies_at_any_byte_offset_touch_only_their_range,
    matrix_copies_keep_the_gaps_of_their_destination,
    large_uploads_and_downloads_of_odd_sizes_arrive_whole,
    empty_work_succeeds_and_later_commands_run,
    transfers_between_unequal_shapes_are_refused_with_nothing_enqueued,
];

#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Device,
    Pinned,
}

impl Place {
    pub(super) const BOTH: [Self; 2] = [Self::Device, Self::Pinned];

    /// Lends `check` a new buffer of `values`.
    pub(super) fn with<T: Element>(
        self,
        q: &Queue,
        values: &[T],
        check: impl FnOnce(ViewMut<'_, T>) -> Checked,
    ) -> Checked {
        match self {
            Self::Device => check(q.upload(values)?.view_mut()),
            Self::Pinned => check(PinnedBuffer::from_slice(q.device(), values)?.view_mut()),
        }
    }

    fn pairs() -> impl Iterator<Item = (Self, Self)> {
        Self::BOTH.into_iter().flat_map(|from| Self::BOTH.map(|to| (from, to)))
    }
}

pub(crate) fn fills<T: Element + Debug>(q: &Queue, value: T) -> Checked {
    let sizes = [(0, 1), (1, 2), (2, 3), (3, 1001)];
    let trials = Place::BOTH.into_iter().flat_map(|place| sizes.map(|size| (value, place, size)));
    each(trials, |(value, place, (offset, count))| {
        let start = offset * align_of::<T>();
        let range = start..start + count * size_of::<T>();
        let mut expected = noise::<u8>(4, range.end + 7);
        place.with(q, &expected.clone(), |mut all| {
            q.fill(&mut all.slice_mut(range.clone())?.into_cast()?, value)?;
            expected[range].copy_from_slice(&bytes_of(&value).repeat(count));
            holds(q, &all, &expected)
        })
    })
}

fn fills_of_any_element_size_and_alignment_touch_only_their_range(t: &Target) -> Checked {
    let q = t.queue()?;
    fills(&q, 0xa5_u8)?;
    fills(&q, 0x0102_u16)?;
    fills(&q, [1_u8, 2, 3])?;
    fills(&q, [1_u8, 2, 3, 4])?;
    fills(&q, [1_u8, 2, 1, 2])?;
    fills(&q, 0x0102_0304_u32)?;
    fills(&q, [9_u8; 7])?;
    fills(&q, [1_u16, 2, 3])?;
    fills(&q, -1.5_f64)?;
    fills(&q, [1_u32, 2, 3])?;
    fills(&q, [1.0_f64, -0.0])?;
    let (value, count) = ([1_u8, 2, 3, 4, 5], 1_000_003);
    holds(&q, &q.filled(count, value)?.cast()?, &value.repeat(count))
}

fn copies_at_any_byte_offset_touch_only_their_range(t: &Target) -> Checked {
    let (q, source) = (t.queue()?, noise::<u8>(5, 5000));
    each(Place::pairs(), |(from, to)| {
        each([(0, 0, 5000), (1, 2, 1), (3, 0, 4097), (7, 5, 255)], |(start, end, len)| {
            let mut expected = noise::<u8>(6, 5000);
            from.with(&q, &source, |src| {
                to.with(&q, &expected.clone(), |mut dst| {
                    let (read, written) = (start..start + len, 5000 - end - len..5000 - end);
                    q.copy(&src.slice(read.clone())?, &mut dst.slice_mut(written.clone())?)?;
                    expected[written].copy_from_slice(&source[read]);
                    holds(&q, &dst, &expected)
                })
            })
        })
    })
}

/// The offset of each element of a shape, by batch, column and row.
pub(crate) fn places(shape: MatrixShape) -> Vec<usize> {
    let (rows, cols, ld) = (shape.rows(), shape.cols(), shape.leading_dimension());
    let place = |index: usize| {
        let (row, col, item) = (index % rows, index / rows % cols, index / rows / cols);
        let within =
            if shape.layout() == Layout::ColMajor { row + col * ld } else { col + row * ld };
        within + item * shape.batch_stride()
    };
    (0..rows * cols * shape.batch_count()).map(place).collect()
}

fn matrix_copies_keep_the_gaps_of_their_destination(t: &Target) -> Checked {
    let q = t.queue()?;
    let shape = |rows, cols, ld| MatrixShape::col_major(rows, cols).with_leading_dimension(ld);
    let shapes = [
        (shape(3, 5, 7), shape(3, 5, 4)),
        (shape(3, 5, 3), shape(3, 5, 11)),
        (shape(4, 1, 9), shape(4, 1, 4)),
        (shape(5, 3, 7).transposed(), shape(5, 3, 6).transposed()),
        // Batches: evenly spaced, dense, with gaps everywhere, one matrix repeated, interleaved.
        (shape(3, 2, 5).with_batch(4, 10), shape(3, 2, 4).with_batch(4, 8)),
        (shape(3, 2, 3).with_batch(4, 7), shape(3, 2, 3).with_batch(4, 9)),
        (shape(3, 2, 5).with_batch(4, 13), shape(3, 2, 4).with_batch(4, 9)),
        (shape(3, 2, 3).with_batch(4, 0), shape(3, 2, 3).with_batch(4, 6)),
        (shape(2, 3, 2).with_batch(3, 1), shape(2, 3, 7).with_batch(3, 2)),
        // This has more lines than a grid can have groups on its second axis.
        (shape(1, 70_000, 3), shape(1, 70_000, 2)),
    ];
    each(shapes, |(read, written)| {
        let len = |shape: MatrixShape| shape.extent().unwrap_or(0) + 3;
        let (source, before) = (noise::<u8>(7, len(read)), noise::<u8>(8, len(written)));
        let mut expected = before.clone();
        for (from, to) in places(read).into_iter().zip(places(written)) {
            expected[1 + to] = source[2 + from];
        }
        each(Place::pairs(), |(from, to)| {
            from.with(&q, &source, |src| {
                to.with(&q, &before, |mut dst| {
                    let mut matrix = dst.slice_mut(1..)?.into_matrix_with(written)?;
                    q.copy_matrix(&src.slice(2..)?.matrix_with(read)?, &mut matrix)?;
                    holds(&q, &dst, &expected)
                })
            })
        })
    })
}

fn large_uploads_and_downloads_of_odd_sizes_arrive_whole(t: &Target) -> Checked {
    let ([q, other], bytes) = (t.queues()?, noise::<u8>(9, (25 << 20) + 3));
    each([(2 << 20) + 1, 8 << 20, (8 << 20) + 1, 16 << 20, bytes.len()], |len| {
        holds(&other, &q.upload(&bytes[..len])?, &bytes[..len])
    })?;

    // Elements of three bytes straddle the pieces in which a transfer is staged.
    let triples: &[[u8; 3]] = cast_slice(&bytes[..(17 << 20) / 3 * 3]);
    let mut x = q.zeros::<[u8; 3]>(triples.len() + 2)?;
    q.write(&mut x.slice_mut(1..=triples.len())?, triples)?;
    let (inner, all) = (other.download(&x.slice(1..=triples.len())?)?, q.download(&x)?);
    q.fill(&mut x, [0; 3])?;
    same_elements::<u8>(cast_slice(&inner.wait()?), cast_slice(triples))?;
    same_elements::<u8>(cast_slice(&all.wait()?), &[&[0; 3], cast_slice(triples), &[0; 3]].concat())
}

fn empty_work_succeeds_and_later_commands_run(t: &Target) -> Checked {
    let q = t.queue()?;
    let (mut empty, mut x) = (q.zeros::<u32>(0)?, q.filled(4, 1)?);
    let mut pinned = PinnedBuffer::<u32>::zeros(t.device(), 0)?;
    q.write(&mut empty, &[])?;
    q.copy(&empty, &mut pinned)?;
    q.copy(&q.upload(&[])?, &mut x.slice_mut(4..)?)?;
    q.copy_matrix(&empty.matrix(0, 5)?, &mut x.slice_mut(..0)?.matrix_mut(0, 5)?)?;
    for via in t.vias() {
        Mix::add(1).submit(&q, via, Some(empty.view()), x.slice_mut(2..2)?)?;
    }
    same((q.download(&empty)?.wait()?, pinned.read()?), (vec![], &[]))?;
    holds(&q, &q.upload(&[(); 3])?, &[(); 3])?;
    Mix::add(1).on(&q, &mut x)?;
    holds(&q, &x, &[2; 4])
}

fn transfers_between_unequal_shapes_are_refused_with_nothing_enqueued(t: &Target) -> Checked {
    let q = t.queue()?;
    let (src, mut dst) = (q.zeros::<u32>(6)?, q.filled(6, 1)?);
    let before = q.stats().commands;
    refused!(q.write(&mut dst, &[0; 5]), InvalidArgument);
    refused!(q.copy(&src.slice(1..)?, &mut dst), InvalidArgument);
    let src = src.matrix(2, 3)?;
    refused!(q.copy_matrix(&src, &mut dst.matrix_mut(3, 2)?), InvalidArgument);
    refused!(q.copy_matrix(&src.transposed(), &mut dst.matrix_mut(3, 2)?), InvalidArgument);
    same(q.stats().commands, before)?;
    holds(&q, &dst, &[1; 6])
}
