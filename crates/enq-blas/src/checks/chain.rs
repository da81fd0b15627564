//! Every routine in a row, each on what those before it wrote, with no wait between them.

use enq_conformance::operators::{Checked, all, ensure};
use enq_conformance::{Case, Gate};
use enq_core::Download;
use enq_core::Layout::{ColMajor, RowMajor};
use enq_core::prelude::*;
use enq_kit::tensor::{Tensor, TensorLayout, TensorMut};

use super::dense::Number;
use super::rig::{Rig, list};
use crate::Diag::Unit;
use crate::Op::{ConjTrans as H, NoTrans as N, Trans};
use crate::Side::{Left, Right};
use crate::Uplo::{Lower, Upper};
use crate::{self as blas, Tf32, bf16, f16};

pub(super) const CASES: &[Case] = list!("blas", for_each_type:
    every_path_and_a_batch_give_the_same_bits, no_routine_waits_for_earlier_work; once:);

/// The orders of the matrices. The larger one reaches a library's blocked code, and uses several
/// threads on the CPU.
const ORDERS: [usize; 2] = [8, 104];
/// This many rounds are enough for a batch to be captured and then replayed.
const ROUNDS: usize = 2;

/// The buffers of a chain, and the copies that it makes of each step's output.
struct Chain<T: Number> {
    order: usize,
    start: Buffer<T>,
    /// Three pairs of matrices.
    matrices: [Buffer<T>; 3],
    /// Two pairs of vectors.
    vectors: [Buffer<T>; 2],
    reals: [Buffer<T::Real>; 3],
    halves: Buffer<f16>,
    bytes: Buffer<i8>,
    log: Buffer<u8>,
    /// The text of each step, and where its output ends in the log.
    steps: Vec<(&'static str, usize)>,
}

impl<T: Number<Real: Number>> Chain<T> {
    fn new(rig: &mut Rig<T>, order: usize) -> Checked<Self> {
        let (len, noise) = (2 * order * order, rig.random(6 * order * order, 1).values);
        let (q, small) = (&rig.q, |value: &blas::Complex64| value / order as f64);
        Ok(Self {
            order,
            start: q.upload(&noise.iter().map(small).map(T::narrow).collect::<Vec<_>>())?,
            matrices: [q.zeros(len)?, q.zeros(len)?, q.zeros(len)?],
            vectors: [q.zeros(2 * order)?, q.zeros(2 * order)?],
            reals: [q.zeros(len / 2)?, q.zeros(order)?, q.zeros(order)?],
            halves: q.upload(
                &noise[..len].iter().map(|value| f16::from_f64(value.re)).collect::<Vec<_>>(),
            )?,
            bytes: q.upload(
                &noise[..len].iter().map(|value| (value.re * 127.0) as i8).collect::<Vec<_>>(),
            )?,
            log: q.zeros(68 * len * size_of::<T>() + 4096)?,
            steps: Vec::new(),
        })
    }

