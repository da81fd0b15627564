//! Using two devices.

use std::time::Duration;

use enq_conformance::Gate;
use enq_core::{BoxError, ErrorKind, Queue, QueueOptions};

use crate::cpu;

fn queue(device: &enq_core::Device) -> enq_core::Result<Queue> {
    Queue::with_options(device, QueueOptions::new().synchronous(false))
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
