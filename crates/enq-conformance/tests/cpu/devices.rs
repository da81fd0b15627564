//! Closing a device, and using two.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use enq_conformance::Gate;
use enq_core::{BoxError, ErrorKind, Queue, QueueOptions};

use crate::{bare, cpu};

fn queue(device: &enq_core::Device) -> enq_core::Result<Queue> {
    Queue::with_options(device, QueueOptions::new().synchronous(false))
}

#[test]
fn a_device_closes_whatever_is_dropped_first() -> Result<(), BoxError> {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let (device, bytes) = bare::open();
        let q = queue(&device)?;
        let gate = Gate::hold(&q)?;
        let x = q.upload(&[7_u32; 10])?;
        let download = q.download(&x)?;
        let mut things: [Option<Box<dyn Send>>; 3] =
            [Some(Box::new(device)), Some(Box::new(q)), Some(Box::new(x))];
        for thing in order.map(|index| things[index].take()) {
            std::thread::spawn(|| drop((thing, cpu()))).join().unwrap();
        }
        drop(gate);
        assert_eq!(download.wait()?, [7; 10]);

        let start = Instant::now();
        while Arc::strong_count(&bytes) > 1 {
            assert!(start.elapsed() < Duration::from_secs(20), "still open after {order:?}");
            std::thread::sleep(Duration::from_millis(1));
        }
        assert_eq!(bytes.load(Ordering::SeqCst), 0, "{order:?}");
    }
    Ok(())
}

#[test]
fn a_buffer_of_another_device_is_refused_with_nothing_enqueued() -> Result<(), BoxError> {
    let (q, other) = (queue(&cpu())?, queue(&cpu())?);
    let mut x = other.zeros::<u32>(4)?;
    let results = [
        q.fill(&mut x, 1),
        q.write(&mut x, &[1; 4]),
        q.download(&x).map(drop),
        q.host_task(&x, |_| Ok(())),
    ];
    for result in results {
        assert!(matches!(result.unwrap_err().kind(), ErrorKind::WrongDevice { .. }));
    }
    assert_eq!(q.stats().commands, 0);
    Ok(())
}

#[test]
fn an_event_of_another_device_holds_a_queue_and_brings_its_failure() -> Result<(), BoxError> {
    let (q, other) = (queue(&cpu())?, queue(&cpu())?);
    let gate = Gate::hold(&other)?;
    q.barrier_after(&[other.event()?])?;
    let held = q.event()?;
    other.host_task((), |()| Err("broken".into()))?;
    q.barrier_after(&[other.event()?])?;
    assert!(!held.wait_timeout(Duration::from_millis(10))?);
    gate.open()?;
    held.wait()?;
    assert!(q.wait().unwrap_err().to_string().contains("broken"));
    Ok(())
}