    /// Enqueues every routine, with each kind of argument that has its own code path. It fails as
    /// soon as a step has waited for `gate`.
    #[rustfmt::skip]
    fn enqueue(&mut self, q: &Queue, gate: Option<&Gate>) -> Checked {
        let Self { order: n, start, matrices: [a, b, c], vectors: [xs, ys], reals: [r, u, v], .. } = self;
        let (n, log, steps, mut end) = (*n, &mut self.log, &mut self.steps, 0);
        steps.clear();
        macro_rules! steps {
            ($($output:ident: $routine:ident $arguments:tt;)*) => {$(
                steps!(@call $routine $arguments)?;
                let name = concat!(stringify!($routine), stringify!($arguments));
                ensure!(!gate.is_some_and(Gate::timed_out), "`{name}` waited for earlier work");
                let bytes = $output.cast::<u8>()?;
                q.copy(&bytes, &mut log.slice_mut(end..end + bytes.len())?)?;
                end += bytes.len();
                steps.push((name, end));
            )*};
            (@call $routine:ident ($($argument:expr),*)) => { blas::$routine(q, $($argument),*) };
        }
        for (index, to) in [&mut *a, b, c].into_iter().enumerate() {
            q.copy(&start.slice(index * 2 * n * n..(index + 1) * 2 * n * n)?, to)?;
        }
        q.copy(&start.slice(..2 * n)?, xs)?;
        q.copy(&start.slice(2 * n..4 * n)?, ys)?;
        for (index, to) in [&mut *r, u, v].into_iter().enumerate() {
            q.copy(&start.cast::<T::Real>()?.slice(index * n..index * n + to.len())?, to)?;
        }
        let (one, half, real_half) = (T::ONE, T::narrow(0.5.into()), T::Real::narrow(0.5.into()));
        let (mut s, mut norm, mut index) = (q.filled(1, half)?, q.filled(1, real_half)?, q.zeros(1)?);
        let (square, by_rows) = (MatrixShape::col_major(n, n), MatrixShape::row_major(n, n));
        let (band, pair, pair_of_rows) = (MatrixShape::row_major(n, 3), square.with_batch(2, n * n), by_rows.with_batch(2, n * n));
        let (two, packed) = (MatrixShape::col_major(n, 1).with_batch(2, n), n * (n + 1) / 2);
        macro_rules! m { ($x:ident) => { m!($x, square) }; ($x:ident, $shape:expr) => { &$x.matrix_with($shape)? } }
        macro_rules! w { ($x:ident) => { w!($x, square) }; ($x:ident, $shape:expr) => { &mut $x.matrix_with_mut($shape)? } }
        macro_rules! x { () => { &xs.slice(..n)? }; (mut) => { &mut xs.slice_mut(..n)? } }
        macro_rules! y { () => { &ys.slice(..n)? }; (mut) => { &mut ys.slice_mut(..n)? } }
        macro_rules! list {
            ($x:ident) => { &[$x.matrix_with(pair)?.into_item(1)?, $x.matrix_with(square)?] };
            (mut $x:ident) => { &mut { let (p, r) = $x.split_at_mut(n * n)?; [p.into_matrix(n, n)?, r.into_matrix(n, n)?] } };
        }
        macro_rules! halves {
            ($x:ident) => { &<[_; 2]>::from($x.split_at($x.len() / 2)?) };
            (mut $x:ident) => { &mut <[_; 2]>::from($x.split_at_mut($x.len() / 2)?) };
        }
        let corner = |order| MatrixShape::col_major(order, order);
        macro_rules! unequal {
            ($x:ident) => { &[$x.matrix_with(corner(2))?, $x.matrix_with(corner(3))?, $x.matrix_with(corner(n - 1))?] };
            (mut $x:ident) => { &mut {
                let (p, r) = $x.split_at_mut(5)?;
                let (r, t) = r.into_split_at(9)?;
                [p.into_matrix_with(corner(2))?, r.into_matrix_with(corner(3))?, t.into_matrix_with(corner(n - 1))?]
            } };
        }
        let (many, flat, h) = (corner(2).with_batch(n * n / 2, 4), MatrixShape::col_major(4, n * n / 2), n / 2);
        let heads = TensorLayout::strided(&[2, 4, h, h], &[n * n, h, 4 * h, 1])?;
        steps! {
            ys: axpy(half, xs, ys);
            xs: scal(&s, xs);
            norm: nrm2(xs, &mut norm);
            ys: scal_real(&norm, ys);
            norm: asum(&ys.vector().into_reversed(), &mut norm);
            ys: swap(xs, ys);
            ys: rot(xs, ys, &norm, real_half);
            index: iamax(&xs.vector().into_reversed(), &mut index);
            index: iamin(ys, &mut index);
            s: dot(xs, ys, &mut s);
            s: dotu(a, b, &mut s);
            s: dotc(xs, xs, &mut s);
            ys: axpby(&s, xs, half, ys);
            xs: copy(y!(), x!(mut));
            s: rotg(&mut xs.slice_mut(..1)?, &mut ys.slice_mut(..1)?, &mut norm, &mut s);
            ys: gemv(N, one, m!(a), x!(), T::ZERO, y!(mut));
            xs: gemv(H, &s, m!(a, by_rows), y!(), half, x!(mut));
            ys: gbmv(H, 1, 1, one, m!(a, band), x!(), &s, y!(mut));
            xs: hemv(Lower, one, m!(a, by_rows), y!(), half, x!(mut));
            ys: hbmv(Upper, one, m!(a, band), x!(), half, y!(mut));
            xs: hpmv(ColMajor, Upper, one, &a.slice(..packed)?, y!(), half, x!(mut));
            xs: trmv(Lower, H, Unit, m!(a, by_rows), x!(mut));
            xs: tbmv(Upper, N, Unit, m!(a, band), x!(mut));
            xs: tpmv(RowMajor, Lower, Trans, Unit, &a.slice(..packed)?, x!(mut));
            xs: trsv(Upper, N, Unit, m!(a), x!(mut));
            xs: tbsv(Lower, H, Unit, m!(a, band), x!(mut));
            xs: tpsv(ColMajor, Upper, H, Unit, &a.slice(..packed)?, x!(mut));
            a: geru(half, x!(), y!(), w!(a));
            a: gerc(&s, x!(), y!(), w!(a, by_rows));
            a: her(Lower, &norm, x!(), w!(a, by_rows));
            b: hpr(ColMajor, Upper, real_half, y!(), &mut b.slice_mut(..packed)?);
            a: her2(Upper, half, x!(), y!(), w!(a));
            b: hpr2(RowMajor, Lower, &s, x!(), y!(), &mut b.slice_mut(..packed)?);
            v: symv(Lower, real_half, m!(r), u, real_half, v);
            u: sbmv(Upper, real_half, m!(r, band), v, real_half, u);
            v: spmv(RowMajor, Lower, &norm, &r.slice(..packed)?, u, real_half, v);
            r: ger(real_half, u, v, w!(r));
            r: syr(Upper, real_half, u, w!(r));
            r: spr(ColMajor, Lower, real_half, v, &mut r.slice_mut(..packed)?);
            r: syr2(Lower, &norm, u, v, w!(r, by_rows));
            r: spr2(ColMajor, Upper, real_half, u, v, &mut r.slice_mut(..packed)?);
            c: gemm(N, H, one, m!(a), m!(b), half, w!(c));
            b: gemm(H, N, &s, m!(a), m!(c), half, w!(b, by_rows));
            b: gemm(N, H, one, m!(a, MatrixShape::col_major(n, 0)), m!(c, MatrixShape::col_major(n, 0)), half, w!(b));
            c: symm(Right, Lower, one, m!(a), m!(b, by_rows), half, w!(c));
            b: hemm(Left, Upper, one, m!(a, by_rows), m!(c), half, w!(b));
            c: syrk(Lower, Trans, one, m!(b), half, w!(c));
            a: herk(Upper, N, &norm, m!(c), real_half, w!(a, by_rows));
            b: syr2k(Upper, N, half, m!(a), m!(c, by_rows), half, w!(b));
            c: her2k(Lower, H, &s, m!(a), m!(b), real_half, w!(c));
            b: trmm(Left, Upper, H, Unit, one, m!(c), w!(b));
            c: trsm(Right, Lower, H, Unit, one, m!(a, by_rows), w!(c));
            a: gemmt(Lower, N, Trans, one, m!(b), m!(c), half, w!(a));
            b: dgmm(Left, m!(a), x!(), w!(b));
            b: omatcopy(H, half, m!(a), w!(b));
            c: omatcopy2(N, one, m!(b), 2, w!(c), 2);
            c: imatcopy(Trans, one, c, square, square);
            a: omatadd(N, H, half, m!(b), &s, m!(c), w!(a));
            ys: axpy_batch(half, m!(xs, two), w!(ys, two));
            xs: axpy_group(&s, halves!(ys), halves!(mut xs));
            xs: gemv_batch(H, one, m!(a, pair_of_rows), m!(ys, two), half, w!(xs, two));
            ys: copy_batch(m!(xs, two), w!(ys, two));
            ys: gemv_group(N, one, list!(b), halves!(xs), half, halves!(mut ys));
            xs: copy_group(halves!(ys), halves!(mut xs));
            b: gemm_batch(N, N, one, m!(a, pair), m!(c, pair), half, w!(b, pair));
            c: gemm_group(H, N, &s, list!(a), list!(b), half, list!(mut c));
            a: syrk_batch(Upper, N, one, m!(c, pair), half, w!(a, pair));
            b: syrk_group(Lower, Trans, one, list!(a), half, list!(mut b));
            c: trsm_batch(Left, Lower, N, Unit, one, m!(b, pair), w!(c, pair_of_rows));
            a: trsm_group(Right, Upper, H, Unit, &s, list!(c), list!(mut a));
            b: dgmm_batch(Right, m!(a, pair), m!(xs, two), w!(b, pair));
            b: dgmm_group(Left, list!(c), halves!(ys), list!(mut b));
            b: omatcopy_batch(Trans, one, m!(c, pair), w!(b, pair));
            a: omatcopy_group(H, half, list!(b), list!(mut a));
            a: imatcopy_batch(H, one, a, pair, pair);
            a: imatcopy_group(Trans, one, halves!(mut a), square, square);
            c: omatadd_batch(N, H, one, m!(a, pair), half, m!(b, pair), w!(c, pair));
            b: omatadd_group(Trans, N, one, list!(a), &s, list!(c), list!(mut b));
            c: gemm_batch(N, H, &s, m!(a, many), m!(b, many), half, w!(c, many));
            c: trsm_batch(Left, Upper, N, Unit, half, m!(a, many), w!(c, many));
            b: omatcopy_batch(H, half, m!(c, many), w!(b, many));
            a: gemm_group(N, N, one, unequal!(b), unequal!(c), half, unequal!(mut a));
            c: herk(Lower, N, real_half, m!(a, flat), real_half, w!(c, MatrixShape::col_major(4, 4)));
            b: matmul(N, H, half, &Tensor::new(a, &heads)?, &Tensor::new(c, &heads)?, half, &mut TensorMut::new(b, &heads)?);
        }
        let (halves, bytes) = (&self.halves, &self.bytes);
        let (mut param, mut state) = (q.zeros(5)?, q.filled(3, real_half)?);
        let (mut floats, mut wide, mut sums) = (q.zeros::<f32>(2 * n * n)?, q.zeros(1)?, q.zeros::<i32>(2 * n * n)?);
        let (mut narrow, mut brains, mut sum, offset) = (q.zeros::<f16>(2 * n * n)?, q.zeros::<bf16>(n * n)?, q.zeros(1)?, q.filled(1, 5)?);
        let mut rounded = q.zeros::<f32>(n * n)?;
        let (ones, [d1, d2, x1]) = (q.filled(n * n, bf16::ONE)?, &mut state.scalars_mut()?);
        steps! {
            param: rotmg(d1, d2, x1, &norm, &mut param);
            u: rotm(u, v, &param);
            narrow: gemm_mixed(N, Trans, 0.25_f32, m!(halves), m!(halves), 0.0, w!(narrow));
            floats: gemm_mixed_batch(N, N, 1.0_f32, m!(narrow, pair), m!(halves, pair), 0.0, w!(floats, pair));
            narrow: gemm_mixed_group(Trans, N, f16::ONE, list!(halves), list!(halves), f16::ONE, list!(mut narrow));
            narrow: gemv_mixed(Trans, 0.5_f32, m!(halves), &halves.slice(..n)?, 0.5, &mut narrow.slice_mut(..n)?);
            rounded: gemm_mixed(N, N, Tf32(0.5), m!(floats), m!(floats), Tf32(0.0), w!(rounded));
            wide: dsdot(&floats, &floats, &mut wide);
            sum: sdsdot(1.0, &floats, &floats, &mut sum);
            brains: gemm_mixed(N, N, &sum, m!(ones), m!(ones), 0.0, w!(brains));
            sums: gemm_mixed_batch(N, N, 1, m!(bytes, pair), m!(bytes, pair), 0, w!(sums, pair));
            sums: gemm_bias(N, Trans, 0.5, m!(bytes), 3, m!(bytes), -2, 1.0, w!(sums), &offset.matrix(1, 1)?);
        }
        Ok(())
    }

