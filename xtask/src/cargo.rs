//! Calling cargo.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The workspace's folder.
pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// `cargo` in the workspace, with the space-separated `arguments`.
pub(crate) fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root());
    command.args(arguments.split_whitespace());
    command
}

/// The JSON objects that `command` prints, one to a line.
pub(crate) fn messages(mut command: Command) -> Result<Vec<Value>> {
    let output = command.stderr(Stdio::inherit()).output().context("cannot start cargo")?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .collect::<Result<_, _>>()?)
}

/// Where cargo builds.
pub(crate) fn target_dir() -> Result<PathBuf> {
    let metadata = messages(cargo("metadata --no-deps --format-version 1"))?;
    let dir = metadata.first().and_then(|metadata| metadata["target_directory"].as_str());
    Ok(dir.context("cargo names no target directory")?.into())
}
