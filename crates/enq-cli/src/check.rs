//! `enq check`

mod alone;
mod collection;
mod soak;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use enq_conformance::{Case, Outcome, Target};
use enq_programs::Options;
use serde::Serialize;

use crate::precision::Overrides;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the cases whose name contains this, such as `queue/` or `gemm`
    filter: Option<String>,
    /// Report the cases whose name contains this as skipped. It may be repeated
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// Fail a case that has not finished after this long, and skip the rest
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Instead of the cases, run random programs for this long, and fail if memory, threads, events
    /// or handles grow
    #[arg(long, value_name = "SECONDS", conflicts_with_all = ["filter", "skip", "timeout"])]
    soak: Option<u32>,
    /// Run this scenario instead, as the child process of a case
    #[arg(long, hide = true)]
    alone: Option<alone::Scenario>,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Report {
    device: String,
    path: String,
    overrides: Overrides,
    cases: Vec<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    soak: Option<soak::Report>,
}

#[derive(Debug, Serialize)]
struct Row {
    name: &'static str,
    status: &'static str,
    reason: Option<String>,
    seconds: f64,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    if let Some(scenario) = args.alone {
        return scenario.run(&args.options);
    }
    let mut cases = select(args.filter.as_deref().unwrap_or_default())?;
    for unwanted in
        args.skip.iter().map(|filter| select(filter)).collect::<Result<Vec<_>>>()?.concat()
    {
        let skipped = Case::new(unwanted.name(), |_| Err(enq_conformance::skip("by --skip")));
        cases
            .iter_mut()
            .filter(|case| case.name() == skipped.name())
            .for_each(|case| *case = skipped);
    }
    let target = args.options.queue().map(|q| Target::new(q.device(), q.path()))?;
    let (json, overrides) = (args.options.json, Overrides::from_env());
    if !json {
        enq_programs::print(format_args!("{}, {} path", target.device(), target.path()))?;
        overrides.note().map_or(Ok(()), enq_programs::print)?;
    }
    let limit = Duration::from_secs(args.timeout.into());
    let show = |row: &Row| if json { Ok(()) } else { enq_programs::print(row.line()) };
    let (rows, soak) = match args.soak {
        None => (run_cases(&cases, &target, limit, show)?, None),
        Some(seconds) => {
            let (row, report) = soak::run(&target, seconds);
            if !json {
                enq_programs::print(&report)?;
            }
            show(&row)?;
            (vec![row], Some(report))
        }
    };

