use enq_core::{Result, prelude::*};

fn read_while_written(q: &Queue, x: &Buffer<u32>, mut pinned: PinnedBuffer<u32>) -> Result<u32> {
    let guard = pinned.read()?;
    q.copy(x, &mut pinned)?;
    Ok(guard[0])
}

fn written_while_read(q: &Queue, x: &mut Buffer<u32>, mut pinned: PinnedBuffer<u32>) -> Result<()> {
    let guard = pinned.write()?;
    q.copy(&pinned, x)?;
    guard[0] = 1;
    Ok(())
}

fn main() {}
