use std::rc::Rc;

use enq_core::{Result, prelude::*};

fn captured(q: &Queue, shared: Rc<u32>) -> Result<()> {
    q.host_task((), move |()| Ok(drop(shared)))
}

fn main() {}
