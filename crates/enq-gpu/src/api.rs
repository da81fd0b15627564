//! What a vendor's driver must offer: one method for each of its functions, and no logic.

use std::ffi::{CStr, c_void};

use enq_backend::{
    Current, DeviceId, LaunchDims, LaunchMode, MemoryKind, Profiler, Progress, RawContext,
    RawFunction, RawMarker, RawModule, RawStream, Result, Transfer,
};

/// A call of the driver that did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The function's name.
    pub call: &'static str,
    /// Its status. The vendors agree on the numbers below.
    pub code: i32,
}

impl Failure {
    /// There is not enough memory.
    pub const OUT_OF_MEMORY: i32 = 2;
    /// The machine has no GPU.
    pub const NO_DEVICE: i32 = 100;
    /// No kernel has that name.
    pub const NOT_FOUND: i32 = 500;
    /// The event has not been reached.
    pub const NOT_READY: i32 = 600;
    /// The driver does not support the operation.
    pub const NOT_SUPPORTED: i32 = 801;
    /// An earlier error has invalidated the capture.
    pub const CAPTURE_INVALIDATED: i32 = 901;

    /// The answer to a [`MemoryKind`] that the driver does not know.
    pub const UNKNOWN_MEMORY: Self = Self { call: "an allocation", code: Self::NOT_SUPPORTED };

    /// Success for a `code` of 0.
    #[inline]
    pub fn check(call: &'static str, code: i32) -> Status {
        if code == 0 { Ok(()) } else { Err(Self { call, code }) }
    }
}

/// What a call of the driver returns.
pub type Status<T = ()> = std::result::Result<T, Failure>;

/// A number that describes a device. Launches are checked against these, so the list is exhaustive:
/// a driver must answer each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// The most blocks on an axis, from 0 to 2.
    MaxGrid(usize),
    /// The most threads of a block on an axis.
    MaxBlock(usize),
    /// The most shared memory that a block can be given, in bytes.
    MaxSharedBytes,
    /// The largest pitch of a two-dimensional copy, in bytes.
    MaxPitch,
    /// The number of multiprocessors.
    Multiprocessors,
}

/// A number that describes a kernel. Exhaustive, as [`Attribute`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionAttribute {
    /// The most threads in one of its blocks.
    MaxThreads,
    /// The shared memory that it declares, in bytes.
    SharedBytes,
    /// The registers of each thread.
    Registers,
}

/// What a driver can fill memory with. The address is a multiple of the size. The list is
/// exhaustive: a fill that a driver left out would leave a buffer uninitialised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// One byte.
    U8(u8),
    /// Two bytes.
    U16(u16),
    /// Four bytes.
    U32(u32),
}

/// Code as a driver loads it: aligned to 8 bytes, and followed by a zero byte.
#[derive(Clone, Debug)]
pub struct Image(Vec<u64>);

impl Image {
    /// A copy of `bytes`.
    pub fn new(bytes: &[u8]) -> Self {
        let mut words = vec![0; bytes.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self(words)
    }

    /// Its first byte.
    pub fn as_ptr(&self) -> *const c_void {
        self.0.as_ptr().cast()
    }
}

/// One device of a vendor's driver.
///
/// Each method calls the driver's function of the same meaning. Apart from those that only describe
/// the device, they are called on a thread on which the device is current.
///
/// # Safety
/// - The methods do what CUDA's functions do, and keep the promises of
///   [`Backend`](enq_backend::Backend).
#[expect(clippy::missing_safety_doc, reason = "each has the contract of its namesake in `Backend`")]
pub unsafe trait Api: crate::GraphApi + Send + Sync + 'static {
    /// The name that selects the device.
    fn id(&self) -> DeviceId;
    /// The product's name.
    fn name(&self) -> Status<String>;
    /// The target to compile for.
    fn architecture(&self) -> Status<String>;
    /// Whether generated kernels get the instructions of tensor cores.
    fn has_tensor_cores(&self) -> bool {
        false
    }
    /// The size of the device's memory.
    fn total_memory(&self) -> Status<usize>;
    /// Queries an attribute of the device.
    fn attribute(&self, attribute: Attribute) -> Status<i32>;
    /// The forward progress that the hardware gives. A cooperative launch is a resident one.
    fn progress(&self) -> Status<Progress>;
    /// The most threads on one axis of a grid, if that is limited too.
    fn threads_per_axis(&self) -> Option<u32> {
        None
    }
    /// See [`LaunchLimits::watchdog`](enq_backend::LaunchLimits::watchdog).
    fn has_watchdog(&self) -> Status<bool>;
    /// The least and the greatest stream priority. Greater ones are smaller numbers.
    fn priority_range(&self) -> Status<(i32, i32)>;
    /// The driver's description of a status.
    fn describe(&self, code: i32) -> String;
    /// Whether a status means that the device cannot be used again.
    fn is_fatal(&self, code: i32) -> bool;

