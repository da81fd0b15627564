//! Compiles only if enq-hip's table agrees with hip-runtime-sys, which bindgen made from AMD's
//! headers of HIP 5.4. A function or a constant that is missing here is an error too.

use std::ffi::{c_int, c_uint, c_void};
use std::mem::offset_of;

use enq_hip::sys as ours;
use hip_runtime_sys as theirs;

/// Each `_` is a parameter, whose type is taken from hip-runtime-sys.
macro_rules! functions {
    ($($name:ident($($parameter:tt),*);)* @later: $($later:ident),*) => {
        const _: fn(ours::Functions) = |ours::Functions { $($name: _,)* $($later: _,)* }| {
            $(let _: ours::$name = spelled(theirs::$name as unsafe extern "C" fn($($parameter),*) -> _);)*
        };
    };
}

functions! {
    hipDeviceGet(_, _);
    hipDeviceGetAttribute(_, _, _);
    hipDeviceGetName(_, _, _);
    hipDeviceGetStreamPriorityRange(_, _);
    hipDeviceTotalMem(_, _);
    hipEventCreateWithFlags(_, _);
    hipEventDestroy(_);
    hipEventElapsedTime(_, _, _);
    hipEventQuery(_);
    hipEventRecord(_, _);
    hipEventSynchronize(_);
    hipFree(_);
    hipFuncGetAttribute(_, _, _);
    hipGetDevice(_);
    hipGetDeviceCount(_);
    hipGetErrorName(_);
    hipGetErrorString(_);
    hipGraphDestroy(_);
    hipGraphExecDestroy(_);
    hipGraphExecKernelNodeSetParams(_, _, _);
    hipGraphInstantiateWithFlags(_, _, _);
    hipGraphLaunch(_, _);
    hipHostFree(_);
    hipHostMalloc(_, _, _);
    hipInit(_);
    hipMalloc(_, _);
    hipMemcpy2DAsync(_, _, _, _, _, _, _, _);
    hipMemcpyAsync(_, _, _, _, _);
    hipMemsetD16Async(_, _, _, _);
    hipMemsetD32Async(_, _, _, _);
    hipMemsetD8Async(_, _, _, _);
    hipModuleGetFunction(_, _, _);
    hipModuleLaunchKernel(_, _, _, _, _, _, _, _, _, _, _);
    hipModuleLoadData(_, _);
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(_, _, _, _);
    hipModuleUnload(_);
    hipRuntimeGetVersion(_);
    hipSetDevice(_);
    hipStreamBeginCapture(_, _);
    hipStreamCreateWithPriority(_, _, _);
    hipStreamDestroy(_);
    hipStreamEndCapture(_, _);
    hipStreamGetCaptureInfo_v2(_, _, _, _, _, _);
    hipStreamSynchronize(_);
    hipStreamUpdateCaptureDependencies(_, _, _, _);
    hipStreamWaitEvent(_, _, _);
    // HIP 5.4 lacks these, and so the struct of properties.
    @later: hipGetDevicePropertiesR0600, hipModuleLaunchCooperativeKernel
}

macro_rules! constants {
    ($($name:ident $(in $enumeration:ident)?;)*) => {
        $(const _: () = assert!(
            ours::$name as i64 == theirs::$($enumeration::)?$name as i64,
            concat!(stringify!($name), " has another value in HIP's headers"),
        );)*
        const _: () = assert!(
            [$(stringify!($name)),*].len() == constants_in(TABLE),
            "enq-hip has a constant that is not checked here",
        );
    };
}

