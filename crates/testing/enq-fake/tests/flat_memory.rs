//! A program that never waits does not grow. The heap is the whole process's, so nothing else
//! runs in it.

use std::sync::Mutex;

use enq_core::{BoxError, Buffer, Queue, QueueOptions, Result, UserEvent};
use enq_fake::heap::Counting;
use enq_fake::rig::{Rig, assert_closes, eventually};
use enq_fake::{Fake, Live};

#[global_allocator]
static HEAP: Counting = Counting::new();

/// The device is never more than this many steps behind, which bounds what is in flight.
const ROUND: usize = 100;
/// What lists and pools may gain, in host memory, from the chance timing of a round.
const SLACK_BYTES: usize = 64 << 10;

static ALONE: Mutex<()> = Mutex::new(());

struct Program {
    rig: Rig,
    queues: [Queue; 3],
    x: Buffer<u32>,
    /// What the steps have added to `x`.
    sum: u32,
}

type Step = fn(&mut Program) -> Result<()>;

/// Each also runs alone, because the waits within one could clear up what another leaves.
const STEPS: [(&str, Step); 10] = [
    ("launches", |p| p.add(0)),
    ("dropped events", |p| p.add(0).and_then(|()| p.queues[0].event().map(drop))),
    ("two queues", |p| p.add(0).and_then(|()| p.add(1))),
    ("dropped buffers", |p| p.queues[1].copy(&p.x, &mut p.queues[0].zeros(1)?)),
    ("uploads", |p| p.queues[0].upload(&[1, 2, 3]).map(drop)),
    ("dropped downloads", |p| p.queues[1].download(&p.x).map(drop)),
    ("host tasks", |p| {
        p.sum += 1;
        p.queues[0].host_task(&mut p.x, |x| {
            x[0] += 1;
            Ok(())
        })
    }),
    ("repeated batches", |p| {
        p.queues[0].clone().batch(|_| Ok(p.add(0).and_then(|()| p.add(0))?))
    }),
    ("out of order", |p| p.add(2).and_then(|()| p.queues[2].barrier())),
    ("user events", |p| {
        let event = UserEvent::new();
        p.queues[0].barrier_after(&[event.event()])?;
        event.complete();
        p.add(0)
    }),
];

#[test]
fn memory_stays_flat() -> Result<(), BoxError> {
    assert_flat(270_000)
}

#[test]
#[ignore = "slow: `cargo xtask test --full` runs it, optimised"]
fn memory_stays_flat_over_ten_million_commands() -> Result<(), BoxError> {
    assert_flat(10_000_000)
}

#[test]
fn batches_that_keep_changing_leave_memory_flat() -> Result<(), BoxError> {
    assert_batches_flat(60_000)
}

#[test]
#[ignore = "slow: `cargo xtask test --full` runs it, optimised"]
fn a_million_batches_that_keep_changing_leave_memory_flat() -> Result<(), BoxError> {
    assert_batches_flat(1_000_000)
}

/// Each pattern needs a plan, a fused kernel and a graph of its own.
#[test]
fn batches_that_keep_needing_new_kernels_leave_memory_flat() -> Result<(), BoxError> {
    let (_alone, fake) = (ALONE.lock(), Fake::new(0));
    let program = Program::new(&fake)?;
    program.rig.fuse_transfers(|| Ok(()));
    let options = QueueOptions::new().synchronous(false).eager_capture(true).fuse(true);
    let q = Queue::with_options(&program.rig.device, options)?;
    let mut buffers = (0..11).map(|_| q.zeros::<u32>(5)).collect::<Result<Vec<_>>>()?;
    let mut usage_after = |patterns: std::ops::Range<u32>| -> Result<Usage> {
        for pattern in patterns.flat_map(|pattern| [pattern; 2]) {
            Rig::relay(&q, &mut buffers, pattern)?;
            q.wait().and_then(|()| q.wait_for_compilation())?;
        }
        // The rig has a module of its own.
        eventually("only what the caches have is left", || {
            (fake.live().graphs, fake.live().modules) == (128, 257)
        });
        Ok(program.usage())
    };
    let (before, after) = (usage_after(0..600)?, usage_after(600..1800)?);
    assert!(after.is_within(&before), "from {before:?} to {after:?}");
    assert_eq!(q.batch_report().compilations, 1799);
    Ok(())
}

