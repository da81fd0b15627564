//! The CUDA driver's functions for graphs.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cudarc::driver::sys;
use enq_backend::{LaunchDims, RawFunction, RawNode, RawStream};
use enq_gpu::{Failure, GraphApi, Status, Symbol, tail_nodes};

use crate::api::call;
use crate::context::Context;
use crate::libraries::DRIVER;

/// The signature of `cuStreamGetCaptureInfo_v3`. After the stream come the outputs: the status, the
/// capture's id, its graph, the nodes that the next node will depend on, their edges and their
/// count.
type CaptureInfo = unsafe extern "C" fn(
    *mut c_void,
    *mut u32,
    *mut u64,
    *mut *mut c_void,
    *mut *const *mut c_void,
    *mut *const c_void,
    *mut usize,
) -> i32;

const CAPTURE_INFO_NAME: &str = "cuStreamGetCaptureInfo_v3";
/// This function came with CUDA 12.3, as did dependent launches in graphs, so it also tells whether
/// the driver's graphs will do.
// SAFETY: it has this signature in `cuda.h`.
static CAPTURE_INFO: Symbol<CaptureInfo> = unsafe { Symbol::new(&DRIVER, &[CAPTURE_INFO_NAME]) };

/// The signature of `cuStreamUpdateCaptureDependencies_v2`: the stream, the nodes, their edges or null
/// for full dependences, their count and the flags.
type SetTail =
    unsafe extern "C" fn(*mut c_void, *mut *mut c_void, *const c_void, usize, u32) -> i32;

const SET_TAIL_NAME: &str = "cuStreamUpdateCaptureDependencies_v2";
/// This function came with CUDA 12.3 too.
// SAFETY: it has this signature in `cuda.h`.
static SET_TAIL: Symbol<SetTail> = unsafe { Symbol::new(&DRIVER, &[SET_TAIL_NAME]) };

// SAFETY: each method is the CUDA function that `GraphApi` describes.
unsafe impl GraphApi for Context {
    fn has_graphs(&self) -> bool {
        CAPTURE_INFO.get().is_ok()
    }

    /// On an H100, 200 small products gained only a fifth more from 32.
    fn most_branches(&self) -> u8 {
        if SET_TAIL.get().is_ok() { 8 } else { 1 }
    }

    fn has_dependent_launch(&self) -> bool {
        self.capability >= crate::compiler::FIRST_WITH_DEPENDENT_LAUNCH
    }

    /// The larger limit came with CUDA 12.1, for sm_70 and later. A driver with graphs has it.
    fn most_parameter_bytes(&self) -> usize {
        let is_recent = || crate::compiler::release().is_ok_and(|release| release >= (12, 1));
        if self.capability >= 70 && is_recent() { 32_764 } else { 4096 }
    }

    fn survives_failed_capture(&self) -> bool {
        true
    }

    unsafe fn capture_begin(&self, stream: RawStream) -> Status {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the caller's promise.
        unsafe { call!(cuStreamBeginCapture_v2(stream.0.cast(), mode)) }
    }

    unsafe fn capture_tail(&self, stream: RawStream) -> Status<Vec<RawNode>> {
        let info = CAPTURE_INFO
            .get()
            .map_err(|_| Failure { call: CAPTURE_INFO_NAME, code: Failure::NOT_FOUND })?;
        let (mut status, mut nodes, mut edges, mut count) = (0, null(), null(), 0);
        let active = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE as u32;
        // SAFETY: the caller's promise, and the pointers are to locals. The nodes stay until the
        // next call on the stream.
        unsafe {
            let code = info(
                stream.0,
                &raw mut status,
                null_mut(),
                null_mut(),
                &raw mut nodes,
                &raw mut edges,
                &raw mut count,
            );
            Failure::check(CAPTURE_INFO_NAME, code)?;
            tail_nodes(CAPTURE_INFO_NAME, status == active, nodes, count)
        }
    }

    unsafe fn capture_set_tail(&self, stream: RawStream, nodes: &[RawNode]) -> Status {
        let set = SET_TAIL
            .get()
            .map_err(|_| Failure { call: SET_TAIL_NAME, code: Failure::NOT_FOUND })?;
        let mut nodes: Vec<_> = nodes.iter().map(|node| node.0).collect();
        let first = if nodes.is_empty() { null_mut() } else { nodes.as_mut_ptr() };
        let flags =
            sys::CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES;
        // SAFETY: the caller's promise, and the driver copies the list.
        let code = unsafe { set(stream.0, first, null(), nodes.len(), flags as u32) };
        Failure::check(SET_TAIL_NAME, code)
    }

    unsafe fn capture_end(&self, stream: RawStream) -> Status<*mut c_void> {
        let mut source = null_mut();
        // SAFETY: the caller's promise, and the pointer is to a local.
        unsafe { call!(cuStreamEndCapture(stream.0.cast(), &raw mut source)) }
            .map(|()| source.cast())
    }

    unsafe fn graph_instantiate(&self, source: *mut c_void) -> Status<*mut c_void> {
        let mut executable = null_mut();
        // SAFETY: the caller's promise, and the pointer is to a local.
        unsafe { call!(cuGraphInstantiateWithFlags(&raw mut executable, source.cast(), 0)) }?;
        Ok(executable.cast())
    }

    #[inline]
    unsafe fn graph_set_kernel(
        &self,
        executable: *mut c_void,
        node: RawNode,
        function: RawFunction,
        dims: &LaunchDims,
        params: &[*const c_void],
    ) -> Status {
        let ([gx, gy, gz], [bx, by, bz]) = (dims.groups, dims.group_size);
        let kernel = sys::CUDA_KERNEL_NODE_PARAMS {
            func: function.0.cast(),
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: dims.local_bytes,
            kernelParams: params.as_ptr().cast_mut().cast(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        // SAFETY: the caller's promise; the driver only reads the parameters.
        unsafe {
            call!(cuGraphExecKernelNodeSetParams_v2(
                executable.cast(),
                node.0.cast(),
                &raw const kernel
            ))
        }
    }

    unsafe fn graph_launch(&self, executable: *mut c_void, stream: RawStream) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuGraphLaunch(executable.cast(), stream.0.cast())) }
    }

    unsafe fn executable_destroy(&self, executable: *mut c_void) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuGraphExecDestroy(executable.cast())) }
    }

    unsafe fn source_destroy(&self, source: *mut c_void) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuGraphDestroy(source.cast())) }
    }
}
