use enq_core::{Result, prelude::*};

fn used_after_its_buffer(q: &Queue, x: Buffer<u32>) -> Result<Vec<u32>> {
    let view = x.slice(..2)?;
    drop(x);
    q.download(&view)?.wait()
}

fn main() {}
