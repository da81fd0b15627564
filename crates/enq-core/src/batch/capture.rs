//! Captures a segment of commands into a graph, on a second stream that never runs commands.
//!
//! The scheduler's own stream cannot be used: other threads record markers on it at any time, and a
//! capture would swallow them.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use enq_backend::MemoryKind;

use super::branches::Forks;
use super::graph::{Captured, Graph, graphs_of};
use super::keys::Segment;
use super::node::{Node, NodeWork};
use super::plans::Found;
use crate::pool::{Block, Pool, Reuse};
use crate::scheduler::{
    BRANCHES, HeldCommand, IssueContext, KernelOrigin, Replay, Scheduler, States, Stream,
};
use crate::scope::Scope;
use crate::sync::Mutex;
use crate::{Device, Error, Result, worker};

/// A call that needs more scratch than this is not captured, because its graph would keep that
/// memory for as long as it is cached.
const MAX_CAPTURED_SCRATCH: usize = 32 << 20;

/// The stream that a scheduler's graphs are captured on. It has its own vendor states and scratch for
/// each branch. Only those graphs use them, and the graphs run one after another, so they can share them.
pub(super) struct CaptureStream {
    stream: Stream,
    scratch: [Option<Arc<SharedScratch>>; BRANCHES],
    retired: Arc<RetiredStream>,
}

/// Takes over a capture stream that a failed capture has left unusable, with the pool for its
/// workspaces. The graphs that were captured on it earlier still use its states, so they share
/// this, and the last of them destroys the stream.
#[derive(Default)]
pub(super) struct RetiredStream(Mutex<Option<(Stream, Arc<Pool>)>>);

/// Scratch memory that several graphs use. It returns to the pool when the last of them is dropped.
pub(super) struct SharedScratch {
    block: ManuallyDrop<Block>,
    pool: Arc<Pool>,
}

/// Why a segment could not be captured. Nothing has been enqueued.
pub(super) struct CaptureFailure {
    pub(super) scope: FailureScope,
    pub(super) error: Error,
}

/// What a failed capture is blamed on, which decides what stays out of graphs for a while.
pub(super) enum FailureScope {
    /// One command failed. This is the digest of its key or of its function.
    Command(u64),
    /// The segment failed as a whole.
    Segment,
    /// The commands were not at fault, so the capture may be tried again soon.
    Transient,
}

impl From<Error> for CaptureFailure {
    fn from(error: Error) -> Self {
        Self { scope: FailureScope::Segment, error }
    }
}

impl Graph {
    /// Captures the steps of the plan that was `found`, or else `commands` as they were submitted.
    #[cold]
    pub(super) fn capture(
        scheduler: &Scheduler,
        stream: &mut Stream,
        slot: &mut Option<CaptureStream>,
        segment: Segment<'_>,
        commands: &[HeldCommand],
        found: Option<Found<'_>>,
    ) -> Result<Self, CaptureFailure> {
        let driver = scheduler.device().driver();
        let (graphs, note) = (graphs_of(driver)?, |error| driver.note(error));
        let capture = match slot {
            Some(capture) => capture,
            None => slot.insert(CaptureStream {
                stream: Stream::new(driver, stream.priority(), true)?,
                scratch: Default::default(),
                retired: Arc::default(),
            }),
        };
        let (keys, retired) = (segment.keys().into(), capture.retired.clone());
        let planned = found.map(|found| found.planned.clone());
        let mut captured = Captured { keys, planned, _retired: retired, ..Captured::default() };
        let mut nodes = Node::list(segment, commands, found)?;
        Node::link(&mut nodes, commands);
        let scratch =
            capture.prepare(scheduler, stream, (segment, commands), &mut nodes, &mut captured)?;

        let busy = || CaptureFailure {
            scope: FailureScope::Transient,
            error: Error::unsupported("a capture", "a vendor's handle is being destroyed"),
        };
        let _permit = driver.permit_capture().ok_or_else(busy)?;
        // SAFETY: only this thread uses the capture stream, and closures only enqueue on it.
        unsafe { graphs.begin_capture(capture.stream.raw()) }.map_err(note)?;
        // SAFETY: the capture has just begun. A plan orders all steps that touch the same memory, and
        // each branch has its own states and scratch.
        let mut forks = unsafe { Forks::new(graphs, capture.stream.raw()) };
        // A failure here is blamed on the function, not on the key: a routine that cannot be
        // captured is likely to fail with any arguments.
        let recorded = nodes.into_iter().zip(scratch).try_for_each(|(node, scratch)| {
            let (held, entry) = (&commands[node.command], &segment.entries()[node.command]);
            blaming(held, &node, entry.function).run(|| {
                capture.record(
                    &mut forks,
                    scheduler,
                    (segment, commands),
                    node,
                    scratch,
                    &mut captured,
                )
            })
        });
        let recorded = recorded.and_then(|()| Ok(forks.join()?));
        // SAFETY: the capture began above.
        let raw = unsafe { graphs.end_capture(capture.stream.raw()) }.map_err(note);
        if let Some(unusable) = slot.take_if(|_| raw.is_err() && !graphs.survives_failed_capture())
        {
            let pool = scheduler.device().pool(MemoryKind::Device).clone();
            *unusable.retired.0.lock() = Some((unusable.stream, pool));
        }
        let raw = raw.inspect(|_| driver.objects.add(crate::driver::Object::Graph));
        let graph = raw.map(|raw| Self {
            driver: driver.clone(),
            raw,
            captured,
            last_launch: 0,
            patches_left: graphs.most_patches(),
        });
        recorded.and(graph.map_err(CaptureFailure::from))
    }
}

