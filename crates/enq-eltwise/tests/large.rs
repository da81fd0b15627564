//! An output so large that the CPU writes it past its caches.
#![cfg(feature = "cpu")]

use enq_cpu::prelude::*;
use enq_eltwise::{Alg, forward};

#[test]
fn a_streamed_output_is_whole_and_stays_inside_its_view() -> enq_cpu::Result<()> {
    let (q, len) = (Queue::new(&enq_cpu::device()?)?, (4 << 20) + 6);
    let values: Vec<_> = (0..len).map(|i| -(i as f64)).collect();
    let (x, mut y) = (q.upload(&values)?, q.filled(len + 2, -1.0)?);
    forward(&q, Alg::Abs, &x, &mut y.slice_mut(1..=len)?)?;
    let got = q.download(&y)?.wait()?;
    assert_eq!([got[0], got[len + 1]], [-1.0; 2]);
    assert_eq!((0..len).find(|&i| got[i + 1] != i as f64), None);
    Ok(())
}
