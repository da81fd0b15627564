//! The hand-over between submitters and host tasks, under every interleaving that loom finds.
//! `cargo xtask test` builds this with `--cfg loom`. A lost wake-up shows as a deadlock.
#![cfg(loom)]

mod backend;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use enq_core::op::AnyBackend;
use enq_core::{Args, Device, Event, Queue, QueueOptions, Result, UserEvent};
use loom::cell::UnsafeCell;
use loom::thread;

use crate::backend::Immediate;

#[test]
fn a_submitter_that_meets_the_end_of_a_host_task_neither_overtakes_it_nor_is_stranded() {
    model(3, |device, log| {
        let q = queue(device)?;
        log.host_task(&q, (), "task")?;
        log.native(&q, (), "second")?;
        log.native(&q, (), "third")?;
        q.wait()?;
        assert_eq!(log.read(), ["task", "second", "third"]);
        Ok(())
    });
}

#[test]
fn two_submitters_both_come_behind_a_host_task() {
    model(2, |device, log| {
        let q = queue(device)?;
        log.host_task(&q, (), "task")?;
        let (their_queue, their_log) = (q.clone(), log.clone());
        let other = thread::spawn(move || their_log.host_task(&their_queue, (), "later"));
        log.native(&q, (), "later")?;
        other.join().unwrap()?;
        q.wait()?;
        assert_eq!(log.read(), ["task", "later", "later"]);
        Ok(())
    });
}

#[test]
fn a_second_queue_runs_after_the_host_task_that_writes_its_input() {
    model(2, |device, log| {
        let (q, reader) = (queue(device)?, queue(device)?);
        let mut x = q.upload(&[0_u8])?;
        log.host_task(&q, &mut x, "write")?;
        log.native(&reader, &x, "read")?;
        reader.wait()?;
        assert_eq!(log.read(), ["write", "read"]);
        Ok(())
    });
}

#[test]
fn the_failure_of_a_host_task_reaches_the_queue_that_depends_on_it() {
    model(2, |device, _| {
        let (q, reader) = (queue(device)?, queue(device)?);
        let mut x = q.upload(&[0_u8])?;
        q.host_task(&mut x, |_| Err("the cause".into()))?;
        let error = reader.download(&x)?.wait().unwrap_err();
        assert!(error.to_string().ends_with("the cause"), "{error}");
        Ok(())
    });
}

#[test]
fn whoever_waits_for_a_host_task_is_woken() {
    for wait in WAITS {
        model(3, move |device, log| {
            let q = queue(device)?;
            log.host_task(&q, (), "task")?;
            wait(&q.event()?)?;
            assert_eq!(log.read(), ["task"]);
            Ok(())
        });
    }
}

#[test]
fn whoever_waits_for_a_user_event_is_woken() {
    for wait in WAITS {
        model(4, move |_, log| {
            let (user, their_log) = (UserEvent::new(), log.clone());
            let event = user.event();
            thread::spawn(move || {
                their_log.note("completed");
                user.complete();
            });
            wait(&event)?;
            assert_eq!(log.read(), ["completed"]);
            Ok(())
        });
    }
}

#[test]
fn a_queue_that_is_dropped_meanwhile_still_runs_its_commands() {
    model(2, |device, log| {
        let q = queue(device)?;
        log.host_task(&q, (), "task")?;
        log.native(&q, (), "behind")?;
        let event = q.event()?;
        drop(q);
        event.wait()?;
        assert_eq!(log.read(), ["task", "behind"]);
        Ok(())
    });
}

#[test]
fn a_queue_that_is_dropped_meanwhile_gives_up_its_stream_once_that_has_run_dry() {
    model(3, |device, log| {
        let q = queue(device)?;
        let (x, mut y) = (q.upload(&[1_u8])?, q.upload(&[0])?);
        log.host_task(&q, (), "task")?;
        q.copy(&x, &mut y)
    });
}

/// In the driver, and as a future that a watching thread wakes.
const WAITS: [fn(&Event) -> Result<()>; 2] =
    [Event::wait, |event| event.wait_timeout(Duration::MAX).map(drop)];

/// Explores `scenario` with at most this many `preemptions`. Every run must close its device.
fn model(
    preemptions: usize,
    scenario: impl Fn(&Device, &Log) -> Result<()> + Send + Sync + 'static,
) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(preemptions), 10_000);
    let live = Arc::default();
    let counted = Arc::clone(&live);
    builder.check(move || {
        let device = Device::from_backend(Box::new(Immediate::new(&counted))).unwrap();
        scenario(&device, &Log::default()).unwrap();
    });
    assert_eq!(live.load(Ordering::Relaxed), 0, "backends or streams were left behind");
}

fn queue(device: &Device) -> Result<Queue> {
    Queue::with_options(device, QueueOptions::new().synchronous(false))
}

/// What has run. It has no lock, so loom also fails two commands that the runtime left unordered.
#[derive(Clone, Default)]
struct Log(Arc<UnsafeCell<Vec<&'static str>>>);

// SAFETY: loom runs one thread at a time, and fails the model at any race.
unsafe impl Send for Log {}

impl Log {
    fn host_task(&self, q: &Queue, args: impl Args, name: &'static str) -> Result<()> {
        let log = self.clone();
        q.host_task(args, move |_| {
            log.note(name);
            Ok(())
        })
    }

    fn native(&self, q: &Queue, args: impl Args, name: &'static str) -> Result<()> {
        let log = self.clone();
        // SAFETY: the closure touches neither the stream nor its arguments.
        unsafe {
            q.native::<AnyBackend, _>(args, move |_| {
                log.note(name);
                Ok(())
            })
        }
    }

    fn note(&self, name: &'static str) {
        // SAFETY: see `Send`.
        self.0.with_mut(|log| unsafe { (*log).push(name) });
    }

    fn read(&self) -> Vec<&'static str> {
        // SAFETY: see `Send`.
        self.0.with(|log| unsafe { (*log).clone() })
    }
}