impl CaptureStream {
    /// Creates the states and memory that `nodes` need, because nothing may block or allocate during
    /// a capture. Returns the bytes of scratch that each node needs.
    fn prepare(
        &mut self,
        scheduler: &Scheduler,
        stream: &mut Stream,
        (segment, commands): (Segment<'_>, &[HeldCommand]),
        nodes: &mut [Node],
        captured: &mut Captured,
    ) -> Result<Vec<usize>, CaptureFailure> {
        let (mut scratch, device) = (vec![0; nodes.len()], scheduler.device());
        let Some(first) = commands.first() else { return Ok(scratch) };
        // Everything is allocated under the first command's number. Memory that the program dropped
        // in the middle of the run may still be used by the run's earlier commands.
        let (on_own_stream, on_capture_stream) =
            (first.issue_on(scheduler, stream.raw()), first.issue_on(scheduler, self.stream.raw()));
        let mut most = [0; BRANCHES];
        let prepared = nodes.iter_mut().zip(&mut scratch).try_for_each(|(node, scratch)| {
            let held = &commands[node.command];
            blaming(held, node, segment.entries()[node.command].key).run(|| {
                if let Some(config) = node.launch(commands).map(|launch| *launch.config()) {
                    if let KernelOrigin::Generated(_) = config.origin {
                        node.memory = stream.branch_memory(on_own_stream, &config, node.branch)?;
                    }
                } else if let Replay::Call(call) = held.work.replay() {
                    let states = self.stream.branch_states(node.branch);
                    *scratch = call.prepare(on_capture_stream, states)?;
                    captured.states.extend(states.pin_most_recent());
                    let most = &mut most[usize::from(node.branch)];
                    *most = usize::max(*most, *scratch);
                }
                if *scratch > MAX_CAPTURED_SCRATCH {
                    let mib = MAX_CAPTURED_SCRATCH >> 20;
                    let reason = format!("it needs over {mib} MiB of scratch");
                    return Err(Error::unsupported("capturing this call", reason));
                }
                Ok(())
            })
        });
        // A state's `init` may have enqueued work on the capture stream, which must finish first.
        prepared.and(on_capture_stream.synchronize().map_err(CaptureFailure::from))?;

        for (branch, bytes) in most.into_iter().enumerate().filter(|(_, bytes)| *bytes > 0) {
            // In the native scope an allocation does not wait for the commands of dropped buffers.
            // They could be commands of this very run, and the wait would never end.
            Scope::Native.run(|| SharedScratch::grow(&mut self.scratch[branch], device, bytes))?;
            captured.scratch[branch].clone_from(&self.scratch[branch]);
        }
        Ok(scratch)
    }

    fn record(
        &mut self,
        forks: &mut Forks<'_>,
        scheduler: &Scheduler,
        (segment, commands): (Segment<'_>, &[HeldCommand]),
        mut node: Node,
        scratch_bytes: usize,
        captured: &mut Captured,
    ) -> Result<()> {
        let held = &commands[node.command];
        let issue = held.issue_on(scheduler, self.stream.raw());
        // Even one call may end in several of the driver's nodes.
        node.flags.waits_fully |= forks.begin_node(&node.after)? > 1;
        if let Some(launch) = node.launch(commands) {
            issue.launch(launch, node.memory, node.flags)?;
            let &[raw] = forks.end_node()? else {
                return Err(Error::unsupported(
                    "patching a kernel",
                    "the driver names no node for it",
                ));
            };
            captured.kernels.push((raw, node));
            return Ok(());
        }
        let (NodeWork::Call(submitted), Replay::Call(call)) = (node.work, held.work.replay())
        else {
            return Err(Error::panicked("a batch gathered what cannot be replayed"));
        };
        let scratch =
            captured.scratch[usize::from(node.branch)].as_ref().filter(|_| scratch_bytes > 0);
        let scratch = scratch.map_or(crate::scheduler::Scratch::NONE, |scratch| {
            std::ptr::slice_from_raw_parts_mut(scratch.block.ptr(), scratch_bytes)
        });
        call.record(
            IssueContext { captured_modules: Some(&captured.modules), ..issue },
            self.stream.branch_states(node.branch),
            scratch,
        )?;
        match segment.entries()[node.command].class.is_dense_transfer() {
            true => captured.transfers.push((submitted, segment.frees())),
            false => captured.identities.push((node.command, call.identity())),
        }
        captured.native_commands += u64::from(call.is_native_command());
        forks.end_node().map(drop)
    }
}

/// What is to blame if a part of a capture fails.
struct Blame<'a> {
    scope: FailureScope,
    held: &'a HeldCommand,
}

/// Blames `digest` for a failure of `node`, whose command is `held`. The commands of a fused or
/// merged kernel, or on a side branch, can still be captured as they were submitted, so there only the plan
/// is to blame.
fn blaming<'a>(held: &'a HeldCommand, node: &Node, digest: u64) -> Blame<'a> {
    let scope = match node.work {
        NodeWork::Launch(_) | NodeWork::Call(_) if node.branch == 0 => {
            FailureScope::Command(digest)
        }
        _ => FailureScope::Segment,
    };
    Blame { scope, held }
}

