//! What is cuSOLVER's own: its names and its numbers.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use enq_blas::internal::CUBLAS_CODES;
use enq_blas::internal::vendor::{Binder, Codes, Status};
use enq_core::Result;

use crate::gpu::{Table, Vendor};

pub(crate) enum Cusolver {}

impl Vendor for Cusolver {
    type Backend = enq_cuda::Cuda;

    const CODES: Codes = CUBLAS_CODES;
    const DETERMINISTIC: i32 = 1;

    fn table() -> Result<&'static Table> {
        static TABLE: LazyLock<Result<Table>> = LazyLock::new(|| bind().0.usable());
        TABLE.as_ref().map_err(Clone::clone)
    }
}

fn bind() -> (Table, Binder) {
    let mut binder = Binder::new(&enq_cuda::libraries::CUSOLVER, "cusolverDn", explain);
    // SAFETY: the table has cuSOLVER's signatures, which a test compares with its header.
    (unsafe { Table::new(&mut binder) }, binder)
}

fn explain(status: Status) -> &'static str {
    match status {
        1 => {
            "cuSOLVER could not start. Check that it is no newer than the driver, and that the \
              device has free memory"
        }
        2 => "cuSOLVER could not allocate memory. Drop buffers, or call `Device::trim`",
        3 => "cuSOLVER refused an argument",
        4 => "this cuSOLVER does not support the GPU's architecture",
        6 => "a kernel of cuSOLVER could not be launched",
        9 => "cuSOLVER does not support these sizes",
        _ => "cuSOLVER failed internally",
    }
}
