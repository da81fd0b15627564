//! CUDA C++ to a cubin, with NVRTC. It needs no GPU.

use std::ffi::{CStr, CString, c_int};

use enq_core::{BoxError, Error, Result};
use enq_gpu::Compiler;

use crate::libraries::NVRTC;

// SAFETY: it is NVRTC.
static COMPILER: Compiler = unsafe { Compiler::new(&NVRTC, "nvrtc") };

/// From this compute capability on, a generated kernel is launched before its predecessor has
/// ended. The kernel waits for its predecessor only if it was compiled for such a target too.
pub(crate) const FIRST_WITH_DEPENDENT_LAUNCH: i32 = 90;

/// From this compute capability on, generated kernels use `mma`, `ldmatrix` and `cp.async`.
pub(crate) const FIRST_WITH_TENSOR_CORES: i32 = 80;

/// Compiles for a device of this compute capability. If NVRTC is older than the device, the result
/// is PTX for the newest target that it knows, which the driver compiles further.
pub fn compile(source: &CStr, options: &[&CStr], capability: i32) -> Result<Vec<u8>> {
    let target = target(&architectures()?, capability)?;
    let (kind, output) = if target == capability { ("sm", "CUBIN") } else { ("compute", "PTX") };
    let architecture =
        CString::new(format!("--gpu-architecture={kind}_{target}")).map_err(BoxError::from)?;
    let mut all = vec![architecture.as_c_str()];
    // NVRTC refuses an option that is given twice.
    if !options.iter().any(|option| option.to_string_lossy().contains("-fmad")) {
        all.push(c"--fmad=false");
    }
    all.extend(options);
    // SAFETY: NVRTC has both outputs, and checks its options.
    unsafe { COMPILER.compile(source, &all, output) }
}

/// The newest of the `known` targets whose code is right on a device of this compute capability.
fn target(known: &[i32], capability: i32) -> Result<i32> {
    let has_wait = |target| target >= FIRST_WITH_DEPENDENT_LAUNCH;
    let fits = |&target: &i32| target <= capability && has_wait(target) == has_wait(capability);
    known.iter().copied().filter(fits).max().ok_or_else(|| {
        let reason = format!(
            "{} does not compile for it. CUDA 12's NVRTC does from sm_50 on: run `pip install \
             nvidia-cuda-nvrtc-cu12` in an active virtual environment",
            NVRTC.open().unwrap_or("this NVRTC")
        );
        Error::unsupported(format!("sm_{capability}"), reason)
    })
}

/// The version for the disk cache's key. It has NVRTC's version, and enq's, which decides the
/// options.
pub(crate) fn version() -> Result<String> {
    let (major, minor) = release()?;
    Ok(format!("NVRTC {major}.{minor}, enq {}", env!("CARGO_PKG_VERSION")))
}

/// NVRTC's major and minor version.
pub(crate) fn release() -> Result<(c_int, c_int)> {
    type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: it has this signature in `nvrtc.h`, and the pointers are to locals.
    unsafe { COMPILER.call("Version", |get: Version| get(&raw mut major, &raw mut minor)) }?;
    Ok((major, minor))
}

fn architectures() -> Result<Vec<i32>> {
    type Get = unsafe extern "C" fn(*mut c_int) -> c_int;
    let mut count = 0;
    // SAFETY: both have this signature in `nvrtc.h`, and there is room for as many as NVRTC said.
    unsafe {
        COMPILER.call("GetNumSupportedArchs", |get: Get| get(&raw mut count))?;
        let mut known = vec![0; count.try_into().unwrap_or(0)];
        COMPILER.call("GetSupportedArchs", |get: Get| get(known.as_mut_ptr())).map(|()| known)
    }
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
    fn a_device_that_launches_early_never_gets_code_without_the_wait() {
        assert_eq!(target(&[75, 80, 86, 90], 120).unwrap(), 90);
        assert_eq!(target(&[75, 80, 86], 89).unwrap(), 86);
        assert!([90, 120].into_iter().all(|capability| target(&[75, 80, 86], capability).is_err()));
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
