//! `hipblas.h`.

use enq_cuda::libraries::CUBLAS;

use crate::math::*;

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
