//! AMD's libraries, for enq's own crates. ROCm 7's names come before ROCm 6's.

mod places;
mod rocblas;

use enq_gpu::{Host, Search};

use self::places::Names;
pub use self::rocblas::{ROCBLAS, require_rocblas_kernels};

const INSTALL: &str = "Install ROCm 6 or 7 and name its folder in ROCM_PATH";

const RUNTIME_NAMES: Names = Names::new("amdhip64", [7, 6], &["amdhip64_7", "amdhip64_6"]);
const HIPRTC_NAMES: Names = Names::new("hiprtc", [7, 6], &["hiprtc#"]);
const COMGR_NAMES: Names =
    Names::new("amd_comgr", [3, 2], &["amd_comgr#", "amd_comgr_3", "amd_comgr_2", "amd_comgr"]);

// SAFETY: the names are those of AMD's own libraries.
enq_gpu::libraries!(unsafe {
    RUNTIME: "the HIP runtime", Search::new(RUNTIME_NAMES.anywhere(&Host::this()), INSTALL);
    HIPRTC: "hipRTC", companion(HIPRTC_NAMES, INSTALL);
    COMGR: "comgr", companion(COMGR_NAMES, INSTALL);
    HIPBLAS: "hipBLAS", companion(
        Names::new("hipblas", [3, 2], &["hipblas", "libhipblas"]),
        "Install the hipblas package of ROCm 6.3 or later and name ROCm's folder in ROCM_PATH",
    );
    HIPSOLVER: "hipSOLVER", companion(
        Names::new("hipsolver", [1, 0], &["hipsolver", "libhipsolver"]),
        "Install the hipsolver package of ROCm 6 or 7 and name ROCm's folder in ROCM_PATH",
    );
    HIPFFT: "hipFFT", companion(
        Names::new("hipfft", [0, 0], &["hipfft"]),
        "Install the hipfft package of ROCm 6 or 7 and name ROCm's folder in ROCM_PATH",
    );
    ROCSOLVER: "rocSOLVER", companion(
        Names::new("rocsolver", [0, 0], &["rocsolver"]),
        "Install the rocsolver package of ROCm 6 or 7 and name ROCm's folder in ROCM_PATH",
    );
});

/// The search for a library of the same ROCm as the runtime. A library of another ROCm would load a
/// second runtime, and be handed the first one's streams. On Windows the runtime comes with the
/// driver and lies apart from the rest, so the search goes everywhere.
fn companion(names: Names, remedy: &str) -> Search {
    match RUNTIME.open() {
        Ok(runtime) if !cfg!(windows) => Search::new(names.beside(runtime), remedy),
        _ => Search::new(names.anywhere(&Host::this()), remedy),
    }
}

/// The major version of the runtime's ROCm.
pub fn release() -> enq_core::Result<i32> {
    crate::context::runtime_version().map(|version| version / 10_000_000)
}
