//! Every routine in a row, with no wait between them.

use enq_blas as blas;
use enq_blas::checks::dense::Number;
use enq_blas::checks::rig::{Rig, list};
use enq_conformance::operators::{Checked, all, ensure};
use enq_conformance::{Case, Gate};
use enq_core::prelude::*;
use enq_core::{BatchCause, Download, Path};

use super::linear::check_cholesky;
use crate::{self as lapack, Diag, Lu, Op, Side, Uplo};

pub(super) const CASES: &[Case] = list!("lapack", for_each_type:
    a_blocked_cholesky_in_one_buffer_never_waits, no_routine_waits_for_a_host_task,
    only_the_host_tasks_wait_for_the_device, every_path_gives_the_same_bits,
    nan_and_infinity_fail_no_queue; once:);

const N: Op = Op::NoTrans;
const H: Op = Op::ConjTrans;
const UPPER: Uplo = Uplo::Upper;
const LOWER: Uplo = Uplo::Lower;
/// The orders of the matrices. The second reaches a library's blocked code, and uses several
/// threads on the CPU.
const ORDERS: [usize; 2] = [24, 128];
/// The batched routines take the same memory as this many matrices, of a quarter of the order.
const ITEMS: usize = 16;

fn a_blocked_cholesky_in_one_buffer_never_waits<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("(n, block)", [(5, 1), (64, 16), (100, 24)], |rig, (n, block)| {
        let a = rig.definite(n);
        let mut stored = rig.col_major("a", &a)?;
        let (q, mut rest, mut statuses) = (&rig.q, stored.matrix_mut()?, Vec::new());
        let gate = Gate::hold_in_host_task(q)?;
        while rest.rows() > 0 {
            let width = block.min(rest.rows());
            let [mut corner, mut row, _, mut trailing] = rest.into_split(width, width)?;
            statuses.push(lapack::potrf(q, Uplo::Upper, &mut corner)?);
            blas::trsm(q, Side::Left, Uplo::Upper, H, Diag::NonUnit, T::ONE, &corner, &mut row)?;
            blas::gemm(q, H, N, -T::ONE, &row, &row, T::ONE, &mut trailing)?;
            rest = trailing;
        }
        gate.open()?;
        statuses.iter().try_for_each(lapack::Status::wait)?;
        let factor = stored.read(q)?;
        check_cholesky(rig, Uplo::Upper, &factor, &a)
    })
}

/// The buffers of a chain. Each call in the chain, a *link*, works on what the one before it wrote.
struct Work<T: Number> {
    n: usize,
    /// A positive definite matrix, and a batch of them, both with eigenvalues near 1.
    starts: [Buffer<T>; 2],
    a: Buffer<T>,
    b: Buffer<T>,
    c: Buffer<T>,
    tau: Buffer<T>,
    reals: Buffer<T::Real>,
    exchanges: Buffer<i32>,
    lu: Option<Lu>,
}

struct Link<T: Number> {
    name: &'static str,
    /// Whether it is documented as a host task on a GPU.
    is_host_task: bool,
    /// Whether it is one only for a large matrix.
    is_kernel_if_small: bool,
    enqueue: fn(&Queue, &mut Work<T>) -> enq_core::Result<()>,
}

