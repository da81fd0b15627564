use enq_core::{Result, prelude::*};

fn filled(q: &Queue, x: &Buffer<u32>) -> Result<()> {
    q.fill(&mut x.view(), 0)
}

fn main() {}
