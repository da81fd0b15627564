//! The copies and fills that a GPU does as kernels move exactly the bytes that they are asked to.

use enq_core::prelude::*;

use crate::Target;
use crate::check::{Checked, each, first_seed, holds, noise};
use crate::queue::transfers::{fills, places};

cases![
    wide_patterns_fill_only_their_range,
    random_matrix_copies_of_any_element_size_keep_their_gaps,
];

fn queue(t: &Target) -> Checked<Queue> {
    enq_kernel::__private::install_fuser(t.device());
    Ok(t.queue()?)
}

fn wide_patterns_fill_only_their_range(t: &Target) -> Checked {
    let q = queue(t)?;
    fills(&q, -1.5_f64)?;
    fills(&q, [1.0_f64, -0.0])?;
    // These are copies of the first element, at least where they are misaligned.
    fills(&q, [1_u32, 2])?;
    fills(&q, [1_u8, 2, 3])?;
    fills(&q, [1_u64, 2, 3])?;
    let count = t.sized(1000, 300_001);
    holds(&q, &q.filled(count, 1.1_f64)?, &vec![1.1; count])
}

fn random_matrix_copies_of_any_element_size_keep_their_gaps(t: &Target) -> Checked {
    let (q, mut rng) = (queue(t)?, fastrand::Rng::with_seed(first_seed()?));
    copies::<u8>(&q, &mut rng)?;
    copies::<[u16; 3]>(&q, &mut rng)?;
    copies::<u32>(&q, &mut rng)?;
    copies::<u64>(&q, &mut rng)
}

fn copies<T: enq_core::Element + PartialEq + std::fmt::Debug>(
    q: &Queue,
    rng: &mut fastrand::Rng,
) -> Checked {
    let trials = (0..12).map(|_| {
        let [rows, cols, count] = [(); 3].map(|()| [1, 3, 4, 17][rng.usize(..4)]);
        let [read, written] = [rng.u8(..4) == 0, false].map(|repeats| {
            let ld = rows + [0, 1, 4][rng.usize(..3)];
            let stride = if repeats { 0 } else { ld * cols + [0, 1, 8][rng.usize(..3)] };
            MatrixShape::col_major(rows, cols).with_leading_dimension(ld).with_batch(count, stride)
        });
        (read, written, rng.usize(..2), rng.usize(..2))
    });
    each(trials, |(read, written, from, to)| {
        let len = |shape: MatrixShape| shape.extent().unwrap_or(0) + 2;
        let (source, mut expected) = (noise::<T>(1, len(read)), noise::<T>(2, len(written)));
        let (src, mut dst) = (q.upload(&source)?, q.upload(&expected)?);
        let mut matrix = dst.slice_mut(to..)?.into_matrix_with(written)?;
        q.copy_matrix(&src.slice(from..)?.matrix_with(read)?, &mut matrix)?;
        for (read, written) in places(read).into_iter().zip(places(written)) {
            expected[to + written] = source[from + read];
        }
        holds(q, &dst, &expected)
    })
}
