//! Runs the steps of a random program.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use enq_core::prelude::*;
use enq_core::{Element, Error, Result, View, ViewMut};
use enq_kernel::prelude::*;
use enq_kernel::{NdView, NdViewMut};

use super::{Command, Operation, Order, Place, Step, kernels};
use crate::check::noise;

/// Two queues, and the buffers of a program.
pub(super) struct Machine {
    queues: [Queue; 2],
    lens: Vec<usize>,
    buffers: Vec<Option<Buffer<u32>>>,
}

impl Machine {
    pub(super) fn new(queues: [Queue; 2], lens: &[usize]) -> Result<Self> {
        let buffer = |(slot, &len)| queues[0].upload(&noise(slot, len)).map(Some);
        let buffers = (0..).zip(lens).map(buffer).collect::<Result<_>>()?;
        Ok(Self { queues, lens: lens.into(), buffers })
    }

    pub(super) fn queue(&self) -> &Queue {
        &self.queues[0]
    }

    pub(super) fn slots(&self) -> usize {
        self.lens.len()
    }

    pub(super) fn has(&self, slot: usize) -> bool {
        self.buffers[slot].is_some()
    }

    /// It is empty if the buffer has been dropped.
    pub(super) fn contents(&self, slot: usize) -> Result<Vec<u32>> {
        let download = |buffer| self.queue().download(buffer)?.wait();
        self.buffers[slot].as_ref().map_or(Ok(Vec::new()), download)
    }

    /// Exchanges two buffers of one length, or nothing if one has been dropped.
    pub(super) fn swap(&mut self, first: usize, second: usize) {
        if self.has(first) && self.has(second) {
            self.buffers.swap(first, second);
        }
    }

    /// Makes both queues usable again, and gives the failure of the first.
    pub(super) fn take_error(&self) -> Option<Error> {
        let [own, _] = self.queues.each_ref().map(|q| q.wait().err().and_then(|_| q.take_error()));
        own
    }

    /// Runs `steps` as one batch, whose closure panics before the step `panic_at`. The scalars follow
    /// from `run`. Returns what its downloads gave.
    pub(super) fn batch(
        &mut self,
        steps: &[Step],
        run: u32,
        panic_at: Option<usize>,
    ) -> Result<Vec<u32>> {
        let (q, mut seen) = (self.queue().clone(), Vec::new());
        let all = |_: &Queue| {
            for (number, step) in steps.iter().enumerate() {
                if panic_at == Some(number) {
                    resume_unwind(Box::new(()));
                }
                let value = (run * 1000 + number as u32).wrapping_mul(0x9E37_79B9) | 1;
                match *step {
                    Step::Run(command) => self.submit(0, command, value, number)?,
                    Step::RunElsewhere(command) => self.submit(1, command, value, number)?,
                    Step::Drop(slot) => self.buffers[slot] = None,
                    Step::Peek(slot) => seen.extend(self.contents(slot)?),
                }
            }
            Ok(())
        };
        match catch_unwind(AssertUnwindSafe(|| q.batch(all))) {
            Ok(outcome) => outcome?,
            Err(payload) if payload.is::<()>() => {}
            Err(payload) => resume_unwind(payload),
        }
        Ok(seen)
    }

    fn submit(&mut self, queue: usize, command: Command, value: u32, number: usize) -> Result<()> {
        let Command { scalar, from, to, .. } = command;
        for Place { slot, .. } in [from, to].into_iter().chain(scalar) {
            if !self.has(slot) {
                self.buffers[slot] = Some(self.queue().zeros(self.lens[slot])?);
            }
        }
        let mut output = self.buffers[to.slot].take().expect("it has been made");
        let input = |Place { slot, offset, .. }| {
            self.buffers[slot].as_ref().expect("no input is in the output's buffer").slice(offset..)
        };
        let mut submit = || {
            let scalar = scalar.map(|place| input(place)?.into_slice(..1)).transpose()?;
            let (from, to) = (input(from)?, output.slice_mut(to.offset..)?);
            launch(&self.queues[queue], command, (scalar, value, number), from, to)
        };
        let outcome = submit();
        self.buffers[to.slot] = Some(output);
        outcome
    }
}

