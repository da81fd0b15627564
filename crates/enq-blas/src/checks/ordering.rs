//! A library's calls among kernels, host tasks and other threads' calls.

use std::thread;

use enq_conformance::operators::{Checked, ensure, holds_each, scale_and_shift, sized};
use enq_conformance::{Case, Gate, Target};
use enq_core::prelude::*;
use enq_core::{Path, Provider};

use super::rig::list;
use crate as blas;
use crate::Op::NoTrans as N;

pub(super) const CASES: &[Case] = list!("blas", for_each_type:; once:
    a_kernel_sees_all_of_the_product_before_it_on_every_kind_of_queue,
    nothing_waits_for_the_host_task_that_writes_its_input,
    the_next_kernel_reads_an_index_from_zero_with_no_wait, threads_get_the_bits_of_one_thread);

fn a_kernel_sees_all_of_the_product_before_it_on_every_kind_of_queue(target: &Target) -> Checked {
    let target = &target.with_provider(Provider::Vendor);
    let (n, rounds) = sized(target, (48, 10), (2048, 40));
    for (way, q) in target.queue_on_each_path()? {
        let (ones, mut c) = (q.filled(n * n, 1.0)?, q.zeros(n * n)?);
        let ones = ones.matrix(n, n)?;
        for round in 0..rounds {
            blas::gemm(&q, N, N, 1.0, &ones, &ones, 0.0, &mut c.matrix_mut(n, n)?)?;
            scale_and_shift(&q, 1.0, 1.0, &mut c)?;
            holds_each(&q, &format!("{way}, round {round}"), &c, |_| n as f32 + 1.0)?;
        }
    }
    Ok(())
}

fn nothing_waits_for_the_host_task_that_writes_its_input(target: &Target) -> Checked {
    let target = &target.with_provider(Provider::Vendor);
    let (q, other) = (target.queue()?, target.queue()?);
    for user in [&q, &other] {
        let (mut x, mut dot) = (q.zeros::<f32>(32)?, q.zeros(1)?);
        let gate = Gate::hold_in_host_task(&q)?;
        q.host_task(&mut x, |x| {
            x.fill(2.0);
            Ok(())
        })?;
        scale_and_shift(user, 1.0, 1.0, &mut x)?;
        blas::dot(user, &x, &x, &mut dot)?;
        let downloads = [user.download(&x)?, user.download(&dot)?];
        gate.open()?;
        let [x, dot] = downloads.map(enq_core::Download::wait);
        let got = (x?, dot?);
        ensure!(got == (vec![3.0; 32], vec![288.0]), "x and x·x are {got:?}");
    }
    Ok(())
}

fn the_next_kernel_reads_an_index_from_zero_with_no_wait(target: &Target) -> Checked {
    let q = target.queue()?;
    let x = q.upload(&[1.0_f32, -7.0, 7.0, 2.0, -1.0])?;
    // The first round has no gate, because loading code may wait for the device.
    for is_gated in [false, true] {
        let mut found = q.filled(4, 99_u64)?;
        let gate = is_gated.then(|| Gate::hold(&q)).transpose()?;
        let [mut most, mut least, mut last_most, mut only] = found.scalars_mut()?;
        blas::iamax(&q, &x, &mut most)?;
        blas::iamin(&q, &x, &mut least)?;
        blas::iamax(&q, &x.vector().into_reversed(), &mut last_most)?;
        blas::iamin(&q, &x.slice(1..2)?, &mut only)?;
        scale_and_shift(&q, 2, 0, &mut found)?;
        let download = q.download(&found)?;
        gate.map_or(Ok(()), |gate| gate.open())?;
        let got = download.wait()?;
        ensure!(got == [2, 0, 4, 0], "twice the indices are {got:?}");
    }
    Ok(())
}

fn threads_get_the_bits_of_one_thread(target: &Target) -> Checked {
    const THREADS: usize = 8;
    const ORDER: usize = 256;
    const LEN: usize = 1_000_000;
    let target = &target.with_provider(Provider::Vendor);
    let rounds = sized(target, 5, 200);
    let mut rng = fastrand::Rng::with_seed(2);
    let noise: Vec<f32> = (0..LEN + THREADS).map(|_| rng.f32() - 0.5).collect();

    let work = |q: &Queue, thread: usize| -> enq_core::Result<Vec<f32>> {
        let (x, mut results) =
            (q.upload(&noise[thread..][..LEN])?, q.zeros(ORDER * ORDER + rounds)?);
        let a = x.matrix_with(MatrixShape::col_major(ORDER, ORDER))?;
        let (mut c, mut dots) = results.split_at_mut(ORDER * ORDER)?;
        for round in 0..rounds {
            blas::gemm(q, N, N, 1.0, &a, &a, 1.0, &mut c.matrix_mut(ORDER, ORDER)?)?;
            blas::dot(q, &x, &x, &mut dots.slice_mut(round..=round)?)?;
        }
        q.download(&results)?.wait()
    };
    let shared = target.queue()?;
    let alone =
        (0..THREADS).map(|thread| work(&shared, thread)).collect::<enq_core::Result<Vec<_>>>()?;
    let path = if target.path() == Path::Batch { Path::Native } else { target.path() };
    let options = target.options().path(path).out_of_order(true);
    let out_of_order = target.queue_with_options(options)?;
    for (way, shared) in [
        ("a queue each", None),
        ("one queue", Some(&shared)),
        ("one out-of-order queue", Some(&out_of_order)),
    ] {
        let queue = || shared.map_or_else(|| target.queue(), |q| Ok(q.clone()));
        let together = thread::scope(|scope| {
            let start = |thread| scope.spawn(move || work(&queue()?, thread));
            let threads: Vec<_> = (0..THREADS).map(start).collect();
            threads.into_iter().map(|thread| thread.join()).collect::<Result<Vec<_>, _>>()
        });
        for (thread, got) in together.map_err(|_| "a thread panicked")?.into_iter().enumerate() {
            let first = got?.iter().zip(&alone[thread]).position(|(got, want)| got != want);
            ensure!(first.is_none(), "with {way}, thread {thread} differs from {first:?} on");
        }
    }
    Ok(())
}
