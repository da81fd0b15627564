//! What is hipSOLVER's own: its names and its numbers.

use std::sync::LazyLock;

use enq_blas::internal::vendor::{Binder, Codes};
use enq_blas::internal::{HIPBLAS_CODES, explain_hipblas};
use enq_core::Result;
use enq_hip::libraries::{HIPSOLVER, ROCSOLVER};

use crate::gpu::{Table, Vendor};

pub(crate) enum Hipsolver {}

impl Vendor for Hipsolver {
    type Backend = enq_hip::Hip;

    const CODES: Codes = HIPBLAS_CODES;
    const DETERMINISTIC: i32 = 241;
    const WRITES_REFLECTORS: bool = true;

    fn table() -> Result<&'static Table> {
        static TABLE: LazyLock<Result<Table>> = LazyLock::new(|| {
            let mut binder = Binder::new(&HIPSOLVER, "hipsolverDn", explain_hipblas);
            // hipSOLVER has no `laswp`, but it wraps rocSOLVER, and its handle is rocSOLVER's.
            let mut wrapped = Binder::new(&ROCSOLVER, "rocsolver_", |_| "rocSOLVER failed");
            // SAFETY: AMD's headers give these functions the signatures of cuSOLVER's.
            let (mut table, laswp) = unsafe {
                (
                    Table::new(&mut binder),
                    wrapped.typed(["s", "d", "c", "z"].map(Into::into), "laswp"),
                )
            };
            table.laswp = laswp;
            table.usable()
        });
        TABLE.as_ref().map_err(Clone::clone)
    }
}
