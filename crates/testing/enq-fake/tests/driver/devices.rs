//! Closing a device, and using two. Neither driver knows the other's handles, so passing one is a misuse.

use enq_core::{BoxError, ErrorKind, PinnedBuffer, Queue, QueueOptions, Result};
use enq_fake::Fake;
use enq_fake::rig::{Rig, assert_closes, check};

fn check_two(test: fn(&Rig, &Rig) -> Result<(), BoxError>) {
    check(move |first| {
        let second = Fake::new(1);
        test(first, &Rig::open(second.clone())?)?;
        assert_closes(&second);
        Ok(())
    });
}

#[test]
fn a_buffer_or_a_kernel_of_another_device_is_refused_with_nothing_enqueued() {
    check_two(|first, second| {
        let (q, other) = (first.queue()?, second.queue()?);
        let (mut own, mut foreign) = (q.upload(&[1])?, other.upload(&[2])?);
        let mut pinned = PinnedBuffer::zeros(&second.device, 1)?;
        let submitted = q.stats().commands;

        for outcome in [
            first.add(&q, &mut foreign, 1),
            second.add(&q, &mut own, 1),
            q.copy(&foreign, &mut own),
            q.copy(&own, &mut foreign),
            q.copy(&own, &mut pinned),
            q.fill(&mut foreign, 0),
            q.write(&mut foreign, &[0]),
            q.download(&foreign).map(drop),
            q.host_task((&mut own, &foreign), |_| Ok(())),
        ] {
            let error = outcome.unwrap_err();
            let ErrorKind::WrongDevice { expected, found, .. } = error.kind() else {
                panic!("{error}")
            };
            assert_eq!([*expected, *found], [first.device.id(), second.device.id()]);
        }
        assert_eq!(q.stats().commands, submitted);
        assert_eq!([q.download(&own)?.wait()?, other.download(&foreign)?.wait()?], [[1], [2]]);
        Ok(())
    });
}

#[test]
fn an_event_of_another_device_holds_commands_back_in_the_runtime() {
    check_two(|first, second| {
        let (q, other) = (first.queue()?, second.queue()?);
        let (mut x, pause) = (q.upload(&[1])?, second.fake.pause());
        let _pending = other.zeros::<u32>(1)?;
        q.barrier_after(&[other.event()?])?;
        first.add(&q, &mut x, 1)?;
        let download = q.download(&x)?;

        first.fake.drain();
        assert!(!download.is_complete());
        assert!(!first.fake.calls().contains_key("launch"));
        drop(pause);
        assert_eq!(download.wait()?, [2]);
        Ok(())
    });
}

#[test]
fn a_lost_device_fails_the_queue_that_waited_for_it_but_not_that_queues_device() {
    check_two(|first, second| {
        let (q, other, _pause) = (first.queue()?, second.queue()?, second.fake.pause());
        let _pending = other.zeros::<u32>(1)?;
        q.barrier_after(&[other.event()?])?;
        second.fake.lose();

        let error = q.wait().unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::DeviceLost { .. }), "{error}");
        assert!(q.take_error().is_some());
        assert_eq!(q.download(&q.upload(&[1])?)?.wait()?, [1]);
        Ok(())
    });
}

#[test]
fn timed_events_of_two_devices_are_not_compared() {
    check_two(|first, second| {
        let (start, end) = (first.queue()?.timed_event()?, second.queue()?.timed_event()?);
        let error = end.duration_since(&start).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::InvalidArgument { .. }), "{error}");
        Ok(())
    });
}

#[test]
fn a_device_closes_whatever_is_dropped_first() -> Result<()> {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let fake = Fake::new(0);
        let device = fake.open()?;
        let q = Queue::with_options(&device, QueueOptions::new().synchronous(false))?;
        let pause = fake.pause();
        let x = q.upload(&[7_u32; 10])?;
        let download = q.download(&x)?;
        let mut things: [Option<Box<dyn Send>>; 3] =
            [Some(Box::new(device)), Some(Box::new(q)), Some(Box::new(x))];
        for thing in order.map(|index| things[index].take()) {
            std::thread::spawn(|| drop(thing)).join().unwrap();
        }
        drop(pause);
        assert_eq!(download.wait()?, [7; 10], "{order:?}");
        assert_closes(&fake);
    }
    Ok(())
}
