//! `cargo xtask netlib`.

use anyhow::Result;

#[derive(clap::Args)]
pub(crate) struct Netlib {}

impl Netlib {
    pub(crate) fn run(self) -> Result<()> {
        anyhow::bail!("no program is listed")
    }
}
