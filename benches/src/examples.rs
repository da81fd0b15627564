//! The kernels of the example `kernels`, so that what users read is what is timed.
#![expect(dead_code, reason = "each file also has its demonstration")]

#[path = "../../crates/enq/examples/kernels/attention.rs"]
pub(crate) mod attention;
#[path = "../../crates/enq/examples/kernels/matmul.rs"]
pub(crate) mod matmul;
#[path = "../../crates/enq/examples/kernels/mma_gemm.rs"]
pub(crate) mod mma_gemm;
#[path = "../../crates/enq/examples/kernels/nbody.rs"]
pub(crate) mod nbody;
#[path = "../../crates/enq/examples/kernels/persistent.rs"]
pub(crate) mod persistent;
#[path = "../../crates/enq/examples/kernels/reduce.rs"]
pub(crate) mod reduce;
#[path = "../../crates/enq/examples/kernels/saxpy.rs"]
pub(crate) mod saxpy;
#[path = "../../crates/enq/examples/kernels/scan.rs"]
pub(crate) mod scan;
#[path = "../../crates/enq/examples/kernels/stencil.rs"]
pub(crate) mod stencil;
