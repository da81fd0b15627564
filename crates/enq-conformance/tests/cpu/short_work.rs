//! Short work on an idle CPU queue does not cross threads, and never overtakes.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use enq_conformance::Gate;
use enq_core::op::{self, Call, Host};
use enq_core::prelude::*;
use enq_core::view::RawViewMut;
use enq_core::{BoxError, Path, Result};

fn this_thread() -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(std::thread::current().id())
}

/// Writes the thread that runs it into the first element, and fails if that was 1.
fn stamp(q: &Queue, x: &mut Buffer<u64>, is_self_contained: bool) -> Result<()> {
    let call = Call::<Host, RawViewMut<u64>>::new("stamp", |cx| {
        Ok(cx.enqueue(|x| match std::mem::replace(&mut x[0], this_thread()) {
            1 => Err("it was 1".into()),
            _ => Ok(()),
        })?)
    });
    let call = if is_self_contained { call.self_contained() } else { call };
    // SAFETY: the closure only enqueues, and the work touches only its argument.
    unsafe { op::submit(q, call, x.view_mut()) }
}

fn queue() -> Result<Queue> {
    Queue::with_options(&crate::cpu(), QueueOptions::new().path(Path::Native).synchronous(false))
}

#[test]
fn only_a_small_self_contained_call_runs_on_the_calling_thread() -> Result<(), BoxError> {
    let q = queue()?;
    for (len, is_self_contained, runs_here) in
        [(2048, true, true), (2049, true, false), (1, false, false)]
    {
        let mut x = q.zeros(len)?;
        q.wait()?;
        stamp(&q, &mut x, is_self_contained)?;
        assert_eq!(q.download(&x)?.wait()?[0] == this_thread(), runs_here, "{len}");
    }
    Ok(())
}

#[test]
fn short_work_stays_behind_a_busy_stream() -> Result<(), BoxError> {
    let q = queue()?;
    let mut x = q.zeros(1)?;
    let gate = Gate::hold(&q)?;
    stamp(&q, &mut x, true)?;
    let stamped = q.download(&x)?;
    assert!(!stamped.is_complete());
    gate.open()?;
    assert!(![0, this_thread()].contains(&stamped.wait()?[0]));
    Ok(())
}

#[test]
fn its_failure_fails_the_queue_and_not_the_call() -> Result<(), BoxError> {
    let q = queue()?;
    stamp(&q, &mut q.filled(1, 1)?, true)?;
    assert!(q.wait().unwrap_err().to_string().contains("it was 1"));
    Ok(())
}
