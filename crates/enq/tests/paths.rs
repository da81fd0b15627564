//! Which path an operator really takes, on every device of this build.

use enq::blas::Uplo;
use enq::prelude::*;
use enq::{BoxError, Path};
use enq_conformance::Gate;

/// Each backend, whether it is built, and whether its `host-task` feature is on.
const BACKENDS: [(&str, bool, bool); 3] = [
    ("cpu", cfg!(feature = "cpu"), cfg!(feature = "cpu-host-task")),
    ("cuda", cfg!(feature = "cuda"), cfg!(feature = "cuda-host-task")),
    ("hip", cfg!(feature = "hip"), cfg!(feature = "hip-host-task")),
];

#[test]
fn operators_take_the_path_that_the_features_chose() -> Result<(), BoxError> {
    for (device, path) in devices("operators_take_the_path_that_the_features_chose")? {
        check(&device, QueueOptions::new(), path)?;
    }
    Ok(())
}

#[test]
fn the_queue_option_overrides_the_features() -> Result<(), BoxError> {
    for (device, _) in devices("the_queue_option_overrides_the_features")? {
        for path in [Path::Native, Path::HostTask] {
            check(&device, QueueOptions::new().path(path), path)?;
        }
    }
    Ok(())
}

/// Every device, with the path that the features ask for on it.
fn devices(test: &str) -> Result<Vec<(Device, Path)>, BoxError> {
    let mut devices = Vec::new();
    for (name, _, host_task) in BACKENDS.into_iter().filter(|(_, built, _)| *built) {
        let backend = enq::backends().iter().find(|backend| backend.id().name() == name);
        match backend.ok_or("the backend is not listed")?.devices() {
            Err(reason) if name != "cpu" => println!("skipped: {test}: no GPU: {reason}"),
            ids => {
                for id in ids? {
                    let path = if host_task { Path::HostTask } else { Path::Native };
                    devices.push((enq::device(&id.to_string())?, path));
                }
            }
        }
    }
    Ok(devices)
}

/// Submits a BLAS and a LAPACK call behind unfinished device work. A native command is handed to
/// the device at once; a host task has to be held until that work is done.
fn check(device: &Device, options: QueueOptions, expected: Path) -> Result<(), BoxError> {
    static ONE_GATE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_GATE_AT_A_TIME.lock();

    let q = Queue::with_options(device, options.synchronous(false))?;
    let step = q.upload(&[5.0_f64])?;
    let add_and_take_root = |x: &mut Buffer<f64>| {
        blas::axpy(&q, 1.0, &step, x)?;
        lapack::potrf(&q, Uplo::Lower, &mut x.matrix_mut(1, 1)?)
    };
    // The first use loads libraries, which may wait for the device.
    let mut x = q.upload(&[116.0])?;
    add_and_take_root(&mut x)?.wait()?;

    let gate = Gate::hold(&q)?;
    let before = q.stats();
    let status = add_and_take_root(&mut x)?;
    let gated = q.stats();
    gate.open()?;
    status.wait()?;
    let after = q.stats();

    let ran = |stats: enq::QueueStats| {
        (stats.native_commands - before.native_commands, stats.host_tasks - before.host_tasks)
    };
    let seen = (q.path(), ran(gated), gated.held > 0, ran(after));
    match expected {
        Path::Native => assert_eq!(seen, (expected, (2, 0), false, (2, 0)), "on {device}"),
        _ => assert_eq!(seen, (expected, (0, 0), true, (0, 2)), "on {device}"),
    }
    let root = q.download(&x)?.wait()?[0];
    assert!((root - 4.0).abs() < 1e-14, "√(√(116 + 5) + 5) is {root} on {device}");
    println!("{}: {expected}", device.id());
    Ok(())
}
