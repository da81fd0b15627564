//! Many routines in a row, with no wait between them.

use enq::blas::{Diag, Op, Side, Uplo};
use enq::bytemuck::cast_slice;
use enq::prelude::*;
use enq::{Download, Path};
use enq_conformance::{Case, Gate, Target, skip};

use super::dense::Number;
use super::lapack::check_cholesky;
use super::rig::{Rig, all};
use super::{Checked, ensure, list};

pub(super) const CASES: &[Case] = list!("lapack", for_each_type:
    a_blocked_cholesky_in_one_buffer_never_waits, no_operator_waits_for_a_host_task,
    no_operator_waits_for_the_device; once: every_path_gives_the_same_bits);

const N: Op = Op::NoTrans;
const H: Op = Op::ConjTrans;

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

/// A matrix of this order, from which a chain starts.
struct Start<T> {
    order: usize,
    values: Vec<T>,
}

/// The output of each step of a chain, on its way to the host.
type Steps<T> = Vec<(&'static str, Download<T>)>;

impl<T: Number> Start<T> {
    fn new(rig: &mut Rig<T>, order: usize) -> Self {
        Self { order, values: rig.definite(order).values.into_iter().map(T::narrow).collect() }
    }

    /// Enqueues every routine, each on what those before it wrote, and with each kind of argument
    /// that takes other code. Fails as soon as a step has waited for `gate`.
    fn enqueue(&self, q: &Queue, gate: Option<&Gate>) -> Checked<Steps<T>> {
        let (n, mut steps) = (self.order, Vec::new());
        macro_rules! step {
            ($output:ident, $call:expr) => {{
                let result = $call?;
                let name = stringify!($call);
                ensure!(!gate.is_some_and(Gate::timed_out), "`{name}` waited for earlier work");
                steps.push((name, q.download(&$output.cast::<T>()?)?));
                result
            }};
        }
        let small = T::narrow((0.01 / (n * n) as f64).into());
        let upload = || q.upload(&self.values);
        let (mut a, mut b, mut c) = (upload()?, upload()?, upload()?);
        let (mut x, mut y) = (q.filled(n, T::ONE)?, q.filled(n, small)?);
        let (mut s, mut norm) = (q.zeros(1)?, q.zeros::<T::Real>(2)?);
        let (lower, left, unit) = (Uplo::Lower, Side::Left, Diag::NonUnit);

        step!(y, blas::axpy(q, small, &x, &mut y));
        step!(s, blas::dotc(q, &x, &y, &mut s));
        step!(x, blas::axpy(q, &s, &y.vector().into_reversed(), &mut x));
        step!(x, blas::scal(q, &s, &mut x));
        step!(y, blas::gemv(q, N, small, &a.matrix(n, n)?, &x, T::ONE, &mut y));
        step!(x, blas::gemv(q, H, small, &a.matrix(n, n)?.transposed(), &y, &s, &mut x));
        step!(norm, blas::nrm2(q, &x, &mut norm.slice_mut(..1)?));
        step!(
            c,
            blas::gemm(
                q,
                N,
                H,
                small,
                &a.matrix(n, n)?,
                &b.matrix(n, n)?,
                T::ONE,
                &mut c.matrix_mut(n, n)?
            )
        );
        step!(
            b,
            blas::gemm(
                q,
                H,
                N,
                &s,
                &a.matrix(n, n)?,
                &c.matrix(n, n)?,
                &s,
                &mut b.matrix_mut(n, n)?
            )
        );
        let empty = a.matrix(n, n)?.into_block(.., ..0)?;
        step!(b, blas::gemm(q, N, H, small, &empty, &empty, &s, &mut b.matrix_mut(n, n)?));
        drop(step!(a, lapack::potrf(q, lower, &mut a.matrix_mut(n, n)?)));
        step!(b, lapack::potrs(q, lower, &a.matrix(n, n)?, &mut b.matrix_mut(n, n)?));
        step!(
            c,
            blas::trsm(q, left, lower, N, unit, T::ONE, &a.matrix(n, n)?, &mut c.matrix_mut(n, n)?)
        );
        step!(
            b,
            blas::trsm(
                q,
                Side::Right,
                lower,
                H,
                unit,
                &s,
                &a.matrix(n, n)?,
                &mut b.matrix_mut(n, n)?
            )
        );
        let lu = step!(c, lapack::getrf(q, &mut c.matrix_mut(n, n)?));
        step!(b, lapack::getrs(q, N, &c.matrix(n, n)?, lu.pivots(), &mut b.matrix_mut(n, n)?));
        step!(x, lapack::getrs(q, H, &c.matrix(n, n)?, lu.pivots(), &mut x.matrix_mut(n, 1)?));
        step!(b, lapack::laswp(q, lu.pivots(), &mut b.matrix_mut(n, n)?));
        step!(c, lapack::geqrf(q, &mut c.matrix_mut(n, n)?, &mut y));
        step!(b, lapack::ormqr(q, left, H, &c.matrix(n, n)?, &y, &mut b.matrix_mut(n, n)?));
        step!(s, blas::dot(q, &b, &c, &mut s));
        Ok(steps)
    }

    fn run(&self, q: &Queue) -> Checked<Vec<Vec<T>>> {
        let finish = |(name, download): (_, Download<T>)| {
            let values = download.wait()?;
            let finite = values.iter().all(|value| value.widen().is_finite());
            ensure!(
                finite && values.iter().any(|&value| value != T::ZERO),
                "`{name}` gave no number"
            );
            Ok(values)
        };
        self.enqueue(q, None)?.into_iter().map(finish).collect()
    }
}

fn same_bits<T: Number>(steps: Steps<T>, want: &[Vec<T>]) -> Checked {
    for ((name, download), want) in steps.into_iter().zip(want) {
        let got = download.wait()?;
        let differs = |at: &usize| {
            cast_slice::<_, u8>(&got[*at..=*at]) != cast_slice::<_, u8>(&want[*at..=*at])
        };
        if cast_slice::<_, u8>(&got) != cast_slice::<_, u8>(want) {
            let at = (0..got.len()).find(differs).unwrap_or_default();
            Err(format!(
                "`{name}` first differs: at {at} it gave {:?}, not {:?}",
                got[at], want[at]
            ))?;
        }
    }
    Ok(())
}

/// The larger reaches a library's blocked code, and several threads on the CPU.
const ORDERS: [usize; 2] = [24, 160];

fn behind_a_gate<T: Number>(rig: &mut Rig<T>, hold: fn(&Queue) -> enq::Result<Gate>) -> Checked {
    rig.sweep("n", ORDERS, |rig, order| {
        let start = Start::new(rig, order);
        // Loading a library's code at its first use may wait for the device.
        let want = start.run(&rig.q)?;
        let gate = hold(&rig.q)?;
        let steps = start.enqueue(&rig.q, Some(&gate))?;
        ensure!(!steps.iter().any(|(_, output)| output.is_complete()), "a step overtook the gate");
        gate.open()?;
        same_bits(steps, &want)
    })
}

fn no_operator_waits_for_a_host_task<T: Number>(rig: &mut Rig<T>) -> Checked {
    behind_a_gate(rig, Gate::hold_in_host_task)
}

fn no_operator_waits_for_the_device<T: Number>(rig: &mut Rig<T>) -> Checked {
    behind_a_gate(rig, Gate::hold)
}

fn every_path_gives_the_same_bits(target: &Target) -> Checked {
    if !target.device().info().native_commands {
        return Err(skip("the device has no native commands, so there is one path"));
    }
    all([
        Rig::<f32>::run(target, on_every_path),
        Rig::<f64>::run(target, on_every_path),
        Rig::<blas::Complex32>::run(target, on_every_path),
        Rig::<blas::Complex64>::run(target, on_every_path),
    ])
}

fn on_every_path<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("n", ORDERS, |rig, order| {
        let start = Start::new(rig, order);
        let want = start.run(&rig.q)?;
        all([(Path::Native, false), (Path::HostTask, false), (Path::Native, true)].map(
            |(path, sync)| {
                let options = rig.target.options().path(path).synchronous(sync);
                let q = Queue::with_options(rig.q.device(), options)?;
                let outcome = same_bits(start.enqueue(&q, None)?, &want);
                outcome.map_err(|error| {
                    format!("on the {path} path (synchronous: {sync}), {error}")
                })?;
                let (stats, count) = (q.stats(), want.len() as u64);
                let taken = if path == Path::Native { (count, 0) } else { (0, count) };
                ensure!(
                    (stats.native_commands, stats.host_tasks) == taken,
                    "the {path} path gave {stats:?}"
                );
                Ok(())
            },
        ))
    })
}
