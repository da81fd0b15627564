//! [`Graphs`], over any vendor's [`GraphApi`].

use std::ffi::c_void;

use enq_backend::{Graphs, LaunchDims, RawFunction, RawGraph, RawNode, RawStream, Result};

use crate::{Api, GpuBackend, Status};

/// The part of an [`Api`] for graphs: one method for each function, called as the others are.
///
/// # Safety
/// - The methods do what CUDA's functions do, and keep the promises of [`Graphs`].
#[expect(clippy::missing_safety_doc, reason = "each has the contract of its namesake in `Graphs`")]
pub unsafe trait GraphApi {
    /// Whether the driver has the functions below. Otherwise none of them is called.
    fn has_graphs(&self) -> bool;
    /// See [`Graphs::most_patches`].
    fn most_patches(&self) -> u64 {
        u64::MAX
    }
    /// See [`Graphs::most_branches`].
    fn most_branches(&self) -> u8;
    /// See [`Graphs::has_dependent_launch`].
    fn has_dependent_launch(&self) -> bool;
    /// See [`Graphs::most_parameter_bytes`].
    fn most_parameter_bytes(&self) -> usize;
    /// See [`Graphs::survives_failed_capture`].
    fn survives_failed_capture(&self) -> bool;
    /// Begins a capture, in a mode that restricts no other thread.
    unsafe fn capture_begin(&self, stream: RawStream) -> Status;
    /// What the next captured node would depend on. Fails with
    /// [`Failure::CAPTURE_INVALIDATED`](crate::Failure::CAPTURE_INVALIDATED) unless the capture is active.
    unsafe fn capture_tail(&self, stream: RawStream) -> Status<Vec<RawNode>>;
    /// Replaces what the next captured node will depend on.
    unsafe fn capture_set_tail(&self, stream: RawStream, nodes: &[RawNode]) -> Status;
    /// Ends a capture, and returns the [source](RawGraph::source) of a graph.
    unsafe fn capture_end(&self, stream: RawStream) -> Status<*mut c_void>;
    /// Instantiates a source graph, and returns the [executable](RawGraph::executable).
    unsafe fn graph_instantiate(&self, source: *mut c_void) -> Status<*mut c_void>;
    /// Sets the parameters of an executable's kernel node.
    unsafe fn graph_set_kernel(
        &self,
        executable: *mut c_void,
        node: RawNode,
        function: RawFunction,
        dims: &LaunchDims,
        params: &[*const c_void],
    ) -> Status;
    /// Enqueues an executable.
    unsafe fn graph_launch(&self, executable: *mut c_void, stream: RawStream) -> Status;
    /// Destroys an executable.
    unsafe fn executable_destroy(&self, executable: *mut c_void) -> Status;
    /// Destroys a source.
    unsafe fn source_destroy(&self, source: *mut c_void) -> Status;
}

// SAFETY: `GraphApi` promises the same of the driver.
unsafe impl<A: Api> Graphs for GpuBackend<A> {
    fn most_patches(&self) -> u64 {
        self.api.most_patches()
    }

    fn most_branches(&self) -> u8 {
        self.api.most_branches()
    }

    fn has_dependent_launch(&self) -> bool {
        self.api.has_dependent_launch()
    }

    fn most_parameter_bytes(&self) -> usize {
        self.api.most_parameter_bytes()
    }

    fn survives_failed_capture(&self) -> bool {
        self.api.survives_failed_capture()
    }

    unsafe fn begin_capture(&self, stream: RawStream) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(|api| unsafe { api.capture_begin(stream) })
    }

    unsafe fn last_nodes(&self, stream: RawStream) -> Result<Vec<RawNode>> {
        // SAFETY: the caller's promise.
        self.call(|api| unsafe { api.capture_tail(stream) })
    }

    unsafe fn follow(&self, stream: RawStream, nodes: &[RawNode]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(|api| unsafe { api.capture_set_tail(stream, nodes) })
    }

    unsafe fn end_capture(&self, stream: RawStream) -> Result<RawGraph> {
        // SAFETY: the caller's promise, and nothing else has the new source.
        self.call(|api| unsafe {
            let source = api.capture_end(stream)?;
            let executable =
                api.graph_instantiate(source).inspect_err(|_| _ = api.source_destroy(source))?;
            Ok(RawGraph { source, executable })
        })
    }

    unsafe fn patch(
        &self,
        graph: RawGraph,
        node: RawNode,
        function: RawFunction,
        dims: &LaunchDims,
        params: &[*const c_void],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call_bound(|api| unsafe {
            api.graph_set_kernel(graph.executable, node, function, dims, params)
        })
    }

    unsafe fn launch_graph(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(|api| unsafe { api.graph_launch(graph.executable, stream) })
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) {
        // SAFETY: the caller's promise.
        self.destroy(|api| unsafe {
            api.executable_destroy(graph.executable).and(api.source_destroy(graph.source))
        });
    }
}

/// Makes the result of [`GraphApi::capture_tail`] from the outputs of the vendor's query of a
/// capture.
///
/// # Safety
/// - If the capture is `active`, `nodes` has `count` handles.
pub unsafe fn tail_nodes(
    call: &'static str,
    active: bool,
    nodes: *const *mut c_void,
    count: usize,
) -> Status<Vec<RawNode>> {
    crate::Failure::check(call, if active { 0 } else { crate::Failure::CAPTURE_INVALIDATED })?;
    // SAFETY: the caller's promise.
    Ok((0..count).map(|index| RawNode(unsafe { nodes.add(index).read() })).collect())
}
