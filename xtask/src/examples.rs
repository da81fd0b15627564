//! `cargo xtask examples`: the workspace of programs that use enq beside other libraries.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::cargo::{cargo, root, target_dir};
use crate::report::Report;

/// `cargo` in that workspace. MPI's bindings are generated, with the libclang beside it.
pub(crate) fn in_examples(arguments: &str) -> Result<Command> {
    let mut command = cargo(arguments);
    command.current_dir(root().join("examples"));
    command.env("CARGO_TARGET_DIR", target_dir()?.join("examples"));
    if let Some(mpi) = mpi()? {
        command.env("MPICC", mpi.join("bin/mpicc")).env("MPICH_CC", "cc");
        command.env("LIBCLANG_PATH", mpi.join("lib"));
    }
    Ok(command)
}

fn mpi() -> Result<Option<PathBuf>> {
    Ok(std::env::var_os("ENQ_TEST_MPI").map(std::path::absolute).transpose()?)
}

/// The arguments that choose every example that compiles here.
fn members() -> Result<&'static str> {
    Ok(if mpi()?.is_some() { "--workspace" } else { "--workspace --exclude ranks" })
}

pub(crate) fn lint(report: &mut Report) -> Result<()> {
    let clippy = format!("clippy --locked {} --all-targets -- -D warnings", members()?);
    report.build("clippy on the examples", &mut in_examples(&clippy)?)
}

/// Runs what needs no GPU. `cargo xtask pack` has the rest.
pub(crate) fn run(report: &mut Report) -> Result<()> {
    // Each build names them all, so that their dependencies get the same features.
    let all = format!("--locked {} --exclude own-bindings", members()?);
    report.build("the examples", &mut in_examples(&format!("build {all}"))?)?;
    let built = target_dir()?.join("examples/debug");
    for name in ["triangles", "with-tokio"] {
        report.build(name, &mut Command::new(built.join(name)))?;
    }
    report.test("matrices", &mut in_examples(&format!("test {all} --doc"))?, &[])?;
    report.test("the operator's kernel", &mut in_examples(&format!("test {all} --lib"))?, &[])?;
    ranks(report, &built.join("ranks"))?;

    let twelve = "build --locked -p with-cudarc --no-default-features --features cuda-12";
    report.build("with cudarc for CUDA 12", &mut in_examples(twelve)?)
}

fn ranks(report: &mut Report, program: &Path) -> Result<()> {
    let Some(mpi) = mpi()? else {
        report.skip("conjugate gradients over ranks", "no package: ENQ_TEST_MPI is not set");
        return Ok(());
    };
    ["1", "2", "4"].into_iter().try_for_each(|count| {
        let mut run = Command::new(mpi.join("bin/mpiexec"));
        run.args(["-launcher", "fork", "-hosts", "127.0.0.1", "-n", count]).arg(program);
        run.env("LD_LIBRARY_PATH", mpi.join("lib")).env("ENQ_DEVICE", "cpu");
        report.build(&format!("mpiexec -n {count}"), run.env("MPIEXEC_TIMEOUT", "300"))
    })
}
