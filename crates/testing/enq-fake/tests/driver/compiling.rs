//! The compilation of fused kernels: nothing waits for it, it may fail, and its results are evicted.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};

use enq_core::live_objects::{self, Object};
use enq_core::prelude::*;
use enq_core::{BatchCause, Result};
use enq_fake::INVALID_VALUE;
use enq_fake::rig::{Rig, check, eventually};

/// Two buffers, of which each batch fills one with a new value, and copies it to the other.
struct Fills(Queue, [Buffer<u32>; 2]);

impl Fills {
    fn new(rig: &Rig) -> Result<Self> {
        let q = Queue::with_options(&rig.device, options())?;
        let buffers = [q.zeros(8)?, q.zeros(8)?];
        Ok(Self(q, buffers))
    }

    fn run(&mut self, values: std::ops::Range<u32>) -> Result<()> {
        let Self(q, [x, y]) = self;
        for value in values {
            q.batch(|q| Ok(q.fill(x, value).and_then(|()| q.copy(x, y))?))?;
            assert_eq!([q.download(x)?.wait()?, q.download(y)?.wait()?], [[value; 8]; 2]);
        }
        Ok(())
    }

    /// How many batches had a note with such a cause.
    fn noted(&self, is_cause: impl Fn(&BatchCause) -> bool) -> u64 {
        let notes = self.0.batch_report().notes;
        notes.iter().filter(|note| is_cause(&note.cause)).map(|note| note.count).sum()
    }
}

fn options() -> QueueOptions {
    QueueOptions::new().synchronous(false).fuse(true)
}

/// Makes each compilation wait for a message, or for the sender to be dropped. Returns that sender,
/// and how many compilations have begun.
fn gate(rig: &Rig) -> (mpsc::Sender<()>, Arc<AtomicUsize>) {
    let ((open, gate), begun) = (mpsc::channel(), Arc::new(AtomicUsize::new(0)));
    let (gate, own) = (Mutex::new(gate), begun.clone());
    rig.fuse_transfers(move || {
        own.fetch_add(1, SeqCst);
        let _ = gate.lock().unwrap().recv();
        Ok(())
    });
    (open, begun)
}

#[test]
fn no_batch_waits_for_a_compilation_and_the_next_one_after_it_is_fused() {
    check(|rig| {
        let ((open, begun), mut fills) = (gate(rig), Fills::new(rig)?);
        fills.run(0..2)?;
        assert_eq!(fills.0.batch_report().plans, 0);
        fills.run(2..10)?;
        eventually("the compilation begins", || begun.load(SeqCst) == 1);
        fills.run(10..20)?;
        assert_eq!(fills.noted(|cause| matches!(cause, BatchCause::Compiling)), 18);
        assert_eq!(fills.0.batch_report().rewrites.fused, 0);

        drop(open);
        fills.0.wait_for_compilation()?;
        fills.run(20..21)?;
        rig.fake.reset_calls();
        fills.run(21..30)?;
        let (calls, report) = (rig.fake.calls(), fills.0.batch_report());
        assert_eq!((calls["graph_launch"], calls["graph_set_kernel"]), (9, 9), "{calls:?}");
        assert_eq!((report.plans, report.compilations, report.rewrites.fused), (1, 1, 10));
        Ok(())
    });
}

#[test]
fn a_compilation_that_fails_is_reported_and_not_repeated_and_the_batch_runs_unfused() {
    for way in ["it refuses", "it panics", "module_load", "module_function"] {
        check(move |rig| {
            let tries = Arc::new(AtomicUsize::new(0));
            let own = tries.clone();
            rig.fuse_transfers(move || match (own.fetch_add(1, SeqCst), way) {
                (_, "it refuses") => Err(way.into()),
                (_, "it panics") => std::panic::resume_unwind(Box::new(way)),
                _ => Ok(()),
            });
            if way.starts_with("module") {
                rig.fake.fail(way, INVALID_VALUE);
            }
            for _ in 0..2 {
                let mut fills = Fills::new(rig)?;
                fills.run(0..3)?;
                fills.0.wait_for_compilation()?;
                fills.run(3..100)?;
                let says_why = |cause: &BatchCause| {
                    matches!(cause, BatchCause::CompilationFailed(_))
                        && cause.to_string().contains(way)
                };
                let report = fills.0.batch_report();
                assert!(fills.noted(says_why) >= 97 && report.rewrites.fused == 0, "{report}");
            }
            assert_eq!(tries.load(SeqCst), 1, "{way}");
            Ok(())
        });
    }
}

#[test]
fn the_queues_of_a_device_share_a_fused_kernel() {
    check(|rig| {
        let ((_, begun), mut all) = (gate(rig), [Fills::new(rig)?, Fills::new(rig)?]);
        for fills in &mut all {
            fills.run(0..3)?;
            fills.0.wait_for_compilation()?;
            fills.run(3..5)?;
            assert!(fills.0.batch_report().rewrites.fused >= 2);
        }
        assert_eq!(all.each_ref().map(|fills| fills.0.batch_report().compilations), [1, 0]);
        assert_eq!(begun.load(SeqCst), 1);
        Ok(())
    });
}

#[test]
fn a_plan_that_rewrites_nothing_has_no_graph_of_its_own() {
    check(|rig| {
        let (_gate, q) = (gate(rig), Queue::with_options(&rig.device, options())?);
        let mut x = q.upload(&[0])?;
        for _ in 0..10 {
            q.batch(|q| Ok(rig.add(q, &mut x, 1).and_then(|()| rig.add(q, &mut x, 10))?))?;
        }
        let report = q.batch_report();
        assert_eq!((report.plans, report.captures, report.hits), (1, 1, 7), "{report}");
        assert_eq!(q.download(&x)?.wait()?, [110]);
        Ok(())
    });
}

/// The check fails unless the module that is loaded after the device has closed goes too.
#[test]
fn a_device_that_closes_during_a_compilation_leaves_nothing_behind() {
    check(|rig| {
        let ((open, begun), mut fills) = (gate(rig), Fills::new(rig)?);
        fills.run(0..3)?;
        eventually("the compilation begins", || begun.load(SeqCst) == 1);
        drop(fills);
        let fake = rig.fake.clone();
        std::thread::spawn(move || {
            eventually("the device closes", || fake.live().allocations == 0);
            drop(open);
        });
        Ok(())
    });
}

/// The device is paused, so none of the evicted kernels has run yet.
#[test]
fn an_evicted_kernel_stays_loaded_until_its_launches_have_finished() {
    const PATTERNS: usize = 300;
    check(|rig| {
        drop(gate(rig));
        let q = Queue::with_options(&rig.device, options().eager_capture(true))?;
        let mut buffers = (0..9).map(|_| q.zeros::<u32>(5)).collect::<Result<Vec<_>>>()?;
        let mut run = |pattern: usize| Rig::relay(&q, &mut buffers, pattern as u32);
        let (loaded, pause) =
            (|| live_objects::count(&rig.device, Object::FusedKernel), rig.fake.pause());
        (0..2).try_for_each(|_| run(0))?;
        for pattern in 0..PATTERNS {
            run(pattern)?;
            q.wait_for_compilation()?;
            run(pattern)?;
        }
        assert_eq!((q.batch_report().compilations, loaded()), (PATTERNS as u64, PATTERNS));
        drop(pause);
        assert_eq!(q.download(&buffers[8])?.wait()?[1..], [PATTERNS as u32 - 1; 4]);
        eventually("only the cache's kernels are left", || loaded() == 256);
        Ok(())
    });
}
