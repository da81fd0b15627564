//! CUDA C++, compiled with NVRTC and launched by the driver.

use std::ffi::{CString, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUfunction};
use cudarc::nvrtc::sys::nvrtcProgram;

use super::{Stream, call};

/// The addresses of a kernel's arguments, which are valid until the end of the statement.
macro_rules! params {
    ($($value:expr),*) => { &[$(std::ptr::from_ref(&$value).cast::<std::ffi::c_void>()),*] };
}
pub(crate) use params;

/// The first compute capability with programmatic dependent launch.
const FIRST_WITH_DEPENDENT_LAUNCH: i32 = 90;
/// Tells a source that its kernels must wait for the kernel ahead of them.
const DEPENDENT_LAUNCH: &str = "-DDEPENDENT_LAUNCH";

/// A kernel, loaded for one stream.
pub(crate) struct Kernel {
    function: CUfunction,
    /// Whether it may start before the kernel ahead of it has ended.
    is_dependent: bool,
    stream: Stream,
}

impl Kernel {
    /// Compiles and loads `source`.
    pub(crate) fn compile(stream: &Stream, source: &str, name: &str) -> Result<Self> {
        // SAFETY: the image is NVRTC's.
        unsafe { Self::load(stream, &compile(stream, source, &[])?, name) }
    }

    /// The same, with programmatic dependent launch if the device has it. `DEPENDENT_LAUNCH` is
    /// then defined, and the kernel must run `griddepcontrol.wait` before it touches memory.
    pub(crate) fn compile_dependent(stream: &Stream, source: &str, name: &str) -> Result<Self> {
        if capability(stream)? < FIRST_WITH_DEPENDENT_LAUNCH {
            return Self::compile(stream, source, name);
        }
        let cubin = compile(stream, source, &[DEPENDENT_LAUNCH.into()])?;
        // SAFETY: the image is NVRTC's.
        Ok(Self { is_dependent: true, ..unsafe { Self::load(stream, &cubin, name) }? })
    }

    /// The same, for source that includes headers of the CUDA toolkit.
    pub(crate) fn compile_with_headers(stream: &Stream, source: &str, name: &str) -> Result<Self> {
        // SAFETY: the image is NVRTC's.
        unsafe { Self::load(stream, &compile(stream, source, &toolkit_headers()?)?, name) }
    }

    /// # Safety
    /// - `cubin` is what [`compile`] gave.
    pub(crate) unsafe fn load(stream: &Stream, cubin: &[u8], name: &str) -> Result<Self> {
        let (mut module, mut function, symbol) = (null_mut(), null_mut(), CString::new(name)?);
        // SAFETY: the image is sound, the pointers are to locals, and the kernel keeps the
        // stream's cleanup from running.
        unsafe {
            call!(driver::cuModuleLoadData(&raw mut module, cubin.as_ptr().cast()))?;
            stream.at_end(move || call!(driver::cuModuleUnload(module)));
            call!(driver::cuModuleGetFunction(&raw mut function, module, symbol.as_ptr()))
                .with_context(|| format!("looking for the kernel {name}"))?;
        }
        Ok(Self { function, is_dependent: false, stream: stream.clone() })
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
        // SAFETY: the caller's promise.
        unsafe { self.launch_2d([groups, 1], [size, 1], params) }
    }

    /// The same, on two axes.
    ///
    /// # Safety
    /// - As for [`launch`](Self::launch).
    pub(crate) unsafe fn launch_2d(
        &self,
        [x, y]: [u32; 2],
        [w, h]: [u32; 2],
        params: &[*const c_void],
    ) -> Result<()> {
        let (f, stream, params) = (self.function, self.stream.raw, params.as_ptr() as *mut _);
        if !self.is_dependent {
            // SAFETY: the caller's promise; the driver only reads the parameters.
            return unsafe {
                call!(driver::cuLaunchKernel(f, x, y, 1, w, h, 1, 0, stream, params, null_mut()))
            };
        }
        let mut attribute = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let config = sys::CUlaunchConfig {
            gridDimX: x,
            gridDimY: y,
            gridDimZ: 1,
            blockDimX: w,
            blockDimY: h,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: stream,
            attrs: &raw mut attribute,
            numAttrs: 1,
        };
        // SAFETY: as above, and the kernel waits for the one ahead of it.
        unsafe { call!(driver::cuLaunchKernelEx(&raw const config, f, params, null_mut())) }
    }

