//! NVIDIA's libraries, for enq's own crates. cudarc panics on a missing library or function, so
//! each is looked for here first, under the names and in the order that cudarc uses.

use enq_gpu::Library;

macro_rules! libraries {
    ($($item:ident: $name:literal, [$($stem:literal),*], $remedy:literal;)*) => {
        $(
            #[doc = concat!($name, ".")]
            // SAFETY: the names are those of NVIDIA's own library.
            pub static $item: Library = unsafe {
                Library::new($name, || file_names(&[$($stem),*]), concat!($remedy, ", or set ENQ_DEVICE=cpu"))
            };
        )*

        /// All of them.
        pub static ALL: &[&Library] = &[$(&$item),*];
    };
}

libraries! {
    DRIVER: "the CUDA driver", ["cuda", "nvcuda"],
        "Install NVIDIA's driver, version 525 or later";
    NVRTC: "NVRTC", ["nvrtc"],
        "Install the CUDA toolkit 12 or 13, or the nvidia-cuda-nvrtc wheel, and put it on the loader's path";
    CUBLAS: "cuBLAS", ["cublas"],
        "Install the CUDA toolkit 12 or 13, or the nvidia-cublas wheel, and put it on the loader's path";
    CUSOLVER: "cuSOLVER", ["cusolver"],
        "Install the CUDA toolkit 12 or 13, or the nvidia-cusolver wheel, and put it on the loader's path";
}

/// cudarc tries every system's spellings everywhere, which would only clutter the message.
fn file_names(stems: &[&str]) -> Vec<String> {
    let stems = if cfg!(windows) { stems } else { &stems[..1] };
    let mut names: Vec<_> =
        stems.iter().flat_map(|stem| cudarc::get_lib_name_candidates(stem)).collect();
    names.retain(|name| if cfg!(windows) { name.ends_with(".dll") } else { !name.contains("64") });
    names.dedup();
    names
}