impl Blame<'_> {
    /// Runs `step`, which may call an operator's code.
    fn run(self, step: impl FnOnce() -> Result<()>) -> Result<(), CaptureFailure> {
        let Self { scope, held } = self;
        let failure = |error: Error| CaptureFailure { scope, error: error.in_command(&held.label) };
        Scope::Native.run(step).map_err(failure)
    }
}

impl SharedScratch {
    /// Replaces the scratch in `slot` unless it has `bytes`.
    fn grow(slot: &mut Option<Arc<Self>>, device: &Device, bytes: usize) -> Result<()> {
        if slot.as_ref().is_none_or(|own| own.block.size() < bytes) {
            let block =
                device.acquire(MemoryKind::Device, bytes.next_power_of_two(), Reuse::Finished)?;
            let pool = device.pool(MemoryKind::Device).clone();
            *slot = Some(Arc::new(Self { block: ManuallyDrop::new(block), pool }));
        }
        Ok(())
    }
}

impl Drop for SharedScratch {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        self.pool.release(unsafe { ManuallyDrop::take(&mut self.block) });
    }
}

impl Drop for RetiredStream {
    fn drop(&mut self) {
        // The stream is dropped on a runtime thread: the destructors of its states block, and this
        // thread may be capturing.
        if let Some((mut stream, pool)) = self.0.lock().take() {
            worker::destroy(move || {
                // The workspaces go back to the pool, since the next capture stream needs the same
                // ones. Freeing them would invalidate every graph that has a vendor call.
                let workspaces: Vec<_> =
                    stream.all_states().flat_map(States::take_workspaces).collect();
                drop(stream);
                workspaces.into_iter().for_each(|block| pool.release(block));
            });
        }
    }
}
