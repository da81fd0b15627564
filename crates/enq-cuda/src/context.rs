//! Starting the driver, and holding a device's primary context.

use std::ffi::CStr;
use std::sync::LazyLock;

use cudarc::driver::sys;
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
};
use enq_core::{Error, Result};
use enq_gpu::{Failure, Symbol};

use crate::api::{SYMBOLS, call};
use crate::libraries::DRIVER;

const OLDEST_VERSION: i32 = 12_000;
const NO_DEVICE: i32 = 100;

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

/// Once this has succeeded, no function in [`SYMBOLS`] makes cudarc panic.
pub(crate) fn device_count() -> Result<u32> {
    static COUNT: LazyLock<Result<u32>> = LazyLock::new(|| {
        DRIVER.require(SYMBOLS)?;
        let (mut version, mut count) = (0, 0);
        // SAFETY: the functions exist, and the pointers are to locals.
        let started = unsafe {
            call!(cuDriverGetVersion(&raw mut version))
                .and(call!(cuInit(0)))
                .and_then(|()| call!(cuDeviceGetCount(&raw mut count)))
        };
        let reason = match started {
            Ok(()) if version < OLDEST_VERSION => format!(
                "the driver is for CUDA {}.{}. Install version 525 or later",
                version / 1000,
                version % 1000 / 10,
            ),
            Ok(()) if count > 0 => return Ok(count.cast_unsigned()),
            Ok(()) | Err(Failure { code: NO_DEVICE, .. }) => {
                "the driver finds no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES".into()
            }
            Err(failure) => {
                format!("{}. Check the driver with `nvidia-smi`", vendor_error(failure))
            }
        };
        Err(Error::no_device("cuda", reason))
    });
    COUNT.clone()
}

impl Context {
    pub(crate) fn open(ordinal: u32) -> Result<Self> {
        let count = device_count()?;
        if ordinal >= count {
            let reason =
                format!("the driver finds {count}, numbered from 0. `enq devices` lists them");
            return Err(Error::no_device(format!("cuda:{ordinal}"), reason));
        }
        let (elapsed_time, mut device, mut handle) = (ELAPSED_TIME.get()?, 0, std::ptr::null_mut());
        // SAFETY: the driver has started, and the pointers are to locals.
        unsafe {
            call!(cuDeviceGet(&raw mut device, ordinal.cast_signed())).map_err(vendor_error)?;
            call!(cuDevicePrimaryCtxRetain(&raw mut handle, device)).map_err(vendor_error)?;
        }
        let mut context = Self { ordinal, device, handle, elapsed_time, capability: 0 };
        let number = |attribute| context.number(attribute).map_err(vendor_error);
        context.capability = 10 * number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok(context)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: `open` retained it. A failure means that the driver has already let go of it.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}

fn vendor_error(Failure { call, code }: Failure) -> Error {
    Error::vendor(call, code, describe(code))
}

/// The driver's name and words for a status.
pub(crate) fn describe(code: i32) -> String {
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
            (symbol.get().ok()?(code, &raw mut text) == 0 && !text.is_null())
                .then(|| CStr::from_ptr(text).to_string_lossy())
        }
    });
    let text = texts.collect::<Vec<_>>().join(", ");
    if text.is_empty() { "the driver does not know it".into() } else { text }
}
