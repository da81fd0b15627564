//! `enq-bench sweep`: random calls of every operator and command, each beside its best peer.
//!
//! The peer is the Python program in `benches/sweep`. It draws the cases, makes their inputs, checks
//! enq's results and times the other libraries. A worker process runs enq. The arrays pass between
//! the two through a file.

mod algorithms;
mod arguments;
mod commands;
mod plain;
mod report;
mod routines;
mod server;
mod signals;
mod sparse;
mod tensors;
mod worker;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use enq_programs::{Options, note, print, print_report, progress};
use serde_json::json;
use tempfile::NamedTempFile;

use self::arguments::Case;
use self::report::{FirstCall, FirstCalls, LONGEST_COMPILATION, Measured, Report};
use self::server::Server;
use self::worker::Request;

/// The peer's first answer waits for PyTorch to load.
const PEER_LIMIT: Duration = Duration::from_secs(120);

/// Time random calls of every operator and command, each beside its best peer, and check them
#[derive(Args)]
pub(crate) struct Sweep {
    /// Draw only the routines whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// The seed of the cases
    #[arg(long)]
    seed: u64,
    /// How many cases to draw [default: 300, or 100 on the CPU]
    #[arg(long)]
    cases: Option<usize>,
    /// Run this case of the seed, such as blas/gemm_batch/2, and no others. It may be repeated
    #[arg(long = "case", value_name = "NAME", conflicts_with_all = ["filters", "cases"])]
    names: Vec<String>,
    /// Print the cases, and run none
    #[arg(long)]
    list: bool,
    /// Time each case's first call with an empty kernel cache, and list those that compile for long
    #[arg(long, conflicts_with = "list")]
    first_calls: bool,
    /// The most memory that the operands of a case take, in MiB. It changes the cases
    #[arg(long, default_value_t = 192, value_parser = clap::value_parser!(u64).range(1..=4096))]
    mib: u64,
    /// Fail a case for which enq takes longer than this, in seconds, with its set-up
    #[arg(long, default_value_t = 5, value_name = "SECONDS")]
    case_limit: u64,
    /// Start no case after this many seconds, and report those that ran
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u64>,
    /// A Python that has PyTorch, NumPy and SciPy
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// The folder of the peer's program
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/sweep"), hide_default_value = true)]
    peer: PathBuf,
    /// Be the worker of another sweep
    #[arg(long, hide = true)]
    worker: bool,
    #[command(flatten)]
    options: Options,
}

/// A sweep that is under way.
struct Session<'a> {
    sweep: &'a Sweep,
    /// The arguments that give a worker the same kind of queue.
    worker_args: Vec<String>,
    start: Instant,
}

impl Sweep {
    pub(crate) fn run(self) -> Result<ExitCode> {
        if self.worker {
            return worker::run(&self.options);
        }
        let (start, device) = (Instant::now(), self.options.queue()?.device().clone());
        let (is_cpu, id) = (device.has_host_memory(), device.id().to_string());
        ensure!(
            is_cpu || id.starts_with("cuda"),
            "the sweep has no peers on {id}. Use cpu or cuda"
        );
        let mut worker_args = vec![format!("--device={id}")];
        worker_args.extend(self.options.path().map(|path| format!("--path={path}")));
        let session = Session { sweep: &self, worker_args, start };

        let mut command = Command::new(&self.python);
        command.arg("-B").arg(&self.peer).arg(if is_cpu { "cpu" } else { &id });
        command.args([self.seed, self.mib << 20].map(|number| number.to_string()));
        let mut peer = Server::new(command);
        let cases = self.cases.unwrap_or(if is_cpu { 100 } else { 300 });
        let request =
            json!(["draw", {"filters": self.filters, "cases": cases, "names": self.names}]);
        let cases: Vec<Case> = peer.ask(&request, PEER_LIMIT).context("cannot draw the cases")?;

        if self.list {
            cases.iter().try_for_each(|case| print(format!("{}  {}", case.name, case.text)))?;
            return Ok(ExitCode::SUCCESS);
        }
        if self.first_calls {
            print_report(&session.first_calls(&cases, peer), self.options.json)?;
            return Ok(ExitCode::SUCCESS);
        }
        if !is_cpu {
            session.compile(&cases, &mut peer);
        }
        let measured = session.measure_all(&cases, &mut peer)?;
        let report = Report::new(self.seed, device.info().name.clone(), is_cpu, measured);
        print_report(&report, self.options.json)?;
        Ok(if report.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Session<'_> {
    fn worker(&self, cache: Option<&Path>) -> Result<Server> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["sweep", "--worker", "--seed=0"]).args(&self.worker_args);
        if let Some(cache) = cache {
            // NVRTC has a cache of its own.
            command.env("ENQ_CACHE_DIR", cache).env("CUDA_CACHE_DISABLE", "1");
        }
        Ok(Server::new(command))
    }

