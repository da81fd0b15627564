//! `enq solve`

mod attempt;
mod balance;
mod choose;
mod compare;
mod condition;
mod direct;
mod factor;
mod iterate;
mod method;
mod pivot;
mod report;
mod rescale;
mod residual;
mod save;
mod stored;
mod system;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use enq::Queue;
use enq_programs::Options;
use num_complex::Complex64;

use attempt::Number;
use choose::Found;
use method::{Choice, Method};
use report::Report;
use stored::Stored;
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
    /// Time the solve on every path, and check that all give the same bits
    #[arg(long)]
    compare: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    iteration: iterate::Settings,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let q = args.options.queue()?;
    args.out.as_deref().map_or(Ok(()), save::check)?;
    let sources = Sources::open(args.matrix.as_deref(), args.rhs.as_deref())?;
    let report = match sources.is_complex() {
        true => solve::<Complex64>(&q, sources, args),
        false => solve::<f64>(&q, sources, args),
    }?;
    enq_programs::print_report(&report, args.options.json)?;
    Ok(ExitCode::SUCCESS)
}

fn solve<T: Number>(q: &Queue, sources: Sources, args: &Args) -> Result<Report> {
    let (name, iterates) =
        (sources.name.clone(), args.method.only().is_some_and(Method::is_iterative));
    let mut system: System<T> = sources.read(q.device())?;
    if iterates && args.iteration.needs_sparse() && matches!(system.a, Stored::Dense(_)) {
        system.a = system.a.to_sparse()?;
    }
    let Found { solved, reason, rejected } =
        choose::solve(q, &system, args.method, args.iteration).context(name.clone())?;
    let mut report = Report::new(q, name, &solved, reason, rejected);
    if args.compare {
        report.compare = Some(compare::paths(q.device(), &solved)?);
    }
    if let Some(path) = &args.out {
        save::matrix(path, &solved.solution.x)?;
    }
    Ok(report)
}
