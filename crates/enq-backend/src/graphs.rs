//! Capturing a stream's work, and launching it again as one.

use std::ffi::c_void;

use crate::{LaunchDims, RawFunction, RawGraph, RawNode, RawStream, Result};

/// The graphs of a [`Backend`](crate::Backend). Every handle below belongs to that backend's device.
///
/// # Safety
/// Safe programs rely on these promises:
/// - Captured work does not run until its graph is launched, and then runs as it would have on a
///   stream: in order, except where [`Graphs::follow`] has given it other predecessors.
/// - A launch of a graph starts after the stream's earlier work, and the stream's later work starts
///   after all of its nodes.
/// - A method that fails has launched nothing.
/// - During a capture, other threads can make any call that neither uses the captured stream nor
///   waits for the whole device.
pub unsafe trait Graphs {
    /// How often a graph may be patched before it is captured again. A driver that leaks memory
    /// with each patch needs a limit.
    fn most_patches(&self) -> u64 {
        u64::MAX
    }

    /// How many branches of a graph may run side by side. With 1, [`Graphs::follow`] is never called.
    fn most_branches(&self) -> u8 {
        1
    }

    /// Whether an [early](crate::LaunchMode::early) launch may really start before the kernel ahead has ended.
    fn has_dependent_launch(&self) -> bool {
        false
    }

    /// The most bytes that the parameters of a kernel in a graph may have in all.
    fn most_parameter_bytes(&self) -> usize {
        4096
    }

    /// Whether a stream can still be used after [`Graphs::end_capture`] has failed on it. Otherwise
    /// it can only be destroyed.
    fn survives_failed_capture(&self) -> bool {
        true
    }

    /// Starts a capture: from now on, work that is enqueued on `stream` is recorded and not run.
    ///
    /// # Safety
    /// - Only this thread uses `stream` until it has called [`Graphs::end_capture`], and it neither
    ///   waits for the stream nor records a marker on it.
    unsafe fn begin_capture(&self, stream: RawStream) -> Result<()>;

    /// The nodes that the next work would follow. After a kernel's launch, that is its node alone.
    /// Fails if the capture has gone wrong.
    ///
    /// # Safety
    /// - This thread is capturing `stream`.
    unsafe fn last_nodes(&self, stream: RawStream) -> Result<Vec<RawNode>>;

    /// Makes the next work that is recorded follow `nodes`, and not the [last](Graphs::last_nodes)
    /// ones. That is how a capture forks and joins. With no nodes, the work starts with the graph.
    /// Branches need not be joined before the capture ends.
    ///
    /// # Safety
    /// - This thread is capturing `stream`, and `nodes` are distinct nodes of that capture.
    /// - Nodes that do not follow each other, directly or not, can run at the same time.
    /// - A launch that follows several nodes is not [early](crate::LaunchMode::early).
    unsafe fn follow(&self, stream: RawStream, nodes: &[RawNode]) -> Result<()>;

    /// Makes a graph of what was recorded. The capture ends even if that fails.
    ///
    /// # Safety
    /// - This thread is capturing `stream`.
    unsafe fn end_capture(&self, stream: RawStream) -> Result<RawGraph>;

    /// Gives a kernel another grid and other parameters, in the launches of `graph` from now on.
    ///
    /// # Safety
    /// - The device is current on this thread.
    /// - `node` is a launch of `function` in `graph`, which no other thread is using.
    /// - The rest is as for [`Backend::launch`](crate::Backend::launch), in the node's own mode.
    unsafe fn patch(
        &self,
        graph: RawGraph,
        node: RawNode,
        function: RawFunction,
        dims: &LaunchDims,
        params: &[*const c_void],
    ) -> Result<()>;

    /// Enqueues the work of `graph`.
    ///
    /// # Safety
    /// - No other thread is using `graph`.
    /// - The safety conditions of each call that it recorded hold for `stream`.
    unsafe fn launch_graph(&self, stream: RawStream, graph: RawGraph) -> Result<()>;

    /// Destroys a graph.
    ///
    /// # Safety
    /// - Its launches have finished, and it is not used again.
    unsafe fn destroy_graph(&self, graph: RawGraph);
}
