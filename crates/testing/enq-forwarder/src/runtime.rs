//! `hip_runtime_api.h`. Where both have a status, HIP and CUDA give it one number.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};

use enq_backend::{
    LaunchDims, LaunchMode, MemoryKind, RawFunction, RawMarker, RawModule, RawNode, RawStream,
    Transfer,
};
use enq_conformance::TWINS;
use enq_gpu::{Api, Attribute, Failure, FunctionAttribute, Status, Word};

use crate::{ARCHITECTURE, TARGET, compiler};

type Ptr = *mut c_void;

const INVALID_VALUE: c_int = 1;
const INVALID_CONFIGURATION: c_int = 9;
const NO_DEVICE: c_int = 100;
const INVALID_DEVICE: c_int = 101;
const INVALID_IMAGE: c_int = 200;
const MEMCPY_DEFAULT: c_uint = 4;
/// The local data share of AMD's GPUs.
const SHARED_BYTES: c_int = 64 << 10;

/// Exports functions whose bodies are given the target's driver, and return a [`Status`].
macro_rules! export {
    ($api:ident; $($name:ident($($parameter:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, unused_variables)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> c_int {
            let Some(target) = &*TARGET else { return NO_DEVICE };
            // SAFETY: the contract of HIP's function covers the driver's, and the results' addresses.
            let body = |$api: &dyn Api| -> Status { unsafe { $body } };
            body(&*target.api).map_or_else(|failure| failure.code, |()| 0)
        }
    )*};
}

export! { api;
    hipInit(flags: c_uint) { require(flags == 0, INVALID_VALUE) }
    hipRuntimeGetVersion(version: *mut c_int) { put(version, 60_300_000) }
    hipGetDeviceCount(count: *mut c_int) { put(count, 1) }
    hipDeviceGet(device: *mut c_int, ordinal: c_int) { put(device, only(ordinal)?) }
    // A thread of HIP starts with the first device, and one of the target's driver with none.
    hipGetDevice(ordinal: *mut c_int) { api.bind().and(put(ordinal, 0)) }
    hipSetDevice(ordinal: c_int) { only(ordinal).and_then(|_| api.bind()) }
    hipDeviceTotalMem(bytes: *mut usize, device: c_int) { only(device).and(put(bytes, api.total_memory()?)) }
    hipDeviceGetName(name: *mut c_char, len: c_int, device: c_int) {
        only(device)?;
        put_text(name, len as usize, &format!("{}, through a stand-in for HIP", api.name()?))
    }
    hipGetDevicePropertiesR0600(properties: *mut c_char, ordinal: c_int) {
        only(ordinal)?;
        // The size of the struct, and the offset of `gcnArchName`.
        properties.write_bytes(0, 1472);
        put_text(properties.add(1160), 256, &format!("{ARCHITECTURE}:sramecc+:xnack-"))
    }
    hipDeviceGetAttribute(value: *mut c_int, attribute: c_uint, ordinal: c_int) {
        only(ordinal)?;
        put(value, match attribute {
            10 => api.progress()?.root_barrier.into(),
            26..=28 => api.attribute(Attribute::MaxBlock(attribute as usize - 26))?,
            29..=31 => api.attribute(Attribute::MaxGrid(attribute as usize - 29))?,
            58 => api.attribute(Attribute::MaxPitch)?,
            63 => api.attribute(Attribute::Multiprocessors)?,
            74 => shared_bytes(api)?,
            87 if is_fake() => 64,
            87 => 32,
            _ => refuse(INVALID_VALUE)?,
        })
    }
    hipDeviceGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int) { put(least, 1).and(put(greatest, -1)) }

    hipStreamCreateWithPriority(stream: *mut Ptr, flags: c_uint, priority: c_int) {
        // Only a non-blocking stream can be made.
        require(flags == 1, INVALID_VALUE)?;
        let (least, greatest) = api.priority_range()?;
        let priority = match priority {
            1.. => least,
            0 => greatest.max(least - 1),
            ..0 => greatest,
        };
        put(stream, api.stream_create(priority)?.0)
    }
    hipStreamDestroy(stream: Ptr) { api.stream_destroy(RawStream(stream)) }
    hipStreamSynchronize(stream: Ptr) { api.stream_synchronize(RawStream(stream)) }
    hipStreamWaitEvent(stream: Ptr, event: Ptr, flags: c_uint) {
        require(flags == 0, INVALID_VALUE)?;
        api.stream_wait_event(RawStream(stream), RawMarker(event))
    }

    hipEventCreateWithFlags(event: *mut Ptr, flags: c_uint) {
        require(flags == 0 || flags == 2, INVALID_VALUE)?;
        put(event, api.event_create(flags == 0)?.0)
    }
    hipEventDestroy(event: Ptr) { api.event_destroy(RawMarker(event)) }
    hipEventRecord(event: Ptr, stream: Ptr) { api.event_record(RawMarker(event), RawStream(stream)) }
    hipEventQuery(event: Ptr) { api.event_query(RawMarker(event)) }
    hipEventSynchronize(event: Ptr) { api.event_synchronize(RawMarker(event)) }
    hipEventElapsedTime(millis: *mut f32, start: Ptr, stop: Ptr) {
        put(millis, api.event_elapsed(RawMarker(start), RawMarker(stop))?)
    }

    hipMalloc(ptr: *mut *mut u8, bytes: usize) { put(ptr, api.alloc(MemoryKind::Device, bytes)?) }
    hipFree(ptr: *mut u8) { api.free(MemoryKind::Device, ptr) }
    hipHostMalloc(ptr: *mut *mut u8, bytes: usize, flags: c_uint) {
        // Only portable, mapped and coherent memory can be made.
        require(flags == 0x4000_0003, INVALID_VALUE)?;
        put(ptr, api.alloc(MemoryKind::Pinned, bytes)?)
    }
    hipHostFree(ptr: *mut u8) { api.free(MemoryKind::Pinned, ptr) }
    hipMemcpyAsync(dst: *mut u8, src: *const u8, bytes: usize, kind: c_uint, stream: Ptr) {
        require(kind == MEMCPY_DEFAULT, INVALID_VALUE)?;
        api.memcpy(RawStream(stream), src, dst, bytes)
    }
    hipMemcpy2DAsync(dst: *mut u8, dst_pitch: usize, src: *const u8, src_pitch: usize, width: usize, rows: usize, kind: c_uint, stream: Ptr) {
        require(kind == MEMCPY_DEFAULT, INVALID_VALUE)?;
        api.memcpy_2d(RawStream(stream), &Transfer::pitched((src, src_pitch), (dst, dst_pitch), width, rows))
    }
    hipMemsetD8Async(dst: *mut u8, value: u8, count: usize, stream: Ptr) {
        api.memset(RawStream(stream), dst, Word::U8(value), count)
    }
    hipMemsetD16Async(dst: *mut u8, value: u16, count: usize, stream: Ptr) {
        api.memset(RawStream(stream), dst, Word::U16(value), count)
    }
    hipMemsetD32Async(dst: *mut u8, value: c_int, count: usize, stream: Ptr) {
        api.memset(RawStream(stream), dst, Word::U32(value.cast_unsigned()), count)
    }

    hipModuleLoadData(module: *mut Ptr, image: *const c_void) {
        let Some(image) = compiler::unwrap(image) else { return refuse(INVALID_IMAGE) };
        put(module, api.module_load(&image, &mut String::new())?.0)
    }
    hipModuleUnload(module: Ptr) { api.module_unload(RawModule(module)) }
    hipModuleGetFunction(function: *mut *const Function, module: Ptr, name: *const c_char) {
        let name = CStr::from_ptr(name);
        let raw = api.module_function(RawModule(module), name)?;
        // HIP's kernels need not ask.
        let declared = api.function_attribute(raw, FunctionAttribute::SharedBytes)?;
        api.allow_shared_bytes(raw, shared_bytes(api)? - declared)?;
        let twin = TWINS.iter().find(|twin| is_fake() && twin.name.as_bytes() == name.to_bytes());
        let parameters = twin.map_or(0, |twin| twin.params.len());
        put(function, Box::into_raw(Box::new(Function { raw, parameters })).cast_const())
    }
    hipFuncGetAttribute(value: *mut c_int, attribute: c_uint, function: &Function) {
        let attribute = match attribute {
            0 => FunctionAttribute::MaxThreads,
            1 => FunctionAttribute::SharedBytes,
            4 => FunctionAttribute::Registers,
            _ => refuse(INVALID_VALUE)?,
        };
        put(value, api.function_attribute(function.raw, attribute)?)
    }
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int, function: &Function, threads: c_int, shared: usize) {
        put(blocks, api.occupancy(function.raw, threads, shared)?)
    }
    hipModuleLaunchKernel(function: &Function, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint, shared: c_uint, stream: Ptr, params: *const *const c_void, extra: Ptr) {
        require(extra.is_null(), INVALID_VALUE)?;
        let dims = LaunchDims::new([gx, gy, gz], [bx, by, bz]).with_local_bytes(shared);
        function.launch(api, stream, dims, false, params)
    }
    hipModuleLaunchCooperativeKernel(function: &Function, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint, shared: c_uint, stream: Ptr, params: *const *const c_void) {
        let dims = LaunchDims::new([gx, gy, gz], [bx, by, bz]).with_local_bytes(shared);
        function.launch(api, stream, dims, true, params)
    }

    hipStreamBeginCapture(stream: Ptr, mode: c_uint) {
        // enq asks for the thread-local mode, and only the relaxed one can be had.
        require(mode == 1, INVALID_VALUE).and_then(|()| api.capture_begin(RawStream(stream)))
    }
    hipStreamGetCaptureInfo_v2(stream: Ptr, status: *mut c_uint, id: Ptr, graph: Ptr, nodes: *mut *const Ptr, count: *mut usize) {
        thread_local!(static TAIL: Cell<Vec<Ptr>> = const { Cell::new(Vec::new()) });
        require(id.is_null() && graph.is_null(), INVALID_VALUE)?;
        match api.capture_tail(RawStream(stream)) {
            Err(Failure { code: Failure::CAPTURE_INVALIDATED, .. }) => put(status, 2),
            tail => {
                let tail: Vec<_> = tail?.into_iter().map(|node| node.0).collect();
                put(status, 1).and(put(nodes, tail.as_ptr())).and(put(count, tail.len())).map(|()| TAIL.set(tail))
            }
        }
    }
    hipStreamUpdateCaptureDependencies(stream: Ptr, nodes: *const Ptr, count: usize, flags: c_uint) {
        // The nodes can only replace the others.
        require(flags == 1, INVALID_VALUE)?;
        let nodes: Vec<_> = (0..count).map(|index| RawNode(nodes.add(index).read())).collect();
        api.capture_set_tail(RawStream(stream), &nodes)
    }
    hipStreamEndCapture(stream: Ptr, graph: *mut Ptr) { put(graph, api.capture_end(RawStream(stream))?) }
    hipGraphInstantiateWithFlags(executable: *mut Ptr, graph: Ptr, flags: u64) {
        require(flags == 0, INVALID_VALUE)?;
        put(executable, api.graph_instantiate(graph)?)
    }
    hipGraphExecKernelNodeSetParams(executable: Ptr, node: Ptr, kernel: &KernelNode) {
        require(kernel.extra.is_null(), INVALID_VALUE)?;
        let dims = LaunchDims::new(kernel.grid, kernel.block).with_local_bytes(kernel.shared);
        let params = kernel.function.checked(&dims, kernel.params)?;
        api.graph_set_kernel(executable, RawNode(node), kernel.function.raw, &dims, params)
    }
    hipGraphLaunch(executable: Ptr, stream: Ptr) { api.graph_launch(executable, RawStream(stream)) }
    hipGraphExecDestroy(executable: Ptr) { api.executable_destroy(executable) }
    hipGraphDestroy(graph: Ptr) { api.source_destroy(graph) }
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(_: c_int) -> *const c_char {
    c"forwarded".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(status: c_int) -> *const c_char {
    let text = TARGET.as_ref().map(|target| target.api.describe(status)).unwrap_or_default();
    CString::new(text).unwrap_or_default().into_raw()
}

/// What a `hipFunction_t` points to. It is never freed.
struct Function {
    raw: RawFunction,
    /// HIP is not told how many there are. The fake driver must be; CUDA takes only their address.
    parameters: usize,
}

/// `hipKernelNodeParams`
#[repr(C)]
struct KernelNode {
    block: [c_uint; 3],
    extra: Ptr,
    function: &'static Function,
    grid: [c_uint; 3],
    params: *const *const c_void,
    shared: c_uint,
}

impl Function {
    /// # Safety
    /// - As for `hipModuleLaunchKernel`, and `params` is not null.
    unsafe fn launch(
        &self,
        api: &dyn Api,
        stream: Ptr,
        dims: LaunchDims,
        resident: bool,
        params: *const *const c_void,
    ) -> Status {
        let mut mode = LaunchMode::default();
        mode.resident = resident;
        // SAFETY: the caller's promise.
        unsafe {
            api.launch(RawStream(stream), self.raw, &dims, mode, self.checked(&dims, params)?)
        }
    }

    /// The parameters, if an AMD GPU could run the grid.
    ///
    /// # Safety
    /// - `params` is not null, and has an address for each parameter for as long as the result lives.
    unsafe fn checked<'p>(
        &self,
        dims: &LaunchDims,
        params: *const *const c_void,
    ) -> Status<&'p [*const c_void]> {
        let fits = |axis: usize| dims.groups[axis].checked_mul(dims.group_size[axis]).is_some();
        require((0..3).all(fits), INVALID_CONFIGURATION)?;
        require(dims.local_bytes <= SHARED_BYTES.cast_unsigned(), INVALID_VALUE)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts(params, self.parameters) })
    }
}

