//! `enq-bench run`: picks rows, measures them and reports.

use std::fmt::{self, Display};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use enq_cli::{Options, Table};
use serde::Serialize;

use crate::harness::{Contest, Timings};
use crate::rows::{self, Bench, Row};

/// Time each row beside its baseline, and check the results of both
#[derive(Args)]
pub(crate) struct Run {
    /// Run only the rows whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    options: Options,
}

impl Run {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let rows = select(rows::all(), &self.filters)?;
        let bench = Bench::like(&self.options.queue()?);
        if cfg!(debug_assertions) {
            enq_cli::note("warning: the times of a debug build mean little. Build with --release");
        }
        let report = Report::measure(&bench, &rows);
        if self.options.json { enq_cli::print_json(&report) } else { enq_cli::print(&report) }?;
        Ok(if report.failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn select(mut rows: Vec<Row>, filters: &[String]) -> Result<Vec<Row>> {
    let matches = |row: &Row, filter: &String| row.name.contains(filter.as_str());
    if let Some(filter) = filters.iter().find(|filter| !rows.iter().any(|row| matches(row, filter)))
    {
        let names: Vec<_> = rows.iter().map(|row| row.name.as_str()).collect();
        bail!("no row's name contains {filter:?}. The rows are {}", names.join(", "));
    }
    rows.retain(|row| filters.is_empty() || filters.iter().any(|filter| matches(row, filter)));
    Ok(rows)
}

#[derive(Serialize)]
struct Report {
    device: String,
    device_name: String,
    /// Of the rows that do not choose their own.
    path: String,
    rows: Vec<Measured>,
    skipped: Vec<Unmeasured>,
    failed: Vec<Unmeasured>,
}

#[derive(Serialize)]
struct Measured {
    name: String,
    unit: &'static str,
    enq: f64,
    against: &'static str,
    baseline: f64,
    speedup: f64,
    spread: [f64; 2],
    rounds: usize,
}

#[derive(Serialize)]
struct Unmeasured {
    name: String,
    reason: String,
}

impl Report {
    /// A row that fails has no figures, and the others still run.
    fn measure(bench: &Bench, rows: &[Row]) -> Self {
        let mut report = Self {
            device: bench.device.id().to_string(),
            device_name: bench.device.info().name.clone(),
            path: bench.path.to_string(),
            rows: Vec::new(),
            skipped: Vec::new(),
            failed: Vec::new(),
        };
        let bar = enq_cli::progress("", Some(rows.len() as u64));
        for row in bar.wrap_iter(rows.iter()) {
            let name = row.name.clone();
            bar.set_message(name.clone());
            if let Some(reason) = row.obstacle(bench) {
                report.skipped.push(Unmeasured { name, reason });
                continue;
            }
            match row.set_up(bench).and_then(Contest::measure) {
                Ok(timings) => report.rows.push(Measured::new(row, &timings)),
                Err(error) => {
                    bar.suspend(|| enq_cli::note(format_args!("error: {name}: {error:#}")));
                    report.failed.push(Unmeasured { name, reason: format!("{error:#}") });
                }
            }
        }
        report
    }
}

impl Measured {
    fn new(row: &Row, timings: &Timings) -> Self {
        Self {
            name: row.name.clone(),
            unit: row.unit.name,
            enq: timings.enq * row.unit.per_second,
            against: row.against,
            baseline: timings.baseline * row.unit.per_second,
            speedup: timings.speedup(),
            spread: timings.spread,
            rounds: timings.rounds,
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}), {} path", self.device, self.device_name, self.path)?;
        if !self.rows.is_empty() {
            let mut table = Table::new(&[1, 2, 4, 5, 6]);
            table.row(&[
                &"row",
                &"enq",
                &"baseline",
                &"unit",
                &"speedup",
                &"spread",
                &"rounds",
                &"against",
            ]);
            for Measured { name, unit, enq, against, baseline, speedup, spread, rounds } in
                &self.rows
            {
                let [enq, baseline] = [enq, baseline].map(|time| format!("{time:.2}"));
                let (speedup, spread) =
                    (format!("{speedup:.3}"), format!("{:.2}-{:.2}", spread[0], spread[1]));
                table.row(&[name, &enq, &baseline, unit, &speedup, &spread, rounds, against]);
            }
            write!(f, "\n\n{table}\n\n")?;
            f.write_str("Times are medians. Half of the rounds had a speedup within the spread.")?;
        }
        for Unmeasured { name, reason } in &self.skipped {
            write!(f, "\nskipped: {name}: {reason}")?;
        }
        self.failed.iter().try_for_each(|row| write!(f, "\nfailed: {}", row.name))
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::check;
    use crate::contender::{Host, on_array};
    use crate::rows::MICROS;

    fn selected(filters: &[&str]) -> Result<Vec<String>> {
        let filters: Vec<_> = filters.iter().map(ToString::to_string).collect();
        Ok(select(rows::all(), &filters)?.into_iter().map(|row| row.name).collect())
    }

    #[test]
    fn several_filters_select_each_matching_row_once() -> Result<()> {
        assert_eq!(
            selected(&["upload", "copy/", "await"])?,
            ["latency/await", "copy/upload", "copy/download"]
        );
        assert_eq!(selected(&[])?.len(), rows::all().len());
        Ok(())
    }

    #[test]
    fn a_filter_that_matches_nothing_is_an_error_even_beside_one_that_does() {
        let error = selected(&["copy", "coppy"]).unwrap_err().to_string();
        assert!(error.contains("\"coppy\"") && error.contains("copy/upload"), "{error}");
    }

    #[test]
    fn a_wrong_row_gets_no_figures_and_does_not_stop_the_next() -> Result<()> {
        let adding = |name, want: u32| {
            Row::new(name, MICROS, "itself", move |_| {
                let side = || {
                    on_array(&Host, &Rc::from([1_u32]), |_, x| {
                        x[0] += 1;
                        Ok(())
                    })
                };
                Ok(Contest::new(2, side()?, side()?, move |got| check::equal(&got.array, &[want])))
            })
        };
        let report = Report::measure(&Bench::on_cpu()?, &[adding("wrong", 4), adding("right", 3)]);
        assert_eq!(report.failed.iter().map(|row| &row.name).collect::<Vec<_>>(), ["wrong"]);
        assert_eq!(report.rows.iter().map(|row| &row.name).collect::<Vec<_>>(), ["right"]);
        Ok(())
    }
}