/// Every routine. One that is marked `fresh` first gets a new matrix in `a`.
#[rustfmt::skip]
#[allow(unused_variables, unused_mut, reason = "each link has all the names")]
fn links<T: Number>() -> Vec<Link<T>> {
    use lapack::*;
    macro_rules! links {
        (|$q:ident, $a:ident, $b:ident, $c:ident, $tau:ident, $d:ident, $e:ident, $exchanges:ident, $lu:ident|
         $($call:expr $(=> $($mark:ident)*)?;)*) => {vec![$(Link {
            name: stringify!($call),
            is_host_task: stringify!($($($mark)*)?).contains("host_task"),
            is_kernel_if_small: stringify!($($($mark)*)?).contains("if_large"),
            enqueue: |$q, work: &mut Work<T>| {
                let is_batch = ["_batch", "_group"].iter().any(|form| stringify!($call).contains(form));
                if stringify!($($($mark)*)?).contains("fresh") {
                    $q.copy(&work.starts[usize::from(is_batch)], &mut work.a)?;
                }
                let order = work.n;
                let (n, count) = if is_batch { (order / 4, ITEMS) } else { (order, 1) };
                let shape = MatrixShape::col_major(n, n).with_batch(count, n * n);
                let Work { a, b, c, tau, reals, exchanges, lu, .. } = work;
                let ($a, $b, $c) = (&mut a.matrix_with_mut(shape)?, &mut b.matrix_with_mut(shape)?, &mut c.matrix_with_mut(shape)?);
                let ($tau, (mut $d, mut $e)) = (&mut tau.slice_mut(..n * count)?, reals.split_at_mut(order)?);
                let ($exchanges, $lu) = (exchanges, lu);
                $call.map(drop)
            },
        }),*]};
    }
    fn pivots(lu: &Option<Lu>) -> &Pivots {
        lu.as_ref().expect("an earlier link factors").pivots()
    }
    links! { |q, a, b, c, tau, d, e, exchanges, lu|
        potrf(q, LOWER, a) => fresh;
        potrs(q, LOWER, a, b);
        lansy(q, LOWER, a, &mut e.slice_mut(..1)?);
        pocon(q, LOWER, a, &e.slice(..1)?, &mut d.slice_mut(..1)?);
        trcon(q, Norm::Infinity, LOWER, Diag::NonUnit, a, &mut d.slice_mut(..1)?);
        trtrs(q, LOWER, H, Diag::NonUnit, a, b);
        potri(q, LOWER, a);
        lange(q, Norm::One, a, &mut e.slice_mut(..1)?);
        getrf(q, a).map(|found| *lu = Some(found));
        gecon(q, Norm::One, a, &e.slice(..1)?, &mut d.slice_mut(..1)?);
        getrs(q, H, a, pivots(lu), b);
        laswp(q, pivots(lu), b);
        getri(q, a, pivots(lu));
        solve(q, &a.transposed(), &mut b.transposed_mut());
        inverse(q, a);
        least_squares(q, a, b, c);
        geqrf(q, c, tau);
        ormqr(q, Side::Left, H, c, tau, b);
        orgqr(q, c, tau);
        gerqf(q, c, tau);
        ormrq(q, Side::Right, N, c, tau, b);
        potrf_batch(q, UPPER, a) => fresh;
        potrs_batch(q, UPPER, a, b);
        getrf_batch(q, a).map(|found| *lu = Some(found));
        getrs_batch(q, N, a, pivots(lu), b);
        getri_batch(q, a, pivots(lu));
        solve_batch(q, a, b);
        inverse_batch(q, a);
        least_squares_batch(q, a, b, c);
        geqrf_batch(q, a, tau);
        ormqr_batch(q, Side::Right, H, a, tau, b);
        orgqr_batch(q, a, tau);
        potrf_group(q, &[LOWER], &mut [a.as_matrix_mut()]) => fresh;
        potrs_group(q, &[LOWER], &[a.as_matrix()], &mut [b.as_matrix_mut()]);
        getrf_group(q, &mut [a.as_matrix_mut()]).map(|found| *lu = found.into_iter().next());
        getrs_group(q, &[H], &[a.as_matrix()], &[pivots(lu)], &mut [b.as_matrix_mut()]);
        getri_group(q, &mut [a.as_matrix_mut()], &[pivots(lu)]);
        geqrf_group(q, &mut [a.as_matrix_mut()], &mut [tau.view_mut()]);
        orgqr_group(q, &mut [a.as_matrix_mut()], &[tau.view()]);
        sytrd(q, UPPER, a, &mut d, &mut e, &mut tau.slice_mut(1..)?) => fresh;
        ormtr(q, Side::Left, UPPER, N, a, &tau.slice(1..)?, b);
        orgtr(q, UPPER, a, &tau.slice(1..)?);
        gebrd(q, b, &mut d, &mut e, tau, &mut q.zeros(a.rows())?) => host_task if_large;
        orgbr(q, Factor::Q, a.rows(), b, tau);
        sytrf(q, UPPER, a, exchanges) => fresh host_task;
        hetrf(q, LOWER, a, exchanges) => fresh host_task;
        syevd(q, Vectors::Yes, LOWER, b, &mut d) => host_task if_large;
        sygvd(q, Problem::AxIsLambdaBx, Vectors::Yes, LOWER, b, a, &mut d) => fresh host_task if_large;
        symmetric_eigen(q, UPPER, b, &mut d, Some(c.transposed_mut())) => host_task if_large;
        svd(q, &a.transposed(), &mut d, Some(b.as_matrix_mut()), None) => host_task if_large;
        gesvd(q, a, &mut d, Some(b.as_matrix_mut()), Some(c.as_matrix_mut())) => host_task if_large;
        symmetric_eigen_batch(q, UPPER, a, &mut q.zeros(tau.len())?, Some(c.as_matrix_mut())) => fresh host_task if_large;
    }
}

