//! `enq solve`

mod attempt;
mod compare;
mod iterate;
mod method;
mod pivot;
mod report;
mod residual;
mod save;
mod system;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use enq::Queue;
use enq_cli::Options;
use num_complex::Complex64;

use attempt::{Number, Resident, Solution};
use method::{Choice, Method};
use report::{Rejected, Report};
use system::{Sources, System};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A Matrix Market file, plain or gzip [default: a built-in matrix]
    #[arg(value_name = "A.mtx")]
    matrix: Option<PathBuf>,
    /// The right-hand sides, one to a column [default: A times a vector of ones]
    #[arg(long, value_name = "B.mtx")]
    rhs: Option<PathBuf>,
    /// Write the solution to this file
    #[arg(long, value_name = "X.mtx")]
    out: Option<PathBuf>,
    /// The method
    #[arg(long, value_enum, default_value_t = Choice::Auto)]
    method: Choice,
    /// Give up conjugate gradients after this many [default: 1000 and 20 for each row]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_iterations: Option<u64>,
    /// Time the solve on every path, and check that all give the same bits
    #[arg(long)]
    compare: bool,
    #[command(flatten)]
    options: Options,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let q = args.options.queue()?;
    args.out.as_deref().map_or(Ok(()), save::check)?;
    let sources = Sources::open(args.matrix.as_deref(), args.rhs.as_deref())?;
    let report = match sources.is_complex() {
        true => solve::<Complex64>(&q, sources, args),
        false => solve::<f64>(&q, sources, args),
    }?;
    enq_cli::print_report(&report, args.options.json)?;
    Ok(ExitCode::SUCCESS)
}

fn solve<T: Number>(q: &Queue, sources: Sources, args: &Args) -> Result<Report> {
    let name = sources.name.clone();
    let system: System<T> = sources.read(q.device())?;
    let methods = args.method.methods(&system.a).context(name.clone())?;
    let mut resident = Resident::upload(q, &system)?;
    resident.most_iterations = args.max_iterations.unwrap_or(resident.most_iterations);
    let (method, solution, rejected) =
        first_that_works(q, &system, &resident, &methods).context(name.clone())?;

    let mut report = Report::new(q, name, &system, method, &solution, rejected);
    if args.compare {
        report.compare = Some(compare::paths(q.device(), &resident, method, &solution)?);
    }
    if let Some(path) = &args.out {
        save::matrix(path, &solution.x)?;
    }
    Ok(report)
}

/// Tries `methods` in turn, and also returns why the earlier ones gave up.
fn first_that_works<T: Number>(
    q: &Queue,
    system: &System<T>,
    resident: &Resident<T>,
    methods: &[Method],
) -> Result<(Method, Solution<T>, Vec<Rejected>)> {
    let mut rejected = Vec::new();
    for &method in methods {
        let _spinner = enq_cli::progress(format!("solving by {method}"), None);
        let failure = match resident.submit(q, method, Some(&system.a))?.wait()? {
            Ok(solution) => return Ok((method, solution, rejected)),
            Err(failure) => failure,
        };
        let reason = failure.explain(method, &system.a);
        if failure.is_final(method) || methods.last() == Some(&method) {
            bail!("{reason}{}", failure.advice(method));
        }
        rejected.push(Rejected { method, reason });
    }
    bail!("no method applies")
}
