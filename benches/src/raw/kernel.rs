//! CUDA C++, compiled with NVRTC and launched by the driver.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Context, Result};
use cudarc::driver::sys::{CUdevice_attribute as Attribute, CUfunction};
use cudarc::nvrtc::sys::nvrtcProgram;

use super::{Stream, call};

/// A kernel, loaded for one stream.
pub(crate) struct Kernel {
    function: CUfunction,
    stream: Stream,
}

impl Kernel {
    /// Compiles `source` with enq's options: to a cubin for the device, without contraction.
    pub(crate) fn compile(stream: &Stream, source: &str, name: &str) -> Result<Self> {
        let cubin = cubin(source, capability(stream)?)?;
        let (mut module, mut function, symbol) = (null_mut(), null_mut(), CString::new(name)?);
        // SAFETY: the image is NVRTC's, the pointers are to locals, and the kernel keeps the
        // stream's cleanup from running.
        unsafe {
            call!(driver::cuModuleLoadData(&raw mut module, cubin.as_ptr().cast()))?;
            stream.at_end(move || call!(driver::cuModuleUnload(module)));
            call!(driver::cuModuleGetFunction(&raw mut function, module, symbol.as_ptr()))
                .with_context(|| format!("looking for the kernel {name}"))?;
        }
        Ok(Self { function, stream: stream.clone() })
    }

    /// Enqueues `groups` groups of `size` threads.
    ///
    /// # Safety
    /// - `params` are the addresses of values that match the kernel's parameters.
    /// - The kernel stays inside arrays of its stream.
    pub(crate) unsafe fn launch(
        &self,
        groups: u32,
        size: u32,
        params: &[*const c_void],
    ) -> Result<()> {
        let (f, stream, params) = (self.function, self.stream.raw, params.as_ptr() as *mut _);
        // SAFETY: the caller's promise; the driver only reads the parameters.
        unsafe {
            call!(driver::cuLaunchKernel(
                f,
                groups,
                1,
                1,
                size,
                1,
                1,
                0,
                stream,
                params,
                null_mut()
            ))
        }
    }
}

/// The compute capability, as NVRTC numbers it.
fn capability(stream: &Stream) -> Result<i32> {
    let number = |attribute| {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(driver::cuDeviceGetAttribute(&raw mut value, attribute, stream.device)) }
            .map(|()| value)
    };
    let major = number(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Ok(10 * major + number(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
}

fn cubin(source: &str, capability: i32) -> Result<Vec<u8>> {
    let (mut program, source) = (null_mut(), CString::new(source)?);
    let (text, name) = (source.as_ptr(), c"baseline.cu".as_ptr());
    // SAFETY: both strings end in a zero, there are no headers, and the program is live until it
    // is destroyed.
    unsafe {
        call!(nvrtc::nvrtcCreateProgram(&raw mut program, text, name, 0, null(), null()))?;
        let cubin = build(program, capability);
        call!(nvrtc::nvrtcDestroyProgram(&raw mut program)).and(cubin)
    }
}

/// # Safety
/// - `program` is live.
unsafe fn build(program: nvrtcProgram, capability: i32) -> Result<Vec<u8>> {
    let architecture = CString::new(format!("--gpu-architecture=sm_{capability}"))?;
    let (options, mut len) = ([architecture.as_ptr(), c"--fmad=false".as_ptr()], 0);
    // SAFETY: the caller's promise. There are two options, and each output has the room that NVRTC
    // asked for.
    unsafe {
        if let Err(error) = call!(nvrtc::nvrtcCompileProgram(program, 2, options.as_ptr())) {
            call!(nvrtc::nvrtcGetProgramLogSize(program, &raw mut len))?;
            let mut log = vec![0_u8; len];
            call!(nvrtc::nvrtcGetProgramLog(program, log.as_mut_ptr().cast()))?;
            let log = String::from_utf8_lossy(&log[..len.saturating_sub(1)]);
            return Err(error.context(format!("compiling for sm_{capability}: {}", log.trim())));
        }
        call!(nvrtc::nvrtcGetCUBINSize(program, &raw mut len))?;
        let mut cubin = vec![0_u8; len];
        call!(nvrtc::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()))?;
        Ok(cubin)
    }
}

#[cfg(test)]
mod tests {
    use super::cubin;
    use crate::rows::launch::SOURCE;

    #[test]
    fn good_source_gives_a_cubin_and_bad_source_the_compilers_log() {
        if let Err(error) = enq_cuda::libraries::NVRTC.open() {
            return println!("skipped: the baselines' kernels compile: no package: {error}");
        }
        assert!(cubin(SOURCE, 90).unwrap().starts_with(b"\x7fELF"));
        let error = format!("{:#}", cubin("__global__ void f() { nonsense; }", 90).unwrap_err());
        assert!(error.contains("nonsense") && error.contains("nvrtcCompileProgram"), "{error}");
    }
}
