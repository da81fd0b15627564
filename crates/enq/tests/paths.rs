//! Which path an operator really takes, on every device of this build.

use enq::blas::Op::NoTrans;
use enq::blas::Uplo::Lower;
use enq::dnn::bnorm::Forward;
use enq::eltwise::{Alg, TensorLayout};
use enq::prelude::*;
use enq::{BackendId, BoxError, ErrorKind, Path, Provider, QueueStats};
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

type Call = fn(&Queue, &Buffer<f32>, &mut Buffer<f32>, usize) -> enq::Result<()>;

/// A call of each operator crate, whether it is the vendor's on every GPU, and the first element of its
/// result. It is given an identity matrix, and one of that order which has 4 on its diagonal.
const CALLS: &[(&str, Call, bool, f32)] = &[
    (
        "blas",
        |q, one, x, n| {
            let one = one.matrix(n, n)?;
            blas::gemm(q, NoTrans, NoTrans, 3.0, &one, &one, 1.0, &mut x.matrix_mut(n, n)?)
        },
        true,
        7.0,
    ),
    ("lapack", |q, _, x, n| lapack::potrf(q, Lower, &mut x.matrix_mut(n, n)?).map(drop), true, 2.0),
    ("eltwise", |q, one, x, _| eltwise::forward(q, Alg::Relu, one, x), false, 1.0),
    (
        "dnn",
        |q, one, x, n| {
            let (layout, ones) = (TensorLayout::row_major(&[n, 1, n])?, one.slice(..1)?);
            Forward::inference(&layout, 3.0, &ones, &ones).run_in_place(q, x)
        },
        false,
        1.5,
    ),
    #[cfg(feature = "fft")]
    (
        "fft",
        |q, _, x, n| {
            let mut pairs = x.cast_mut::<Complex<f32>>()?;
            fft::Fft::along(&[0]).forward_in_place(q, &mut pairs.matrix_mut(2, n * n / 4)?)
        },
        true,
        4.0,
    ),
    #[cfg(feature = "sparse")]
    (
        "sparse",
        |q, one, x, n| {
            let structure = diagonal_structure(q, n * n)?;
            sparse::spmv(q, NoTrans, 3.0, &structure.with_values(one)?, one, 1.0, x)
        },
        false,
        7.0,
    ),
];

/// The structure of a diagonal matrix. It is made once, so that the call behind the gate uploads nothing.
#[cfg(feature = "sparse")]
fn diagonal_structure(q: &Queue, order: usize) -> enq::Result<sparse::Structure> {
    use sparse::{Base, Structure};
    thread_local!(static LAST: std::cell::Cell<Option<Structure>> = const { std::cell::Cell::new(None) });

    let is_wanted = |last: &Structure| last.device() == q.device() && last.rows() == order;
    if let Some(last) = LAST.take().filter(is_wanted) {
        return Ok(last);
    }
    let indices = Vec::from_iter(0..order);
    let structure = Structure::from_coo(q, [order; 2], Base::Zero, &indices, &indices)?;
    LAST.set(Some(structure.clone()));
    Ok(structure)
}

/// Tries a small call of each crate that names the vendor, and a large one that leaves the choice to enq.
fn check(device: &Device, options: QueueOptions, path: Path) -> Result<(), BoxError> {
    let q = Queue::with_options(device, options.synchronous(false))?;
    assert_eq!(q.path(), path, "on {device}");
    for &(name, call, has_default_vendor, want) in CALLS {
        for (provider, order) in [(Provider::Vendor, 2), (Provider::Enq, 512)] {
            // cuDNN and cuSPARSE run only on request, and only on CUDA. enq's own kernels take no path.
            let is_requested = provider == Provider::Vendor && device.backend() == BackendId::CUDA;
            let takes_path = device.has_host_memory() || has_default_vendor || is_requested;
            let what = format!("{name} with {provider:?} on {device}");
            match path_of(&q.with_provider(provider), call, order) {
                Err(error) if is_requested && !has_default_vendor && is_missing(&error) => {
                    println!("skipped: {what}: no package: {error}");
                }
                outcome => {
                    let (taken, got) = outcome?;
                    assert_eq!(taken, takes_path.then_some(path), "{what}");
                    assert!((got - want).abs() < 1e-5, "{what} gave {got}");
                }
            }
        }
    }
    println!("{}: {path}", device.id());
    Ok(())
}

fn is_missing(error: &BoxError) -> bool {
    let kind = error.downcast_ref::<enq::Error>().map(enq::Error::kind);
    matches!(kind, Some(ErrorKind::LibraryNotFound { .. }))
}

/// Submits `call` behind unfinished device work, and gives the path that it took and its result. A native
/// command is handed to the device at once; a host task has to be held until that work is done.
fn path_of(q: &Queue, call: Call, order: usize) -> Result<(Option<Path>, f32), BoxError> {
    static ONE_GATE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_GATE_AT_A_TIME.lock();

    let diagonal = |value: f32| {
        let element = |at: usize| if at.is_multiple_of(order + 1) { value } else { 0.0 };
        q.upload(&Vec::from_iter((0..order * order).map(element)))
    };
    let (one, mut x) = (diagonal(1.0)?, diagonal(4.0)?);
    // The first use loads libraries, which may wait for the device.
    call(q, &one, &mut diagonal(4.0)?, order)?;
    q.wait()?;

    let gate = Gate::hold(q)?;
    let before = q.stats();
    call(q, &one, &mut x, order)?;
    let gated = q.stats();
    gate.open()?;
    let first = q.download(&x)?.wait()?[0];
    let ran = |stats: QueueStats| {
        (stats.native_commands - before.native_commands, stats.host_tasks - before.host_tasks)
    };
    match (ran(gated), gated.held > 0, ran(q.stats())) {
        ((0, 0), false, (0, 0)) => Ok((None, first)),
        ((early @ 1.., 0), false, (all, 0)) if early == all => Ok((Some(Path::Native), first)),
        ((0, 0), true, (0, 1..)) => Ok((Some(Path::HostTask), first)),
        seen => Err(format!("the counts {seen:?} are those of no path").into()),
    }
}
