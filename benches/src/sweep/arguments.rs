//! A case as the peer describes it, and its arguments as enq's functions take them.

use std::any::Any;
use std::slice::IterMut;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use enq::eltwise::{TensorLayout, TensorMut};
use enq::lapack::{Lu, PerGroup, Pivots, Status};
use enq::prelude::*;
use enq::view::{Access, Contiguous, Span};
use enq::{Element, Layout, Matrix, MatrixMut, MatrixShape, VectorMut, ViewMut};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plain::Plain;

/// Each byte of an output holds this before a call, as in `sweep/arrays.py`.
pub(super) const UNWRITTEN: u8 = 0x55;

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Case {
    pub(super) name: String,
    pub(super) routine: String,
    #[serde(rename = "type")]
    pub(super) element: String,
    /// The type and the arguments, in short.
    pub(super) text: String,
    /// Modes and numbers, and for each operand a list with an [`Array`] for each run of a group.
    pub(super) args: Vec<Value>,
    /// Whether the items of a group take turns between its runs.
    pub(super) is_interleaved: bool,
    /// The number of matrices.
    pub(super) count: usize,
    /// Their largest side, for a product, a factorization or a solve.
    pub(super) order: Option<usize>,
}

/// An operand's place in its buffer. All but a tensor have the dimensions count, rows and columns.
#[derive(Deserialize)]
pub(super) struct Array {
    pub(super) role: String,
    pub(super) bytes: usize,
    /// Where its bytes lie in the file that both sides share.
    pub(super) at: u64,
    dims: Vec<usize>,
    strides: Vec<usize>,
    offset: usize,
    is_row_major: bool,
    is_reversed: bool,
    block: usize,
}

impl Array {
    fn shape(&self) -> MatrixShape {
        let (layout, ld) = match self.is_row_major || self.strides[1] > 1 {
            true => (Layout::RowMajor, self.strides[1]),
            false => (Layout::ColMajor, self.strides[2].max(self.dims[1])),
        };
        let shape = MatrixShape::new(self.dims[1], self.dims[2], layout);
        shape.with_leading_dimension(ld).with_batch(self.dims[0], self.strides[0])
    }

    fn layout(&self) -> Result<TensorLayout> {
        if self.block == 0 {
            return Ok(TensorLayout::strided(&self.dims, &self.strides)?);
        }
        Ok(TensorLayout::from_tag(&self.dims, &format!("aBx{}b", self.block))?)
    }

    /// Cuts `view` into the batch's items.
    fn items<'a, T: Element, A: Access>(
        &self,
        mut view: Span<'a, T, Contiguous, A>,
    ) -> Result<Vec<Span<'a, T, Contiguous, A>>> {
        let mut items = Vec::new();
        for _ in 1..self.dims[0] {
            let (item, rest) = view.into_split_at(self.strides[0])?;
            items.push(item);
            view = rest;
        }
        items.push(view);
        Ok(items)
    }
}

pub(super) struct Operand {
    pub(super) array: Array,
    pub(super) buffer: Buffer<u8>,
    /// What an operand that is both read and written holds before each call.
    pub(super) initial: Option<Buffer<u8>>,
}

impl Operand {
    fn view<T: Element>(&mut self) -> Result<(&Array, ViewMut<'_, T>)> {
        Ok((&self.array, self.buffer.cast_mut()?.into_slice(self.array.offset..)?))
    }
}

pub(super) enum Argument {
    Plain(Value),
    Operands(Vec<Operand>),
}

