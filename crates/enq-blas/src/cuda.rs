//! What is cuBLAS's own: its names and its numbers.

use std::sync::LazyLock;

use enq_core::Result;

use crate::gpu::{Table, Vendor};
use crate::internal::vendor::{Binder, Codes, Status};

/// cuBLAS's numbers for the modes, which cuSOLVER shares.
pub const CUBLAS_CODES: Codes = Codes { op: [0, 1, 2], side: [0, 1], uplo: [1, 0], diag: [0, 1] };

pub(crate) enum Cublas {}

impl Vendor for Cublas {
    type Backend = enq_cuda::Cuda;

    const CODES: Codes = CUBLAS_CODES;
    // What NVIDIA advises for Hopper, and more than it advises for earlier GPUs.
    const WORKSPACE_BYTES: usize = 32 << 20;

    #[inline]
    fn table() -> Result<&'static Table> {
        static TABLE: LazyLock<Result<Table>> = LazyLock::new(|| bind().0.usable::<Cublas>());
        TABLE.as_ref().map_err(Clone::clone)
    }
}

/// The name and the Rust type of each function of cuBLAS that is used, for tests.
pub fn cublas_functions() -> Vec<(&'static str, &'static str)> {
    bind().1.into_declared()
}

fn bind() -> (Table, Binder) {
    let mut binder = Binder::new(&enq_cuda::libraries::CUBLAS, "cublas", explain);
    // SAFETY: the table has cuBLAS's signatures, which a test compares with its header.
    (unsafe { Table::new(&mut binder, "_v2") }, binder)
}

fn explain(status: Status) -> &'static str {
    match status {
        1 => {
            "cuBLAS could not start. Check that it is no newer than the driver, and that the \
              device has free memory"
        }
        3 => "cuBLAS could not allocate memory. Drop buffers, or call `Device::trim`",
        7 => "cuBLAS refused an argument",
        8 => "this cuBLAS does not support the GPU's architecture",
        11 => "cuBLAS could not access the device's memory",
        13 => "a kernel of cuBLAS could not be launched",
        15 => "cuBLAS does not support these sizes",
        _ => "cuBLAS failed internally",
    }
}
