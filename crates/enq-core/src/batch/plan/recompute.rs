//! Recompute: a kernel computes the elements of a slice where it reads them, instead of loading them.

use super::groups::touches;
use super::limits::Limits;
use super::ops::{Output, Readers, Run, Use};
use super::program::{Domain, Manner};
use crate::fusion::Parameter;

/// The most commands that one kernel recomputes.
const MAX_PRODUCERS: usize = 16;

// Costs are in instructions for each work-item. A GPU runs about ten in the time that it moves a byte,
// and a kernel that waits for memory hides some more.
const BYTE: i64 = 16;
const NARROW_LAUNCH: i64 = 400;
const WIDE_LAUNCH: i64 = 24;

/// What is known about a command's read.
#[derive(Clone, Copy)]
struct Read {
    access: Use,
    /// The write that it sees, if it sees only that one.
    source: Option<Use>,
    /// The first command, from its own on, that may write what it reads.
    overwritten_at: u32,
}

/// The reads of all commands.
struct Dataflow<'a, 'p> {
    run: &'a Run<'p>,
    reads: &'a [Vec<Read>],
}

/// Chooses what each command recomputes, and returns whether any does. The readers of each write must
/// be up to date, with each command in a group of its own.
pub(super) fn choose(run: &mut Run<'_>) -> bool {
    let has_slice = |uses: &[Use]| uses.iter().any(|access| access.manner == Manner::Slice);
    let consumers: Vec<(u32, Domain)> = run
        .live()
        .filter(|(_, op)| has_slice(&op.uses))
        .filter_map(|(command, op)| Some((command, op.range()?)))
        .collect();
    if consumers.is_empty() {
        return false;
    }
    let reads = find_reads(run);
    let mut is_any = false;
    for (consumer, range) in consumers {
        let dataflow = Dataflow { run, reads: &reads };
        let producers = dataflow.best_producers(consumer, range);
        if producers.is_empty() {
            continue;
        }
        let uses = dataflow.rewrite(consumer, &producers);
        let op = &mut run.ops[consumer as usize];
        let original = std::mem::replace(&mut op.uses, uses);
        op.recomputes = producers.into_iter().rev().collect();
        if Limits::DEPENDENT.admit(run, &[consumer]) {
            is_any = true;
        } else {
            let op = &mut run.ops[consumer as usize];
            (op.uses, op.recomputes) = (original, Vec::new());
        }
    }
    is_any
}

fn find_reads(run: &Run<'_>) -> Vec<Vec<Read>> {
    let mut reads = vec![Vec::new(); run.ops.len()];
    let mut writes: Vec<Option<&Use>> = vec![None; run.cells];
    for (command, op) in run.live() {
        for &access in op.uses.iter().filter(|access| access.reads) {
            let cells = &writes[access.span.cells()];
            let source = cells[0].copied().filter(|write| {
                cells.iter().all(|other| other.map(Use::output) == Some(write.output()))
            });
            reads[command as usize].push(Read { access, source, overwritten_at: u32::MAX });
        }
        for write in op.uses.iter().filter(|access| access.writes) {
            writes[write.span.cells()].fill(Some(write));
        }
        if op.is_barrier() {
            writes.fill(None);
        }
    }
    let mut next_writers = vec![u32::MAX; run.cells];
    for (command, op) in run.live().rev() {
        for write in op.uses.iter().filter(|access| access.writes) {
            next_writers[write.span.cells()].fill(command);
        }
        for read in &mut reads[command as usize] {
            let writers = next_writers[read.access.span.cells()].iter();
            read.overwritten_at = writers.copied().min().unwrap_or(u32::MAX);
        }
    }
    reads
}

impl Dataflow<'_, '_> {
    fn reads_of(&self, command: u32) -> &[Read] {
        &self.reads[command as usize]
    }

