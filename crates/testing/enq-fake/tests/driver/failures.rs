//! Errors of the driver: at the call, later, and for good.

use std::pin::pin;
use std::sync::mpsc::{Sender, channel};
use std::task::{Context, Poll, Waker};

use enq_core::{Error, ErrorKind, PinnedBuffer, Result, UserEvent};
use enq_fake::rig::{check, eventually};
use enq_fake::{ILLEGAL_ADDRESS, INVALID_VALUE};

#[test]
fn a_refused_launch_fails_its_call_and_nothing_else() {
    check(|rig| {
        let q = rig.queue()?;
        let mut x = q.upload(&[1])?;
        rig.fake.fail("launch", INVALID_VALUE);
        assert_refused_launch(&rig.add(&q, &mut x, 10).unwrap_err());

        rig.add(&q, &mut x, 100)?;
        assert_eq!(q.download(&x)?.wait()?, [101]);
        assert!(q.take_error().is_none());
        Ok(())
    });
}

#[test]
fn a_held_launch_that_is_refused_fails_all_that_depends_on_it_until_the_error_is_taken() {
    check(|rig| {
        let (q, reader, bystander) = (rig.queue()?, rig.queue()?, rig.queue()?);
        let (mut x, gate) = (q.upload(&[1])?, UserEvent::new());
        let before = q.event()?;
        q.barrier_after(&[gate.event()])?;
        rig.add(&q, &mut x, 10)?;
        let (after, download) = (q.event()?, reader.download(&x)?);
        rig.fake.fail("launch", INVALID_VALUE);
        gate.complete();

        assert_refused_launch(&after.wait().unwrap_err());
        assert_refused_launch(&download.wait().unwrap_err());
        before.wait()?;
        assert_eq!(bystander.download(&bystander.upload(&[7])?)?.wait()?, [7]);

        assert_refused_launch(&q.wait().unwrap_err());
        assert_refused_launch(&q.take_error().ok_or("the queue kept no error")?);
        q.fill(&mut x, 2)?;
        rig.add(&q, &mut x, 100)?;
        assert_eq!(q.download(&x)?.wait()?, [102]);
        Ok(())
    });
}

#[track_caller]
fn assert_refused_launch(error: &Error) {
    let ErrorKind::Vendor { call, code, .. } = error.kind() else { panic!("{error}") };
    assert_eq!((call.as_str(), *code), ("launch", INVALID_VALUE));
    let names_the_line = error.command().is_some_and(|name| name.contains(file!()));
    assert!(names_the_line, "{error}");
}

#[test]
fn a_lost_device_wakes_every_waiter_and_every_future() {
    check(|rig| {
        let (q, follower, _pause) = (rig.queue()?, rig.queue()?, rig.fake.pause());
        let (mut x, mut pinned) = (q.upload(&[1])?, PinnedBuffer::zeros(&rig.device, 1)?);
        rig.add(&q, &mut x, 1)?;
        q.copy(&x, &mut pinned)?;
        let on_the_stream = [q.event()?, q.event()?];
        let (blocking, awaited) = (follower.download(&x)?, follower.download(&x)?);
        q.host_task(&mut x, |_| Err("it ran on a lost device".into()))?;
        rig.add(&q, &mut x, 1)?;
        let held = q.event()?;

        let (asleep, sleepers) = channel();
        std::thread::scope(|scope| {
            let waiters = [
                scope.spawn(|| on_the_stream[0].wait()),
                scope.spawn(|| blocking.wait().map(drop)),
                scope.spawn(|| pinned.read().map(drop)),
                scope.spawn(|| held.wait()),
                scope.spawn(|| sleep_on(&on_the_stream[1], asleep.clone())),
                scope.spawn(|| sleep_on(awaited, asleep.clone()).map(drop)),
                scope.spawn(|| sleep_on(&held, asleep.clone())),
            ];
            assert_eq!(sleepers.iter().take(3).count(), 3);
            // Three threads, a watcher for each queue, and the host task.
            let waits = |name| rig.fake.calls().get(name).copied().unwrap_or(0);
            eventually("all wait in the driver", || {
                waits("event_synchronize") + waits("stream_synchronize") >= 6
            });
            assert!(waiters.iter().all(|waiter| !waiter.is_finished()));

            rig.fake.lose();
            waiters.into_iter().for_each(|waiter| assert_lost(waiter.join().unwrap()));
        });
        Ok(())
    });
}

/// Polls `future` only when it is woken, and says when it first has to wait for that.
fn sleep_on<T>(future: impl IntoFuture<Output = T>, asleep: Sender<()>) -> T {
    struct Alarm(Sender<()>);
    impl std::task::Wake for Alarm {
        fn wake(self: std::sync::Arc<Self>) {
            let _ = self.0.send(());
        }
    }

    let ((alarm, woken), mut asleep) = (channel(), Some(asleep));
    let waker = Waker::from(std::sync::Arc::new(Alarm(alarm)));
    let mut future = pin!(future.into_future());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        if woken.try_recv().is_err() {
            asleep.take().inspect(|asleep| asleep.send(()).unwrap());
            woken.recv().unwrap();
        }
    }
}

#[test]
fn a_lost_device_stays_lost() {
    check(|rig| {
        let (q, idle) = (rig.queue()?, rig.queue()?);
        let mut x = q.upload(&[1])?;
        rig.fake.fail("launch", ILLEGAL_ADDRESS);
        assert_lost(rig.add(&q, &mut x, 1));

        for q in [&q, &idle, &q, &idle] {
            assert_lost(q.take_error().map_or(Ok(()), Err));
            assert_lost(q.wait());
            assert_lost(q.barrier());
            assert_lost(rig.add(q, &mut x, 1));
            assert_lost(q.zeros::<u32>(1));
            assert_lost(q.download(&x));
            assert_lost(q.host_task((), |()| Ok(())));
        }
        assert_lost(rig.queue());
        assert_lost(PinnedBuffer::<u32>::zeros(&rig.device, 1));
        assert_lost(rig.device.trim());
        Ok(())
    });
}

#[track_caller]
fn assert_lost<T: std::fmt::Debug>(outcome: Result<T>) {
    let error = outcome.expect_err("the device is lost");
    assert!(matches!(error.kind(), ErrorKind::DeviceLost { .. }), "{error}");
    assert!(error.to_string().contains(&format!("status {ILLEGAL_ADDRESS}")), "{error}");
}