    let count = |status| rows.iter().filter(|row| row.status == status).count();
    let [passed, failed, skipped] = ["passed", "failed", "skipped"].map(count);
    for row in rows.iter().filter(|row| row.status == "failed") {
        enq_programs::note(format_args!("error: {} failed: {}", row.name, row.reason()));
    }
    if json {
        let (device, path) = (target.device().id().to_string(), target.path().to_string());
        enq_programs::print_json(&Report { device, path, overrides, cases: rows, soak })?;
    } else {
        enq_programs::print(format_args!("{passed} passed, {failed} failed, {skipped} skipped"))?;
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Every case, in the order in which they run. A new operator crate adds its line here.
fn all_cases() -> Vec<Case> {
    [
        enq_conformance::cases(),
        alone::CASES.into(),
        enq_blas::checks::cases(),
        enq_lapack::checks::cases(),
        vec![collection::CASE],
        enq_eltwise::checks::cases(),
        enq_dnn::checks::cases(),
        enq_sparse::checks::cases(),
        enq_fft::checks::cases(),
        enq_random::checks::cases(),
        enq_algorithms::checks::cases(),
    ]
    .concat()
}

/// The cases whose names contain `filter`. A planted fault is selected only by its whole name.
fn select(filter: &str) -> Result<Vec<Case>> {
    let all = all_cases();
    // A user may type a routine's name, which has underscores where a case's name has hyphens.
    let part = filter.replace('_', "-");
    let planted = enq_conformance::planted_faults().into_iter().filter(|case| case.name() == part);
    let cases: Vec<_> =
        all.iter().filter(|case| case.name().contains(&part)).copied().chain(planted).collect();
    if cases.is_empty() {
        let areas = all.iter().filter_map(|case| case.name().split_inclusive('/').next());
        let areas = Vec::from_iter(areas.collect::<BTreeSet<_>>()).join(" ");
        bail!("no case has {filter:?} in its name; the areas are {areas}");
    }
    Ok(cases)
}

/// Runs each case on a thread of its own, and passes its row to `show` as it ends.
///
/// A case that hangs cannot be stopped, so its thread runs until the program ends. It may hold the
/// device or the runtime's threads, which would make later results meaningless, so the remaining
/// cases are skipped.
fn run_cases(
    cases: &[Case],
    target: &Target,
    limit: Duration,
    show: impl Fn(&Row) -> Result<()>,
) -> Result<Vec<Row>> {
    let progress = enq_programs::progress("", Some(cases.len() as u64));
    let mut hung = None;
    let mut rows = Vec::new();
    for &case in cases {
        progress.set_message(case.name());
        let start = Instant::now();
        let outcome = match hung {
            Some(name) => Outcome::Skipped(format!("{name} is still running")),
            None => run_within(case, target.clone(), limit)?.unwrap_or_else(|| {
                hung = Some(case.name());
                Outcome::Failed(format!("it has not finished after {limit:?} (see --timeout)"))
            }),
        };
        let row = Row::new(case.name(), outcome, start.elapsed());
        progress.suspend(|| show(&row))?;
        progress.inc(1);
        rows.push(row);
    }
    Ok(rows)
}

fn run_within(case: Case, target: Target, limit: Duration) -> Result<Option<Outcome>> {
    let (sender, outcome) = mpsc::channel();
    let thread = std::thread::Builder::new().name(case.name().into());
    thread.spawn(move || sender.send(case.run(&target)))?;
    Ok(outcome.recv_timeout(limit).ok())
}

impl Row {
    fn new(name: &'static str, outcome: Outcome, time: Duration) -> Self {
        let (status, reason) = match outcome {
            Outcome::Passed => ("passed", None),
            Outcome::Failed(reason) => ("failed", Some(reason)),
            Outcome::Skipped(reason) => ("skipped", Some(reason)),
        };
        Self { name, status, reason, seconds: time.as_secs_f64() }
    }

    fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or_default()
    }

    fn line(&self) -> String {
        let Self { name, status, .. } = self;
        let time = enq_programs::time(self.seconds);
        match &self.reason {
            Some(reason) => format!("{status}: {name}: {reason} ({time})"),
            None => format!("{status}: {name} ({time})"),
        }
    }
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use super::*;

    fn statuses(cases: &[Case], limit: Duration) -> Result<Vec<String>> {
        let target = Target::new(&enq::device("cpu")?, enq::Path::Native);
        let rows = run_cases(cases, &target, limit, |_| Ok(()))?;
        Ok(rows.iter().map(|row| format!("{} {}", row.status, row.reason())).collect())
    }

    #[test]
    fn names_are_unique_and_hyphenated_and_a_filter_may_have_underscores() -> Result<()> {
        let mut names = BTreeSet::new();
        for name in select("")?.iter().map(Case::name) {
            let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
            let rest = name.split_once('/').map_or("_", |(_, rest)| rest);
            assert!(rest.chars().all(is_plain) && names.insert(name), "{name}");
        }
        assert_eq!(select("bnorm/cudnn_refuses")?[0].name(), "bnorm/cudnn-refuses-what-it-lacks");
        assert!(select("planted").is_err());
        Ok(())
    }

    #[test]
    fn cases_go_on_after_a_failure_or_a_panic() -> Result<()> {
        let cases = [
            Case::new("a/fails", |_| Err("wrong".into())),
            Case::new("a/panics", |_| panic!("very wrong")),
            Case::new("a/skips", |_| Err(enq_conformance::skip("not here"))),
            Case::new("a/passes", |_| Ok(())),
        ];
        let expected = ["failed wrong", "failed very wrong", "skipped not here", "passed "];
        assert_eq!(statuses(&cases, Duration::from_secs(60))?, expected);
        Ok(())
    }

    #[test]
    fn a_case_that_hangs_fails_and_the_rest_are_skipped() -> Result<()> {
        let hangs = Case::new("a/hangs", |_| {
            loop {
                std::thread::park();
            }
        });
        let cases = [hangs, Case::new("a/passes", |_| Ok(()))];
        let expected = [
            "failed it has not finished after 10ms (see --timeout)",
            "skipped a/hangs is still running",
        ];
        assert_eq!(statuses(&cases, Duration::from_millis(10))?, expected);
        Ok(())
    }
}
