//! `enq-bench`: the benchmarks of enq, each beside its baseline.

mod check;
mod contender;
mod dnn;
mod examples;
mod programs;
mod random;
mod raw;
mod rows;
mod run;
mod sweep;
mod threads;

use std::process::ExitCode;

use clap::Parser;
use enq_programs::bench::harness;

/// The benchmarks of enq, each beside its baseline
#[derive(Parser)]
#[command(version)]
enum Command {
    Run(run::Run),
    Dnn(dnn::Dnn),
    Program(programs::Serve),
    Sweep(sweep::Sweep),
    #[command(hide = true)]
    FirstLaunch(rows::compile::FirstLaunch),
}

fn main() -> ExitCode {
    enq_programs::exit(match Command::parse() {
        Command::Run(run) => run.run(),
        Command::Dnn(dnn) => dnn.run(),
        Command::Program(program) => program.run(),
        Command::Sweep(sweep) => sweep.run(),
        Command::FirstLaunch(launch) => launch.run(),
    })
}
