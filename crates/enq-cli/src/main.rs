//! The `enq` program.

mod check;
mod devices;
mod precision;
mod solve;

use std::process::ExitCode;

use clap::Parser;

/// Lists devices, solves linear systems and checks a device.
///
/// The exit status is 0 for success, 1 for a failed check or a bad input, and 2 for bad usage.
#[derive(Parser)]
#[command(name = "enq", version)]
enum Command {
    /// List the devices and vendor libraries, and why each other backend is unavailable
    Devices(devices::Args),
    /// Solve A·x = b, and report the backward error
    Solve(solve::Args),
    /// Run the conformance suite and the operator checks on a device
    Check(check::Args),
}

#[global_allocator]
static ALLOCATOR: enq_programs::Allocator = enq_programs::Allocator;

fn main() -> ExitCode {
    enq_programs::exit_when_out_of_memory();
    enq_programs::exit(match Command::parse() {
        Command::Devices(args) => devices::run(&args),
        Command::Solve(args) => solve::run(&args),
        Command::Check(args) => check::run(&args),
    })
}
