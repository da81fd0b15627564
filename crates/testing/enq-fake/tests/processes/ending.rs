//! What a program's end does with unfinished work, and with errors that nobody has seen.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::channel;
use std::thread::{park, sleep};
use std::time::Duration;

use enq_core::op::check_unread;
use enq_core::prelude::*;
use enq_core::{BoxError, Error, Result, UserEvent, set_unseen_error_handler};
use enq_fake::Fake;
use enq_fake::rig::{Rig, eventually};
use libtest_mimic::Failed;

use crate::myself;

/// Longer than an exit waits for work that it does not owe.
const LONG: Duration = Duration::from_millis(2600);

type Scenario = fn(&Device) -> Result<(), BoxError>;

/// Each with its standard output, and a part of each line of its standard error.
const SCENARIOS: &[(&str, Scenario, &str, &[&str])] = &[
    ("dropped-queue", dropped_queue, "", &["never seen: load (host task) failed: no such file"]),
    ("live-queue", live_queue, "", &["load (host task) failed: no such file"]),
    ("two-queues", one_cause_on_two_queues, "", &["load (host task) failed"]),
    ("seen", seen_by_its_last_holder, "seen\n", &[]),
    ("skipped-later", skipped_after_the_cause_was_seen, "", &["load (host task) failed"]),
    ("user-events", user_events, "", &["a user event was dropped"]),
    ("handler", handler, "load (host task) failed: no such\nfile\n", &[]),
    ("unread", unread_outcomes, "", &["never seen: singular"]),
    ("owed", owed, "first\nsecond\n", &["ends when save (host task) has finished"]),
    ("owed-at-exit", owed_at_exit, "first\nsecond\n", &["ends when save (host task) has"]),
    ("alive", alive, "", &["save (host task) failed: the process ended"]),
    ("panic", after_a_panic, "", &["save (host task) failed: the process ended"]),
    ("gate", behind_a_forgotten_event, "", &["barrier failed: the process ended"]),
    (
        "before-a-gate",
        before_a_forgotten_event,
        "first\nsecond\n",
        &["ends when save", "barrier failed"],
    ),
    ("exit-in-task", exit_in_a_task, "", &["save (host task) failed: the process ended"]),
    ("compiling", while_compiling, "compiled\n", &[]),
    ("older-hook", older_hook, "finished: true\nlater: false\ndevice: [5]\n", &[]),
    ("older-hook-stuck", older_hook_stuck, "refused\n", &["save (host task) failed"]),
];

pub(crate) fn test(device: &str) -> Result<(), Failed> {
    let children = SCENARIOS.iter().map(|(name, ..)| myself(&["--end", device, name], "0").spawn());
    for (child, (name, _, out, lines)) in Vec::from_iter(children).into_iter().zip(SCENARIOS) {
        let mut child = child?;
        eventually(&format!("{name} ends"), || !matches!(child.try_wait(), Ok(None)));
        let output = child.wait_with_output()?;
        let errors = String::from_utf8(output.stderr.clone())?;
        let says_it = errors.lines().count() == lines.len()
            && errors.lines().zip(*lines).all(|(line, part)| line.contains(part));
        let code = if *name == "panic" { 101 } else { 0 };
        if !says_it || output.stdout != out.as_bytes() || output.status.code() != Some(code) {
            Err(format!("{name} gave {output:?}"))?;
        }
    }
    Ok(())
}

