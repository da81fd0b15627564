//! `cargo xtask semver`.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo::{cargo, root};
use crate::package::published;

/// These crates are published because the others need them, but are no part of the API.
const INTERNAL: &[&str] = &[
    "enq-cli",
    "enq-faer",
    "enq-faer-sparse",
    "enq-faer-spectral",
    "enq-lc0",
    "enq-macros",
    "enq-math",
    "enq-programs",
];

pub(crate) fn run(commit: &str) -> Result<()> {
    let is_installed = cargo("semver-checks --version").output()?.status.success();
    ensure!(is_installed, "cargo-semver-checks is missing: `cargo install cargo-semver-checks`");

    // Whatever the versions say, no release may break a program.
    let mut check = cargo("semver-checks --release-type minor --all-features --baseline-rev");
    check.arg(commit);
    for name in published()?.iter().filter(|name| !INTERNAL.contains(&name.as_str())) {
        // A crate that is newer than the commit has nothing to be compared with.
        let mut find = Command::new("git");
        find.current_dir(root()).args(["cat-file", "-e", &format!("{commit}:crates/{name}")]);
        if find.output().context("cannot start git")?.status.success() {
            check.args(["--package", name]);
        }
    }
    let status = check.status().context("cannot start cargo")?;
    ensure!(status.success(), "the API is not that of {commit}, or could not be compared with it");
    Ok(())
}
