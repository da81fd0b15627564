//! AMD's libraries, for enq's own crates. ROCm 7's names come before ROCm 6's.

use std::env;
use std::path::PathBuf;

// SAFETY: the names are those of AMD's own libraries.
enq_gpu::libraries!(unsafe {
    RUNTIME: "the HIP runtime", files("amdhip64", &[7, 6], &["amdhip64_7", "amdhip64_6"]),
        "Install ROCm 6 or 7 and name its folder in ROCM_PATH";
    HIPRTC: "hipRTC", files("hiprtc", &[7, 6], &by_release("hiprtc")),
        "Install ROCm 6 or 7 and name its folder in ROCM_PATH";
    COMGR: "comgr", files("amd_comgr", &[3, 2], &["amd_comgr_3", "amd_comgr_2"]),
        "Install ROCm 6 or 7 and name its folder in ROCM_PATH";
    HIPBLAS: "hipBLAS", files("hipblas", &[3, 2], &["hipblas", "libhipblas"]),
        "Install the hipblas package of ROCm 6.3 or later and name ROCm's folder in ROCM_PATH";
    HIPSOLVER: "hipSOLVER", files("hipsolver", &[1, 0], &["hipsolver"]),
        "Install the hipsolver package of ROCm 6 or 7 and name ROCm's folder in ROCM_PATH";
    ROCSOLVER: "rocSOLVER", files("rocsolver", &[0], &["rocsolver"]),
        "Install the rocsolver package of ROCm 6 or 7 and name ROCm's folder in ROCM_PATH";
});

/// Each name in `ROCM_PATH`, then on the loader's path, and then where ROCm installs itself.
fn files(stem: &str, versions: &[u32], on_windows: &[impl AsRef<str>]) -> Vec<String> {
    let root = |name| env::var_os(name).filter(|root| !root.is_empty()).map(PathBuf::from);
    let (names, folder, usual): (Vec<_>, _, _) = if cfg!(windows) {
        let names = on_windows.iter().map(|stem| format!("{}.dll", stem.as_ref()));
        (names.collect(), "bin", root("HIP_PATH"))
    } else {
        let names = versions.iter().map(|version| format!("lib{stem}.so.{version}"));
        (names.chain([format!("lib{stem}.so")]).collect(), "lib", Some("/opt/rocm".into()))
    };
    let [chosen, usual] = [root("ROCM_PATH"), usual].map(|root| Some(root?.join(folder)));
    let folders = [chosen, Some(PathBuf::new()), usual].into_iter().flatten();
    let paths = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    paths.map(|path| path.to_string_lossy().into_owned()).collect()
}

/// On Windows, hipRTC's name has the major and the minor release.
fn by_release(stem: &str) -> Vec<String> {
    let releases =
        [7, 6].into_iter().flat_map(|major| (0..=5).rev().map(move |minor| (major, minor)));
    releases.map(|(major, minor)| format!("{stem}{major:02}{minor:02}")).collect()
}
