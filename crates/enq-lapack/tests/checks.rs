//! This crate's checks, on every device that needs no GPU.

use std::sync::mpsc::channel;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use enq_conformance::{Case, Target};
use enq_core::BoxError;
use enq_core::prelude::*;
use enq_runner::{Sample, on_fake_gpus, on_the_host, take};

fn main() -> std::process::ExitCode {
    let mut cases = enq_lapack::checks::cases();
    enq_runner::main([
        on_the_host(cases.clone()),
        on_the_host(vec![Case::new("lapack/short-batches-leave-a-busy-pool-alone", busy_pool)]),
        // Every other routine needs a vendor's library on a GPU.
        on_fake_gpus(
            take(
                &mut cases,
                &[
                    "lapack/a-norm-",
                    "lapack/spectra-need-no-library-",
                    "lapack/small-factors-need-no-library-",
                ],
            ),
            Sample::All,
        ),
        #[cfg(any(feature = "cuda", feature = "hip"))]
        on_fake_gpus(enq_lapack::checks::own_kernels::CASES.into(), Sample::All),
    ])
}

/// Submitting a few small problems does not wait for the compute pool. This stops all of the pool's threads, so
/// `enq check` does not have it.
fn busy_pool(target: &Target) -> Result<(), BoxError> {
    const ORDER: usize = 16;
    const COUNT: usize = 12;
    let q = target.queue_with_options(target.options().synchronous(false))?;
    // The singular values of a matrix of ones are its order and zeros.
    let a = q.filled(COUNT * ORDER * ORDER, 1.0_f32)?;
    let a = a.matrix_with(MatrixShape::col_major(ORDER, ORDER).with_batch(COUNT, ORDER * ORDER))?;
    let mut values = q.zeros::<f32>(COUNT * ORDER)?;
    q.wait()?;

    let (gate, (arrive, arrivals)) = (Arc::new(RwLock::new(())), channel());
    let (closed, own_gate) = (gate.write(), gate.clone());
    let threads = enq_cpu::on_compute_pool(|| {
        rayon::spawn_broadcast(move |_| {
            let _ = arrive.send(());
            drop(own_gate.read());
        });
        rayon::current_num_threads()
    });
    arrivals.iter().take(threads).for_each(drop);
    let has_returned = std::thread::scope(|scope| {
        let ((send, statuses), q, values) = (channel(), &q, &mut values);
        scope.spawn(move || send.send(enq_lapack::svd_batch(q, &a, values, None, None)).is_ok());
        let status = statuses.recv_timeout(Duration::from_secs(30));
        drop(closed);
        status
    });
    has_returned.map_err(|_| "the call waited for the compute pool")??.wait()?;
    for values in q.download(&values)?.wait()?.chunks(ORDER) {
        assert!((values[0] - 16.0).abs() < 1e-4 && values[1] < 1e-4, "{values:?}");
    }
    Ok(())
}
