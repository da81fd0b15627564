//! Captures a segment of commands into a graph, on a second stream that never runs commands.
//!
//! The scheduler's own stream cannot be used: other threads record markers on it at any time, and a
//! capture would swallow them.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use enq_backend::{Graphs, MemoryKind};

use super::graph::{Captured, Graph, KernelNode, command_number, graphs_of};
use super::keys::{Segment, describe_patchable};
use crate::args::ArgBits;
use crate::pool::{Block, Pool, Reuse};
use crate::scheduler::{
    HeldCommand, IssueContext, KernelOrigin, LaunchDesc, LaunchFlags, Replay, Scheduler, Stream,
};
use crate::scope::Scope;
use crate::sync::Mutex;
use crate::{Device, Error, Result, worker};

/// A call that needs more scratch than this is not captured, because its graph would keep that
/// memory for as long as it is cached.
const MAX_CAPTURED_SCRATCH: usize = 32 << 20;

/// The stream that a scheduler's graphs are captured on. It has its own vendor states and scratch.
/// Only those graphs use them, and the graphs run one after another, so they can share them.
pub(super) struct CaptureStream {
    stream: Stream,
    scratch: Option<Arc<SharedScratch>>,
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
    #[cold]
    pub(super) fn capture(
        scheduler: &Scheduler,
        stream: &mut Stream,
        slot: &mut Option<CaptureStream>,
        segment: Segment<'_>,
        commands: &[HeldCommand],
    ) -> Result<Self, CaptureFailure> {
        let driver = scheduler.device().driver();
        let (graphs, note) = (graphs_of(driver)?, |error| driver.note(error));
        let capture = match slot {
            Some(capture) => capture,
            None => slot.insert(CaptureStream {
                stream: Stream::new(driver, stream.priority(), true)?,
                scratch: None,
                retired: Arc::default(),
            }),
        };
        let (keys, retired) = (segment.keys().into(), capture.retired.clone());
        let mut captured = Captured { keys, _retired: retired, ..Captured::default() };
        let scratch = capture.prepare(scheduler, stream, commands, segment, &mut captured)?;

        let busy = || CaptureFailure {
            scope: FailureScope::Transient,
            error: Error::unsupported("a capture", "a vendor's handle is being destroyed"),
        };
        let _permit = driver.permit_capture().ok_or_else(busy)?;
        // SAFETY: only this thread uses the capture stream, and closures only enqueue on it.
        unsafe { graphs.begin_capture(capture.stream.raw()) }.map_err(note)?;
        // A failure here is blamed on the function, not on the key: a routine that cannot be
        // captured is likely to fail with any arguments.
        let recorded = for_each_command(
            commands,
            |index| segment.entries()[index].function,
            |index, _| {
                capture.record(graphs, scheduler, (index, commands), scratch[index], &mut captured)
            },
        );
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
            new_params: ArgBits::default(),
        });
        recorded.and(graph.map_err(CaptureFailure::from))
    }
}

impl CaptureStream {
    /// Creates the states and memory that `commands` need, because nothing may block or allocate
    /// during a capture. Returns the bytes of scratch that each command needs.
    fn prepare(
        &mut self,
        scheduler: &Scheduler,
        stream: &mut Stream,
        commands: &[HeldCommand],
        segment: Segment<'_>,
        captured: &mut Captured,
    ) -> Result<Vec<usize>, CaptureFailure> {
        let (mut scratch, device) = (vec![0; commands.len()], scheduler.device());
        let Some(first) = commands.first() else { return Ok(scratch) };
        // Everything is allocated under the first command's number. Memory that the program dropped
        // in the middle of the run may still be used by the run's earlier commands.
        let (on_own_stream, on_capture_stream) =
            (first.issue_on(scheduler, stream.raw()), first.issue_on(scheduler, self.stream.raw()));
        let prepared = for_each_command(
            commands,
            |index| segment.entries()[index].key,
            |index, held| {
                match held.work.replay() {
                    Replay::Kernel(launch)
                        if matches!(launch.config().origin, KernelOrigin::Generated(Some(_))) =>
                    {
                        captured.memory = stream.kernel_memory(on_own_stream, launch.config())?;
                        captured.first_reporting.get_or_insert(index);
                    }
                    Replay::Call(call) => {
                        scratch[index] =
                            call.prepare(on_capture_stream, &mut self.stream.states)?;
                        captured.states.extend(self.stream.states.pin_most_recent());
                        if scratch[index] > MAX_CAPTURED_SCRATCH {
                            let reason = format!(
                                "it needs over {} MiB of scratch",
                                MAX_CAPTURED_SCRATCH >> 20
                            );
                            return Err(Error::unsupported("capturing this call", reason));
                        }
                    }
                    _ => {}
                }
                Ok(())
            },
        );
        // A state's `init` may have enqueued work on the capture stream, which must finish first.
        prepared.and(on_capture_stream.synchronize().map_err(CaptureFailure::from))?;

        if let Some(most) = scratch.iter().copied().max().filter(|&most| most > 0) {
            // In the native scope an allocation does not wait for the commands of dropped buffers.
            // They could be commands of this very run, and the wait would never end.
            Scope::Native.run(|| self.grow_scratch(device, most))?;
            captured.scratch.clone_from(&self.scratch);
        }
        Ok(scratch)
    }