    /// The vendor's profiler, if the program runs under one.
    fn profiler(&self) -> Option<&dyn Profiler> {
        None
    }

    /// Makes the device current on this thread.
    fn bind(&self) -> Status;
    /// What this thread has current.
    fn current(&self) -> Status<Current>;
    /// Makes a context that [`Api::current`] returned current again.
    unsafe fn restore(&self, context: RawContext) -> Status;

    /// Whether [`Api::launch`] may be tried while the device is not current. It must then either
    /// launch correctly, or fail with no effect.
    fn launches_unbound(&self) -> bool {
        false
    }

    /// Creates a non-blocking stream.
    fn stream_create(&self, priority: i32) -> Status<RawStream>;
    /// Destroys a stream.
    unsafe fn stream_destroy(&self, stream: RawStream) -> Status;
    /// Waits for a stream.
    unsafe fn stream_synchronize(&self, stream: RawStream) -> Status;
    /// Makes a stream wait for an event.
    unsafe fn stream_wait_event(&self, stream: RawStream, event: RawMarker) -> Status;

    /// Creates an event.
    fn event_create(&self, timed: bool) -> Status<RawMarker>;
    /// Destroys an event.
    unsafe fn event_destroy(&self, event: RawMarker) -> Status;
    /// Records an event.
    unsafe fn event_record(&self, event: RawMarker, stream: RawStream) -> Status;
    /// Fails with [`Failure::NOT_READY`] unless the event has been reached.
    unsafe fn event_query(&self, event: RawMarker) -> Status;
    /// Waits for an event.
    unsafe fn event_synchronize(&self, event: RawMarker) -> Status;
    /// The milliseconds between two events.
    unsafe fn event_elapsed(&self, start: RawMarker, end: RawMarker) -> Status<f32>;

    /// Allocates memory, with no stream order.
    fn alloc(&self, kind: MemoryKind, bytes: usize) -> Status<*mut u8>;
    /// Frees memory.
    unsafe fn free(&self, kind: MemoryKind, ptr: *mut u8) -> Status;
    /// Enqueues a copy, whose direction follows from the addresses.
    unsafe fn memcpy(
        &self,
        stream: RawStream,
        src: *const u8,
        dst: *mut u8,
        bytes: usize,
    ) -> Status;
    /// Enqueues a copy of several rows, with pitches up to [`Attribute::MaxPitch`].
    unsafe fn memcpy_2d(&self, stream: RawStream, transfer: &Transfer) -> Status;
    /// Enqueues writing `count` words.
    unsafe fn memset(&self, stream: RawStream, dst: *mut u8, word: Word, count: usize) -> Status;

    /// Compiles C++ for the device, with no contraction unless `options` ask for it.
    fn compile(&self, source: &CStr, options: &[&CStr]) -> Result<Vec<u8>>;
    /// A string that identifies the compiler and its built-in options, for the disk cache. With
    /// `None`, nothing is cached.
    fn compiler_version(&self) -> Result<Option<String>>;
    /// Whether the driver loads PTX.
    fn loads_ptx(&self) -> bool;
    /// Loads code. If that fails, the driver's messages are in `log`.
    unsafe fn module_load(&self, image: &Image, log: &mut String) -> Status<RawModule>;
    /// Unloads code.
    unsafe fn module_unload(&self, module: RawModule) -> Status;
    /// Finds a kernel, and loads it if the driver loads lazily.
    unsafe fn module_function(&self, module: RawModule, name: &CStr) -> Status<RawFunction>;
    /// Queries an attribute of a kernel.
    unsafe fn function_attribute(
        &self,
        function: RawFunction,
        attribute: FunctionAttribute,
    ) -> Status<i32>;
    /// Lets launches of a kernel ask for this much dynamic shared memory.
    unsafe fn allow_shared_bytes(&self, function: RawFunction, bytes: i32) -> Status;
    /// How many blocks of a kernel fit on one multiprocessor.
    unsafe fn occupancy(
        &self,
        function: RawFunction,
        threads: i32,
        shared_bytes: usize,
    ) -> Status<i32>;
    /// Enqueues a kernel.
    unsafe fn launch(
        &self,
        stream: RawStream,
        function: RawFunction,
        dims: &LaunchDims,
        mode: LaunchMode,
        params: &[*const c_void],
    ) -> Status;
}
