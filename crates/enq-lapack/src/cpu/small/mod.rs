//! Routines on small matrices, vectorised across the matrices of a batch.
//!
//! Eight matrices are interleaved, so that each operation of the scalar algorithm is one on vectors. No bit of a
//! matrix's result depends on its neighbours, or on the number of threads.

mod block;
mod least_squares;
mod linear;
mod orthogonal;
mod pack;

use std::cell::Cell;
use std::ops::Range;

use enq_core::op::{self, Host};
use enq_core::view::RawViewMut;
use enq_core::{Borrowed, Result, Value};
use enq_kit::ElementType;
use rayon::prelude::*;

use self::block::{Block, Origins, Verdicts};
use self::least_squares::{SCRATCH_COLUMNS, least_squares};
use self::linear::{Triangle, cholesky, lu, permute, substitute};
use self::orthogonal::{Product, apply, qr};
use self::pack::{Pack, Part, WIDTH};
use crate::compose::rank_tolerance;
use crate::report::NOT_FINITE;
use crate::small::task::{
    A, B, C, CONJUGATED, CONJUGATED_TAU, FORWARD, Memory, PIVOTS, Routine, SLOTS, TRANSPOSED, Task,
    UNIT, UPPER,
};
use crate::step::{Encoder, Operand};

/// Whether the task runs here, and not as steps on one matrix after another.
pub(crate) fn takes(task: &Task) -> bool {
    let [rows, cols] = task.sizes(A);
    match task.count() >= WIDTH / 2 {
        // Eight such problems stay in the second level of the cache.
        true => rows.min(cols) <= 32 && task.elements() <= (64 << 10) / task.ty.size(),
        // Even with most of each vector wasted, these take less time than the commands of several steps.
        false => task.elements() <= 128,
    }
}

/// A running task. Only [`submit`] makes one, while the task's command has the operands.
#[derive(Clone, Copy)]
struct Running {
    task: Task,
    addresses: [u64; SLOTS],
    /// The address of the verdicts, or 0.
    verdicts: usize,
}

/// Enqueues a task that [`takes`] has accepted. It writes only the `verdicts` of the matrices that fail.
pub(crate) fn submit(
    encoder: Encoder<'_>,
    task: Task,
    memory: Memory<'_>,
    verdicts: Operand<'_>,
) -> Result<()> {
    type RawArgs = (Value<Task>, Value<[u64; SLOTS]>, Option<RawViewMut<u8>>, (), ());
    let call = op::Call::<Host, RawArgs>::new(encoder.name, |cx| {
        let (Value(task), Value(addresses), verdicts, ..) = cx.args();
        let verdicts = verdicts.map_or(0, |view| view.as_mut_ptr().expose_provenance());
        Ok(cx.enqueue(move |_| {
            Running { task, addresses, verdicts }.run();
            Ok(())
        })?)
    });
    let (read, written) = (Borrowed(&memory.read), Borrowed(&memory.written));
    let args = (Value(task), Value(memory.addresses), verdicts.written, read, written);
    // SAFETY: the closure only enqueues host code, which touches only what the arguments borrow.
    unsafe { op::submit(encoder.q, call.self_contained(), args) }
}

impl Running {
    fn run(self) {
        /// About so many operations on vectors repay a piece's way to another thread.
        const PIECE: usize = 1 << 13;
        let run = match self.task.ty {
            ElementType::F32 => Self::run_packs::<f32, 1>,
            ElementType::F64 => Self::run_packs::<f64, 1>,
            ElementType::C32 => Self::run_packs::<f32, 2>,
            _ => Self::run_packs::<f64, 2>,
        };
        let [rows, cols] = self.task.sizes(A);
        let packs = self.task.count().div_ceil(WIDTH);
        let each = PIECE.div_ceil(self.task.elements() * (WIDTH + rows.min(cols)));
        if packs < 3 * each {
            return run(&self, 0..packs);
        }
        let piece = |index: usize| run(&self, index * each..packs.min((index + 1) * each));
        enq_cpu::on_compute_pool(|| (0..packs.div_ceil(each)).into_par_iter().for_each(piece));
    }