/// The bits of a number say which commands a batch has. Each comes often enough to be captured.
fn assert_batches_flat(batches: u32) -> Result<(), BoxError> {
    let (_alone, fake) = (ALONE.lock(), Fake::new(0));
    let mut program = Program::new(&fake)?;
    let (q, mut y) = (program.queues[0].clone(), program.queues[0].zeros(1)?);
    let mut usage_after = |numbers: std::ops::Range<u32>| -> Result<Usage> {
        for structure in numbers.map(|number| number / 3) {
            let mut command = |bit: u32| {
                if structure >> bit & 1 == 0 { program.add(0) } else { q.fill(&mut y, structure) }
            };
            q.batch(|_| {
                Ok((0..2 + structure % 3).try_for_each(|bit| command(bit + structure % 5))?)
            })?;
            if structure % 64 == 0 {
                q.wait()?;
            }
        }
        assert_eq!(q.download(&program.x)?.wait()?, [program.sum]);
        eventually("only the cache's graphs are left", || fake.live().graphs == 128);
        Ok(program.usage())
    };
    let (before, after) = (usage_after(0..batches / 5)?, usage_after(batches / 5..batches)?);
    assert!(after.is_within(&before), "from {before:?} to {after:?}");
    Ok(())
}

fn assert_flat(commands: u64) -> Result<(), BoxError> {
    let _alone = ALONE.lock();
    let together: Step = |program| STEPS.iter().try_for_each(|(_, step)| step(program));
    let mut grown = Vec::new();
    for (name, step) in STEPS.into_iter().chain([("all together", together)]) {
        let fake = Fake::new(0);
        let [before, after] = Program::new(&fake)?.run(step, commands.div_ceil(11))?;
        assert_closes(&fake);
        println!("{name}: the heap went from {} to {} bytes", before.heap, after.heap);
        if !after.is_within(&before) {
            grown.push(format!("{name}: from {before:?} to {after:?}"));
        }
    }
    assert!(grown.is_empty(), "{grown:#?}");
    Ok(())
}

#[derive(Debug)]
struct Usage {
    /// Without the device's memory.
    heap: usize,
    driver: Live,
}

impl Usage {
    /// A pool may gain a round's worth of objects; a leak gains that in every round.
    fn is_within(&self, before: &Self) -> bool {
        let objects = |live: Live| live.streams + live.events + live.modules + live.allocations;
        self.heap <= before.heap + SLACK_BYTES
            && objects(self.driver) <= objects(before.driver) + ROUND
            && self.driver.pinned_bytes <= before.driver.pinned_bytes
    }
}

impl Program {
    fn new(fake: &Fake) -> Result<Self> {
        let rig = Rig::open(fake.clone())?;
        let out_of_order = QueueOptions::new().synchronous(false).out_of_order(true);
        let queues = [rig.queue()?, rig.queue()?, Queue::with_options(&rig.device, out_of_order)?];
        Ok(Self { x: queues[0].zeros(1)?, rig, queues, sum: 0 })
    }

    fn add(&mut self, queue: usize) -> Result<()> {
        self.sum += 1;
        self.rig.add(&self.queues[queue], &mut self.x, 1)
    }

    /// The usage once it is warm, and after that many more commands.
    fn run(mut self, step: Step, commands: u64) -> Result<[Usage; 2]> {
        (0..10).try_for_each(|_| self.round(step))?;
        let (before, end) = (self.usage(), self.commands() + commands);
        while self.commands() < end {
            self.round(step)?;
        }
        let after = self.usage();
        assert_eq!(self.queues[0].download(&self.x)?.wait()?, [self.sum]);
        Ok([before, after])
    }

    /// The worst case: whenever enq asks, the device has not yet run the latest commands.
    fn round(&mut self, step: Step) -> Result<()> {
        let pause = self.rig.fake.pause();
        (0..ROUND).try_for_each(|_| step(self))?;
        drop(pause);
        // Not through enq, where a wait would clear up.
        eventually("nothing is held", || self.queues.iter().all(|q| q.stats().held == 0));
        self.rig.fake.drain();
        Ok(())
    }

    fn commands(&self) -> u64 {
        self.queues.iter().map(|q| q.stats().commands).sum()
    }

    fn usage(&self) -> Usage {
        let driver = self.rig.fake.live();
        Usage { heap: HEAP.live_bytes() - driver.device_bytes - driver.pinned_bytes, driver }
    }
}
