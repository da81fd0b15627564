//! Sharing a factorization between threads by blocks of columns.
//!
//! faer shares each step between all threads, and they idle while one factors the next panel. Here
//! the next panel is factored while the others still update the rest. Each block gets the same
//! operations in the same order, whichever threads run them, so the bits repeat.

use std::sync::{Mutex, MutexGuard, PoisonError};

use faer::reborrow::IntoConst;
use faer::{MatMut, MatRef};
use rayon::Scope;

/// What a factorization does to one block of columns. Each gets all the rows.
pub(crate) trait Steps<T>: Sync {
    /// Factors the block that starts at column `start`.
    fn factor(&self, start: usize, block: MatMut<'_, T>);

    /// Applies the factored `panel` that starts at column `start` to a later `block`.
    fn update(&self, start: usize, panel: MatRef<'_, T>, block: MatMut<'_, T>);
}

/// The width of the blocks, if a matrix of so many columns gains from [`factor`] here.
pub(crate) fn width(cols: usize) -> Option<usize> {
    let threads = rayon::current_thread_index().map(|_| rayon::current_num_threads())?;
    // Wider blocks make better products, but the threads then wait for the panels.
    (threads > 1 && cols >= 384).then_some(if cols >= 256 * threads { 96 } else { 64 })
}

/// Factors `a` in blocks of `width` columns.
pub(crate) fn factor<T: Send + Sync>(mut a: MatMut<'_, T>, width: usize, steps: &dyn Steps<T>) {
    let mut waiting = Vec::new();
    while a.ncols() > 0 {
        let split = width.min(a.ncols());
        let block;
        (block, a) = a.split_at_col_mut(split);
        waiting.push(Some(Block { columns: block, applied: 0 }));
    }
    let state = Mutex::new(State { factored: Vec::new(), waiting, workers: 1 });
    let run = Run { state, width, steps };
    rayon::in_place_scope(|scope| run.work(scope));
}

struct Run<'a, T> {
    state: Mutex<State<'a, T>>,
    width: usize,
    steps: &'a dyn Steps<T>,
}

struct State<'a, T> {
    factored: Vec<MatRef<'a, T>>,
    /// `None` while a thread has the block, and once it has been factored.
    waiting: Vec<Option<Block<'a, T>>>,
    workers: usize,
}

struct Block<'a, T> {
    columns: MatMut<'a, T>,
    /// The panels that it has been updated with.
    applied: usize,
}

impl<'a, T: Send + Sync> Run<'a, T> {
    /// Takes the leftmost block that can go on, until none can. It never waits for another thread.
    fn work<'s>(&'s self, scope: &Scope<'s>) {
        let mut state = self.lock();
        loop {
            let next = state.ready().next();
            let Some((index, mut block)) = next.and_then(|i| Some((i, state.waiting[i].take()?)))
            else {
                return state.workers -= 1;
            };
            let helpers = state.ready().count().min(rayon::current_num_threads() - state.workers);
            state.workers += helpers;
            let panel = state.factored.get(block.applied).copied();
            drop(state);
            (0..helpers).for_each(|_| scope.spawn(|scope| self.work(scope)));

            let (start, columns) = (index * self.width, block.columns.as_mut());
            if let Some(panel) = panel {
                self.steps.update(block.applied * self.width, panel, columns);
                block.applied += 1;
                state = self.lock();
                state.waiting[index] = Some(block);
            } else {
                self.steps.factor(start, columns);
                state = self.lock();
                state.factored.push(block.columns.into_const());
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<'a, T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> State<'_, T> {
    /// The blocks that lack a factored panel's update, or are the next to be factored.
    fn ready(&self) -> impl Iterator<Item = usize> {
        let done = self.factored.len();
        let is_ready = move |&index: &usize| {
            self.waiting[index].as_ref().is_some_and(|block| block.applied < done || index == done)
        };
        (done..self.waiting.len()).filter(is_ready)
    }
}
