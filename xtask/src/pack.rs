//! `cargo xtask pack`: what a machine with a GPU and no Rust toolchain needs to test enq.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo::{cargo, messages, root, target_dir};
use crate::examples::in_examples;

const LIMIT: u64 = 40 << 20;

/// The packages whose programs are packed.
const PROGRAMS: &[&str] = &["enq-cli", "enq-bench", "enq-lc0"];

/// The shared libraries that are packed. The first runs HIP's calls on CUDA, under the names of
/// ROCm's libraries that `run.sh` gives it. The second is what netlib's programs call.
const LIBRARIES: &[&str] = &["enq-forwarder", "enq-netlib"];

/// The integration tests that need a GPU, by package. What `enq check` covers is not repeated.
const GPU_TESTS: &[(&str, &str)] =
    &[("enq-fake", "processes"), ("enq-fake", "trace"), ("enq", "paths"), ("enq-lc0", "lc0")];

/// The example of the facade that checks a kernel of each well-known kind.
const EXAMPLE: [&str; 4] = ["--package", "enq", "--example", "kernels"];

pub(crate) fn run() -> Result<()> {
    // Everything is in one build, so that no dependency is compiled twice.
    let mut build = cargo("build --release --bins --lib --message-format json-render-diagnostics");
    build.args(PROGRAMS.iter().chain(LIBRARIES).flat_map(|package| ["--package", package]));
    build.args(GPU_TESTS.iter().flat_map(|(package, test)| ["--package", package, "--test", test]));
    build.args(EXAMPLE);
    let built = [messages(build)?, messages(examples()?)?].concat();

    let pack = target_dir()?.join("pack");
    if pack.exists() {
        fs::remove_dir_all(&pack)?;
    }
    let programs = pack.join("programs");
    fs::create_dir_all(programs.join("tests"))?;
    let script = fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/run.sh"), pack.join("run.sh"))?;
    for name in ["peers.py", "sparse_peers.py", "whole_programs.py"] {
        fs::copy(root().join("benches").join(name), programs.join(name))?;
    }
    for artifact in &built {
        let name = artifact["target"]["name"].as_str().unwrap_or_default();
        let files = artifact["filenames"].as_array().into_iter().flatten();
        let library = files
            .filter_map(|file| file.as_str())
            .find(|file| LIBRARIES.contains(&&*name.replace('_', "-")) && file.ends_with(".so"));
        let Some(executable) = library.or(artifact["executable"].as_str()) else { continue };
        let name = if library.is_some() {
            format!("lib{name}.so")
        } else if artifact["profile"]["test"] == true {
            let manifest = Path::new(artifact["manifest_path"].as_str().unwrap_or_default());
            let package = manifest.parent().and_then(Path::file_name).unwrap_or_default();
            format!("tests/{}-{name}", package.display())
        } else {
            name.into()
        };
        let bytes = strip(executable, &programs.join(&name))?;
        println!("{:6.1} MiB  {name}", mebibytes(bytes));
    }
    let total = script + compress(&programs)?;
    println!("{:6.1} MiB  {}", mebibytes(total), pack.display());
    ensure!(total < LIMIT, "the pack must stay under {} MiB", mebibytes(LIMIT));
    Ok(())
}

/// The command that builds `examples/`, without MPI. It does not optimise, because they time
/// nothing.
fn examples() -> Result<Command> {
    let mut build = in_examples("build --locked --message-format json-render-diagnostics")?;
    build.args(["--workspace", "--no-default-features", "--features", "with-cudarc/cuda-13"]);
    if ["CUBLAS_LIB_DIR", "CUDNN_LIB_DIR"].iter().any(|name| std::env::var_os(name).is_none()) {
        println!("own-bindings is left out: it links with CUBLAS_LIB_DIR and CUDNN_LIB_DIR");
        build.args(["--exclude", "own-bindings"]);
    } else {
        // The build scripts of these two crates do not run again when those variables change.
        messages(in_examples("clean --package cublas-sys --package cudnn-sys")?)?;
    }
    Ok(build)
}

/// Replaces the folder by an archive, and returns its size. The programs share most of their code,
/// and xz finds those repeats only with a dictionary as large as a program.
fn compress(folder: &Path) -> Result<u64> {
    let (archive, mut tar) = (folder.with_extension("tar.xz"), Command::new("tar"));
    tar.env("XZ_OPT", "--lzma2=preset=2,dict=128MiB")
        .arg("-cJf")
        .arg(&archive)
        .arg("-C")
        .arg(folder)
        .arg(".");
    ensure!(tar.status().context("cannot start tar")?.success(), "tar failed. Is xz installed?");
    fs::remove_dir_all(folder)?;
    Ok(fs::metadata(archive)?.len())
}

/// Copies a program without its symbols, and returns its size. Stripping through the profile would
/// keep `cargo build --release` from sharing this build.
fn strip(from: &str, to: &Path) -> Result<u64> {
    let status = Command::new("strip").arg("-o").arg(to).arg(from).status();
    ensure!(status.context("cannot start strip. Install binutils")?.success(), "strip failed");
    Ok(fs::metadata(to)?.len())
}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}
