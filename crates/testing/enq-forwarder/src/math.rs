//! `hipblas.h`, `hipsolver-dense.h` and rocSOLVER's `laswp`. They are cuBLAS's and cuSOLVER's
//! functions, with other numbers for modes and statuses.

use std::ffi::{c_int, c_void};

use enq_cuda::libraries::{CUBLAS, CUSOLVER};
use enq_gpu::Symbol;

type Ptr = *mut c_void;

const NOT_INITIALIZED: c_int = 1;
const INVALID_ENUM: c_int = 10;

/// A parameter of HIP's function.
trait Parameter {
    type Cuda;

    fn translate(self) -> Option<Self::Cuda>;
}

macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Parameter for $type {
            type Cuda = Self;

            fn translate(self) -> Option<Self> {
                Some(self)
            }
        }
    )*};
}

macro_rules! modes {
    ($($mode:ident { $($hip:literal => $cuda:literal),* })*) => {$(
        #[repr(transparent)]
        struct $mode(c_int);

        impl Parameter for $mode {
            type Cuda = c_int;

            fn translate(self) -> Option<c_int> {
                match self.0 {
                    $($hip => Some($cuda),)*
                    _ => None,
                }
            }
        }
    )*};
}

unchanged!(Ptr, i32, i64);

modes! {
    Op { 111 => 0, 112 => 1, 113 => 2 }
    Fill { 121 => 1, 122 => 0 }
    Diag { 131 => 0, 132 => 1 }
    Side { 141 => 0, 142 => 1 }
    Pointers { 0 => 0, 1 => 1 }
    Atomics { 0 => 0, 1 => 1 }
    Determinism { 241 => 1, 242 => 2 }
}

fn from_cublas(status: c_int) -> c_int {
    match status {
        0 | 1 | 8 => status,
        3 => 2,
        7 => 3,
        11 => 4,
        13 => 5,
        15 => 7,
        _ => 6,
    }
}

fn from_cusolver(status: c_int) -> c_int {
    match status {
        0..=3 => status,
        4 => 8,
        5 => 4,
        6 => 5,
        9 => 7,
        _ => 6,
    }
}

/// Exports each stem between HIP's prefix and suffix, as a call of the same between CUDA's.
macro_rules! forward {
    ($library:ident, $status:ident, $hip:literal => $cuda:literal;
     $([$($stem:literal)*] $ours:literal => $theirs:literal $parameters:tt;)*) => {$($(
        forward!(@one $library, $status, concat!($hip, $stem, $ours), concat!($cuda, $stem, $theirs), $parameters);
    )*)*};
    (@one $library:ident, $status:ident, $hip:expr, $cuda:expr, ($($name:ident: $type:ty),*)) => {
        const _: () = {
            #[unsafe(export_name = $hip)]
            unsafe extern "C" fn forward($($name: $type),*) -> c_int {
                type Theirs = unsafe extern "C" fn($(<$type as Parameter>::Cuda),*) -> c_int;
                // SAFETY: NVIDIA's function has the parameters of AMD's.
                static THEIRS: Symbol<Theirs> = unsafe { Symbol::new(&$library, &[$cuda]) };
                let Ok(theirs) = THEIRS.get().inspect_err(|error| eprintln!("{error}")) else {
                    return NOT_INITIALIZED;
                };
                $(let Some($name) = $name.translate() else { return INVALID_ENUM };)*
                // SAFETY: and it has its contract. Handles and streams are NVIDIA's own.
                $status(unsafe { theirs($($name),*) })
            }
        };
    };
}

forward! { CUBLAS, from_cublas, "hipblas" => "cublas";
    ["Create" "Destroy"] "" => "_v2" (handle: Ptr);
    ["SetStream"] "" => "_v2" (handle: Ptr, stream: Ptr);
    ["SetPointerMode"] "" => "_v2" (handle: Ptr, mode: Pointers);
    ["SetAtomicsMode"] "" => "" (handle: Ptr, mode: Atomics);
    ["Saxpy" "Daxpy" "Caxpy" "Zaxpy"] "_64" => "_v2_64"
        (handle: Ptr, n: i64, alpha: Ptr, x: Ptr, incx: i64, y: Ptr, incy: i64);
    ["Sscal" "Dscal" "Cscal" "Zscal"] "_64" => "_v2_64"
        (handle: Ptr, n: i64, alpha: Ptr, x: Ptr, incx: i64);
    ["Sdot" "Ddot" "Cdotu" "Zdotu" "Cdotc" "Zdotc"] "_64" => "_v2_64"
        (handle: Ptr, n: i64, x: Ptr, incx: i64, y: Ptr, incy: i64, result: Ptr);
    ["Snrm2" "Dnrm2" "Scnrm2" "Dznrm2"] "_64" => "_v2_64"
        (handle: Ptr, n: i64, x: Ptr, incx: i64, result: Ptr);
    ["Sgemv" "Dgemv" "Cgemv" "Zgemv"] "_64" => "_v2_64"
        (handle: Ptr, op: Op, m: i64, n: i64, alpha: Ptr, a: Ptr, lda: i64, x: Ptr, incx: i64, beta: Ptr, y: Ptr, incy: i64);
    ["Sgemm" "Dgemm" "Cgemm" "Zgemm"] "_64" => "_v2_64"
        (handle: Ptr, op_a: Op, op_b: Op, m: i64, n: i64, k: i64, alpha: Ptr, a: Ptr, lda: i64, b: Ptr, ldb: i64, beta: Ptr, c: Ptr, ldc: i64);
    ["Sgeam" "Dgeam" "Cgeam" "Zgeam"] "_64" => "_64"
        (handle: Ptr, op_a: Op, op_b: Op, m: i64, n: i64, alpha: Ptr, a: Ptr, lda: i64, beta: Ptr, b: Ptr, ldb: i64, c: Ptr, ldc: i64);
    ["Strsm" "Dtrsm" "Ctrsm" "Ztrsm"] "_64" => "_v2_64"
        (handle: Ptr, side: Side, fill: Fill, op: Op, diag: Diag, m: i64, n: i64, alpha: Ptr, a: Ptr, lda: i64, b: Ptr, ldb: i64);
}

