//! NVIDIA's libraries, for enq's own crates, and the choice among those that are installed.

mod machine;
mod places;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use enq_gpu::{Check, Host, Search};

use self::machine::{Machine, Major};
use self::places::{Component, SearchPath};

// SAFETY: the names are those of NVIDIA's own libraries.
enq_gpu::libraries!(unsafe {
    DRIVER: "the CUDA driver", Search::new(
        [driver_name(cfg!(windows))],
        "Install NVIDIA's driver, version 525 or later",
    );
    NVRTC: "NVRTC", search(Component::Nvrtc);
    CUBLAS: "cuBLAS", search(Component::Blas);
    CUSOLVER: "cuSOLVER", {
        // cuBLAS is opened first, so that cuSOLVER uses the same one as enq, whichever is needed
        // first.
        let _ = CUBLAS.open();
        search(Component::Solver)
    };
    CUSPARSE: "cuSPARSE", search(Component::Sparse);
    CUFFT: "cuFFT", search(Component::Fft);
    CUDNN: "cuDNN", {
        // cuDNN asks the loader for NVRTC and cuBLAS by name, so enq's choices are loaded before
        // it.
        let _ = (NVRTC.open(), CUBLAS.open());
        let mut search = search(Component::Dnn);
        search.remedy += ". Only `Provider::Cudnn` needs it";
        Search { check: Some(CUDNN_CHECK), ..search }
    };
    NVTX: "NVTX", {
        let mut search = search(Component::Nvtx);
        search.remedy.insert_str(0, "Only NVIDIA's profilers need it. ");
        search
    };
});

/// The driver's file. `libcuda.so` is not tried, because that is also the name of the toolkit's
/// stub for linking.
fn driver_name(is_windows: bool) -> &'static str {
    if is_windows { "nvcuda.dll" } else { "libcuda.so.1" }
}

static MACHINE: LazyLock<Machine> = LazyLock::new(Machine::read);

/// cuDNN 9 has the same file name for CUDA 12 and 13, so the library is asked which it was built
/// for.
const CUDNN_CHECK: Check = Check {
    function: "cudnnGetCudartVersion",
    objection: |version| {
        let runs = MACHINE.majors().iter().any(|major| major.number() == version / 1000);
        (!runs).then(|| format!("it is for CUDA {}", version / 1000))
    },
};

fn search(component: Component) -> Search {
    let locations = SearchPath::of(&Host::this());
    let majors = MACHINE.rank(|major| locations.rank(major));
    let candidates = majors.iter().flat_map(|&major| locations.candidates(component, major));
    Search { reuse_loaded: true, ..Search::new(candidates, remedy(component, &majors)) }
}

/// The advice for a `component` that was not found. `majors` are the versions that run here, the
/// preferred one first.
fn remedy(component: Component, majors: &[Major]) -> String {
    let major = majors.first().copied().unwrap_or(Major::Twelve);
    let limit =
        MACHINE.why_not(Major::Thirteen).map(|why| format!("CUDA 13 does not run: {why}. "));
    let wheel = match component == Component::Dnn && MACHINE.has_card_older_than(Major::Thirteen) {
        // cuDNN 9.11 and later have dropped the same cards as CUDA 13.
        true => format!("\"{}<9.11\"", component.wheel(major)),
        false => component.wheel(major),
    };
    format!(
        "{}Run `pip install {wheel}` in an active virtual environment, or install it for CUDA {} and \
         name that folder in CUDA_HOME",
        limit.unwrap_or_default(),
        major.number(),
    )
}