    fn grow_scratch(&mut self, device: &Device, bytes: usize) -> Result<()> {
        if self.scratch.as_ref().is_none_or(|own| own.block.size() < bytes) {
            let block =
                device.acquire(MemoryKind::Device, bytes.next_power_of_two(), Reuse::Finished)?;
            let pool = device.pool(MemoryKind::Device).clone();
            self.scratch = Some(Arc::new(SharedScratch { block: ManuallyDrop::new(block), pool }));
        }
        Ok(())
    }

    fn record(
        &mut self,
        graphs: &dyn Graphs,
        scheduler: &Scheduler,
        (index, commands): (usize, &[HeldCommand]),
        scratch_bytes: usize,
        captured: &mut Captured,
    ) -> Result<()> {
        let held = &commands[index];
        let issue = held.issue_on(scheduler, self.stream.raw());
        // SAFETY: this thread is capturing the stream.
        let last_node = || unsafe { graphs.last_node(issue.stream) };
        match held.work.replay() {
            Replay::Never => Err(Error::panicked("a batch gathered what cannot be replayed")),
            Replay::Nothing => Ok(()),
            Replay::Kernel(launch) => {
                let (number, may_trigger_next) = (
                    command_number(captured.first_reporting, index, held),
                    may_trigger_next(&commands[index..]),
                );
                issue.launch(launch, captured.memory, LaunchFlags { number, may_trigger_next })?;
                let unknown =
                    || Error::unsupported("patching a kernel", "the driver names no node for it");
                let (node, mut params) = (last_node()?.ok_or_else(unknown)?, ArgBits::default());
                describe_patchable(launch, &mut params);
                captured.kernels.push(KernelNode { index, node, may_trigger_next, params });
                Ok(())
            }
            Replay::Call(call) => {
                let scratch = captured.scratch.as_ref().filter(|_| scratch_bytes > 0);
                let scratch = scratch.map_or(crate::scheduler::Scratch::NONE, |scratch| {
                    std::ptr::slice_from_raw_parts_mut(scratch.block.ptr(), scratch_bytes)
                });
                call.record(
                    IssueContext { captured_modules: Some(&captured.modules), ..issue },
                    &mut self.stream.states,
                    scratch,
                )?;
                captured.identities.push((index, call.identity()));
                captured.native_commands += u64::from(call.is_native_command());
                last_node().map(drop)
            }
        }
    }
}

/// Whether the first of `commands` may let the next kernel start early. The first two commands that
/// have any work must both be generated kernels, and neither may be a cooperative launch.
fn may_trigger_next(commands: &[HeldCommand]) -> bool {
    let work = commands
        .iter()
        .map(|held| held.work.replay())
        .filter(|work| !matches!(work, Replay::Nothing));
    let is_plain = |work: &Replay<'_>| matches!(work, Replay::Kernel(launch) if matches!(launch.config(), LaunchDesc { origin: KernelOrigin::Generated(_), resident: false, .. }));
    work.take(2).filter(is_plain).count() == 2
}

/// Runs `step`, which may call an operator's code, for each command, and stops at the first
/// failure. `digest` gives what to blame for a failure of the command at an index.
fn for_each_command(
    commands: &[HeldCommand],
    digest: impl Fn(usize) -> u64,
    mut step: impl FnMut(usize, &HeldCommand) -> Result<()>,
) -> Result<(), CaptureFailure> {
    commands.iter().enumerate().try_for_each(|(index, held)| {
        let failure = |error: Error| CaptureFailure {
            scope: FailureScope::Command(digest(index)),
            error: error.in_command(&held.label),
        };
        Scope::Native.run(|| step(index, held)).map_err(failure)
    })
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
                let workspaces = stream.states.take_workspaces();
                drop(stream);
                workspaces.into_iter().for_each(|block| pool.release(block));
            });
        }
    }
}
