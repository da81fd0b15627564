//! `hipsolver-dense.h`, and rocSOLVER's `laswp`.

use enq_cuda::libraries::CUSOLVER;

use crate::math::*;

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