/// The orders to try. A GPU also gets `large`, at which its libraries switch to other algorithms,
/// and replace enq's kernels for batches.
fn orders(q: &Queue, large: usize) -> Vec<usize> {
    ORDERS.into_iter().chain((!q.device().has_host_memory()).then_some(large)).collect()
}

/// The values from which a chain of this order starts: see [`Work::starts`].
fn starts<T: Number>(rig: &mut Rig<T>, n: usize) -> [Vec<T>; 2] {
    [(n, 1), (n / 4, ITEMS)].map(|(n, count)| {
        let values = (0..count).flat_map(|_| rig.definite(n).values);
        values.map(|value| T::narrow(value / (1.5 * n as f64))).collect()
    })
}

impl<T: Number> Work<T> {
    fn new(q: &Queue, starts: &[Vec<T>; 2]) -> enq_core::Result<Self> {
        let (n, upload) = (starts[0].len().isqrt(), |which: usize| q.upload(&starts[which]));
        let (a, b, c, starts) = (upload(0)?, upload(0)?, upload(0)?, [upload(0)?, upload(1)?]);
        let (tau, reals, exchanges) = (q.zeros(n / 4 * ITEMS)?, q.zeros(2 * n - 1)?, q.zeros(n)?);
        Ok(Self { n, starts, a, b, c, tau, reals, exchanges, lu: None })
    }

    /// Enqueues the whole chain, and after each link the download of all that it may write.
    fn run(q: &Queue, starts: &[Vec<T>; 2]) -> enq_core::Result<Vec<Download<u8>>> {
        let (mut work, mut outputs) = (Self::new(q, starts)?, Vec::new());
        for link in links() {
            (link.enqueue)(q, &mut work)?;
            let Self { a, b, c, tau, reals, .. } = &work;
            for output in [a.cast()?, b.cast()?, c.cast()?, tau.cast()?, reals.cast()?] {
                outputs.push(q.download(&output)?);
            }
        }
        Ok(outputs)
    }
}

/// The name of the link that wrote the chain's output with this index.
fn author<T: Number>(output: usize) -> &'static str {
    links::<T>()[output / 5].name
}

/// The outputs of a chain that waits after each link.
fn reference<T: Number>(rig: &Rig<T>, starts: &[Vec<T>; 2]) -> Checked<Vec<Vec<u8>>> {
    let q = Queue::with_options(rig.q.device(), rig.target.options().synchronous(true))?;
    let outputs =
        Work::run(&q, starts)?.into_iter().map(Download::wait).collect::<Result<Vec<_>, _>>()?;
    for (index, bytes) in outputs.iter().enumerate().filter(|(index, _)| index % 5 < 3) {
        // A NaN would spread to all later outputs, and comparing their bits would then prove
        // nothing.
        let sample = bytes.chunks_exact(size_of::<T>()).step_by(37);
        let is_number =
            |bytes| enq_core::bytemuck::pod_read_unaligned::<T>(bytes).widen().is_finite();
        ensure!(sample.clone().all(is_number), "`{}` gave no number", author::<T>(index));
    }
    Ok(outputs)
}

fn same_bits<T: Number>(outputs: Vec<Download<u8>>, want: &[Vec<u8>]) -> Checked {
    for (index, (got, want)) in outputs.into_iter().zip(want).enumerate() {
        ensure!(got.wait()? == *want, "`{}` is the first to differ", author::<T>(index));
    }
    Ok(())
}

