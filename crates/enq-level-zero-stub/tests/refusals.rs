//! What the emulated device lacks is refused with a typed error, and harms nothing.

use enq_kernel::prelude::*;
use enq_level_zero_stub::op::{AnyBackend, Host};
use enq_level_zero_stub::prelude::*;
use enq_level_zero_stub::{Code, ErrorKind, Path, Priority, RawKernel, Result, device};

#[track_caller]
fn assert_refused<T>(result: Result<T>, lacking: &str) {
    let error = result.err().expect("it was accepted");
    let named =
        matches!(error.kind(), ErrorKind::Unsupported { what, .. } if what.contains(lacking));
    assert!(named && error.to_string().contains("level-zero"), "{error}");
}

#[test]
fn the_native_path_and_priorities_are_refused() -> Result<()> {
    let (device, options) = (device()?, QueueOptions::new());
    assert_refused(Queue::with_options(&device, options.path(Path::Native)), "native path");
    for priority in [Priority::Low, Priority::High] {
        assert_refused(Queue::with_options(&device, options.priority(priority)), "priority");
    }
    assert_eq!(Queue::new(&device)?.path(), Path::HostTask);
    Ok(())
}

#[kernel]
fn twice(x: &mut f32) {
    *x *= 2.0;
}

#[test]
fn native_commands_and_kernels_are_refused_with_nothing_enqueued() -> Result<()> {
    let device = device()?;
    let q = Queue::new(&device)?;
    let mut x = q.upload(&[1.0_f32, 2.0])?;
    let before = q.stats().commands;

    // SAFETY: the closures do nothing, and the code is source.
    unsafe {
        assert_refused(q.native::<Host, _>(&mut x, |_| Ok(())), "native command");
        assert_refused(q.native::<AnyBackend, _>(&mut x, |_| Ok(())), "native command");
        assert_refused(RawKernel::load(&device, Code::source(""), "k"), "device code");
    }
    assert_refused(RawKernel::from_host_fn(&device, "k", |_, _| ()), "kernel");
    assert_refused(q.launch(2, twice(&mut x)), "kernel");

    assert_eq!(q.stats().commands, before);
    assert_eq!(q.download(&x)?.wait()?, [1.0, 2.0]);
    Ok(())
}