/// The bad index of a faulty stencil, which tells it from any other.
fn stray(number: usize) -> u32 {
    100_000_000 + number as u32
}

/// What the error of the faulty `command`, the step with this `number`, must say.
pub(super) fn fault_words(command: Command, number: usize) -> Vec<String> {
    match command.operation {
        Operation::Stencil => {
            vec!["stencil".into(), format!("index {}", stray(number)), "kernels.rs:".into()]
        }
        _ => vec!["divide".into(), "divided by zero".into()],
    }
}

fn strides(order: Order, [rows, columns]: [usize; 2]) -> [isize; 2] {
    let (rows, columns) = (rows.cast_signed(), columns.cast_signed());
    match order {
        Order::Dense => [1, rows],
        Order::Reversed => [-1, -rows],
        Order::EveryOther => [2, 2 * rows],
        Order::RowMajor => [columns, 1],
    }
}

/// `from` and `to` start at the command's places, and reach to the ends of their buffers.
fn launch(
    q: &Queue,
    Command { operation, range, from: source, to: target, is_faulty, .. }: Command,
    (scalar, value, number): (Option<View<'_, u32>>, u32, usize),
    from: View<'_, u32>,
    mut to: ViewMut<'_, u32>,
) -> Result<()> {
    fn own<'a, T: Element>(
        to: &'a mut ViewMut<'_, T>,
        range: [usize; 2],
        place: Place,
    ) -> Result<NdViewMut<'a, T, 2>> {
        NdViewMut::new(to, range, strides(place.order, range))
    }
    // The scalar's two kinds have different types.
    macro_rules! with_term {
        (|$term:ident| $call:expr) => {
            match scalar {
                Some($term) => q.launch(range, $call),
                None => {
                    let $term = value;
                    q.launch(range, $call)
                }
            }
        };
    }
    let (len, floats) = (range[0] * range[1], from.cast::<f32>()?);
    let (all, each) =
        (&from.slice(..len)?, &NdView::new(&from, range, strides(source.order, range))?);
    match operation {
        Operation::Fill => q.fill(&mut to.slice_mut(..len)?, value),
        Operation::Copy => q.copy(all, &mut to.slice_mut(..len)?),
        Operation::Map => {
            with_term!(|term| kernels::map(term, each, &mut own(&mut to, range, target)?))
        }
        Operation::Update => {
            with_term!(|term| kernels::update(term, each, &mut own(&mut to, range, target)?))
        }
        Operation::Number => {
            with_term!(|term| kernels::number(term, &mut own(&mut to, range, target)?))
        }
        Operation::Sometimes => {
            q.launch(range, kernels::sometimes(each, &mut own(&mut to, range, target)?))
        }
        Operation::Iterate => {
            q.launch(range, kernels::iterate(each, &mut own(&mut to, range, target)?))
        }
        Operation::Divide => {
            let divisor = if is_faulty { 0 } else { value % 16 };
            q.launch(range, kernels::divide(divisor, each, &mut own(&mut to, range, target)?))
        }
        Operation::Stencil => {
            let stray = if is_faulty { stray(number) } else { 0 };
            q.launch(range, kernels::stencil(stray, all, &mut own(&mut to, range, target)?))
        }
        Operation::Scatter => q.launch(range, kernels::scatter(each, &mut to.slice_mut(..len)?)),
        Operation::Count => {
            q.launch(NdRange::covering(len, 32), kernels::count(all, &mut to.slice_mut(..len)?))
        }
        Operation::Halves => {
            q.launch(range, kernels::halves(each, &mut own(&mut to.cast_mut()?, range, target)?))
        }
        Operation::Product => {
            q.launch(range, kernels::product(each, &mut own(&mut to.cast_mut()?, range, target)?))
        }
        Operation::Shift => {
            q.launch(range, kernels::shift(&mut own(&mut to.cast_mut()?, range, target)?))
        }
        Operation::Sum => q.launch(range, kernels::sum(each, &mut to.slice_mut(..1)?)),
        Operation::FloatSum => {
            let each = &NdView::new(&floats, range, strides(source.order, range))?;
            q.launch(range, kernels::float_sum(each, &mut to.slice_mut(..1)?.cast_mut()?))
        }
    }
}
