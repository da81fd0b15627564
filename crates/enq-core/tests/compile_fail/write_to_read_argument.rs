use enq_core::{Result, prelude::*};

fn written_by_a_task(q: &Queue, x: &Buffer<u32>) -> Result<()> {
    q.host_task(x, |x| {
        x[0] = 1;
        Ok(())
    })
}

fn main() {}
