//! What only a large tensor reaches on the CPU: many tasks for a channel, and stores past the caches.
#![cfg(feature = "cpu")]

use enq_cpu::prelude::*;
use enq_dnn::bnorm::Forward;
use enq_eltwise::TensorLayout;

#[test]
fn a_tensor_of_32_mib_has_exact_statistics_and_every_element() -> enq_cpu::Result<()> {
    const ROWS: usize = 1 << 19;
    let (q, layout) = (Queue::new(&enq_cpu::device()?)?, TensorLayout::row_major(&[ROWS, 16])?);
    let row = |value: fn(f32) -> f32| (0..16_u8).map(|c| value(c.into())).collect::<Vec<_>>();
    // Channel c lies 2 above 10,000·c in the first half of the batch, and 2 below in the second.
    let halves =
        |first, second| [row(first).repeat(ROWS / 2), row(second).repeat(ROWS / 2)].concat();
    let x = q.upload(&halves(|c| 1e4 * c + 2.0, |c| 1e4 * c - 2.0))?;
    let (mut y, mut mean, mut variance) = (q.zeros(x.len())?, q.zeros(16)?, q.zeros(16)?);
    let shift = q.upload(&row(|c| c))?;

    Forward::training(&layout, 0.0, &mut mean, &mut variance).shift(&shift).run(&q, &x, &mut y)?;

    assert_eq!(q.download(&mean)?.wait()?, row(|c| 1e4 * c));
    assert_eq!(q.download(&variance)?.wait()?, [4.0; 16]);
    assert!(q.download(&y)?.wait()? == halves(|c| c + 1.0, |c| c - 1.0));
    Ok(())
}
