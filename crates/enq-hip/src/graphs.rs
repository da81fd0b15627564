//! The HIP runtime's functions for graphs.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use enq_backend::{LaunchDims, RawFunction, RawNode, RawStream};
use enq_gpu::{GraphApi, Status, tail_nodes};

use crate::api::{call, get};
use crate::context::Context;
use crate::sys;

thread_local! {
    /// Whether this thread is capturing. It then enqueues on no other stream.
    pub(crate) static CAPTURING: Cell<bool> = const { Cell::new(false) };
}

// SAFETY: each method is the HIP function that `GraphApi` describes.
unsafe impl GraphApi for Context {
    fn has_graphs(&self) -> bool {
        true
    }

    /// Each patch allocates room for the kernel's arguments, which is freed only with the graph.
    fn most_patches(&self) -> u64 {
        1 << 16
    }

    /// ROCm runs a graph on four streams. Some of its executors drop the dependences of a node's fifth and
    /// later successors.
    fn most_branches(&self) -> u8 {
        4
    }

    fn has_dependent_launch(&self) -> bool {
        false
    }

    /// The compiler adds 256 bytes of hidden parameters to the 4 KiB that every ROCm takes.
    fn most_parameter_bytes(&self) -> usize {
        4096 - 256
    }

    /// ROCm leaves the stream marked as invalidated, and refuses to capture it or wait for it.
    fn survives_failed_capture(&self) -> bool {
        false
    }

    /// The mode is thread-local. In relaxed mode, rocBLAS could free the workspace of earlier
    /// graphs to make a larger one.
    unsafe fn capture_begin(&self, stream: RawStream) -> Status {
        let mode = sys::hipStreamCaptureModeThreadLocal;
        // SAFETY: the caller's promise.
        unsafe { call!(self.hip, hipStreamBeginCapture(stream.0, mode)) }
            .map(|()| CAPTURING.set(true))
    }

    unsafe fn capture_tail(&self, stream: RawStream) -> Status<Vec<RawNode>> {
        let (mut status, mut nodes, mut count) = (0, null(), 0);
        // SAFETY: the caller's promise, and the pointers are to locals. The nodes stay until the
        // next call on the stream.
        unsafe {
            call!(
                self.hip,
                hipStreamGetCaptureInfo_v2(
                    stream.0,
                    &raw mut status,
                    null_mut(),
                    null_mut(),
                    &raw mut nodes,
                    &raw mut count
                )
            )?;
            tail_nodes(
                "hipStreamGetCaptureInfo_v2",
                status == sys::hipStreamCaptureStatusActive,
                nodes,
                count,
            )
        }
    }

    unsafe fn capture_set_tail(&self, stream: RawStream, nodes: &[RawNode]) -> Status {
        let mut nodes: Vec<_> = nodes.iter().map(|node| node.0).collect();
        let (count, flags) = (nodes.len(), sys::hipStreamSetCaptureDependencies);
        let first = if count == 0 { null_mut() } else { nodes.as_mut_ptr() };
        // SAFETY: the caller's promise, and the runtime copies the list.
        unsafe {
            call!(self.hip, hipStreamUpdateCaptureDependencies(stream.0, first, count, flags))
        }
    }

    unsafe fn capture_end(&self, stream: RawStream) -> Status<*mut c_void> {
        CAPTURING.set(false);
        let mut source = null_mut();
        // SAFETY: the caller's promise, and the pointer is to a local.
        unsafe { call!(self.hip, hipStreamEndCapture(stream.0, &raw mut source)) }.map(|()| source)
    }

    unsafe fn graph_instantiate(&self, source: *mut c_void) -> Status<*mut c_void> {
        // SAFETY: the caller's promise.
        unsafe { get!(self.hip, hipGraphInstantiateWithFlags(null_mut(), source, 0)) }
    }

    /// The runtime accepts a module's function here, although the header speaks of a host function.
    unsafe fn graph_set_kernel(
        &self,
        executable: *mut c_void,
        node: RawNode,
        function: RawFunction,
        dims: &LaunchDims,
        params: &[*const c_void],
    ) -> Status {
        let kernel = sys::hipKernelNodeParams {
            blockDim: dims.group_size,
            extra: null_mut(),
            func: function.0,
            gridDim: dims.groups,
            kernelParams: params.as_ptr().cast_mut().cast(),
            sharedMemBytes: dims.local_bytes,
        };
        // SAFETY: the caller's promise; the runtime only reads the parameters.
        unsafe {
            call!(self.hip, hipGraphExecKernelNodeSetParams(executable, node.0, &raw const kernel))
        }
    }

    unsafe fn graph_launch(&self, executable: *mut c_void, stream: RawStream) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(self.hip, hipGraphLaunch(executable, stream.0)) }
    }

    unsafe fn executable_destroy(&self, executable: *mut c_void) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(self.hip, hipGraphExecDestroy(executable)) }
    }

    unsafe fn source_destroy(&self, source: *mut c_void) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(self.hip, hipGraphDestroy(source)) }
    }
}
