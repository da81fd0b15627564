//! The `enq` program, run as its users run it.
#![cfg(feature = "cpu")]

mod collection;
mod commands;
mod condition;
mod exit;
mod host;
mod machines;
#[cfg(target_os = "linux")]
mod memory;
mod out;
mod solve;
mod sparse;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const PATHS: [&str; 3] = ["native", "host-task", "batch"];

/// A folder in which the program runs.
struct Folder(TempDir);

#[derive(Debug)]
struct Run {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file whose banner ends with the first of `lines`, which are separated by `|`.
    fn matrix(&self, name: &str, lines: &str) -> &Self {
        let text = format!("%%MatrixMarket matrix {}\n", lines.replace('|', "\n"));
        std::fs::write(self.path(name), text).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The program with the arguments in `line`, on the CPU unless they name a device.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_enq"));
        command.args(line.split_whitespace()).current_dir(&self.0).env("ENQ_DEVICE", "cpu");
        command
    }

    fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    /// Runs a script of `sh`, in which `$0` is the program.
    #[cfg(unix)]
    fn shell(&self, script: &str) -> Run {
        let mut command = Command::new("sh");
        command.args(["-c", script, env!("CARGO_BIN_EXE_enq")]);
        Run::of(command.current_dir(&self.0).env("ENQ_DEVICE", "cpu"))
    }
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    fn text(&self) -> &str {
        assert_eq!(self.status, Some(0), "{}\n{}", self.stdout, self.stderr);
        &self.stdout
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    #[track_caller]
    fn fails(&self, status: i32, cause: &str) {
        let as_expected = self.status == Some(status) && self.stderr.contains(cause);
        assert!(as_expected && self.stdout.is_empty(), "expected {status} and {cause:?}: {self:?}");
    }
}

/// The options that select each path on each device of this machine.
fn targets() -> Vec<String> {
    let ids = enq::backends().iter().flat_map(|backend| backend.devices()).flatten();
    let of = |id: enq::DeviceId| {
        let paths = enq_programs::paths(&enq::device(&id.to_string()).unwrap());
        paths.into_iter().map(move |path| format!("--device {id} --path {path}"))
    };
    ids.flat_map(of).collect()
}
