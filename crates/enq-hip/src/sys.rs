//! What enq uses of `hip_runtime_api.h`, under that header's names. It is the same in ROCm 6 and 7.
//!
//! Each function has a pointer type of its name, so that a test can compare it with other bindings.

#![allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals)]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

use enq_core::Result;
use enq_gpu::Symbol;

use crate::libraries::RUNTIME;

pub type hipError_t = c_int;
pub type hipDevice_t = c_int;
pub type hipStream_t = *mut c_void;
pub type hipEvent_t = *mut c_void;
pub type hipModule_t = *mut c_void;
pub type hipFunction_t = *mut c_void;
pub type hipGraph_t = *mut c_void;
pub type hipGraphExec_t = *mut c_void;
pub type hipGraphNode_t = *mut c_void;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        $(pub type $name = unsafe extern "C" fn($($parameter),*) -> $result;)*

        /// Every function that is called.
        #[derive(Debug)]
        pub struct Functions {
            $(pub $name: $name,)*
        }

        /// Fails unless the runtime is installed and has all of them.
        pub fn functions() -> Result<&'static Functions> {
            static FUNCTIONS: LazyLock<Result<Functions>> = LazyLock::new(|| {
                // SAFETY: each has this signature in the header.
                Ok(unsafe { Functions { $($name: Symbol::new(&RUNTIME, &[stringify!($name)]).get()?,)* } })
            });
            FUNCTIONS.as_ref().map_err(Clone::clone)
        }
    };
}

functions! {
    hipDeviceGet(*mut hipDevice_t, c_int) -> hipError_t;
    hipDeviceGetAttribute(*mut c_int, c_uint, c_int) -> hipError_t;
    hipDeviceGetName(*mut c_char, c_int, hipDevice_t) -> hipError_t;
    hipDeviceGetStreamPriorityRange(*mut c_int, *mut c_int) -> hipError_t;
    hipDeviceTotalMem(*mut usize, hipDevice_t) -> hipError_t;
    hipEventCreateWithFlags(*mut hipEvent_t, c_uint) -> hipError_t;
    hipEventDestroy(hipEvent_t) -> hipError_t;
    hipEventElapsedTime(*mut f32, hipEvent_t, hipEvent_t) -> hipError_t;
    hipEventQuery(hipEvent_t) -> hipError_t;
    hipEventRecord(hipEvent_t, hipStream_t) -> hipError_t;
    hipEventSynchronize(hipEvent_t) -> hipError_t;
    hipFree(*mut c_void) -> hipError_t;
    hipFuncGetAttribute(*mut c_int, c_uint, hipFunction_t) -> hipError_t;
    hipGetDevice(*mut c_int) -> hipError_t;
    hipGetDeviceCount(*mut c_int) -> hipError_t;
    // ROCm 5 lacks this function, which is how it is refused.
    hipGetDevicePropertiesR0600(*mut hipDeviceProp_tR0600, c_int) -> hipError_t;
    hipGetErrorName(hipError_t) -> *const c_char;
    hipGetErrorString(hipError_t) -> *const c_char;
    hipGraphDestroy(hipGraph_t) -> hipError_t;
    hipGraphExecDestroy(hipGraphExec_t) -> hipError_t;
    hipGraphExecKernelNodeSetParams(hipGraphExec_t, hipGraphNode_t, *const hipKernelNodeParams) -> hipError_t;
    hipGraphInstantiateWithFlags(*mut hipGraphExec_t, hipGraph_t, u64) -> hipError_t;
    hipGraphLaunch(hipGraphExec_t, hipStream_t) -> hipError_t;
    hipHostFree(*mut c_void) -> hipError_t;
    hipHostMalloc(*mut *mut c_void, usize, c_uint) -> hipError_t;
    hipInit(c_uint) -> hipError_t;
    hipMalloc(*mut *mut c_void, usize) -> hipError_t;
    hipMemcpy2DAsync(*mut c_void, usize, *const c_void, usize, usize, usize, c_uint, hipStream_t) -> hipError_t;
    hipMemcpyAsync(*mut c_void, *const c_void, usize, c_uint, hipStream_t) -> hipError_t;
    hipMemsetD16Async(*mut c_void, u16, usize, hipStream_t) -> hipError_t;
    hipMemsetD32Async(*mut c_void, c_int, usize, hipStream_t) -> hipError_t;
    hipMemsetD8Async(*mut c_void, u8, usize, hipStream_t) -> hipError_t;
    hipModuleGetFunction(*mut hipFunction_t, hipModule_t, *const c_char) -> hipError_t;
    hipModuleLaunchCooperativeKernel(hipFunction_t, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, hipStream_t, *mut *mut c_void) -> hipError_t;
    hipModuleLaunchKernel(hipFunction_t, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, hipStream_t, *mut *mut c_void, *mut *mut c_void) -> hipError_t;
    hipModuleLoadData(*mut hipModule_t, *const c_void) -> hipError_t;
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, hipFunction_t, c_int, usize) -> hipError_t;
    hipModuleUnload(hipModule_t) -> hipError_t;
    hipRuntimeGetVersion(*mut c_int) -> hipError_t;
    hipSetDevice(c_int) -> hipError_t;
    hipStreamBeginCapture(hipStream_t, c_uint) -> hipError_t;
    hipStreamCreateWithPriority(*mut hipStream_t, c_uint, c_int) -> hipError_t;
    hipStreamDestroy(hipStream_t) -> hipError_t;
    hipStreamEndCapture(hipStream_t, *mut hipGraph_t) -> hipError_t;
    hipStreamGetCaptureInfo_v2(hipStream_t, *mut c_uint, *mut u64, *mut hipGraph_t, *mut *const hipGraphNode_t, *mut usize) -> hipError_t;
    hipStreamSynchronize(hipStream_t) -> hipError_t;
    hipStreamUpdateCaptureDependencies(hipStream_t, *mut hipGraphNode_t, usize, c_uint) -> hipError_t;
    hipStreamWaitEvent(hipStream_t, hipEvent_t, c_uint) -> hipError_t;
}