/// Hands out the arguments of one call in their order. The clock starts when the last is made.
pub(super) struct Arguments<'a> {
    pub(super) q: &'a Queue,
    pub(super) routine: &'a str,
    /// What lasts from one call of the case to the next.
    kept: &'a mut Option<Box<dyn Any>>,
    rest: IterMut<'a, Argument>,
    is_interleaved: bool,
    /// The number of runs of a group.
    runs: usize,
    start: Instant,
    pub(super) elapsed: Duration,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(
        q: &'a Queue,
        case: &'a Case,
        all: &'a mut [Argument],
        kept: &'a mut Option<Box<dyn Any>>,
    ) -> Self {
        let runs = all.iter().find_map(|argument| match argument {
            Argument::Operands(runs) => Some(runs.len()),
            Argument::Plain(_) => None,
        });
        let (runs, start, elapsed) = (runs.unwrap_or(1), Instant::now(), Duration::ZERO);
        Self {
            q,
            routine: &case.routine,
            kept,
            rest: all.iter_mut(),
            is_interleaved: case.is_interleaved,
            runs,
            start,
            elapsed,
        }
    }

    /// Starts the clock again, once `made` is ready.
    pub(super) fn started<R>(&mut self, made: R) -> Result<R> {
        self.start = Instant::now();
        Ok(made)
    }

    /// Waits for the queue, and stops the clock.
    pub(super) fn stop(&mut self) -> Result<()> {
        self.q.wait()?;
        self.elapsed = self.start.elapsed();
        Ok(())
    }

    /// What `make` gave at the case's first call.
    pub(super) fn kept<K: Any + Clone>(&mut self, make: impl FnOnce() -> Result<K>) -> Result<K> {
        if let Some(kept) = self.kept.as_ref().and_then(|kept| kept.downcast_ref::<K>()) {
            return Ok(kept.clone());
        }
        let made = make()?;
        *self.kept = Some(Box::new(made.clone()));
        Ok(made)
    }

    fn value(&mut self) -> Result<&'a Value> {
        match self.rest.next() {
            Some(Argument::Plain(value)) => Ok(value),
            _ => bail!("the peer gave no mode or number where enq takes one"),
        }
    }

    fn operands(&mut self) -> Result<&'a mut [Operand]> {
        match self.rest.next() {
            Some(Argument::Operands(runs)) => Ok(runs),
            _ => bail!("the peer gave no operand where enq takes one"),
        }
    }

    fn operand<T: Element>(&mut self) -> Result<(&'a Array, ViewMut<'a, T>)> {
        self.operands()?[0].view()
    }

    pub(super) fn plain<P: Plain>(&mut self) -> Result<P> {
        let value = self.value()?;
        self.started(P::from_json(value).with_context(|| format!("{value} is no such argument"))?)
    }

    pub(super) fn view<T: Element>(&mut self) -> Result<ViewMut<'a, T>> {
        let (_, view) = self.operand()?;
        self.started(view)
    }

    pub(super) fn vector<T: Element>(&mut self) -> Result<VectorMut<'a, T>> {
        let (array, view) = self.operand()?;
        let vector = view.into_step_by(array.strides[1])?;
        self.started(if array.is_reversed { vector.into_reversed() } else { vector })
    }

    pub(super) fn matrix<T: Element>(&mut self) -> Result<Matrix<'a, T>> {
        let (array, view) = self.operand()?;
        self.started(view.into_shared().into_matrix_with(array.shape())?)
    }

    pub(super) fn matrix_mut<T: Element>(&mut self) -> Result<MatrixMut<'a, T>> {
        let (array, view) = self.operand()?;
        self.started(view.into_matrix_with(array.shape())?)
    }

    pub(super) fn optional<T: Element>(&mut self) -> Result<Option<MatrixMut<'a, T>>> {
        match self.rest.as_slice().first() {
            Some(Argument::Plain(_)) => self.value().map(|_| None),
            _ => self.matrix_mut().map(Some),
        }
    }

    pub(super) fn tensor<T: Element>(&mut self) -> Result<TensorMut<'a, T>> {
        let (layout, view) = self.laid_out()?;
        self.started(TensorMut::from_view(view, &layout)?)
    }

    pub(super) fn laid_out<T: Element>(&mut self) -> Result<(TensorLayout, ViewMut<'a, T>)> {
        let (array, view) = self.operand()?;
        self.started((array.layout()?, view))
    }

    /// The elements of an operand, on the host.
    pub(super) fn values<T: Element>(&mut self) -> Result<Vec<T>> {
        let values = self.q.download(&self.view()?)?.wait()?;
        self.started(values)
    }

    /// For each run of a group, the exchanges that `sweep/factors.py` computes too.
    pub(super) fn pivots(&mut self) -> Result<Vec<Pivots>> {
        let runs: Vec<[usize; 2]> = Deserialize::deserialize(self.value()?)?;
        let pivots = runs.into_iter().map(|[count, n]| {
            let rows: Vec<_> = (0..n).map(|row| (row + row * 7 % (n - row) + 1) as i32).collect();
            Pivots::new_batch(self.q, &rows.repeat(count), n, count)
        });
        let pivots = pivots.collect::<Result<_, _>>()?;
        self.q.wait()?;
        self.started(pivots)
    }

    /// A mode, once for each run of a group.
    pub(super) fn modes<P: Plain + Clone>(&mut self) -> Result<Vec<P>> {
        Ok(vec![self.plain()?; self.runs])
    }

    /// A view for each run of a group.
    pub(super) fn views<T: Element>(&mut self) -> Result<Vec<ViewMut<'a, T>>> {
        let views = self.operands()?.iter_mut().map(|run| Ok(run.view()?.1));
        self.started(views.collect::<Result<_>>()?)
    }

    /// A batch for each run of a group.
    pub(super) fn batches<T: Element>(&mut self) -> Result<Vec<MatrixMut<'a, T>>> {
        let mut batches = Vec::new();
        for run in self.operands()? {
            let (array, view) = run.view()?;
            batches.push(view.into_matrix_with(array.shape())?);
        }
        self.started(batches)
    }

    pub(super) fn optional_batches<T: Element>(&mut self) -> Result<Vec<Option<MatrixMut<'a, T>>>> {
        match self.rest.as_slice().first() {
            Some(Argument::Plain(_)) => {
                self.value().map(|_| (0..self.runs).map(|_| None).collect())
            }
            _ => Ok(self.batches()?.into_iter().map(Some).collect()),
        }
    }

    /// All items of a group's runs, each as `make` gives it from its memory and its shape.
    pub(super) fn items<T: Element, I>(
        &mut self,
        make: fn(ViewMut<'a, T>, MatrixShape) -> enq::Result<I>,
    ) -> Result<Vec<I>> {
        let mut items = Vec::new();
        for run in self.operands()? {
            let (array, view) = run.view()?;
            let shape = array.shape().with_batch(1, 0);
            for (index, item) in array.items(view)?.into_iter().enumerate() {
                items.push((index, make(item, shape)?));
            }
        }
        let mut order: Vec<_> = items.iter().map(|item| item.0).zip(0..).collect();
        if self.is_interleaved {
            order.sort_unstable();
        }
        let mut items: Vec<_> = items.into_iter().map(|item| Some(item.1)).collect();
        self.started(order.iter().filter_map(|&(_, at): &(_, usize)| items[at].take()).collect())
    }
}

/// What a routine returns.
pub(super) trait Outcome: Sized {
    /// Fails if any matrix did.
    fn succeeded(&self) -> Result<()>;

    /// Stops the clock, and then looks at the statuses.
    fn finish(self, arguments: &mut Arguments) -> Result<()> {
        arguments.stop()?;
        self.succeeded()
    }
}

impl Outcome for () {
    fn succeeded(&self) -> Result<()> {
        Ok(())
    }
}

impl Outcome for Status {
    fn succeeded(&self) -> Result<()> {
        Ok(self.wait()?)
    }
}

impl Outcome for Lu {
    fn succeeded(&self) -> Result<()> {
        self.status().succeeded()
    }
}

impl<O: Outcome> Outcome for PerGroup<O> {
    fn succeeded(&self) -> Result<()> {
        self.iter().try_for_each(O::succeeded)
    }
}