pub(crate) fn scenario(device: &str, name: &str) -> Result<(), BoxError> {
    unsafe extern "C" {
        safe fn atexit(hook: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn hook() {
        AT_EXIT.get().into_iter().for_each(|code| code());
    }

    let device = || if device == "fake" { Fake::new(0).open() } else { enq_cuda::device(0) };
    // The driver's own hook must be older still, or it would be gone before ours runs.
    let _ = enq_cuda::device_count();
    atexit(hook);
    let (_, scenario, ..) =
        SCENARIOS.iter().find(|(own, ..)| *own == name).ok_or("no such name")?;
    scenario(&device()?)
}

/// What a hook that is older than enq's does.
static AT_EXIT: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();

fn load(q: &Queue, x: &mut Buffer<u32>) -> Result<()> {
    q.submit(|group| group.name("load").host_task(x, |_| Err("no such\nfile".into())))
}

/// The exit waits for the compilation that is running, for longer than it waits for other work.
fn while_compiling(_: &Device) -> Result<(), BoxError> {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    let rig = Rig::open(Fake::new(1))?;
    rig.fuse_transfers(|| {
        HAS_BEGUN.store(true, SeqCst);
        sleep(LONG);
        println!("compiled");
        Ok(())
    });
    let q = Queue::with_options(&rig.device, QueueOptions::new().fuse(true))?;
    let (mut x, mut y) = (q.zeros::<u32>(8)?, q.zeros::<u32>(8)?);
    (0..3).try_for_each(|_| q.batch(|q| Ok(q.fill(&mut x, 1).and(q.fill(&mut y, 2))?)))?;
    eventually("the compilation begins", || HAS_BEGUN.load(SeqCst));
    Ok(q.wait()?)
}

fn save(q: &Queue, work: impl FnOnce() + Send + 'static) -> Result<()> {
    q.submit(|group| {
        group.name("save").host_task((), |()| {
            work();
            Ok(())
        })
    })
}

fn for_ever() {
    loop {
        park();
    }
}

fn dropped_queue(device: &Device) -> Result<(), BoxError> {
    let q = Queue::new(device)?;
    Ok(load(&q, &mut q.zeros(1)?)?)
}

fn live_queue(device: &Device) -> Result<(), BoxError> {
    let q = Queue::with_options(device, QueueOptions::new().out_of_order(true))?;
    load(&q, &mut q.zeros(1)?)?;
    q.barrier()?;
    std::process::exit(0)
}

fn one_cause_on_two_queues(device: &Device) -> Result<(), BoxError> {
    let (q, other) = (Queue::new(device)?, Queue::new(device)?);
    let mut x = q.zeros(1)?;
    load(&q, &mut x)?;
    Ok(other.host_task(&x, |_| Ok(()))?)
}

fn seen_by_its_last_holder(device: &Device) -> Result<(), BoxError> {
    let q = Queue::new(device)?;
    let mut x = q.zeros(1)?;
    load(&q, &mut x)?;
    let failed = q.event()?;
    eventually("it has failed", || failed.is_complete());
    drop((q, failed));
    device.trim()?;
    if Queue::new(device)?.download(&x)?.wait().is_err() {
        println!("seen");
    }
    Ok(())
}

fn skipped_after_the_cause_was_seen(device: &Device) -> Result<(), BoxError> {
    let q = Queue::new(device)?;
    let mut x = q.zeros(1)?;
    load(&q, &mut x)?;
    assert!(q.wait().is_err() && q.take_error().is_some());
    Ok(q.host_task(&x, |_| unreachable!("its input has failed"))?)
}

/// Only the one that a queue waits for costs anything.
fn user_events(device: &Device) -> Result<(), BoxError> {
    UserEvent::new().fail("nobody waits");
    Ok(Queue::new(device)?.barrier_after(&[UserEvent::new().event()])?)
}

/// The report comes when the last holder goes, and not only at the end.
fn handler(device: &Device) -> Result<(), BoxError> {
    let (send, reports) = channel();
    set_unseen_error_handler(move |error| send.send(error.to_string()).unwrap());
    let (q, gate) = (Queue::new(device)?, UserEvent::new());
    q.barrier_after(&[gate.event()])?;
    // The buffer is back in its pool before the failure is known.
    load(&q, &mut q.zeros(1)?)?;
    drop(q);
    gate.complete();
    println!("{}", reports.recv_timeout(Duration::from_secs(60))?);
    Ok(())
}

fn unread_outcomes(device: &Device) -> Result<(), BoxError> {
    let (q, gate) = (Queue::new(device)?, UserEvent::new());
    q.barrier_after(&[gate.event()])?;
    check_unread(&q.event()?, || Ok(()));
    check_unread(&q.event()?, || Err(Error::from(BoxError::from("singular"))));
    gate.complete();
    Ok(())
}

fn owed(device: &Device) -> Result<(), BoxError> {
    Ok(slow_queue(device).map(drop)?)
}

/// A queue that will print two lines, with work of the device between them.
fn slow_queue(device: &Device) -> Result<Queue> {
    let q = Queue::new(device)?;
    let mut x = q.zeros(1)?;
    save(&q, || {
        sleep(LONG);
        println!("first");
    })?;
    q.fill(&mut x, 2_u32)?;
    q.host_task(&x, |x| {
        println!("{}", ["none", "first", "second"][x[0] as usize]);
        Ok(())
    })?;
    Ok(q)
}

fn owed_at_exit(device: &Device) -> Result<(), BoxError> {
    let device = device.clone();
    let thread = std::thread::spawn(move || std::process::exit(owed(&device).map_or(1, |()| 0)));
    thread.join().map_err(|_| "it panicked".into())
}

fn alive(device: &Device) -> Result<(), BoxError> {
    let q = Queue::new(device)?;
    save(&q, for_ever)?;
    std::process::exit(0)
}

fn after_a_panic(device: &Device) -> Result<(), BoxError> {
    let q = Queue::new(device)?;
    save(&q, for_ever)?;
    std::panic::resume_unwind(Box::new(()))
}

fn behind_a_forgotten_event(device: &Device) -> Result<(), BoxError> {
    let (q, gate) = (Queue::new(device)?, UserEvent::new());
    q.barrier_after(&[gate.event()])?;
    std::mem::forget(gate);
    Ok(save(&q, || println!("it ran"))?)
}

fn before_a_forgotten_event(device: &Device) -> Result<(), BoxError> {
    let (q, gate) = (slow_queue(device)?, UserEvent::new());
    q.barrier_after(&[gate.event()])?;
    std::mem::forget(gate);
    Ok(())
}

fn exit_in_a_task(device: &Device) -> Result<(), BoxError> {
    let (q, gate) = (Queue::new(device)?, UserEvent::new());
    q.barrier_after(&[gate.event()])?;
    save(&q, || std::process::exit(0))?;
    drop(q);
    gate.complete();
    for_ever();
    Ok(())
}

fn older_hook(device: &Device) -> Result<(), BoxError> {
    let q = Queue::new(device)?;
    let x = q.upload(&[5_u32])?;
    save(&q, || sleep(Duration::from_millis(100)))?;
    AT_EXIT.get_or_init(|| {
        Box::new(move || {
            println!("finished: {}", q.wait().is_ok());
            println!("later: {}", save(&q, || ()).and_then(|()| q.wait()).is_ok());
            let download = q.download(&x).unwrap();
            assert!(download.wait_timeout(Duration::from_secs(60)).unwrap());
            println!("device: {:?}", download.wait().unwrap());
        })
    });
    Ok(())
}

/// The hook needs a thread that has been waiting since before the exit.
fn older_hook_stuck(device: &Device) -> Result<(), BoxError> {
    let q = Queue::new(device)?;
    save(&q, for_ever)?;
    let (event, (send, outcome)) = (q.event()?, channel());
    std::thread::spawn(move || send.send(event.wait()));
    let outcome = std::sync::Mutex::new(outcome);
    AT_EXIT.get_or_init(|| {
        Box::new(move || {
            if outcome.lock().unwrap().recv().unwrap().is_err() && q.wait().is_err() {
                println!("refused");
            }
        })
    });
    Ok(())
}