    /// The write that a read can be recomputed from, with the number of elements read. The read is the
    /// consumer's if `is_consumer`, and otherwise that of a recomputed command.
    fn link(&self, read: &Read, is_consumer: bool) -> Option<(Use, u32)> {
        let (access, write) = (&read.access, read.source?);
        let producer = self.run.op(write.command);
        // Without gaps, work-item `i` of the producer is the one that writes element `i`.
        let is_dense = |access: &Use| access.elements().is_some_and(|elements| elements.is_dense);
        if !producer.is_pure()
            || !producer.uses.iter().all(|own| own.manner == Manner::Scalar || is_dense(own))
        {
            return None;
        }
        if !is_consumer {
            return (access.elements() == write.elements()).then_some((write, 1));
        }
        match self.run.op(access.command).parameter(access.parameter)? {
            Parameter::Slice { reads, .. } if access.manner == Manner::Slice => {
                Some((write, (*reads)?)).filter(|_| self.run.reads_as_written(access, &write))
            }
            _ => None,
        }
    }

    /// The link of a read, if it leads to one of `producers`.
    fn link_into(&self, read: &Read, consumer: u32, producers: &[u32]) -> Option<(Use, u32)> {
        read.source.filter(|write| producers.contains(&write.command))?;
        self.link(read, read.access.command == consumer)
    }

    /// The set that gains most, latest first. It grows by the latest producer of what it still reads,
    /// and may pass through sets that lose or are not valid.
    fn best_producers(&self, consumer: u32, range: Domain) -> Vec<u32> {
        let links = |command: u32| {
            let reads = self.reads_of(command).iter();
            reads.filter_map(move |read| self.link(read, command == consumer))
        };
        let mut frontier: Vec<(u32, u32)> =
            links(consumer).map(|(write, reads)| (write.command, reads)).collect();
        let (mut producers, mut times) = (Vec::new(), Vec::new());
        let (mut best_gain, mut best_length) = (0, 0);
        while producers.len() < MAX_PRODUCERS
            && let Some(&(producer, reads)) = frontier.iter().max()
        {
            frontier.retain(|&(other, _)| other != producer);
            let mut budget = MAX_PRODUCERS;
            if !self.is_available(producer, consumer, &mut budget)
                || self.extra_work(producer, reads) > self.most_gain(producer, range)
            {
                continue;
            }
            frontier.extend(links(producer).map(|(write, _)| (write.command, reads)));
            producers.push(producer);
            times.push(reads);
            if self.are_inputs_unchanged(consumer, &producers) {
                let work = producers.iter().zip(&times).map(|(&own, &n)| self.extra_work(own, n));
                let gain = self.gain(consumer, range, &producers) - work.sum::<i64>();
                if gain > best_gain {
                    (best_gain, best_length) = (gain, producers.len());
                }
            }
        }
        producers.truncate(best_length);
        producers
    }

    /// Whether each input of `producer` lasts until `consumer` has ended, or can be recomputed too.
    fn is_available(&self, producer: u32, consumer: u32, budget: &mut usize) -> bool {
        let Some(rest) = budget.checked_sub(1) else { return false };
        *budget = rest;
        self.reads_of(producer).iter().all(|read| {
            read.overwritten_at > consumer
                || self
                    .link(read, false)
                    .is_some_and(|(write, _)| self.is_available(write.command, consumer, budget))
        })
    }

    /// What `producers` read from memory.
    fn inputs(&self, consumer: u32, producers: &[u32]) -> impl Iterator<Item = &Read> {
        let reads = producers.iter().flat_map(|&producer| self.reads_of(producer));
        reads.filter(move |read| self.link_into(read, consumer, producers).is_none())
    }

    fn are_inputs_unchanged(&self, consumer: u32, producers: &[u32]) -> bool {
        self.inputs(consumer, producers).all(|read| read.overwritten_at > consumer)
    }

    /// The instructions that it adds to run `producer` for each of `reads` elements.
    fn extra_work(&self, producer: u32, reads: u32) -> i64 {
        let op = self.run.op(producer);
        let loads = op.uses.iter().filter(|own| own.reads && own.elements().is_some()).count();
        let once = i64::from(op.cost()) + 2 * (loads as i64 - 1).max(0);
        once.saturating_mul(i64::from(reads.clamp(1, 1 << 20)) - 1)
    }

