//! A captured segment: matching it, patching it and launching it.

use std::any::Any;
use std::sync::Arc;

use enq_backend::{Graphs, RawGraph, RawNode};

use super::capture::{RetiredStream, SharedScratch};
use super::keys::Segment;
use super::node::{Node, Submitted};
use super::plans::Planned;
use crate::driver::Driver;
use crate::scheduler::{
    BRANCHES, CommandNumber, HeldCommand, LaunchDesc, Replay, Scheduler, StatePin, Stream,
};
use crate::sync::Mutex;
use crate::{Path, Result};

/// A device graph. It holds addresses of the program's buffers without keeping them alive. That is
/// safe, because it is launched only for commands that have the same addresses, or is patched to
/// theirs. It is dropped only when its launches have finished.
pub(super) struct Graph {
    pub(super) driver: Arc<Driver>,
    pub(super) raw: RawGraph,
    pub(super) captured: Captured,
    pub(super) last_launch: u64,
    /// How many more patches the driver allows before the graph must be captured again.
    pub(super) patches_left: u64,
}

/// What a graph was captured from, and what it keeps alive.
#[derive(Default)]
pub(super) struct Captured {
    pub(super) keys: Vec<u64>,
    /// The plan whose steps it has. With `None`, it has the commands as they were submitted.
    pub(super) planned: Option<Arc<Planned>>,
    /// The dense transfers that are the driver's, with the device's count of frees at the capture.
    /// Their keys leave both out, since under a plan they are kernels.
    pub(super) transfers: Vec<(Submitted, u64)>,
    /// The index and the [identity](crate::scheduler::ReplayableCall::identity) of each call.
    pub(super) identities: Vec<(usize, Box<dyn Any + Send>)>,
    pub(super) kernels: Vec<(RawNode, Node)>,
    pub(super) native_commands: u64,
    pub(super) states: Vec<StatePin>,
    /// The modules of the kernels that calls launch, which must stay loaded.
    pub(super) modules: Mutex<Vec<Arc<dyn Send + Sync>>>,
    /// The scratch of the calls on each branch.
    pub(super) scratch: [Option<Arc<SharedScratch>>; BRANCHES],
    /// Keeps the states alive if the stream that it was captured on is replaced.
    pub(super) _retired: Arc<RetiredStream>,
}

impl Graph {
    /// Whether launching the graph, after patching its kernels, does the work of `commands` under
    /// their plan.
    pub(super) fn matches(
        &self,
        segment: Segment<'_>,
        commands: &[HeldCommand],
        planned: Option<&Arc<Planned>>,
    ) -> bool {
        let Captured { keys, transfers, identities, .. } = &self.captured;
        let is_current = |(transfer, frees): &(Submitted, u64)| {
            *frees == segment.frees() && transfer.is_current(segment.words())
        };
        let has = |(index, identity): &(usize, Box<dyn Any + Send>)| matches!(commands[*index].work.replay(), Replay::Call(call) if call.has_identity(&**identity));
        self.patches_left > 0
            && self.captured.planned.as_ref().map(Arc::as_ptr) == planned.map(Arc::as_ptr)
            && keys == segment.keys()
            && transfers.iter().all(is_current)
            && identities.iter().all(has)
    }

    /// Patches the graph for `commands`, which it [matches](Self::matches), and launches it behind
    /// all that they wait for. Returns how many kernels had changed. On failure no command is
    /// enqueued.
    pub(super) fn launch(
        &mut self,
        scheduler: &Scheduler,
        stream: &Stream,
        segment: Segment<'_>,
        commands: &[HeldCommand],
    ) -> Result<u64> {
        let (graphs, mut patches) = (graphs_of(&self.driver)?, 0);
        let (kernels, words) = (&mut self.captured.kernels, segment.words());
        let _current = (!kernels.is_empty()).then(|| self.driver.bind()).transpose()?;
        for (raw, node) in kernels {
            let has_changed = node.update(words);
            match &mut node.flags.number {
                CommandNumber::First(seq) => *seq = commands[node.command].seq,
                _ if has_changed => {}
                _ => continue,
            }
            let Some(launch) = node.launch(commands) else { continue };
            let LaunchDesc { function, dims, .. } = launch.config();
            // SAFETY: the keys and the plans are equal, so the node launches this function in this
            // mode. The rest is the promise of `KernelLaunch::new`, or of the fuser.
            LaunchDesc::with_addresses(launch, node.memory, node.flags, |addresses| unsafe {
                graphs.patch(self.raw, *raw, *function, dims, addresses)
            })
            .map_err(|error| self.driver.note(error))?;
            self.patches_left = self.patches_left.saturating_sub(1);
            patches += u64::from(has_changed);
        }

        for held in commands {
            held.issue_on(scheduler, stream.raw()).enqueue_waits(&held.waits)?;
            self.last_launch = held.seq;
        }
        // SAFETY: the nodes now do what the commands would, and no other stream uses the states
        // and the scratch that the graph keeps.
        let launch = || unsafe { graphs.launch_graph(stream.raw(), self.raw) };
        let launched = match scheduler.tracer.get() {
            None => launch(),
            Some(tracer) => {
                let (count, on) = (commands.len(), (stream.raw(), Path::Batch));
                let outline = self.captured.planned.as_ref().map(|planned| &*planned.outline);
                let name = match outline.map(|outline| outline.steps.len()) {
                    Some(1) => format!("graph of {count} in 1 step"),
                    Some(steps) => format!("graph of {count} in {steps} steps"),
                    None => format!("graph of {count}"),
                };
                tracer.trace(on, (self.last_launch, count), (&name, outline), launch)
            }
        };
        launched.map_err(|error| self.driver.note(error))?;
        Ok(patches)
    }

    pub(super) fn native_commands(&self) -> u64 {
        self.captured.native_commands
    }

    /// Destroys the graph once its launches have finished.
    pub(super) fn retire(self, scheduler: &Scheduler) {
        let last_launch = scheduler.timeline().point(self.last_launch);
        scheduler.device().destroy_after([last_launch], move |_| drop(self));
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Some(graphs) = self.driver.backend().graphs() {
            // SAFETY: it is this driver's, and its launches have finished.
            unsafe { graphs.destroy_graph(self.raw) };
            self.driver.objects.remove(crate::driver::Object::Graph);
        }
    }
}

pub(super) fn graphs_of(driver: &Driver) -> Result<&dyn Graphs> {
    driver.check_quietly()?;
    driver.backend().graphs().ok_or_else(|| driver.backend().info().lacks("a graph"))
}
