//! `enq-bench dnn`

/// Runs benchdnn's problems and batch files
#[derive(clap::Args)]
pub(crate) struct Dnn {}

impl Dnn {
    pub(crate) fn run(self) -> anyhow::Result<std::process::ExitCode> {
        anyhow::bail!("no operator is built in")
    }
}