    /// What it would gain if all of a producer's accesses and its launch went away.
    fn most_gain(&self, producer: u32, range: Domain) -> i64 {
        let bytes = self.run.op(producer).uses.iter().map(bytes_of).sum::<i64>();
        2 * BYTE * bytes + launch_cost(range)
    }

    /// The traffic and the launches that recomputing `producers` saves.
    fn gain(&self, consumer: u32, range: Domain, producers: &[u32]) -> i64 {
        // A small table that a large kernel reads stays in the cache, and costs it no traffic.
        let weight = |access: &Use| {
            let own = self.run.op(access.command).range();
            if own.is_some_and(|own| own.size >= range.size) { BYTE * bytes_of(access) } else { 0 }
        };
        let (mut gain, mut loaded) = (0, Vec::new());
        for read in self.reads_of(consumer) {
            match self.link_into(read, consumer, producers) {
                Some((write, _)) if write.readers == Readers::Anyone => gain += weight(&write),
                Some((write, _)) => gain += 2 * weight(&write),
                None => loaded.push(read.access.span),
            }
        }
        for read in self.inputs(consumer, producers) {
            let (access, host) = (&read.access, self.host(read.access.command));
            if loaded.contains(&access.span) {
                gain += if host.is_none() { weight(access) } else { 0 };
                continue;
            }
            loaded.push(access.span);
            // Without a host, the producer would have loaded this itself.
            let Some(host) = host else { continue };
            let is_in_host = touches(self.run, host).any(|own| own.span == access.span);
            gain -= match read.source.filter(|write| self.can_fuse(write.command, access.command)) {
                // It would never have left its register. Now it is stored, and loaded again.
                Some(Use { readers: Readers::Group { .. }, .. }) => 2 * weight(access),
                _ if is_in_host => weight(access),
                _ => 0,
            };
        }
        // A producer whose output stays live saves its launch only if it can join the consumer.
        let saves_launch = |&&producer: &&u32| {
            let op = self.run.op(producer);
            let stays = op.uses.iter().any(|own| own.writes && own.readers == Readers::Anyone);
            let can_join = op.range().is_some_and(|own| own.count == range.count);
            self.host(producer).is_none() && (can_join || !stays)
        };
        let launches = producers.iter().filter(saves_launch);
        gain + launch_cost(range) * launches.count() as i64
    }

    /// The command whose kernel `producer` is likely to join if it is not recomputed.
    fn host(&self, producer: u32) -> Option<u32> {
        let arrays = self.reads_of(producer).iter().filter(|own| own.access.elements().is_some());
        let latest = arrays.filter_map(|read| Some(read.source?.command)).max()?;
        self.can_fuse(latest, producer).then_some(latest)
    }

    fn can_fuse(&self, writer: u32, producer: u32) -> bool {
        let own = &self.run.op(producer).uses;
        !touches(self.run, writer).any(|other| own.iter().any(|access| access.races_with(&other)))
    }

    /// The accesses of `consumer` once it recomputes `producers`.
    fn rewrite(&self, consumer: u32, producers: &[u32]) -> Vec<Use> {
        let source = |access: &Use| -> Option<Output> {
            let mut reads = self.reads_of(access.command).iter();
            let is_same =
                |own: &Use| (own.parameter, own.manner) == (access.parameter, access.manner);
            let read = reads.find(|read| is_same(&read.access))?;
            self.link_into(read, consumer, producers).map(|(write, _)| write.output())
        };
        let inputs = producers.iter().rev().flat_map(|&producer| self.reads_of(producer));
        let inputs = inputs.map(|read| Use { writes: false, ..read.access });
        let uses = self.run.op(consumer).uses.iter().copied().chain(inputs);
        uses.map(|access| Use { produced_by: source(&access), ..access }).collect()
    }
}

fn bytes_of(access: &Use) -> i64 {
    access.elements().map_or(0, |elements| i64::from(elements.bytes))
}

fn launch_cost(range: Domain) -> i64 {
    if range.is_narrow { NARROW_LAUNCH } else { WIDE_LAUNCH }
}