fn is_fake() -> bool {
    TARGET.as_ref().is_some_and(|target| target.fake.is_some())
}

fn shared_bytes(api: &dyn Api) -> Status<c_int> {
    Ok(api.attribute(Attribute::MaxSharedBytes)?.min(SHARED_BYTES))
}

fn only(ordinal: c_int) -> Status<c_int> {
    require(ordinal == 0, INVALID_DEVICE).map(|()| ordinal)
}

fn require(rule: bool, otherwise: c_int) -> Status {
    if rule { Ok(()) } else { refuse(otherwise) }
}

fn refuse<T>(code: c_int) -> Status<T> {
    Err(Failure { call: "", code })
}

/// # Safety
/// - `place` can be written.
unsafe fn put<T>(place: *mut T, value: T) -> Status {
    // SAFETY: the caller's promise.
    unsafe { place.write(value) };
    Ok(())
}

/// # Safety
/// - `room` bytes at `place` can be written.
unsafe fn put_text(place: *mut c_char, room: usize, text: &str) -> Status {
    require(text.len() < room, INVALID_VALUE)?;
    // SAFETY: the caller's promise.
    unsafe {
        place.copy_from_nonoverlapping(text.as_ptr().cast(), text.len());
        put(place.add(text.len()), 0)
    }
}