    /// As [`launch`](Self::launch), with all groups on the device at once.
    ///
    /// # Safety
    /// - As for [`launch`](Self::launch).
    pub(crate) unsafe fn launch_cooperative(
        &self,
        groups: u32,
        size: u32,
        params: &[*const c_void],
    ) -> Result<()> {
        let (f, stream, params) = (self.function, self.stream.raw, params.as_ptr() as *mut _);
        // SAFETY: the caller's promise; the driver only reads the parameters.
        unsafe {
            call!(driver::cuLaunchCooperativeKernel(f, groups, 1, 1, size, 1, 1, 0, stream, params))
        }
    }
}

/// A cubin for the stream's device, with NVRTC's defaults and these `options`.
pub(crate) fn compile(stream: &Stream, source: &str, options: &[String]) -> Result<Vec<u8>> {
    cubin(source, capability(stream)?, options)
}

/// The options that let NVRTC find the toolkit's headers.
fn toolkit_headers() -> Result<[String; 2]> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os);
    let roots = named.map(PathBuf::from).chain(["/usr/local/cuda".into()]);
    let mut folders = roots.map(|root| root.join("include"));
    let folder = folders.find(|folder| folder.join("cooperative_groups.h").exists()).context(
        "the baseline needs the CUDA toolkit's headers, and include/cooperative_groups.h is not in \
         CUDA_HOME, CUDA_PATH or /usr/local/cuda. Install the toolkit, and set CUDA_HOME",
    )?;
    Ok([folder.join("cccl"), folder].map(|folder| format!("--include-path={}", folder.display())))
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

fn cubin(source: &str, capability: i32, options: &[String]) -> Result<Vec<u8>> {
    let (mut program, source) = (null_mut(), CString::new(source)?);
    let (text, name) = (source.as_ptr(), c"baseline.cu".as_ptr());
    // SAFETY: both strings end in a zero, there are no headers, and the program is live until it
    // is destroyed.
    unsafe {
        call!(nvrtc::nvrtcCreateProgram(&raw mut program, text, name, 0, null(), null()))?;
        let cubin = build(program, capability, options);
        call!(nvrtc::nvrtcDestroyProgram(&raw mut program)).and(cubin)
    }
}

/// # Safety
/// - `program` is live.
unsafe fn build(program: nvrtcProgram, capability: i32, options: &[String]) -> Result<Vec<u8>> {
    let options = options.iter().cloned().chain([format!("--gpu-architecture=sm_{capability}")]);
    let texts = options.map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let (options, mut len) = (texts.iter().map(|text| text.as_ptr()).collect::<Vec<_>>(), 0);
    let count = options.len().try_into()?;
    // SAFETY: the caller's promise. There are `count` options, and each output has the room that
    // NVRTC asked for.
    unsafe {
        if let Err(error) = call!(nvrtc::nvrtcCompileProgram(program, count, options.as_ptr())) {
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
    use super::{DEPENDENT_LAUNCH, cubin};
    use crate::rows::{batch, fuse, kernel, launch, scale};

    #[test]
    fn good_source_gives_a_cubin_and_bad_source_the_compilers_log() {
        if let Err(error) = enq_cuda::libraries::NVRTC.open() {
            return println!("skipped: the baselines' kernels compile: no package: {error}");
        }
        for source in [
            launch::SOURCE,
            kernel::SOURCE,
            batch::SOURCE,
            fuse::SOURCE,
            scale::SOURCE,
            kernel::tensor::ATTENTION_SOURCE,
        ] {
            assert!(cubin(source, 90, &[]).unwrap().starts_with(b"\x7fELF"));
        }
        let dependent = cubin(batch::SOURCE, 90, &[DEPENDENT_LAUNCH.into()]).unwrap();
        assert!(dependent != cubin(batch::SOURCE, 90, &[]).unwrap(), "the option changed nothing");
        let error =
            format!("{:#}", cubin("__global__ void f() { nonsense; }", 90, &[]).unwrap_err());
        assert!(error.contains("nonsense") && error.contains("nvrtcCompileProgram"), "{error}");
    }
}
