use enq_core::{Result, prelude::*};

fn written_twice(q: &Queue, x: &mut Buffer<u32>) -> Result<()> {
    q.host_task((&mut *x, &mut *x), |_| Ok(()))
}

fn read_and_written(q: &Queue, x: &mut Buffer<u32>) -> Result<()> {
    q.copy(&x.slice(..2)?, &mut x.slice_mut(1..3)?)
}

fn main() {}
