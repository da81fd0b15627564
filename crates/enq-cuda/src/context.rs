//! Starting the driver, and holding a device's primary context.

use cudarc::driver::sys;
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
};
use enq_core::{BackendId, Error, Result};
use enq_gpu::{Driver, Status, Symbol};

use crate::api::{SYMBOLS, call};
use crate::libraries::DRIVER;

const OLDEST_VERSION: i32 = 12_000;

type ElapsedTime = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> i32;

/// Drivers before 12.8 have only the first form, and cudarc's CUDA 13 bindings only the second.
// SAFETY: both have this signature in `cuda.h`.
static ELAPSED_TIME: Symbol<ElapsedTime> =
    unsafe { Symbol::new(&DRIVER, &["cuEventElapsedTime_v2", "cuEventElapsedTime"]) };

pub(crate) struct Context {
    pub(crate) ordinal: u32,
    pub(crate) device: sys::CUdevice,
    pub(crate) handle: sys::CUcontext,
    pub(crate) elapsed_time: ElapsedTime,
    /// The compute capability, as NVRTC numbers it.
    pub(crate) capability: i32,
}

// SAFETY: any thread may make a context current, and the driver's functions are thread-safe.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Driver for Context {
    const BACKEND: BackendId = BackendId::CUDA;
    const TOOL: &str = "nvidia-smi";
    const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

    /// Once this has succeeded, no function in [`SYMBOLS`] makes cudarc panic.
    fn start() -> Result<Status<i32>> {
        DRIVER.require(SYMBOLS)?;
        let (mut version, mut count) = (0, 0);
        // SAFETY: the functions exist, and the pointers are to locals.
        let started = unsafe {
            call!(cuDriverGetVersion(&raw mut version))
                .and(call!(cuInit(0)))
                .and_then(|()| call!(cuDeviceGetCount(&raw mut count)))
        };
        if started.is_ok() && version < OLDEST_VERSION {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            let reason =
                format!("the driver is for CUDA {major}.{minor}. Install version 525 or later");
            return Err(Error::no_device("cuda", reason));
        }
        Ok(started.map(|()| count))
    }

    fn open(ordinal: u32) -> Result<Self> {
        let (elapsed_time, mut device, mut handle) = (ELAPSED_TIME.get()?, 0, std::ptr::null_mut());
        // SAFETY: the driver has started, and the pointers are to locals.
        unsafe {
            call!(cuDeviceGet(&raw mut device, ordinal.cast_signed())).map_err(Self::error)?;
            call!(cuDevicePrimaryCtxRetain(&raw mut handle, device)).map_err(Self::error)?;
        }
        let mut context = Self { ordinal, device, handle, elapsed_time, capability: 0 };
        let number = |attribute| context.number(attribute).map_err(Self::error);
        context.capability = 10 * number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok(context)
    }

    fn explain(code: i32) -> String {
        // Not through cudarc, whose enum cannot hold a status that is newer than its bindings.
        type GetText = unsafe extern "C" fn(i32, *mut *const std::ffi::c_char) -> i32;
        // SAFETY: both have this signature in `cuda.h`.
        static TEXTS: [Symbol<GetText>; 2] = unsafe {
            [Symbol::new(&DRIVER, &["cuGetErrorName"]), Symbol::new(&DRIVER, &["cuGetErrorString"])]
        };

        let texts = TEXTS.iter().filter_map(|symbol| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver gives a string that it keeps for good.
            unsafe {
                (symbol.get().ok()?(code, &raw mut text) == 0).then(|| enq_gpu::text_at(text))
            }
        });
        let text = texts.collect::<Vec<_>>().join(", ");
        if text.is_empty() { "the driver does not know it".into() } else { text }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: `open` retained it. A failure means that the driver has already let go of it.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}