/// Only the field that no attribute gives is named.
#[derive(Debug)]
#[repr(C, align(8))]
pub struct hipDeviceProp_tR0600 {
    pub before: [u8; 1160],
    pub gcnArchName: [u8; 256],
    pub after: [u8; 56],
}

#[derive(Debug)]
#[repr(C)]
pub struct hipKernelNodeParams {
    pub blockDim: [u32; 3],
    pub extra: *mut *mut c_void,
    pub func: *mut c_void,
    pub gridDim: [u32; 3],
    pub kernelParams: *mut *mut c_void,
    pub sharedMemBytes: c_uint,
}

pub const hipDeviceAttributeCooperativeLaunch: c_uint = 10;
pub const hipDeviceAttributeMaxBlockDimX: c_uint = 26;
pub const hipDeviceAttributeMaxBlockDimY: c_uint = 27;
pub const hipDeviceAttributeMaxBlockDimZ: c_uint = 28;
pub const hipDeviceAttributeMaxGridDimX: c_uint = 29;
pub const hipDeviceAttributeMaxGridDimY: c_uint = 30;
pub const hipDeviceAttributeMaxGridDimZ: c_uint = 31;
pub const hipDeviceAttributeMaxPitch: c_uint = 58;
pub const hipDeviceAttributeMultiprocessorCount: c_uint = 63;
pub const hipDeviceAttributeMaxSharedMemoryPerBlock: c_uint = 74;

pub const HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: c_uint = 0;
pub const HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: c_uint = 1;
pub const HIP_FUNC_ATTRIBUTE_NUM_REGS: c_uint = 4;

pub const hipEventDefault: c_uint = 0;
pub const hipEventDisableTiming: c_uint = 2;
pub const hipHostMallocPortable: c_uint = 1;
pub const hipHostMallocMapped: c_uint = 2;
pub const hipHostMallocCoherent: c_uint = 0x4000_0000;
pub const hipMemcpyDefault: c_uint = 4;
pub const hipStreamCaptureModeThreadLocal: c_uint = 1;
pub const hipStreamCaptureStatusActive: c_uint = 1;
pub const hipStreamNonBlocking: c_uint = 1;
pub const hipStreamSetCaptureDependencies: c_uint = 1;

pub const hipErrorOutOfMemory: hipError_t = enq_gpu::Failure::OUT_OF_MEMORY;
pub const hipErrorDeinitialized: hipError_t = 4;
pub const hipErrorNoDevice: hipError_t = enq_gpu::Failure::NO_DEVICE;
pub const hipErrorECCNotCorrectable: hipError_t = 214;
pub const hipErrorNotFound: hipError_t = enq_gpu::Failure::NOT_FOUND;
pub const hipErrorNotReady: hipError_t = enq_gpu::Failure::NOT_READY;
pub const hipErrorIllegalAddress: hipError_t = 700;
pub const hipErrorLaunchTimeOut: hipError_t = 702;
pub const hipErrorContextIsDestroyed: hipError_t = 709;
pub const hipErrorAssert: hipError_t = 710;
pub const hipErrorLaunchFailure: hipError_t = 719;
