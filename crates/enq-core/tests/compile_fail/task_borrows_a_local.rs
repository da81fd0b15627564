use enq_core::{Result, prelude::*};

fn borrowed(q: &Queue, x: &mut Buffer<u32>) -> Result<()> {
    let local = [1, 2];
    q.host_task(x, |x| Ok(x.copy_from_slice(&local)))
}

fn main() {}
