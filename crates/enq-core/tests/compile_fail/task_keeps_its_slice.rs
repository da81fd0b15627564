use std::sync::mpsc::Sender;

use enq_core::{Result, prelude::*};

fn sent_away(q: &Queue, x: &Buffer<u32>, outside: Sender<&'static [u32]>) -> Result<()> {
    q.host_task(x, move |x| Ok(outside.send(x).unwrap()))
}

fn main() {}
