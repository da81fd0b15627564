//! Routines on small matrices, each as one command: a kernel of enq's on a GPU, and on the CPU code that
//! has one matrix in each element of its vectors.
//!
//! Each function here has the name and the arguments of one in [`compose`](crate::compose), and is tried
//! before it. It gives `None`, with nothing enqueued, if the matrices are too large or are empty.

pub(crate) mod task;

use enq_core::{
    AsMatrixMut, AsView, AsViewMut, Matrix, MatrixMut, PinnedBuffer, Result, View, ViewMut,
};
use enq_kit::ElementType;

use self::task::{
    CONJUGATED, CONJUGATED_TAU, FORWARD, Memory, PIVOTS, Routine, SLOTS, SQUARE, TRANSPOSED, Task,
    UNIT, UPPER,
};
use crate::report::{Meaning, Report};
use crate::step::{Dims, Encoder, Operand};
use crate::{Diag, Lu, Op, Pivots, Scalar, Side, Status, Uplo};

/// A command for small matrices that its device can run.
pub(crate) struct Command<'a> {
    encoder: Encoder<'a>,
    task: Task,
    memory: Memory<'a>,
    /// It is `None` on a device with host memory.
    #[cfg(feature = "gpu")]
    kernel: Option<crate::kernels::small::Launch>,
}

/// Whether a task with these operands has code here. The answer depends on the sizes and the device alone.
fn is_small(encoder: Encoder<'_>, task: &Task) -> bool {
    let (reads, writes) = task.routine.transfers();
    let is_empty = |slot: usize| {
        (reads | writes) >> slot & 1 == 1 && slot != PIVOTS && task.dims[slot].is_empty()
    };
    match encoder.is_host() {
        _ if (0..SLOTS).any(is_empty) => false,
        #[cfg(feature = "cpu")]
        true => crate::cpu::small::takes(task),
        #[cfg(feature = "gpu")]
        false => crate::kernels::small::takes(encoder.q, task),
        #[cfg(not(all(feature = "cpu", feature = "gpu")))]
        _ => false,
    }
}