constants! {
    hipDeviceAttributeCooperativeLaunch in hipDeviceAttribute_t;
    hipDeviceAttributeMaxBlockDimX in hipDeviceAttribute_t;
    hipDeviceAttributeMaxBlockDimY in hipDeviceAttribute_t;
    hipDeviceAttributeMaxBlockDimZ in hipDeviceAttribute_t;
    hipDeviceAttributeMaxGridDimX in hipDeviceAttribute_t;
    hipDeviceAttributeMaxGridDimY in hipDeviceAttribute_t;
    hipDeviceAttributeMaxGridDimZ in hipDeviceAttribute_t;
    hipDeviceAttributeMaxPitch in hipDeviceAttribute_t;
    hipDeviceAttributeMultiprocessorCount in hipDeviceAttribute_t;
    hipDeviceAttributeMaxSharedMemoryPerBlock in hipDeviceAttribute_t;
    HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK in hipFunction_attribute;
    HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES in hipFunction_attribute;
    HIP_FUNC_ATTRIBUTE_NUM_REGS in hipFunction_attribute;
    hipEventDefault;
    hipEventDisableTiming;
    hipHostMallocPortable;
    hipHostMallocMapped;
    hipHostMallocCoherent;
    hipMemcpyDefault in hipMemcpyKind;
    hipStreamCaptureModeThreadLocal in hipStreamCaptureMode;
    hipStreamCaptureStatusActive in hipStreamCaptureStatus;
    hipStreamNonBlocking;
    hipStreamSetCaptureDependencies in hipStreamUpdateCaptureDependenciesFlags;
    hipErrorOutOfMemory in hipError_t;
    hipErrorDeinitialized in hipError_t;
    hipErrorNoDevice in hipError_t;
    hipErrorECCNotCorrectable in hipError_t;
    hipErrorNotFound in hipError_t;
    hipErrorNotReady in hipError_t;
    hipErrorIllegalAddress in hipError_t;
    hipErrorLaunchTimeOut in hipError_t;
    hipErrorContextIsDestroyed in hipError_t;
    hipErrorAssert in hipError_t;
    hipErrorLaunchFailure in hipError_t;
}

const TABLE: &[u8] = include_bytes!("../../../crates/enq-hip/src/sys.rs");

const fn constants_in(mut source: &[u8]) -> usize {
    let mut count = 0;
    while let [_, rest @ ..] = source {
        count +=
            matches!(source, [b'p', b'u', b'b', b' ', b'c', b'o', b'n', b's', b't', ..]) as usize;
        source = rest;
    }
    count
}

/// How enq-hip spells a type of hip-runtime-sys.
trait Spelling {
    type Ours;
}

fn spelled<T: Spelling>(_: T) -> T::Ours {
    unreachable!("only its type is used")
}

macro_rules! values {
    ($($theirs:ty => $ours:ty,)*) => {$(
        impl Spelling for $theirs {
            type Ours = $ours;
        }
        const _: () = assert!(
            size_of::<$theirs>() == size_of::<$ours>() && align_of::<$theirs>() == align_of::<$ours>()
        );
    )*};
}

values! {
    i8 => i8, u8 => u8, u16 => u16, i32 => i32, u32 => u32, u64 => u64, usize => usize, f32 => f32,
    c_void => c_void,
    theirs::hipError_t => c_int,
    theirs::hipDeviceAttribute_t => c_uint,
    theirs::hipFunction_attribute => c_uint,
    theirs::hipMemcpyKind => c_uint,
    theirs::hipStream_t => ours::hipStream_t,
    theirs::hipEvent_t => ours::hipEvent_t,
    theirs::hipModule_t => ours::hipModule_t,
    theirs::hipFunction_t => ours::hipFunction_t,
    theirs::hipGraph_t => ours::hipGraph_t,
    theirs::hipGraphExec_t => ours::hipGraphExec_t,
    theirs::hipGraphNode_t => ours::hipGraphNode_t,
    theirs::hipKernelNodeParams => ours::hipKernelNodeParams,
    theirs::hipStreamCaptureMode => c_uint,
    theirs::hipStreamCaptureStatus => c_uint,
}

macro_rules! offsets {
    ($name:ident: $($field:ident),*) => {
        $(const _: () = assert!(offset_of!(ours::$name, $field) == offset_of!(theirs::$name, $field));)*
    };
}

offsets!(hipKernelNodeParams: blockDim, extra, func, gridDim, kernelParams, sharedMemBytes);

impl<T: Spelling> Spelling for *mut T {
    type Ours = *mut T::Ours;
}

impl<T: Spelling> Spelling for *const T {
    type Ours = *const T::Ours;
}

/// For every number of parameters, up to as many as it is given.
macro_rules! signatures {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<R: Spelling, $first: Spelling, $($rest: Spelling),*> Spelling
            for unsafe extern "C" fn($first, $($rest),*) -> R
        {
            type Ours = unsafe extern "C" fn($first::Ours, $($rest::Ours),*) -> R::Ours;
        }
        signatures!($($rest)*);
    };
}

signatures!(A B C D E F G H I J K);