forward! { CUSOLVER, from_cusolver, "hipsolverDn" => "cusolverDn";
    ["Create" "Destroy"] "" => "" (handle: Ptr);
    ["SetStream"] "" => "" (handle: Ptr, stream: Ptr);
    ["SetDeterministicMode"] "" => "" (handle: Ptr, mode: Determinism);
    ["Sgetrf" "Dgetrf" "Cgetrf" "Zgetrf" "Sgeqrf" "Dgeqrf" "Cgeqrf" "Zgeqrf"] "_bufferSize" => "_bufferSize"
        (handle: Ptr, m: i32, n: i32, a: Ptr, lda: i32, len: Ptr);
    ["Sgetrf" "Dgetrf" "Cgetrf" "Zgetrf"] "" => ""
        (handle: Ptr, m: i32, n: i32, a: Ptr, lda: i32, work: Ptr, pivots: Ptr, info: Ptr);
    ["Sgetrs" "Dgetrs" "Cgetrs" "Zgetrs"] "" => ""
        (handle: Ptr, op: Op, n: i32, nrhs: i32, a: Ptr, lda: i32, pivots: Ptr, b: Ptr, ldb: i32, info: Ptr);
    ["Spotrf" "Dpotrf" "Cpotrf" "Zpotrf"] "_bufferSize" => "_bufferSize"
        (handle: Ptr, fill: Fill, n: i32, a: Ptr, lda: i32, len: Ptr);
    ["Spotrf" "Dpotrf" "Cpotrf" "Zpotrf"] "" => ""
        (handle: Ptr, fill: Fill, n: i32, a: Ptr, lda: i32, work: Ptr, len: i32, info: Ptr);
    ["Spotrs" "Dpotrs" "Cpotrs" "Zpotrs"] "" => ""
        (handle: Ptr, fill: Fill, n: i32, nrhs: i32, a: Ptr, lda: i32, b: Ptr, ldb: i32, info: Ptr);
    ["Sgeqrf" "Dgeqrf" "Cgeqrf" "Zgeqrf"] "" => ""
        (handle: Ptr, m: i32, n: i32, a: Ptr, lda: i32, tau: Ptr, work: Ptr, len: i32, info: Ptr);
    ["Sormqr" "Dormqr" "Cunmqr" "Zunmqr"] "_bufferSize" => "_bufferSize"
        (handle: Ptr, side: Side, op: Op, m: i32, n: i32, k: i32, a: Ptr, lda: i32, tau: Ptr, c: Ptr, ldc: i32, len: Ptr);
    ["Sormqr" "Dormqr" "Cunmqr" "Zunmqr"] "" => ""
        (handle: Ptr, side: Side, op: Op, m: i32, n: i32, k: i32, a: Ptr, lda: i32, tau: Ptr, c: Ptr, ldc: i32, work: Ptr, len: i32, info: Ptr);
}

// rocSOLVER numbers its failures otherwise, but enq reads only that it failed.
forward! { CUSOLVER, from_cusolver, "" => "cusolverDn";
    [""] "rocsolver_slaswp" => "Slaswp" (handle: Ptr, n: i32, a: Ptr, lda: i32, first: i32, last: i32, pivots: Ptr, step: i32);
    [""] "rocsolver_dlaswp" => "Dlaswp" (handle: Ptr, n: i32, a: Ptr, lda: i32, first: i32, last: i32, pivots: Ptr, step: i32);
    [""] "rocsolver_claswp" => "Claswp" (handle: Ptr, n: i32, a: Ptr, lda: i32, first: i32, last: i32, pivots: Ptr, step: i32);
    [""] "rocsolver_zlaswp" => "Zlaswp" (handle: Ptr, n: i32, a: Ptr, lda: i32, first: i32, last: i32, pivots: Ptr, step: i32);
}