impl<'a> Command<'a> {
    /// Compiles the kernel if it needs one. The `operands` have passed the routine's rules.
    fn new(
        encoder: Encoder<'a>,
        (routine, ty, flags): (Routine, ElementType, u32),
        operands: [Operand<'a>; SLOTS],
    ) -> Result<Option<Self>> {
        let (task, memory) = Task::new(routine, ty, flags, operands);
        if !is_small(encoder, &task) {
            return Ok(None);
        }
        #[cfg(feature = "gpu")]
        let kernel = (!encoder.is_host())
            .then(|| {
                crate::kernels::small::Launch::new(encoder.q.device(), &task, memory.addresses)
            })
            .transpose()
            .map_err(|error| error.in_command(encoder.name))?;
        Ok(Some(Self {
            encoder,
            task,
            memory,
            #[cfg(feature = "gpu")]
            kernel,
        }))
    }

    /// Enqueues it. It writes only the `verdicts` of the matrices that fail.
    fn enqueue(self, verdicts: Operand<'_>) -> Result<()> {
        #[cfg(feature = "gpu")]
        if let Some(kernel) = self.kernel {
            return kernel.enqueue(self.encoder.q, &self.memory, verdicts, Operand::default());
        }
        #[cfg(feature = "cpu")]
        crate::cpu::small::submit(self.encoder, self.task, self.memory, verdicts)?;
        Ok(())
    }

    /// Enqueues it as the whole of a routine that gives a status.
    fn finish(self, meaning: Meaning) -> Result<Status> {
        /// With more matrices, the host would take longer over their verdicts than over the launch.
        #[cfg(feature = "gpu")]
        const MOST_PLAIN_VERDICTS: usize = 4096;
        let (Encoder { q, name }, count) = (self.encoder, self.task.count());
        #[cfg(feature = "gpu")]
        if let Some(kernel) = self.kernel.as_ref().filter(|_| count > MOST_PLAIN_VERDICTS) {
            let mut summaries = PinnedBuffer::zeros(q.device(), count.div_ceil(kernel.slots()))?;
            // SAFETY: the status reads only the verdicts of which a summary says that they were written.
            let mut verdicts = unsafe { q.uninit::<i32>(count) }?;
            kernel.enqueue(
                q,
                &self.memory,
                verdicts.view_mut().into(),
                summaries.view_mut().into(),
            )?;
            return Status::summarized(
                q,
                name,
                summaries,
                (verdicts, kernel.slots()),
                meaning.decoder(),
            );
        }
        let mut verdicts = PinnedBuffer::zeros(q.device(), count)?;
        self.enqueue(verdicts.view_mut().into())?;
        Status::new(q, name, verdicts, meaning.decoder())
    }
}

/// The operands of the first slots, and no others.
fn first<const N: usize>(operands: [Operand<'_>; N]) -> [Operand<'_>; SLOTS] {
    let mut operands = operands.into_iter();
    std::array::from_fn(|_| operands.next().unwrap_or_default())
}

/// Enqueues a routine that has no status.
fn run<'a>(
    encoder: Encoder<'a>,
    what: (Routine, ElementType, u32),
    operands: [Operand<'a>; SLOTS],
) -> Result<Option<()>> {
    Command::new(encoder, what, operands)?
        .map(|command| command.enqueue(Operand::default()))
        .transpose()
}

/// Enqueues a routine that has a status.
fn report<'a>(
    encoder: Encoder<'a>,
    what: (Routine, ElementType, u32),
    operands: [Operand<'a>; SLOTS],
) -> Result<Option<Status>> {
    let meaning =
        if what.0 == Routine::Potrf { Meaning::NotPositiveDefinite } else { Meaning::Singular };
    Command::new(encoder, what, operands)?.map(|command| command.finish(meaning)).transpose()
}

/// `flags` if `condition` holds.
fn when(condition: bool, flags: u32) -> u32 {
    if condition { flags } else { 0 }
}

fn of_pivots(pivots: &Pivots) -> Operand<'_> {
    Operand::from(pivots.view()).shared_by(pivots.batch_count())
}

/// Gives `enqueue` the command of `getrf`, and returns its pivots with what that returns.
fn with_pivots<R>(
    encoder: Encoder<'_>,
    ty: ElementType,
    a: Operand<'_>,
    enqueue: impl FnOnce(Command<'_>) -> Result<R>,
) -> Result<Option<(Pivots, R)>> {
    let Dims { rows, cols, count, .. } = a.dims;
    let sizes = first([Operand { dims: a.dims, ..Operand::default() }]);
    if !is_small(encoder, &Task::new(Routine::Getrf, ty, 0, sizes).0) {
        return Ok(None);
    }
    let [rows, each, count] = [rows, rows.min(cols), count].map(|size| size as usize);
    let mut pivots = match encoder.is_host() {
        true => Pivots::valid(encoder.q, rows, each, count),
        // SAFETY: a GPU runs a kernel even after a failure of its queue, and this one writes valid pivots
        // whatever the elements are. If it is not enqueued, they are dropped.
        false => unsafe { Pivots::uninit(encoder.q, rows, each, count) },
    }?;
    let mut operands = first([a]);
    operands[PIVOTS] = pivots.for_getrf();
    let result =
        Command::new(encoder, (Routine::Getrf, ty, 0), operands)?.map(enqueue).transpose()?;
    Ok(result.map(|result| (pivots, result)))
}

pub(crate) fn getrf<T: Scalar>(
    encoder: Encoder<'_>,
    a: &mut MatrixMut<'_, T>,
) -> Result<Option<Lu>> {
    let finish = |command: Command<'_>| command.finish(Meaning::Singular);
    let done = with_pivots(encoder, T::TYPE, a.as_matrix_mut().into(), finish)?;
    Ok(done.map(|(pivots, status)| Lu::new(pivots, status)))
}

/// `getrf`, as a part of a routine.
pub(crate) fn lu(
    report: &mut Report<'_>,
    ty: ElementType,
    a: Operand<'_>,
) -> Result<Option<Pivots>> {
    let done = with_pivots(report.encoder, ty, a, |command| command.enqueue(report.verdicts()))?;
    Ok(done.map(|(pivots, ())| pivots))
}

pub(crate) fn getrs<T: Scalar>(
    encoder: Encoder<'_>,
    &op: &Op,
    &lu: &Matrix<'_, T>,
    &pivots: &&Pivots,
    b: &mut MatrixMut<'_, T>,
) -> Result<Option<()>> {
    let flags = when(op != Op::NoTrans, TRANSPOSED) | when(op == Op::ConjTrans, CONJUGATED);
    let operands = [lu.into(), b.as_matrix_mut().into(), Operand::default(), of_pivots(pivots)];
    run(encoder, (Routine::Getrs, T::TYPE, flags), operands)
}

pub(crate) fn getri<T: Scalar>(
    encoder: Encoder<'_>,
    lu: &mut MatrixMut<'_, T>,
    &pivots: &&Pivots,
) -> Result<Option<Status>> {
    let mut operands = first([lu.as_matrix_mut().into()]);
    operands[PIVOTS] = of_pivots(pivots);
    report(encoder, (Routine::Getri, T::TYPE, 0), operands)
}

pub(crate) fn solve<T: Scalar>(
    encoder: Encoder<'_>,
    &a: &Matrix<'_, T>,
    b: &mut MatrixMut<'_, T>,
) -> Result<Option<Status>> {
    report(encoder, (Routine::Solve, T::TYPE, 0), first([a.into(), b.as_matrix_mut().into()]))
}

pub(crate) fn inverse<T: Scalar>(
    encoder: Encoder<'_>,
    a: &mut MatrixMut<'_, T>,
) -> Result<Option<Status>> {
    report(encoder, (Routine::Inverse, T::TYPE, 0), first([a.as_matrix_mut().into()]))
}

/// `A = Uᴴ·U` is `Aᵀ = L·Lᴴ` with `L = Uᵀ`.
fn as_lower(a: Operand<'_>, uplo: Uplo) -> Operand<'_> {
    a.transposed_if(uplo == Uplo::Upper)
}

pub(crate) fn potrf<T: Scalar>(
    encoder: Encoder<'_>,
    &uplo: &Uplo,
    a: &mut MatrixMut<'_, T>,
) -> Result<Option<Status>> {
    report(encoder, (Routine::Potrf, T::TYPE, 0), first([as_lower(a.as_matrix_mut().into(), uplo)]))
}

/// `potrf`, as a part of a routine.
pub(crate) fn cholesky(
    report: &mut Report<'_>,
    ty: ElementType,
    uplo: Uplo,
    a: Operand<'_>,
) -> Result<Option<()>> {
    let command =
        Command::new(report.encoder, (Routine::Potrf, ty, 0), first([as_lower(a, uplo)]))?;
    command.map(|command| command.enqueue(report.verdicts())).transpose()
}

pub(crate) fn potrs<T: Scalar>(
    encoder: Encoder<'_>,
    &uplo: &Uplo,
    &factor: &Matrix<'_, T>,
    b: &mut MatrixMut<'_, T>,
) -> Result<Option<()>> {
    let operands = first([as_lower(factor.into(), uplo), b.as_matrix_mut().into()]);
    run(encoder, (Routine::Potrs, T::TYPE, when(uplo == Uplo::Upper, CONJUGATED)), operands)
}

pub(crate) fn potri<T: Scalar>(
    encoder: Encoder<'_>,
    &uplo: &Uplo,
    factor: &mut MatrixMut<'_, T>,
) -> Result<Option<Status>> {
    let operands = first([as_lower(factor.as_matrix_mut().into(), uplo)]);
    report(encoder, (Routine::Potri, T::TYPE, 0), operands)
}

pub(crate) fn trtrs<T: Scalar>(
    encoder: Encoder<'_>,
    &uplo: &Uplo,
    &op: &Op,
    &diag: &Diag,
    &a: &Matrix<'_, T>,
    b: &mut MatrixMut<'_, T>,
) -> Result<Option<Status>> {
    let is_transposed = op != Op::NoTrans;
    let flags = when((uplo == Uplo::Upper) != is_transposed, UPPER)
        | when(op == Op::ConjTrans, CONJUGATED)
        | when(diag == Diag::Unit, UNIT);
    let operands = first([Operand::from(a).transposed_if(is_transposed), b.as_matrix_mut().into()]);
    report(encoder, (Routine::Trtrs, T::TYPE, flags), operands)
}

pub(crate) fn geqrf<T: Scalar>(
    encoder: Encoder<'_>,
    a: &mut MatrixMut<'_, T>,
    tau: &mut ViewMut<'_, T>,
) -> Result<Option<()>> {
    let tau = Operand::from(tau.view_mut()).shared_by(a.shape().batch_count());
    run(
        encoder,
        (Routine::Geqrf, T::TYPE, 0),
        first([a.as_matrix_mut().into(), Operand::default(), tau]),
    )
}

pub(crate) fn orgqr<T: Scalar>(
    encoder: Encoder<'_>,
    a: &mut MatrixMut<'_, T>,
    &tau: &View<'_, T>,
) -> Result<Option<()>> {
    let tau = Operand::from(tau).shared_by(a.shape().batch_count());
    run(
        encoder,
        (Routine::Orgqr, T::TYPE, 0),
        first([a.as_matrix_mut().into(), Operand::default(), tau]),
    )
}

pub(crate) fn ormqr<T: Scalar>(
    encoder: Encoder<'_>,
    &side: &Side,
    &op: &Op,
    &qr: &Matrix<'_, T>,
    &tau: &View<'_, T>,
    c: &mut MatrixMut<'_, T>,
) -> Result<Option<()>> {
    // The transpose of `C·H` is `Hᵀ·Cᵀ`, and `Hᵀ` is the reflector of the conjugate vector.
    let (is_right, is_adjoint) = (side == Side::Right, op != Op::NoTrans);
    let flags = when(is_right, CONJUGATED)
        | when(is_adjoint, CONJUGATED_TAU)
        | when(is_right != is_adjoint, FORWARD);
    let tau = Operand::from(tau).shared_by(qr.shape().batch_count());
    let reflectors = qr.into_block(.., ..tau.dims.rows as usize)?.into();
    let c = Operand::from(c.as_matrix_mut()).transposed_if(is_right);
    run(encoder, (Routine::Ormqr, T::TYPE, flags), first([reflectors, c, tau]))
}

pub(crate) fn least_squares<T: Scalar>(
    encoder: Encoder<'_>,
    &a: &Matrix<'_, T>,
    &b: &Matrix<'_, T>,
    x: &mut MatrixMut<'_, T>,
) -> Result<Option<Status>> {
    let is_wide = a.rows() < a.cols();
    let operands =
        first([Operand::from(a).transposed_if(is_wide), b.into(), x.as_matrix_mut().into()]);
    let flags = when(is_wide, TRANSPOSED) | when(a.rows() == a.cols(), SQUARE);
    report(encoder, (Routine::LeastSquares, T::TYPE, flags), operands)
}
