//! A child that is forked while work is in flight.

use std::process;
use std::sync::mpsc::channel;

use enq_core::prelude::*;
use enq_core::{BoxError, Result};
use enq_fake::Fake;
use libtest_mimic::Trial;

use crate::{FINISHED, myself, run_cleanly, trial};

pub(crate) fn tests() -> [Trial; 3] {
    ["cpu", "fake", "cuda"].map(|device| {
        trial(device, "a_forked_child_is_refused_by_name_and_its_parent_goes_on", |device| {
            run_cleanly([myself(&["--fork", device], "0")])
        })
    })
}

fn open(device: &str) -> Result<Device> {
    match device {
        "cpu" => enq_cpu::device(),
        "fake" => Fake::new(0).open(),
        _ => enq_cuda::device(0),
    }
}

/// Only the process that made it may drop it.
struct Owner(u32);

impl Drop for Owner {
    fn drop(&mut self) {
        if process::id() != self.0 {
            process::abort();
        }
    }
}

pub(crate) fn scenario(name: &str) -> Result<(), BoxError> {
    let device = open(name)?;
    let (idle, busy) = (Queue::new(&device)?, Queue::new(&device)?);
    let (mut x, mut y) = (idle.filled(4, 1_u32)?, busy.filled(4, 2_u32)?);
    let mut pinned = PinnedBuffer::<u8>::zeros(&device, 1)?;
    // SAFETY: it has no elements.
    let _adopted =
        unsafe { idle.adopt_buffer(std::ptr::null_mut::<u8>(), 0, Owner(process::id())) }?;
    idle.wait()?;
    let (release, gate) = channel();
    busy.host_task(&mut y, move |y| gate.recv().map(|value| y.fill(value)).map_err(Into::into))?;
    let download = busy.download(&y)?;

    // SAFETY: the child needs only the allocator and new threads, which the C library restores.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it only sets a timer, which ends the child if it hangs.
        unsafe { libc::alarm(60) };
        let on_a_new_thread =
            std::thread::scope(|scope| scope.spawn(|| idle.fill(&mut x, 3)).join().unwrap());
        assert!(download.is_complete(), "a loop that polls would never end");
        for (action, outcome) in [
            ("submitting on a new thread", on_a_new_thread),
            ("submitting", idle.fill(&mut x, 3)),
            ("a host task", idle.host_task((), |()| Ok(()))),
            ("a batch", idle.batch(|_| Ok(()))),
            ("allocating", idle.zeros::<u8>(1).map(drop)),
            ("pinning", PinnedBuffer::<u8>::zeros(&device, 1).map(drop)),
            ("reading pinned memory", pinned.read().map(drop)),
            ("writing it", pinned.write().map(drop)),
            ("a timed event", idle.timed_event().map(drop)),
            ("waiting", busy.wait()),
            ("taking an error", busy.take_error().map_or(Ok(()), Err)),
            ("an earlier download", download.wait().map(drop)),
            ("a new queue", Queue::new(&device).map(drop)),
            ("opening a device", open(name).map(drop)),
        ] {
            let is_named = outcome.as_ref().is_err_and(|e| e.to_string().contains("was forked"));
            assert!(is_named, "{action} gave {outcome:?}");
        }
        // It drops all that it has inherited, and runs the hooks of an exit.
        return Ok(());
    }

    let mut status = -1;
    // SAFETY: the pointer is to a local.
    assert_eq!((unsafe { libc::waitpid(child, &raw mut status, 0) }, status), (child, 0));
    release.send(5)?;
    assert_eq!((download.wait()?, idle.download(&x)?.wait()?), (vec![5; 4], vec![1; 4]));

    // With a hook, the standard library forks too, and then starts the program afresh.
    let mut spawned = myself(&["--leave", if name == "cuda" { name } else { "fake" }, "0"], "0");
    // SAFETY: the hook does nothing.
    unsafe { std::os::unix::process::CommandExt::pre_exec(&mut spawned, || Ok(())) };
    run_cleanly([spawned]).map_err(|failed| format!("{failed:?}"))?;
    println!("{FINISHED}");
    Ok(())
}
