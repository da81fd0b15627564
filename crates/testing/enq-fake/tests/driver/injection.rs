//! Programs in which each call of the driver fails in turn.

use std::sync::mpsc::channel;

use enq_core::op::{self, AnyBackend, Call, InitContext, State};
use enq_core::view::RawViewMut;
use enq_core::{AsView, AsViewMut, BoxError, Buffer, Queue, QueueOptions, Result};
use enq_fake::rig::{Rig, check};
use enq_fake::{ILLEGAL_ADDRESS, INVALID_VALUE};
use enq_gpu::Failure;

/// Each run gives `want`, or an error with the driver's status. `check` finds hangs, leaks and
/// double frees.
fn fail_each_call(program: fn(&Rig) -> Result<Vec<u32>>, want: &'static [u32]) {
    for status in [INVALID_VALUE, Failure::OUT_OF_MEMORY, ILLEGAL_ADDRESS] {
        let (tell, told) = channel();
        for passing in 0.. {
            let tell = tell.clone();
            check(move |rig| {
                rig.fake.fail_after(passing, status);
                let case = format!("call {passing} failing with {status}");
                match program(rig) {
                    Ok(values) => assert_eq!(values, want, "{case}"),
                    Err(error) => {
                        let names_it = error.to_string().contains(&format!("status {status}"));
                        assert!(names_it && !rig.fake.will_fail(), "{case}: {error}");
                    }
                }
                Ok(tell.send(rig.fake.will_fail())?)
            });
            if told.recv().unwrap() {
                assert!(passing > 20, "the program made only {passing} calls");
                break;
            }
        }
    }
}

#[test]
fn whichever_call_fails_a_program_gets_an_error_or_the_right_result_and_leaks_nothing() {
    fail_each_call(every_kind_of_command, &[116, 116, 114, 113]);
}

#[test]
fn so_does_a_program_of_batches() {
    // Each round adds its number and 100, and then exchanges the two.
    fail_each_call(batches, &[1 + 406, 2 + 406]);
}

#[test]
fn so_does_a_fork_and_join_on_an_out_of_order_queue() {
    fail_each_call(fork_and_join, &[111, 112, 121, 122]);
}

fn every_kind_of_command(rig: &Rig) -> Result<Vec<u32>> {
    let (first, second) = (rig.queue()?, rig.queue()?);
    let (start, mut x) = (first.timed_event()?, first.upload(&[1, 2, 3, 4])?);
    // Enough work that it is still pending when a later call fails.
    let mut y = second.filled(1 << 18, 0)?;
    rig.add(&second, &mut y, 1)?;
    rig.add(&first, &mut x, 10)?;
    second.copy(&x, &mut y.slice_mut(..4)?)?;
    rig.add(&second, &mut y.slice_mut(..3)?, 2)?;
    first.host_task(y.slice_mut(..4)?, |y| {
        y.reverse();
        y[0] += 2;
        y[1] += 1;
        Ok(())
    })?;
    first.copy(&y.slice(..4)?, &mut x)?;
    rig.add(&second, &mut x, 100)?;
    let download = second.download(&x)?;
    first.timed_event()?.duration_since(&start)?;
    download.wait()
}

/// A vendor's handle, with its workspace.
struct Handle;

impl State for Handle {
    type Key = ();

    fn init(cx: &mut InitContext<'_>, (): &()) -> Result<Self, BoxError> {
        Ok(cx.workspace(4096).map(|_| Self)?)
    }
}

/// A vendor's call that copies `x` to `y` through its scratch.
fn relay(q: &Queue, x: &mut Buffer<u32>, y: &mut Buffer<u32>) -> Result<()> {
    let call = Call::<AnyBackend, (RawViewMut<u32>, RawViewMut<u32>), Handle>::new("relay", |cx| {
        let ((x, y), scratch) = (cx.args(), cx.scratch_view());
        // SAFETY: they are its arguments and its scratch, all of one length.
        Ok(unsafe { cx.copy(x, scratch).and_then(|()| cx.copy(scratch, y)) }?)
    });
    let call = call.scratch(|_, (x, _)| Ok(x.len() * size_of::<u32>()));
    // SAFETY: it only enqueues.
    unsafe { op::submit(q, call, (x.view_mut(), y.view_mut())) }
}

/// Captures, replays, patches, a temporary, a split, and a reader on another queue.
fn batches(rig: &Rig) -> Result<Vec<u32>> {
    let options = QueueOptions::new().synchronous(false).eager_capture(true);
    let (q, reader) = (Queue::with_options(&rig.device, options)?, rig.queue()?);
    let (mut x, mut seen) = (q.upload(&[1, 2])?, reader.zeros(2)?);
    for round in 0..4 {
        q.batch(|q| {
            let mut temporary = q.zeros(2)?;
            rig.add(q, &mut x, round)?;
            relay(q, &mut x, &mut temporary)?;
            rig.add(q, &mut temporary, 60)?;
            q.copy(&temporary, &mut x)?;
            q.host_task(&mut x, |x| {
                x.reverse();
                Ok(())
            })?;
            Ok(rig.add(q, &mut x, 40)?)
        })?;
        reader.copy(&x, &mut seen)?;
        reader.wait()?;
    }
    let report = q.batch_report();
    assert!(!rig.fake.will_fail() || (report.hits > 0 && report.patches > 0), "{report}");
    reader.download(&seen)?.wait()
}

fn fork_and_join(rig: &Rig) -> Result<Vec<u32>> {
    let options = QueueOptions::new().synchronous(false).out_of_order(true);
    let q = Queue::with_options(&rig.device, options)?;
    let (root, mut joined) = (q.upload(&[1, 2])?, q.zeros(4)?);
    for (start, term) in [(0, 10), (2, 20)] {
        let mut arm = q.zeros(2)?;
        q.copy(&root, &mut arm)?;
        rig.add(&q, &mut arm, term)?;
        q.copy(&arm, &mut joined.slice_mut(start..start + 2)?)?;
    }
    rig.add(&q, &mut joined, 100)?;
    q.download(&joined)?.wait()
}
