//! CUB's device-wide algorithms. CUB is only headers, so nvcc builds `cub.cu` when a row first needs it.
//!
//! That takes up to a minute. To do it only once, set `ENQ_BENCH_CUB_DIR` to a folder for the libraries.

use std::ffi::{c_int, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::Command;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use cudarc::driver::sys::CUstream;
use libloading::Library;

use super::{Array, Stream};

const SOURCE: &str = include_str!("cub.cu");

type Function = unsafe extern "C" fn(
    *mut u8,
    &mut usize,
    &[*const c_void; 2],
    &[*mut c_void; 2],
    c_int,
    CUstream,
) -> c_int;

/// One function of `cub.cu`, with its scratch memory for one length.
pub(crate) struct Cub {
    function: Function,
    scratch: Array<u8>,
    len: c_int,
    stream: Stream,
}

impl Cub {
    /// Why the rows against CUB cannot run here, if they cannot.
    pub(crate) fn lacks() -> Option<String> {
        let is_missing = Command::new("nvcc").arg("--version").output().is_err();
        is_missing.then(|| "nvcc is not on the PATH, and CUB needs it".into())
    }

    /// The function `name`, for `len` elements.
    pub(crate) fn open(stream: &Stream, name: &str, len: usize) -> Result<Self> {
        // The library is never closed, because its CUDA runtime has handlers for the process's exit.
        let library = Box::leak(Box::new(build(name.starts_with("sort"))?));
        let (len, mut bytes) = (len.try_into()?, 0);
        // SAFETY: every function there has this signature, and with no scratch it touches no array.
        let (function, status) = unsafe {
            let function: Function = *library.get(name)?;
            (
                function,
                function(null_mut(), &mut bytes, &[null(); 2], &[null_mut(); 2], len, stream.raw),
            )
        };
        ensure!(status == 0, "asking for the scratch of CUB's {name} returned {status}");
        Ok(Self { function, scratch: stream.allocate(bytes)?, len, stream: stream.clone() })
    }

    /// Enqueues it on one input and one output.
    ///
    /// # Safety
    /// - As for [`run_pairs`](Self::run_pairs).
    pub(crate) unsafe fn run<T, U>(&self, input: *const T, output: *mut U) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run_pairs([input.cast(), null()], [output.cast(), null_mut()]) }
    }

    /// Enqueues it.
    ///
    /// # Safety
    /// - These are the arrays that the function takes, for the length that it was opened with.
    pub(crate) unsafe fn run_pairs(
        &self,
        inputs: [*const c_void; 2],
        outputs: [*mut c_void; 2],
    ) -> Result<()> {
        let (scratch, mut bytes) = (self.scratch.ptr(), self.scratch.len());
        // SAFETY: the caller's promise, and this is the scratch that it asked for.
        let status = unsafe {
            (self.function)(scratch, &mut bytes, &inputs, &outputs, self.len, self.stream.raw)
        };
        ensure!(status == 0, "CUB returned {status}");
        Ok(())
    }
}

/// Opens the library of the sorts, or that of the other functions. It builds it unless the cache has it.
fn build(sorts: bool) -> Result<Library> {
    let cache = std::env::var_os("ENQ_BENCH_CUB_DIR").map(PathBuf::from);
    cache.iter().try_for_each(std::fs::create_dir_all)?;
    let work = tempfile::tempdir_in(cache.clone().unwrap_or_else(std::env::temp_dir))?;
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((SOURCE, sorts));
    let path = cache.as_deref().unwrap_or(work.path()).join(format!("cub-{hash:016x}.so"));
    if !path.exists() {
        std::fs::write(work.path().join("cub.cu"), SOURCE)?;
        let output = Command::new("nvcc")
            .current_dir(&work)
            .args(["-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC", "-o", "new.so", "cub.cu"])
            .args(sorts.then_some("-DSORTS"))
            .output()
            .context("running nvcc, which builds the baseline from CUB")?;
        ensure!(
            output.status.success(),
            "nvcc failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        // Another process may be looking for it, and must not find half a file.
        std::fs::rename(work.path().join("new.so"), &path)?;
    }
    // SAFETY: it was built from `SOURCE`, and only registers its kernels as it loads.
    Ok(unsafe { Library::new(&path) }?)
}