fn no_routine_waits_for_a_host_task<T: Number>(rig: &mut Rig<T>) -> Checked {
    let starts = starts(rig, ORDERS[0]);
    let want = reference(rig, &starts)?;
    let gate = Gate::hold_in_host_task(&rig.q)?;
    let outputs = Work::run(&rig.q, &starts)?;
    ensure!(!outputs.iter().any(Download::is_complete), "a routine overtook the gate");
    gate.open()?;
    same_bits::<T>(outputs, &want)
}

/// NaN and infinities must show in a status, and never fail the queue. Each link gets them in all
/// of its inputs.
fn nan_and_infinity_fail_no_queue<T: Number>(rig: &mut Rig<T>) -> Checked {
    let most = if size_of::<T::Real>() == 4 { f32::MAX.into() } else { f64::MAX };
    rig.sweep("value", [f64::NAN, f64::INFINITY, most], |rig, value| {
        let (mut starts, q) = (starts(rig, ORDERS[0]), &rig.q);
        for start in &mut starts {
            start.iter_mut().step_by(7).for_each(|element| *element = T::narrow(value.into()));
        }
        let mut work = Work::new(q, &starts)?;
        links().into_iter().try_for_each(|Link { name, enqueue, .. }| {
            let Work { starts: [start, _], a, b, c, .. } = &mut work;
            [a, b, c].into_iter().try_for_each(|matrix| q.copy(start, matrix))?;
            let outcome = enqueue(q, &mut work).and_then(|()| q.wait());
            Ok(outcome.map_err(|error| format!("`{name}` gave: {error}"))?)
        })
    })
}

/// Each link has its own gate: behind a host task, a call that blocks would go unnoticed.
fn only_the_host_tasks_wait_for_the_device<T: Number>(rig: &mut Rig<T>) -> Checked {
    let gates_the_device = !rig.q.device().has_host_memory() && !enq_conformance::is_serial();
    let tells_them_apart = rig.q.path() == Path::Native && gates_the_device;
    rig.sweep("n", orders(&rig.q, 600), |rig, order| {
        let (starts, q) = (starts(rig, order), &rig.q);
        // Loading code at its first use may wait for the device.
        drop(Work::run(q, &starts)?);
        let mut work = Work::new(q, &starts)?;
        all(links().into_iter().map(|Link { name, is_host_task, is_kernel_if_small, enqueue }| {
            let is_small = order <= if name.contains("_batch") { 128 } else { 32 };
            let is_host_task = is_host_task && !(is_kernel_if_small && is_small);
            // `sytrd` enqueues four commands for each column. Behind the gate, they would fill the
            // stream and block.
            if name.starts_with("sytrd") && order > 200 {
                return enqueue(q, &mut work).map_err(Into::into);
            }
            q.wait()?;
            let gate = Gate::hold(q)?;
            enqueue(q, &mut work)?;
            // Just after a host task, its thread may still have the stream, and issues these commands.
            let start = std::time::Instant::now();
            while tells_them_apart
                && !is_host_task
                && q.stats().held > 0
                && start.elapsed().as_secs() < 2
            {
                std::thread::yield_now();
            }
            let is_held = q.stats().held > 0;
            gate.open().map_err(|_| format!("`{name}` waited for earlier work"))?;
            ensure!(!tells_them_apart || is_held == is_host_task, "`{name}` is held: {is_held}");
            Ok(())
        }))
    })
}

fn every_path_gives_the_same_bits<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("n", orders(&rig.q, 160), |rig, order| {
        let starts = starts(rig, order);
        let want = reference(rig, &starts)?;
        let ways = rig.target.queue_on_each_path()?;
        all(ways.iter().flat_map(|way| [way; 2]).map(|(way, q)| {
            let outcome = same_bits::<T>(Work::run(q, &starts)?, &want);
            outcome.map_err(|error| format!("on the {way} path, {error}"))?;
            // On the batch path each routine must have run from a graph, or the path has not been
            // tested.
            let report = q.batch_report();
            let failed =
                report.notes.iter().any(|note| matches!(note.cause, BatchCause::CaptureFailed(_)));
            let captures = *way == "batch" && q.device().info().graphs;
            ensure!(!failed && (!captures || report.captures > 0), "on the {way} path: {report}");
            Ok(())
        }))
    })
}
