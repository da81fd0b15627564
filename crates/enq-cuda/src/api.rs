//! The CUDA driver's functions, under the names that `enq-gpu` knows them by.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdevice_attribute as Device, CUfunction_attribute as Function};
use enq_backend::{
    BackendId, Current, DeviceId, Guarantee, LaunchDims, LaunchMode, MemoryKind, Profiler,
    Progress, RawContext, RawFunction, RawMarker, RawModule, RawStream, Result, Transfer,
};
use enq_gpu::{Api, Attribute, Driver, Failure, FunctionAttribute, Image, Status, Word};

use crate::compiler;
use crate::context::Context;
use crate::nvtx::Nvtx;

/// Every function that is called through [`call!`]. All are in CUDA 12.0.
pub(crate) const SYMBOLS: &[&str] = &[
    "cuCtxGetStreamPriorityRange",
    "cuCtxGetCurrent",
    "cuCtxSetCurrent",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDeviceGetName",
    "cuDevicePrimaryCtxRelease_v2",
    "cuDevicePrimaryCtxRetain",
    "cuDeviceTotalMem_v2",
    "cuDriverGetVersion",
    "cuEventCreate",
    "cuEventDestroy_v2",
    "cuEventQuery",
    "cuEventRecord",
    "cuEventSynchronize",
    "cuFuncGetAttribute",
    "cuFuncSetAttribute",
    "cuGraphDestroy",
    "cuGraphExecDestroy",
    "cuGraphExecKernelNodeSetParams_v2",
    "cuGraphInstantiateWithFlags",
    "cuGraphLaunch",
    "cuInit",
    "cuLaunchKernel",
    "cuLaunchKernelEx",
    "cuOccupancyMaxActiveBlocksPerMultiprocessor",
    "cuMemAlloc_v2",
    "cuMemFreeHost",
    "cuMemFree_v2",
    "cuMemHostAlloc",
    "cuMemcpy2DAsync_v2",
    "cuMemcpyAsync",
    "cuMemsetD16Async",
    "cuMemsetD32Async",
    "cuMemsetD8Async",
    "cuModuleGetFunction",
    "cuModuleLoadDataEx",
    "cuModuleUnload",
    "cuStreamBeginCapture_v2",
    "cuStreamCreateWithPriority",
    "cuStreamDestroy_v2",
    "cuStreamEndCapture",
    "cuStreamSynchronize",
    "cuStreamWaitEvent",
];

/// Calls a function of the driver, with the signature that cudarc declares for it. cudarc's own
/// function is not called: it would open a library from its own list of names, which starts with
/// the toolkit's stub. A function that is not in [`SYMBOLS`] does not compile.
macro_rules! call {
    ($function:ident $arguments:tt) => {{
        const { assert!(enq_gpu::is_listed(stringify!($function), $crate::api::SYMBOLS)) };
        let status = enq_gpu::call_in!($crate::libraries::DRIVER, [cudarc::driver::sys]::$function $arguments);
        enq_gpu::Failure::check(stringify!($function), status.unwrap_or(enq_gpu::Failure::NOT_FOUND))
    }};
}
pub(crate) use call;

pub(crate) fn attribute_of(device: sys::CUdevice, attribute: Device) -> Status<i32> {
    let mut value = 0;
    // SAFETY: the pointer is to a local.
    unsafe { call!(cuDeviceGetAttribute(&raw mut value, attribute, device)) }.map(|()| value)
}

impl Context {
    fn number(&self, attribute: Device) -> Status<i32> {
        attribute_of(self.device, attribute)
    }
}

fn address(ptr: *const u8) -> sys::CUdeviceptr {
    ptr.expose_provenance() as sys::CUdeviceptr
}

// SAFETY: each method is the CUDA function that `Api` describes. Streams are non-blocking, and
// with unified addressing, which every supported system has, pinned memory has one address.
unsafe impl Api for Context {
    fn id(&self) -> DeviceId {
        DeviceId::numbered(BackendId::CUDA, self.ordinal)
    }