    fn call(
        &self,
        worker: &mut Server,
        case: &Case,
        file: Option<&Path>,
        only_first: bool,
    ) -> Result<f64> {
        let request = Request { case: case.clone(), file: file.map(Into::into), only_first };
        worker.ask(&request, Duration::from_secs(self.sweep.case_limit))
    }

    fn shared_file(&self) -> Result<NamedTempFile> {
        let file = NamedTempFile::new()?;
        file.as_file().set_len(self.sweep.mib << 20)?;
        Ok(file)
    }

    fn has_time(&self) -> bool {
        self.sweep.time_limit.is_none_or(|limit| self.start.elapsed().as_secs() < limit)
    }

    /// Runs `work` on `threads` threads, which share the cases that it takes from its iterator.
    fn in_parallel(
        &self,
        cases: &[Case],
        threads: usize,
        work: impl Fn(&mut dyn Iterator<Item = &Case>) -> Result<()> + Sync,
    ) {
        let rest = Mutex::new(cases.iter());
        let next = || rest.lock().ok()?.next().filter(|_| self.has_time());
        std::thread::scope(|scope| {
            for _ in 0..threads.clamp(1, cases.len().max(1)) {
                scope.spawn(|| work(&mut std::iter::from_fn(next)).unwrap_or_else(note));
            }
        });
    }

    /// Fills the kernel cache on most cores, while the peer loads its libraries.
    fn compile(&self, cases: &[Case], peer: &mut Server) {
        std::thread::scope(|scope| {
            scope.spawn(|| peer.ask::<()>(&json!(["load", {}]), PEER_LIMIT).unwrap_or_else(note));
            self.in_parallel(cases, cores() * 3 / 4, |cases| {
                let mut worker = self.worker(None)?;
                // Zeros make many routines fail, but only once their kernels are compiled.
                cases.for_each(|case| _ = self.call(&mut worker, case, None, true));
                Ok(())
            });
        });
    }

    fn measure_all(&self, cases: &[Case], peer: &mut Server) -> Result<Vec<Measured>> {
        let (mut worker, file) = (self.worker(None)?, self.shared_file()?);
        let bar = progress("sweeping", Some(cases.len() as u64));
        let measured = cases.iter().take_while(|_| self.has_time()).map(|case| {
            let mut measured = Measured::new(case);
            if let Err(error) = self.measure(case, &mut worker, peer, file.path(), &mut measured) {
                measured.faults.push(format!("{error:#}"));
            }
            bar.inc(1);
            measured
        });
        Ok(measured.collect())
    }

    fn measure(
        &self,
        case: &Case,
        worker: &mut Server,
        peer: &mut Server,
        file: &Path,
        measured: &mut Measured,
    ) -> Result<()> {
        prepare(peer, case, file)?;
        let seconds = self.call(worker, case, Some(file), false).inspect_err(|_| {
            // After a fault, the device may refuse all work of this process.
            worker.end();
        })?;
        measured.seconds = Some(seconds);
        let faults = peer.ask(&json!(["check", {"file": file}]), PEER_LIMIT);
        measured.faults = faults.context("the peer cannot check it")?;
        measured.peers = peer.ask(&json!(["time", {}]), PEER_LIMIT).context("no peer ran it")?;
        Ok(())
    }

    /// Each first call is made by a new process. Half of the cores do so at once.
    fn first_calls(&self, cases: &[Case], peer: Server) -> FirstCalls {
        let (peer, calls) = (Mutex::new(peer), Mutex::new(Vec::new()));
        let measure = |case: &Case, file: &Path| -> Result<()> {
            prepare(&mut peer.lock().unwrap_or_else(PoisonError::into_inner), case, file)?;
            let cache = tempfile::tempdir()?;
            let first = || self.call(&mut self.worker(Some(cache.path()))?, case, Some(file), true);
            let cold = first()?;
            let warm = (cold > LONGEST_COMPILATION).then(first).transpose()?;
            let call = FirstCall { name: case.name.clone(), text: case.text.clone(), cold, warm };
            calls.lock().unwrap_or_else(PoisonError::into_inner).push(call);
            Ok(())
        };
        self.in_parallel(cases, cores() / 2, |cases| {
            let file = self.shared_file()?;
            for case in cases {
                if let Err(error) = measure(case, file.path()) {
                    note(format!("{} failed: {error:#}", case.name));
                }
            }
            Ok(())
        });
        let mut calls = calls.into_inner().unwrap_or_else(PoisonError::into_inner);
        calls.sort_by(|a, b| b.compilation().total_cmp(&a.compilation()));
        FirstCalls(calls)
    }
}

fn prepare(peer: &mut Server, case: &Case, file: &Path) -> Result<()> {
    let request = json!(["prepare", {"name": case.name, "file": file}]);
    peer.ask(&request, PEER_LIMIT).context("the peer cannot make its inputs")
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
