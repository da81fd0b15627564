//! AMD's libraries, for enq's own crates. ROCm 7's names come before ROCm 6's.

use std::env;
use std::path::{Path, PathBuf};

// SAFETY: the names are those of AMD's own libraries.
enq_gpu::libraries!(unsafe {
    RUNTIME: "the HIP runtime", files("amdhip64", &[7, 6], &["amdhip64_7", "amdhip64_6"]),
        "Install ROCm 6 or 7 and name its folder in ROCM_PATH";
    HIPRTC: "hipRTC", companions("hiprtc", &[7, 6], &by_release("hiprtc")),
        "Install ROCm 6 or 7 and name its folder in ROCM_PATH";
    COMGR: "comgr", companions("amd_comgr", &[3, 2], &["amd_comgr_3", "amd_comgr_2"]),
        "Install ROCm 6 or 7 and name its folder in ROCM_PATH";
    HIPBLAS: "hipBLAS", companions("hipblas", &[3, 2], &["hipblas", "libhipblas"]),
        "Install the hipblas package of ROCm 6.3 or later and name ROCm's folder in ROCM_PATH";
    HIPSOLVER: "hipSOLVER", companions("hipsolver", &[1, 0], &["hipsolver"]),
        "Install the hipsolver package of ROCm 6 or 7 and name ROCm's folder in ROCM_PATH";
    ROCSOLVER: "rocSOLVER", companions("rocsolver", &[0], &["rocsolver"]),
        "Install the rocsolver package of ROCm 6 or 7 and name ROCm's folder in ROCM_PATH";
});

/// The [`files`] of the runtime's own ROCm. A library of another would bring a second runtime, and
/// be handed the first one's streams.
fn companions(stem: &str, versions: &[u32], on_windows: &[impl AsRef<str>]) -> Vec<String> {
    match RUNTIME.open() {
        Ok(runtime) if !cfg!(windows) => beside(runtime, stem, versions),
        _ => files(stem, versions, on_windows),
    }
}

/// In the folder of the file `runtime`. Of `versions`, for ROCm 7 and 6, only its release's counts.
fn beside(runtime: &str, stem: &str, versions: &[u32]) -> Vec<String> {
    let release = [".so.7", ".so.6"].iter().position(|suffix| runtime.ends_with(suffix));
    let versions = release.and_then(|index| versions.get(index..=index)).unwrap_or(versions);
    let paths = names(stem, versions).map(|name| Path::new(runtime).with_file_name(name));
    paths.map(|path| path.to_string_lossy().into_owned()).collect()
}

/// A library's names on Linux.
fn names(stem: &str, versions: &[u32]) -> impl Iterator<Item = String> {
    let numbered = versions.iter().map(move |version| format!("lib{stem}.so.{version}"));
    numbered.chain([format!("lib{stem}.so")])
}

/// Each name in `ROCM_PATH`, then on the loader's path, and then where ROCm installs itself.
fn files(stem: &str, versions: &[u32], on_windows: &[impl AsRef<str>]) -> Vec<String> {
    let root = |name| env::var_os(name).filter(|root| !root.is_empty()).map(PathBuf::from);
    let (names, folder, usual): (Vec<_>, _, _) = if cfg!(windows) {
        let names = on_windows.iter().map(|stem| format!("{}.dll", stem.as_ref()));
        (names.collect(), "bin", root("HIP_PATH"))
    } else {
        (names(stem, versions).collect(), "lib", Some("/opt/rocm".into()))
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

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn libraries_come_from_the_folder_and_the_release_of_the_runtime() {
        let hipblas = |runtime| beside(runtime, "hipblas", &[3, 2]);
        assert_eq!(hipblas("libamdhip64.so.6"), ["libhipblas.so.2", "libhipblas.so"]);
        assert_eq!(
            hipblas("/opt/rocm/lib/libamdhip64.so.7"),
            ["/opt/rocm/lib/libhipblas.so.3", "/opt/rocm/lib/libhipblas.so"]
        );
    }
}
