//! What is hipSOLVER's own: its names and its numbers.

use std::sync::LazyLock;

use enq_blas::internal::vendor::Binder;
use enq_blas::internal::{HIPBLAS_CODES, explain_hipblas, hipblas_binder};
use enq_core::Result;
use enq_hip::libraries::{HIPSOLVER, ROCSOLVER};

use crate::gpu::{Library, Table, Vendor, WithScratch};

const VENDOR: Vendor = Vendor {
    codes: HIPBLAS_CODES,
    deterministic: 241,
    vectors: [201, 202],
    problems: [211, 212, 213],
    writes_reflectors: true,
};

pub(crate) fn library() -> Result<&'static Library> {
    static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(|| {
        let binder = |prefix| Binder::new(&HIPSOLVER, prefix, explain_hipblas);
        // hipSOLVER has no `laswp`, but it wraps rocSOLVER, and its handle is rocSOLVER's.
        let mut wrapped = Binder::new(&ROCSOLVER, "rocsolver_", |_| "rocSOLVER failed");
        // SAFETY: AMD's headers give these functions the tables' signatures.
        let table = unsafe {
            let mut table = Table::new(&mut binder("hipsolverDn"), &mut hipblas_binder());
            table.dense.laswp = wrapped.typed(["s", "d", "c", "z"].map(Into::into), "laswp");
            table.with_scratch = Some(WithScratch::new(&mut binder("hipsolver")));
            table
        };
        Library::new::<enq_hip::Hip>(VENDOR, table)
    });
    LIBRARY.as_ref().map_err(Clone::clone)
}