    fn profiler(&self) -> Option<&dyn Profiler> {
        Nvtx::get().map(|nvtx| nvtx as _)
    }

    fn name(&self) -> Status<String> {
        let mut name = [0_u8; 256];
        // SAFETY: the array is longer than the length given.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device)) }?;
        Ok(enq_gpu::text_of(&name))
    }

    fn architecture(&self) -> Status<String> {
        Ok(format!("sm_{}", self.capability))
    }

    fn has_tensor_cores(&self) -> bool {
        self.capability >= crate::compiler::FIRST_WITH_TENSOR_CORES
    }

    fn total_memory(&self) -> Status<usize> {
        let mut bytes = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDeviceTotalMem_v2(&raw mut bytes, self.device)) }.map(|()| bytes)
    }

    fn attribute(&self, attribute: Attribute) -> Status<i32> {
        self.number(match attribute {
            Attribute::MaxGrid(0) => Device::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            Attribute::MaxGrid(1) => Device::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            Attribute::MaxGrid(_) => Device::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
            Attribute::MaxBlock(0) => Device::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            Attribute::MaxBlock(1) => Device::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            Attribute::MaxBlock(_) => Device::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            Attribute::MaxSharedBytes => {
                Device::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
            }
            Attribute::MaxPitch => Device::CU_DEVICE_ATTRIBUTE_MAX_PITCH,
            Attribute::Multiprocessors => Device::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        })
    }

    /// This follows libcu++'s execution model. A thread that has started keeps its whole block
    /// running, and in a cooperative launch its whole grid. From sm_70 on, the threads of a warp
    /// are scheduled independently.
    fn progress(&self) -> Status<Progress> {
        let mut progress = Progress::default();
        (progress.sub_groups, progress.work_groups) = (Guarantee::Concurrent, Guarantee::Parallel);
        if self.capability >= 70 {
            progress.work_items = Guarantee::Concurrent;
        }
        progress.root_barrier = self.number(Device::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0;
        if progress.root_barrier {
            progress.resident_work_groups = Guarantee::Concurrent;
        }
        Ok(progress)
    }

    fn has_watchdog(&self) -> Status<bool> {
        Ok(self.number(Device::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0)
    }

    fn priority_range(&self) -> Status<(i32, i32)> {
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(cuCtxGetStreamPriorityRange(&raw mut least, &raw mut greatest)) }?;
        Ok((least, greatest))
    }

    fn describe(&self, code: i32) -> String {
        Self::explain(code)
    }

    /// The fatal statuses are those for a driver that is shutting down and for a destroyed context,
    /// and the faults that `cuda.h` calls sticky.
    fn is_fatal(&self, code: i32) -> bool {
        matches!(code, 4 | 214 | 220 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721 | 810 | 911)
    }

    fn bind(&self) -> Status {
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxSetCurrent(self.handle)) }
    }

    #[inline]
    fn current(&self) -> Status<Current> {
        let mut current = null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuCtxGetCurrent(&raw mut current)) }?;
        Ok(match current {
            own if own == self.handle => Current::Own,
            none if none.is_null() => Current::Nothing,
            other => Current::Other(RawContext(other.cast())),
        })
    }

    /// Like `bind`, it replaces only the top of the thread's stack of contexts.
    unsafe fn restore(&self, context: RawContext) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuCtxSetCurrent(context.0.cast())) }
    }

    /// A stream and a function each belong to a context, so a launch cannot run in the wrong one.
    fn launches_unbound(&self) -> bool {
        true
    }

    fn stream_create(&self, priority: i32) -> Status<RawStream> {
        let (mut stream, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuStreamCreateWithPriority(&raw mut stream, flags, priority)) }?;
        Ok(RawStream(stream.cast()))
    }

    unsafe fn stream_destroy(&self, stream: RawStream) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuStreamDestroy_v2(stream.0.cast())) }
    }

    unsafe fn stream_synchronize(&self, stream: RawStream) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuStreamSynchronize(stream.0.cast())) }
    }

    unsafe fn stream_wait_event(&self, stream: RawStream, event: RawMarker) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuStreamWaitEvent(stream.0.cast(), event.0.cast(), 0)) }
    }

    fn event_create(&self, timed: bool) -> Status<RawMarker> {
        let flags = if timed { 0 } else { sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        let mut event = null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuEventCreate(&raw mut event, flags)) }.map(|()| RawMarker(event.cast()))
    }

    unsafe fn event_destroy(&self, event: RawMarker) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuEventDestroy_v2(event.0.cast())) }
    }

    unsafe fn event_record(&self, event: RawMarker, stream: RawStream) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuEventRecord(event.0.cast(), stream.0.cast())) }
    }

    unsafe fn event_query(&self, event: RawMarker) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuEventQuery(event.0.cast())) }
    }

    unsafe fn event_synchronize(&self, event: RawMarker) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuEventSynchronize(event.0.cast())) }
    }

    unsafe fn event_elapsed(&self, start: RawMarker, end: RawMarker) -> Status<f32> {
        let mut millis = 0.0;
        // SAFETY: the caller's promise, and the pointer is to a local.
        let code = unsafe { (self.elapsed_time)(&raw mut millis, start.0.cast(), end.0.cast()) };
        Failure::check("cuEventElapsedTime", code).map(|()| millis)
    }

    fn alloc(&self, kind: MemoryKind, bytes: usize) -> Status<*mut u8> {
        let (mut device, mut host) = (0, null_mut());
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the pointers are to locals.
        unsafe {
            match kind {
                MemoryKind::Device => call!(cuMemAlloc_v2(&raw mut device, bytes))
                    .map(|()| std::ptr::with_exposed_provenance_mut(device as usize)),
                MemoryKind::Pinned => {
                    call!(cuMemHostAlloc(&raw mut host, bytes, flags)).map(|()| host.cast())
                }
                _ => Err(Failure::UNKNOWN_MEMORY),
            }
        }
    }

    unsafe fn free(&self, kind: MemoryKind, ptr: *mut u8) -> Status {
        // SAFETY: the caller's promise.
        unsafe {
            match kind {
                MemoryKind::Device => call!(cuMemFree_v2(address(ptr))),
                MemoryKind::Pinned => call!(cuMemFreeHost(ptr.cast())),
                _ => Err(Failure::UNKNOWN_MEMORY),
            }
        }
    }

    unsafe fn memcpy(
        &self,
        stream: RawStream,
        src: *const u8,
        dst: *mut u8,
        bytes: usize,
    ) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemcpyAsync(address(dst), address(src), bytes, stream.0.cast())) }
    }

    unsafe fn memcpy_2d(&self, stream: RawStream, transfer: &Transfer) -> Status {
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcHost: std::ptr::null(),
            srcDevice: address(transfer.src),
            srcArray: null_mut(),
            srcPitch: transfer.src_pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstHost: null_mut(),
            dstDevice: address(transfer.dst),
            dstArray: null_mut(),
            dstPitch: transfer.dst_pitch,
            WidthInBytes: transfer.width,
            Height: transfer.rows,
        };
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemcpy2DAsync_v2(&raw const copy, stream.0.cast())) }
    }

    unsafe fn memset(&self, stream: RawStream, dst: *mut u8, word: Word, count: usize) -> Status {
        let (dst, stream) = (address(dst), stream.0.cast());
        // SAFETY: the caller's promise.
        unsafe {
            match word {
                Word::U8(value) => call!(cuMemsetD8Async(dst, value, count, stream)),
                Word::U16(value) => call!(cuMemsetD16Async(dst, value, count, stream)),
                Word::U32(value) => call!(cuMemsetD32Async(dst, value, count, stream)),
            }
        }
    }

    fn compile(&self, source: &CStr, options: &[&CStr]) -> Result<Vec<u8>> {
        compiler::compile(source, options, self.capability)
    }

    fn compiler_version(&self) -> Result<Option<String>> {
        compiler::version().map(Some)
    }

    fn loads_ptx(&self) -> bool {
        true
    }

    unsafe fn module_load(&self, image: &Image, log: &mut String) -> Status<RawModule> {
        use sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        let (mut module, mut text) = (null_mut(), vec![0_u8; 16 << 10]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values =
            [text.as_mut_ptr().cast(), std::ptr::without_provenance_mut::<c_void>(text.len() - 1)];
        // SAFETY: the caller's promise, and the log's buffer is longer than the size given.
        let loaded = unsafe {
            call!(cuModuleLoadDataEx(
                &raw mut module,
                image.as_ptr(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        *log = enq_gpu::text_of(&text);
        loaded.map(|()| RawModule(module.cast()))
    }

    unsafe fn module_unload(&self, module: RawModule) -> Status {
        // SAFETY: the caller's promise.
        unsafe { call!(cuModuleUnload(module.0.cast())) }
    }

    unsafe fn module_function(&self, module: RawModule, name: &CStr) -> Status<RawFunction> {
        let mut function = null_mut();
        // SAFETY: the caller's promise, and the pointer is to a local.
        unsafe { call!(cuModuleGetFunction(&raw mut function, module.0.cast(), name.as_ptr())) }?;
        Ok(RawFunction(function.cast()))
    }

    unsafe fn function_attribute(
        &self,
        function: RawFunction,
        attribute: FunctionAttribute,
    ) -> Status<i32> {
        let attribute = match attribute {
            FunctionAttribute::MaxThreads => Function::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
            FunctionAttribute::SharedBytes => Function::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
            FunctionAttribute::Registers => Function::CU_FUNC_ATTRIBUTE_NUM_REGS,
        };
        let mut value = 0;
        // SAFETY: the caller's promise, and the pointer is to a local.
        unsafe { call!(cuFuncGetAttribute(&raw mut value, attribute, function.0.cast())) }
            .map(|()| value)
    }

    unsafe fn allow_shared_bytes(&self, function: RawFunction, bytes: i32) -> Status {
        let attribute = Function::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the caller's promise.
        unsafe { call!(cuFuncSetAttribute(function.0.cast(), attribute, bytes)) }
    }

    unsafe fn occupancy(
        &self,
        function: RawFunction,
        threads: i32,
        shared_bytes: usize,
    ) -> Status<i32> {
        let mut blocks = 0;
        // SAFETY: the caller's promise, and the pointer is to a local.
        unsafe {
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &raw mut blocks,
                function.0.cast(),
                threads,
                shared_bytes
            ))
        }?;
        Ok(blocks)
    }

    #[inline]
    unsafe fn launch(
        &self,
        stream: RawStream,
        function: RawFunction,
        dims: &LaunchDims,
        mode: LaunchMode,
        params: &[*const c_void],
    ) -> Status {
        use sys::CUlaunchAttributeID as Id;
        let ([gx, gy, gz], [bx, by, bz], shared) = (dims.groups, dims.group_size, dims.local_bytes);
        let (function, stream, params) =
            (function.0.cast(), stream.0.cast(), params.as_ptr().cast_mut().cast());
        let early = mode.early && self.capability >= compiler::FIRST_WITH_DEPENDENT_LAUNCH;
        if !early && !mode.resident {
            // SAFETY: the caller's promise; the driver only reads the parameters.
            return unsafe {
                call!(cuLaunchKernel(
                    function,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared,
                    stream,
                    params,
                    null_mut()
                ))
            };
        }
        let ids = [
            Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
        ];
        // The value of each attribute is an `int` that is 1, so one member of the union serves
        // both.
        let mut attributes = ids.map(|id| sys::CUlaunchAttribute {
            id,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { cooperative: 1 },
        });
        let wanted = &mut attributes[usize::from(!early)..=usize::from(mode.resident)];
        let config = sys::CUlaunchConfig {
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: shared,
            hStream: stream,
            attrs: wanted.as_mut_ptr(),
            numAttrs: wanted.len() as u32,
        };
        // SAFETY: as above.
        unsafe { call!(cuLaunchKernelEx(&raw const config, function, params, null_mut())) }
    }
}
