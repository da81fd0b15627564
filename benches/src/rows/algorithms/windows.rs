//! A contender whose outputs are too long to copy in each round. They are cleared on the device, and
//! checked in windows that are spread over them.

use std::ops::Range;

use anyhow::Result;
use enq::prelude::*;

use crate::contender::Runtime;
use crate::harness::Contender;
use crate::raw::{Array, Stream};

/// The parts of an output of `len` elements that are checked, with its start and its end.
pub(super) fn windows(len: usize) -> impl Iterator<Item = Range<usize>> {
    const GAPS: usize = 31;
    let width = len.min(20_000);
    (0..=GAPS).map(move |i| i * (len - width) / GAPS).map(move |start| start..start + width)
}

pub(super) trait Windowed: Runtime {
    fn allocate(&self, len: usize) -> Result<Self::Array<u32>>;
    fn clear(&self, array: &mut Self::Array<u32>) -> Result<()>;
    fn read(&self, array: &Self::Array<u32>, part: Range<usize>) -> Result<Vec<u32>>;
}

impl Windowed for Queue {
    fn allocate(&self, len: usize) -> Result<Buffer<u32>> {
        Ok(self.zeros(len)?)
    }

    fn clear(&self, array: &mut Buffer<u32>) -> Result<()> {
        Ok(self.fill(array, 0)?)
    }

    fn read(&self, array: &Buffer<u32>, part: Range<usize>) -> Result<Vec<u32>> {
        Ok(Queue::download(self, &array.slice(part)?)?.wait()?)
    }
}

impl Windowed for Stream {
    fn allocate(&self, len: usize) -> Result<Array<u32>> {
        Stream::allocate(self, len)
    }

    fn clear(&self, array: &mut Array<u32>) -> Result<()> {
        Stream::clear(self, array)
    }

    fn read(&self, array: &Array<u32>, part: Range<usize>) -> Result<Vec<u32>> {
        Stream::read(self, array, part)
    }
}

/// A contender that calls `work` on two outputs of these lengths, which are zeros at the start of each round.
pub(super) fn on_outputs<S, F>(runtime: &S, lens: [usize; 2], work: F) -> Result<OnOutputs<S, F>>
where
    S: Windowed,
    F: FnMut(&S, &mut [S::Array<u32>; 2]) -> Result<()>,
{
    let outputs = [runtime.allocate(lens[0])?, runtime.allocate(lens[1])?];
    Ok(OnOutputs { runtime: runtime.clone(), outputs, lens, work })
}

/// See [`on_outputs`].
pub(super) struct OnOutputs<S: Runtime, F> {
    runtime: S,
    outputs: [S::Array<u32>; 2],
    lens: [usize; 2],
    work: F,
}

impl<S: Windowed, F: FnMut(&S, &mut [S::Array<u32>; 2]) -> Result<()>> Contender
    for OnOutputs<S, F>
{
    /// The [`windows`] of each output.
    type Output = Vec<u32>;

    fn reset(&mut self) -> Result<()> {
        self.outputs.iter_mut().try_for_each(|output| self.runtime.clear(output))?;
        self.runtime.settle()
    }

    fn call(&mut self) -> Result<()> {
        (self.work)(&self.runtime, &mut self.outputs)
    }

    fn wait(&mut self) -> Result<()> {
        self.runtime.wait()
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        let mut values = Vec::new();
        for (output, len) in self.outputs.iter().zip(self.lens).filter(|(_, len)| *len > 0) {
            for part in windows(len) {
                values.extend(self.runtime.read(output, part)?);
            }
        }
        Ok(values)
    }
}
