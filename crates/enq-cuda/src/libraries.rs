//! NVIDIA's libraries, for enq's own crates. cudarc panics on a missing library or function, so
//! each is looked for here first, under the names and in the order that cudarc uses.

// SAFETY: the names are those of NVIDIA's own libraries.
enq_gpu::libraries!(unsafe {
    DRIVER: "the CUDA driver", file_names(&["cuda", "nvcuda"]),
        "Install NVIDIA's driver, version 525 or later";
    NVRTC: "NVRTC", file_names(&["nvrtc"]),
        "Install the CUDA toolkit 12 or 13, or the nvidia-cuda-nvrtc wheel, and put it on the loader's path";
    CUBLAS: "cuBLAS", file_names(&["cublas"]),
        "Install the CUDA toolkit 12 or 13, or the nvidia-cublas wheel, and put it on the loader's path";
    CUSOLVER: "cuSOLVER", file_names(&["cusolver"]),
        "Install the CUDA toolkit 12 or 13, or the nvidia-cusolver wheel, and put it on the loader's path";
    CUDNN: "cuDNN", vec![if cfg!(windows) { "cudnn64_9.dll" } else { "libcudnn.so.9" }.into()],
        "Install cuDNN 9, or the nvidia-cudnn wheel, and put it on the loader's path. Only `Provider::Cudnn` needs it";
    NVTX: "NVTX", if cfg!(windows) { vec!["nvToolsExt64_1.dll".into()] } else { vec!["libnvtx3interop.so.1".into(), "libnvToolsExt.so.1".into()] },
        "Only NVIDIA's profilers need it. Install the CUDA toolkit, or the nvidia-nvtx wheel, and put it on the loader's path";
});

/// cudarc tries every system's spellings everywhere, which would only clutter the message.
fn file_names(stems: &[&str]) -> Vec<String> {
    let stems = if cfg!(windows) { stems } else { &stems[..1] };
    let mut names: Vec<_> =
        stems.iter().flat_map(|stem| cudarc::get_lib_name_candidates(stem)).collect();
    names.retain(|name| if cfg!(windows) { name.ends_with(".dll") } else { !name.contains("64") });
    names.dedup();
    names
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    /// An image without the development packages has no other names.
    #[test]
    fn the_numbered_names_of_cuda_12_and_13_are_tried() {
        for (stem, versions) in [
            ("cuda", &[1][..]),
            ("nvrtc", &[12, 13]),
            ("cublas", &[12, 13]),
            ("cusolver", &[11, 12]),
        ] {
            let names = super::file_names(&[stem]);
            for name in versions.iter().map(|version| format!("lib{stem}.so.{version}")) {
                assert!(names.contains(&name), "{name} is not in {names:?}");
            }
        }
    }
}
