//! The contender that most rows need: work that changes one array, wherever that array is.

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use anyhow::Result;
use enq::{Buffer, Element, Queue};

use crate::harness::Contender;

/// What a contender runs on, and keeps its arrays in: an enq queue, a raw CUDA stream or the host.
pub(crate) trait Runtime: Clone + 'static {
    type Array<T: Element>;

    fn upload<T: Element>(&self, values: &[T]) -> Result<Self::Array<T>>;
    fn write<T: Element>(&self, array: &mut Self::Array<T>, values: &[T]) -> Result<()>;
    fn download<T: Element>(&self, array: &Self::Array<T>) -> Result<Vec<T>>;
    fn wait(&self) -> Result<()>;

    /// Waits for what goes on in the background too, so that a round is timed alone.
    fn settle(&self) -> Result<()> {
        self.wait()
    }
}

/// The results of a round, for the row's check.
pub(crate) struct Output<T, R = ()> {
    pub(crate) array: Vec<T>,
    /// What each call returned.
    pub(crate) returned: Vec<R>,
}

/// A contender that calls `work` on an array, which holds `initial` at the start of each round.
pub(crate) fn on_array<S, T, R, F>(
    runtime: &S,
    initial: &Rc<[T]>,
    work: F,
) -> Result<OnArray<S, T, R, F>>
where
    S: Runtime,
    T: Element,
    F: FnMut(&S, &mut S::Array<T>) -> Result<R>,
{
    let array = runtime.upload(initial)?;
    Ok(OnArray {
        runtime: runtime.clone(),
        initial: initial.clone(),
        array,
        returned: Vec::new(),
        work,
    })
}

/// See [`on_array`].
pub(crate) struct OnArray<S: Runtime, T: Element, R, F> {
    runtime: S,
    initial: Rc<[T]>,
    array: S::Array<T>,
    returned: Vec<R>,
    work: F,
}

impl<S, T, R, F> Contender for OnArray<S, T, R, F>
where
    S: Runtime,
    T: Element,
    F: FnMut(&S, &mut S::Array<T>) -> Result<R>,
{
    type Output = Output<T, R>;

    fn reset(&mut self) -> Result<()> {
        self.returned.clear();
        self.runtime.write(&mut self.array, &self.initial)?;
        self.runtime.settle()
    }

    fn call(&mut self) -> Result<()> {
        self.returned.push((self.work)(&self.runtime, &mut self.array)?);
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        self.runtime.wait()
    }

    fn output(&mut self) -> Result<Self::Output> {
        let array = self.runtime.download(&self.array)?;
        Ok(Output { array, returned: std::mem::take(&mut self.returned) })
    }
}

impl Runtime for Queue {
    type Array<T: Element> = Buffer<T>;

    fn upload<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        Ok(Queue::upload(self, values)?)
    }

    fn write<T: Element>(&self, array: &mut Buffer<T>, values: &[T]) -> Result<()> {
        Ok(Queue::write(self, array, values)?)
    }

    fn download<T: Element>(&self, array: &Buffer<T>) -> Result<Vec<T>> {
        Ok(Queue::download(self, array)?.wait()?)
    }

    fn wait(&self) -> Result<()> {
        Ok(Queue::wait(self)?)
    }

    fn settle(&self) -> Result<()> {
        self.wait_for_compilation()?;
        Runtime::wait(self)
    }
}

/// The calling thread, and its own memory.
#[derive(Clone)]
pub(crate) struct Host;

impl Runtime for Host {
    type Array<T: Element> = Aligned<T>;

    fn upload<T: Element>(&self, values: &[T]) -> Result<Aligned<T>> {
        const ALIGNMENT: usize = 128;
        let mut padded = Vec::<T>::with_capacity(ALIGNMENT + values.len());
        let start = padded.as_ptr().align_offset(ALIGNMENT).min(ALIGNMENT);
        padded.resize(start, T::zeroed());
        padded.extend_from_slice(values);
        Ok(Aligned { padded, start })
    }

    fn write<T: Element>(&self, array: &mut Aligned<T>, values: &[T]) -> Result<()> {
        array.copy_from_slice(values);
        Ok(())
    }

    fn download<T: Element>(&self, array: &Aligned<T>) -> Result<Vec<T>> {
        Ok(array.to_vec())
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

/// Elements that start on a cache line. In a plain `Vec`, a baseline's vectors would straddle two.
pub(crate) struct Aligned<T> {
    padded: Vec<T>,
    start: usize,
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.padded[self.start..]
    }
}

impl<T> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.padded[self.start..]
    }
}