    /// Does the routine for the matrices of these packs, which no other thread has.
    fn run_packs<R: Part, const PARTS: usize>(&self, packs: Range<usize>) {
        let (task, [rows, cols]) = (&self.task, self.task.sizes(A));
        let ((reads, writes), order) = (task.routine.transfers(), rows.min(cols));
        let is_least_squares = task.routine == Routine::LeastSquares;
        // The pivots, or else the scratch of least squares, and then its copy of a square matrix.
        let scratch = [order, if is_least_squares { SCRATCH_COLUMNS } else { 1 }];
        let copy = if is_least_squares && rows == cols { [rows, cols] } else { [0, 0] };
        let sizes = [task.sizes(A), task.sizes(B), task.sizes(C), scratch, copy];
        let memory =
            vec![Cell::new(Pack::<R, PARTS>::splat(0.0)); sizes.iter().map(|[m, n]| m * n).sum()];
        let mut rest = &memory[..];
        let blocks = sizes.map(|sizes| Block::take(&mut rest, sizes));

        for first in packs.map(|pack| pack * WIDTH) {
            let origins = |slot: usize| Origins::new(self.addresses[slot], task.dims[slot], first);
            let pivots = Origins::<i32>::new(self.addresses[PIVOTS], task.dims[PIVOTS], first);
            for slot in [A, B, C].into_iter().filter(|slot| reads >> slot & 1 == 1) {
                // SAFETY: the command may read that operand, whose elements have this type.
                unsafe { blocks[slot].gather(&origins(slot)) };
            }
            if reads >> PIVOTS & 1 == 1 {
                // SAFETY: as above.
                let row = |lane, i| R::of((unsafe { pivots.place(lane, i, 0).read() } - 1).into());
                blocks[PIVOTS].fill(|i, _| Pack::from_fn(|_, lane| row(lane, i)));
            }
            let verdicts = compute(task, blocks);
            for slot in [A, B, C].into_iter().filter(|slot| writes >> slot & 1 == 1) {
                // SAFETY: the command may write that operand, and these matrices are this thread's.
                unsafe { blocks[slot].scatter(&origins(slot)) };
            }
            for i in (0..order).filter(|_| writes >> PIVOTS & 1 == 1) {
                for (lane, row) in blocks[PIVOTS].get(i, 0).0[0].into_iter().enumerate() {
                    // SAFETY: as above.
                    unsafe { pivots.place(lane, i, 0).write(row.into() as i32 + 1) };
                }
            }
            if self.verdicts != 0 && verdicts != [0; WIDTH] {
                let all = std::ptr::with_exposed_provenance_mut::<i32>(self.verdicts);
                for (item, verdict) in
                    (first..task.count()).zip(verdicts).filter(|(_, verdict)| *verdict != 0)
                {
                    // SAFETY: as above, and there is a verdict for each matrix.
                    unsafe { all.add(item).write(verdict) };
                }
            }
        }
    }
}

/// Does the routine for the matrices in `blocks`.
fn compute<R: Part, const PARTS: usize>(task: &Task, blocks: [Block<'_, R, PARTS>; 5]) -> Verdicts {
    let ([a, b, taus, pivots, _], routine) = (blocks, task.routine);
    let has = |flag: u32| task.flags & flag != 0;
    let (is_transposed, is_conjugated) = (has(TRANSPOSED), has(CONJUGATED));
    if routine.starts_from_identity() {
        b.fill(|i, j| Pack::splat(f64::from(i == j)));
    }
    match routine {
        Routine::Getrf => {
            let verdicts = lu(a, pivots);
            a.fill_with_nan(verdicts.map(|verdict| (verdict == NOT_FINITE).into()), false);
            verdicts
        }
        Routine::Getrs | Routine::Getri | Routine::Solve | Routine::Inverse => {
            let is_factored = matches!(routine, Routine::Getrs | Routine::Getri);
            let verdicts = if is_factored { a.verdicts_of_diagonal() } else { lu(a, pivots) };
            if !is_transposed {
                permute(b, pivots, false);
            }
            for is_upper in [false, true] {
                let t = Triangle { is_upper, is_unit: is_upper == is_transposed, is_conjugated };
                substitute(a.transposed_if(is_transposed), t, b);
            }
            if is_transposed {
                permute(b, pivots, true);
            }
            b.conclude(verdicts)
        }
        Routine::Potrf => {
            let verdicts = cholesky(a);
            a.fill_with_nan(verdicts, true);
            verdicts
        }
        Routine::Potrs | Routine::Potri => {
            for is_upper in [false, true] {
                let t =
                    Triangle { is_upper, is_unit: false, is_conjugated: is_conjugated != is_upper };
                substitute(a.transposed_if(is_upper), t, b);
            }
            let verdicts = b.conclude(a.verdicts_of_diagonal());
            if routine == Routine::Potri {
                a.fill(|i, j| {
                    if i == j {
                        Pack::from_real(b.get(i, j).re())
                    } else if i > j {
                        b.get(i, j)
                    } else {
                        a.get(i, j)
                    }
                });
            }
            verdicts
        }
        Routine::Trtrs => {
            substitute(a, Triangle { is_upper: has(UPPER), is_unit: has(UNIT), is_conjugated }, b);
            b.conclude(if has(UNIT) { [0; WIDTH] } else { a.verdicts_of_diagonal() })
        }
        Routine::Geqrf => {
            let verdicts = a.verdicts();
            qr(a, taus);
            [a, taus].into_iter().for_each(|output| output.fill_with_nan(verdicts, false));
            verdicts
        }
        Routine::Orgqr | Routine::Ormqr => {
            let (is_forward, conjugates_taus) = (has(FORWARD), has(CONJUGATED_TAU));
            let is_identity = routine == Routine::Orgqr;
            apply(
                a,
                taus,
                Product {
                    is_forward,
                    conjugates_vectors: is_conjugated,
                    conjugates_taus,
                    is_identity,
                },
                b,
            );
            [0; WIDTH]
        }
        Routine::LeastSquares => {
            least_squares(blocks, is_transposed, rank_tolerance(a.rows, task.ty))
        }
    }
}
