//! Asking the real Level Zero loader what the machine has.

#[cfg(test)]
mod tests;

use std::ffi::c_void;
use std::ptr::null_mut;

use enq_backend::{Error, Result};
use enq_gpu::{Library, Symbol};

const FILE: &str = if cfg!(windows) { "ze_loader.dll" } else { "libze_loader.so.1" };
const REMEDY: &str = "The emulated device needs none; to count real ones, install libze1";
/// `ZE_RESULT_ERROR_UNINITIALIZED`, with which a loader says that it has no driver.
const NO_DRIVER: i32 = 0x7800_0001;

/// The library through which every Level Zero driver is reached.
// SAFETY: the name is that of oneAPI's own loader.
pub static LOADER: Library =
    unsafe { Library::new("the Level Zero loader", || vec![FILE.into()], REMEDY) };

type Handle = *mut c_void;
type Init = unsafe extern "C" fn(flags: u32) -> i32;
type DriverGet = unsafe extern "C" fn(count: *mut u32, drivers: *mut Handle) -> i32;
type DeviceGet = unsafe extern "C" fn(driver: Handle, count: *mut u32, devices: *mut Handle) -> i32;

pub(crate) fn device_count(loader: &'static Library) -> Result<u32> {
    // SAFETY: the signatures are those of `ze_api.h`. With no array, a call writes only the count;
    // with one, it writes no more handles than the count, which is the array's length.
    unsafe {
        let init = Symbol::<Init>::new(loader, &["zeInit"]).get()?;
        let get_drivers = Symbol::<DriverGet>::new(loader, &["zeDriverGet"]).get()?;
        let get_devices = Symbol::<DeviceGet>::new(loader, &["zeDeviceGet"]).get()?;
        match init(0) {
            NO_DRIVER => return Ok(0),
            status => check("zeInit", status)?,
        }
        let mut count = 0;
        check("zeDriverGet", get_drivers(&mut count, null_mut()))?;
        let mut drivers = vec![null_mut(); count as usize];
        check("zeDriverGet", get_drivers(&mut count, drivers.as_mut_ptr()))?;
        drivers.into_iter().take(count as usize).try_fold(0_u32, |total, driver| {
            let mut count = 0;
            check("zeDeviceGet", get_devices(driver, &mut count, null_mut()))?;
            Ok(total.saturating_add(count))
        })
    }
}

fn check(call: &str, status: i32) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(Error::vendor(call, status, format!("look up {status:#x} in ze_api.h"))),
    }
}
