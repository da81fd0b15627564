//! Many small matrices.

mod factor;
mod products;
mod spectra;

use anyhow::Result;

use super::Row;
use crate::check;
use crate::contender::Runtime;
use crate::harness::{Contender, Contest};
use crate::raw::{Array, Stream};

/// The matrices of a row that is set against a copy.
const MANY: usize = 1_000_000;
/// The calls of such a round. Each has data of its own, so that none finds the last one's in the cache.
const CALLS: usize = 6;

pub(super) fn rows() -> Vec<Row> {
    [spectra::rows(), factor::rows(), products::rows()].into_iter().flatten().collect()
}

/// enq against copies that move `bytes`, of which they read half and write half.
fn against_copy<C: Contender + 'static>(
    enq: (C, impl Fn(&C::Output) -> Result<()> + 'static),
    stream: &Stream,
    bytes: usize,
) -> Result<Contest> {
    let values = Vec::from_iter(1..=(bytes / 2 / size_of::<u32>()) as u32);
    let first = stream.upload(&values)?;
    let pair = |_| -> Result<_> {
        let mut from = stream.allocate(values.len())?;
        stream.copy(&first, &mut from)?;
        Ok([from, stream.allocate(values.len())?])
    };
    let copies = Copies {
        stream: stream.clone(),
        pairs: (0..CALLS).map(pair).collect::<Result<_>>()?,
        next: 0,
    };
    stream.wait()?;
    Ok(Contest::unlike(
        CALLS as u32,
        enq,
        (copies, move |got: &Vec<u32>| check::equal(got, &values)),
    ))
}

struct Copies {
    stream: Stream,
    /// The source and the destination of each call.
    pairs: Vec<[Array<u32>; 2]>,
    next: usize,
}

impl Contender for Copies {
    type Output = Vec<u32>;

    fn reset(&mut self) -> Result<()> {
        self.next = 0;
        self.pairs.iter_mut().try_for_each(|[_, to]| self.stream.clear(to))?;
        self.stream.wait()
    }

    fn call(&mut self) -> Result<()> {
        let [from, to] = &mut self.pairs[self.next];
        self.next += 1;
        self.stream.copy(from, to)
    }

    fn wait(&mut self) -> Result<()> {
        self.stream.wait()
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        self.stream.download(&self.pairs[CALLS - 1][1])
    }
}