    /// Runs the chain on `q`, and returns its log. It fails unless each step has logged a number.
    fn reference(&mut self, q: &Queue) -> Checked<Vec<u8>> {
        self.enqueue(q, None)?;
        let (log, mut start) = (q.download(&self.log)?.wait()?, 0);
        for &(name, end) in &self.steps {
            ensure!(
                log[start..end].iter().any(|&byte| byte != 0) || name.starts_with("iam"),
                "`{name}` gave only zeros"
            );
            start = end;
        }
        for buffer in self.matrices.iter().chain(&self.vectors) {
            let values = q.download(buffer)?.wait()?;
            ensure!(
                values.iter().all(|value| value.widen().is_finite()),
                "the chain ends in NaN or infinity"
            );
        }
        Ok(log)
    }

    /// Clears the log, and runs the chain again.
    fn repeat(
        &mut self,
        q: &Queue,
        in_a_batch: bool,
        gate: Option<&Gate>,
    ) -> Checked<Download<u8>> {
        q.fill(&mut self.log, 0)?;
        if in_a_batch {
            q.batch(|q| self.enqueue(q, gate))?
        } else {
            self.enqueue(q, gate)?
        }
        Ok(q.download(&self.log)?)
    }

    fn same_bits(&self, got: &[u8], want: &[u8]) -> Checked {
        let mut start = 0;
        for &(name, end) in &self.steps {
            ensure!(got[start..end] == want[start..end], "`{name}` is the first step that differs");
            start = end;
        }
        Ok(())
    }
}

fn every_path_and_a_batch_give_the_same_bits<T: Number<Real: Number>>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("n", orders::<T>(rig), |rig, order| {
        let mut chain = Chain::new(rig, order)?;
        let want = chain.reference(&rig.q)?;
        let mut ways: Vec<_> =
            rig.target.queue_on_each_path()?.into_iter().map(|way| (way, false)).collect();
        ways.push((("one batch", rig.target.queue()?), true));
        all(ways.into_iter().map(|((way, q), in_a_batch)| {
            (0..ROUNDS << usize::from(in_a_batch)).try_for_each(|round| {
                let got = chain.repeat(&q, in_a_batch, None).and_then(|log| Ok(log.wait()?));
                let outcome = got.and_then(|got| chain.same_bits(&got, &want));
                Ok(outcome.map_err(|error| format!("{way}, round {round}: {error}"))?)
            })
        }))
    })
}

/// The orders to try. On the CPU only `f32` gets the larger one, because the code is the same for
/// all types, and is slow without optimisation.
fn orders<T: Number>(rig: &Rig<T>) -> Vec<usize> {
    ORDERS[..if rig.q.device().has_host_memory() && size_of::<T>() > 4 { 1 } else { 2 }].into()
}

fn no_routine_waits_for_earlier_work<T: Number<Real: Number>>(rig: &mut Rig<T>) -> Checked {
    let mut chain = Chain::new(rig, ORDERS[0])?;
    // Loading code at its first use may wait for the device.
    let want = chain.reference(&rig.q)?;
    [Gate::hold, Gate::hold_in_host_task].into_iter().try_for_each(|hold| {
        let gate = hold(&rig.q)?;
        let log = chain.repeat(&rig.q, false, Some(&gate))?;
        ensure!(!log.is_complete(), "the chain overtook the gate");
        gate.open()?;
        chain.same_bits(&log.wait()?, &want)
    })
}
