//! SciPy and NumPy as baselines. `scipy_peer.py` runs in a process of its own, and takes turns with enq.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use enq::bytemuck::{cast_slice, cast_slice_mut};

use crate::contender::Output;
use crate::harness::Contender;

/// Why this machine cannot run such a baseline.
pub(crate) fn lacks() -> Option<String> {
    let found = Command::new("python3").args(["-c", "import scipy.fft"]).output();
    (!found.is_ok_and(|found| found.status.success()))
        .then(|| "no package: python3 has no SciPy".into())
}

pub(crate) struct Peer(Child);

impl Peer {
    /// Starts the script with these arguments, and as many workers as enq has.
    pub(crate) fn start(arguments: &[&str], input: &[f32]) -> Result<Self> {
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("scipy_peer.py")]).args(arguments);
        command.env("WORKERS", rayon::current_num_threads().to_string());
        let mut peer = Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        peer.send(cast_slice(input))?;
        Ok(peer)
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.0.stdin.as_mut().context("Python has no input")?.write_all(bytes)?)
    }

    fn ask(&mut self, request: u8) -> Result<Vec<f32>> {
        self.send(&[request])?;
        let (pipe, mut len) = (self.0.stdout.as_mut().context("Python has no output")?, [0; 8]);
        pipe.read_exact(&mut len).context("Python has ended")?;
        let mut reply = vec![0.0; u64::from_le_bytes(len) as usize / size_of::<f32>()];
        pipe.read_exact(cast_slice_mut(&mut reply))?;
        Ok(reply)
    }
}

impl Contender for Peer {
    type Output = Output<f32>;

    fn reset(&mut self) -> Result<()> {
        self.ask(b'r').map(drop)
    }

    fn call(&mut self) -> Result<()> {
        self.ask(b'w').map(drop)
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn output(&mut self) -> Result<Output<f32>> {
        Ok(Output { array: self.ask(b'o')?, returned: Vec::new() })
    }
}

/// Waiting closes its input, which ends it.
impl Drop for Peer {
    fn drop(&mut self) {
        drop(self.0.stdout.take());
        super::warn_of(self.0.wait().map(drop).map_err(Into::into));
    }
}
