//! A child process that answers each line of JSON with a line: the peer, or a worker.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) struct Server {
    command: Command,
    running: Option<(Child, Receiver<String>)>,
}

impl Server {
    /// It starts with the first request.
    pub(super) fn new(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        Self { command, running: None }
    }

    /// If there is no answer within `limit`, the process is ended, and the next request starts another.
    pub(super) fn ask<A: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        limit: Duration,
    ) -> Result<A> {
        let line = self.exchange(&serde_json::to_string(request)?, limit);
        let line = line.inspect_err(|_| self.end())?;
        serde_json::from_str::<Result<A, String>>(&line)?.map_err(Error::msg)
    }

    fn exchange(&mut self, request: &str, limit: Duration) -> Result<String> {
        let program = self.command.get_program().display().to_string();
        let (child, lines) = match &mut self.running {
            Some(running) => running,
            stopped => {
                let mut child =
                    self.command.spawn().with_context(|| format!("cannot start {program}"))?;
                let output = BufReader::new(child.stdout.take().context("it has no output")?);
                let (sender, lines) = channel();
                std::thread::spawn(move || {
                    output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
                });
                stopped.insert((child, lines))
            }
        };
        writeln!(child.stdin.as_ref().context("it has no input")?, "{request}")?;
        lines.recv_timeout(limit).map_err(|error| match error {
            RecvTimeoutError::Timeout => anyhow!("no answer in {} s", limit.as_secs()),
            RecvTimeoutError::Disconnected => anyhow!("{program} ended without an answer"),
        })
    }

    pub(super) fn end(&mut self) {
        if let Some((mut child, _)) = self.running.take() {
            // It fails only if the process has already ended.
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.end();
    }
}
