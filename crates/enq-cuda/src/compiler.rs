//! CUDA C++ to a cubin, with NVRTC. It needs no GPU.

use std::ffi::{CStr, CString, c_char};
use std::ptr::{null, null_mut};

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};
use enq_core::{BoxError, Error, Result};

use crate::libraries::NVRTC;

const SYMBOLS: &[&str] = &[
    "nvrtcCompileProgram",
    "nvrtcCreateProgram",
    "nvrtcDestroyProgram",
    "nvrtcGetCUBIN",
    "nvrtcGetCUBINSize",
    "nvrtcGetErrorString",
    "nvrtcGetNumSupportedArchs",
    "nvrtcGetPTX",
    "nvrtcGetPTXSize",
    "nvrtcGetProgramLog",
    "nvrtcGetProgramLogSize",
    "nvrtcGetSupportedArchs",
    "nvrtcVersion",
];

/// Compiles for a device of this compute capability. If NVRTC is older than the device, the result
/// is PTX for the newest one that it knows, which the driver finishes.
pub fn compile(source: &CStr, options: &[&CStr], capability: i32) -> Result<Vec<u8>> {
    NVRTC.require(SYMBOLS)?;
    let known = architectures()?;
    let Some(target) = known.into_iter().filter(|&known| known <= capability).max() else {
        let reason =
            "this NVRTC no longer compiles for it. Put CUDA 12's first on the loader's path";
        return Err(Error::unsupported(format!("sm_{capability}"), reason));
    };
    let kind = if target == capability { "sm" } else { "compute" };
    let architecture =
        CString::new(format!("--gpu-architecture={kind}_{target}")).map_err(BoxError::from)?;
    let mut all = vec![architecture.as_ptr()];
    // NVRTC refuses an option that is given twice.
    if !options.iter().any(|option| option.to_string_lossy().contains("-fmad")) {
        all.push(c"--fmad=false".as_ptr());
    }
    all.extend(options.iter().map(|option| option.as_ptr()));

    let program = Program::new(source)?;
    let count = i32::try_from(all.len()).map_err(BoxError::from)?;
    // SAFETY: the program is live, and `all` has `count` strings.
    let compiled = check("nvrtcCompileProgram", unsafe {
        sys::nvrtcCompileProgram(program.0, count, all.as_ptr())
    });
    if let Err(error) = compiled {
        let log = program.read(
            "nvrtcGetProgramLog",
            sys::nvrtcGetProgramLogSize,
            sys::nvrtcGetProgramLog,
        )?;
        return Err(Error::compile(format!("{}{error}", enq_gpu::text_of(&log))));
    }
    match kind {
        "sm" => program.read("nvrtcGetCUBIN", sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN),
        _ => program.read("nvrtcGetPTX", sys::nvrtcGetPTXSize, sys::nvrtcGetPTX),
    }
}

/// NVRTC's version, and enq's, which decides the options.
pub(crate) fn version() -> Result<String> {
    NVRTC.require(SYMBOLS)?;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the pointers are to locals.
    check("nvrtcVersion", unsafe { sys::nvrtcVersion(&raw mut major, &raw mut minor) })?;
    Ok(format!("NVRTC {major}.{minor}, enq {}", env!("CARGO_PKG_VERSION")))
}

fn architectures() -> Result<Vec<i32>> {
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    check("nvrtcGetNumSupportedArchs", unsafe { sys::nvrtcGetNumSupportedArchs(&raw mut count) })?;
    let mut known = vec![0; count.try_into().unwrap_or(0)];
    // SAFETY: there is room for as many as NVRTC said.
    check("nvrtcGetSupportedArchs", unsafe { sys::nvrtcGetSupportedArchs(known.as_mut_ptr()) })?;
    Ok(known)
}

struct Program(nvrtcProgram);

impl Program {
    fn new(source: &CStr) -> Result<Self> {
        let (mut program, name) = (null_mut(), c"kernel.cu".as_ptr());
        // SAFETY: both strings end in a zero, and there are no headers.
        let created = unsafe {
            sys::nvrtcCreateProgram(&raw mut program, source.as_ptr(), name, 0, null(), null())
        };
        check("nvrtcCreateProgram", created).map(|()| Self(program))
    }

    /// One of the outputs, through the pair of functions that give its size and its bytes.
    fn read(
        &self,
        call: &str,
        size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        bytes: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is live, and the pointer is to a local.
        check(call, unsafe { size(self.0, &raw mut len) })?;
        let mut output = vec![0_u8; len];
        // SAFETY: there is room for as much as NVRTC said.
        check(call, unsafe { bytes(self.0, output.as_mut_ptr().cast()) }).map(|()| output)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is live, and is not used again.
        unsafe { sys::nvrtcDestroyProgram(&raw mut self.0) };
    }
}

fn check(call: &str, status: nvrtcResult) -> Result<()> {
    if status == nvrtcResult::NVRTC_SUCCESS {
        return Ok(());
    }
    // SAFETY: NVRTC gives a string, which it keeps for good, for any status.
    let message = unsafe { CStr::from_ptr(sys::nvrtcGetErrorString(status)) };
    Err(Error::vendor(call, status as i32, message.to_string_lossy()))
}

#[cfg(test)]
mod tests {
    use enq_core::ErrorKind;

    use super::*;

    const SOURCE: &CStr =
        c"extern \"C\" __global__ void f(float* x) { x[0] = x[1] * x[2] + x[3]; }";

    fn available(test: &str) -> bool {
        NVRTC.open().inspect_err(|error| println!("skipped: {test}: no package: {error}")).is_ok()
    }

    fn text(code: &[u8]) -> String {
        enq_gpu::text_of(code)
    }

    #[test]
    fn a_known_device_gets_a_cubin_and_a_newer_one_ptx_that_fuses_only_on_request() {
        if available("NVRTC compiles") {
            assert!(text(&compile(SOURCE, &[], 90).unwrap()).starts_with("\x7fELF"));
            let ptx = text(&compile(SOURCE, &[], 990).unwrap());
            assert!(ptx.contains("mul.rn.f32") && !ptx.contains("fma."), "{ptx}");
            assert!(text(&compile(SOURCE, &[c"--fmad=true"], 990).unwrap()).contains("fma."));
        }
    }

    #[test]
    fn bad_source_gives_the_compilers_log_and_an_old_device_a_refusal() {
        if available("NVRTC refuses") {
            let error = compile(c"__global__ void f() { nonsense; }", &[], 90).unwrap_err();
            assert!(
                matches!(error.kind(), ErrorKind::Compile { log, .. } if log.contains("nonsense"))
            );
            assert!(matches!(
                compile(SOURCE, &[], 20).unwrap_err().kind(),
                ErrorKind::Unsupported { .. }
            ));
        }
    }
}
