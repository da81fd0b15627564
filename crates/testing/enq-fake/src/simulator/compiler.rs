//! The host's C++ compiler, and a cache of the libraries that it has built.

use std::ffi::CStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use enq_backend::{BoxError, Error, Result};

use super::Dialect;
use super::module::Runtime;
use super::translate::translate;

/// These files as one text, each under its own name in the compiler's messages.
macro_rules! sources {
    ($($file:literal),*) => { concat!($("#line 1 \"", $file, "\"\n", include_str!($file)),*) };
}

const RUNTIME: &str = sources!(
    "runtime/interface.h",
    "runtime/fiber.h",
    "runtime/order.h",
    "runtime/stores.h",
    "runtime/scheduler.h",
    "runtime/checks.h",
    "runtime/exports.h"
);
const BUILTINS: &str = sources!("runtime/interface.h", "builtins/common.h", "builtins/maths.h");

const FLAGS: &str = "-std=gnu++17 -pipe -fPIC -fno-exceptions -fno-rtti";
/// Kernels name the runtime by its `soname`, so they find the one that is loaded.
const RUNTIME_FLAGS: &str =
    "-O2 -shared -fno-semantic-interposition -Wl,-soname,libenq_fake_runtime.so";
/// The sanitizers only put in calls, which `runtime/checks.h` answers. Frames are limited as by CUDA.
const KERNEL_FLAGS: &str = "-O1 -shared -nostdlib -fvisibility=hidden -fno-plt -ffp-contract=off \
    -fno-math-errno -fno-stack-protector -fno-asynchronous-unwind-tables -fno-gnu-unique \
    -Wno-attributes -Wno-narrowing -Werror=frame-larger-than=524288 \
    -fsanitize=thread --param=tsan-distinguish-volatile=1 --param=tsan-instrument-func-entry-exit=0 \
    -fsanitize=signed-integer-overflow,integer-divide-by-zero,shift-exponent,float-cast-overflow \
    -fsanitize=bounds-strict,alignment,unreachable,return -fno-sanitize-recover=all";
/// The first GCC with `_Float16` on x86-64.
const OLDEST_GCC: u32 = 12;

/// GCC, with the runtime that it has built.
pub(crate) struct Compiler {
    pub(super) runtime: Runtime,
    runtime_file: PathBuf,
    gcc: Gcc,
}

struct Gcc {
    version: String,
    /// It lies beside the test's executable, so `cargo clean` empties it.
    cache: PathBuf,
}

impl Compiler {
    /// The process's compiler, or why this machine has none.
    ///
    /// # Panics
    /// If there is a compiler, but the runtime cannot be built or loaded. That is no reason to skip.
    pub(crate) fn get() -> std::result::Result<&'static Self, &'static str> {
        static COMPILER: OnceLock<std::result::Result<Compiler, String>> = OnceLock::new();
        let new = |version| Self::new(version).unwrap_or_else(|error| panic!("{error}"));
        COMPILER.get_or_init(|| version().map(new)).as_ref().map_err(String::as_str)
    }

    fn new(version: String) -> std::result::Result<Self, BoxError> {
        let gcc = Gcc { version, cache: std::env::current_exe()?.with_file_name("fake-kernels") };
        std::fs::create_dir_all(&gcc.cache)?;
        let runtime_file = gcc.cached((RUNTIME, RUNTIME_FLAGS), |_, output| {
            let mut command = command(RUNTIME_FLAGS);
            run(command.args(["-x", "c++", "-", "-o"]).arg(output), RUNTIME).map(drop)
        })?;
        // SAFETY: the file was built from the runtime's source.
        Ok(Self { runtime: unsafe { Runtime::load(&runtime_file) }?, runtime_file, gcc })
    }

    /// Builds `source` into a shared library, and returns its path.
    pub(crate) fn compile(
        &self,
        dialect: Dialect,
        source: &CStr,
        options: &[&CStr],
    ) -> Result<PathBuf> {
        let source = source.to_string_lossy();
        let options: Vec<_> = options.iter().map(|option| option.to_string_lossy()).collect();
        if let Some(option) = options.iter().find(|option| !option.starts_with("-D")) {
            return Err(Error::unsupported(&**option, "the fake device takes only `-D` options"));
        }
        let own = match dialect {
            Dialect::Cuda => sources!("builtins/cuda.h", "builtins/tensor.h"),
            Dialect::Hip => sources!("builtins/hip.h"),
        };
        let key = (&source, &options, BUILTINS, own, KERNEL_FLAGS, include_str!("translate.rs"));
        let built = self.gcc.cached(key, |file, output| {
            // Messages name this copy of the source.
            let copy = file.with_extension("cu");
            std::fs::write(&copy, &*source)?;
            let text = format!("{BUILTINS}{own}#line 1 {copy:?}\n{source}\n");
            let mut preprocess = command("-E -x c++ -");
            let text = run(preprocess.args(options.iter().map(|option| &**option)), &text)?;
            let mut compile = command(KERNEL_FLAGS);
            compile.args(["-x", "c++-cpp-output", "-", "-x", "none"]).arg(&self.runtime_file);
            run(compile.args(["-lgcc", "-o"]).arg(output), &translate(&text)?).map(drop)
        });
        built.map_err(|log| Error::compile(log.to_string()))
    }
}

impl Gcc {
    /// The library for `key`. If it is new, `build` is given its path, and a file to write it to. That
    /// file is then renamed, so no other test sees half of a library.
    fn cached(
        &self,
        key: impl Hash,
        build: impl FnOnce(&Path, &Path) -> std::result::Result<(), BoxError>,
    ) -> std::result::Result<PathBuf, BoxError> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((key, &self.version, FLAGS));
        let file = self.cache.join(format!("{hash:016x}.so"));
        if !file.exists() {
            let partial = tempfile::NamedTempFile::new_in(&self.cache)?.into_temp_path();
            build(&file, &partial)?;
            partial.persist(&file)?;
        }
        Ok(file)
    }
}

/// GCC's version, or the reason for which tests that need it are skipped.
fn version() -> std::result::Result<String, String> {
    if !cfg!(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")) {
        return Err("does not apply: the fake device runs C++ only on Linux for x86-64".into());
    }
    let missing = |why| format!("no package: g++ {OLDEST_GCC} or later is needed, and {why}");
    let version = run(Command::new("g++").arg("-dumpfullversion"), "")
        .map_err(|error| missing(format!("it does not run: {error}")))?;
    match version.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
        Some(OLDEST_GCC..) => Ok(version),
        _ => Err(missing(format!("this is {}", version.trim()))),
    }
}

fn command(flags: &str) -> Command {
    let mut command = Command::new("g++");
    command.args(FLAGS.split_whitespace()).args(flags.split_whitespace());
    command
}

/// What `command` prints for this input, or else its complaints.
fn run(command: &mut Command, input: &str) -> std::result::Result<String, BoxError> {
    // A pipe could fill up while the compiler waits for its own output to be read.
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_bytes())?;
    file.rewind()?;
    let output = command.stdin(Stdio::from(file)).output()?;
    if !output.status.success() {
        Err(format!("{}g++: {}", String::from_utf8_lossy(&output.stderr), output.status))?;
    }
    Ok(String::from_utf8(output.stdout)?)
}
