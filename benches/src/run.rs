//! `enq-bench run`: picks rows, measures them and reports.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use enq_programs::Options;
use enq_programs::bench::{self, select};

use crate::rows::{self, Bench, Row, TWIN_SUFFIX};

/// Time each row beside its baseline, and check the results of both
#[derive(Args)]
pub(crate) struct Run {
    /// Run only the rows whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Run each `/expert` row and the row that it twins, in addition to the rows of any filter
    #[arg(long)]
    twins: bool,
    #[command(flatten)]
    options: Options,
}

impl Run {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let rows = chosen(&self.filters, self.twins)?;
        let queue = self.options.queue()?;
        bench::run(&rows, &Bench::like(&queue), &queue, self.options.json)
    }
}

fn chosen(filters: &[String], twins: bool) -> Result<Vec<Row>> {
    if !twins {
        return select(rows::all(), filters);
    }
    let filters = [filters, &[TWIN_SUFFIX.into()]].concat();
    let names: Vec<_> = select(rows::all(), &filters)?.into_iter().map(|row| row.name).collect();
    let is_chosen = |row: &Row| {
        names.contains(&row.name) || names.contains(&format!("{}{TWIN_SUFFIX}", row.name))
    };
    Ok(rows::all().into_iter().filter(is_chosen).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(filters: &[&str], twins: bool) -> Result<Vec<String>> {
        let filters: Vec<_> = filters.iter().map(ToString::to_string).collect();
        Ok(chosen(&filters, twins)?.into_iter().map(|row| row.name).collect())
    }

    #[test]
    fn several_filters_select_each_matching_row_once() -> Result<()> {
        assert_eq!(
            selected(&["upload", "copy/up", "await"], false)?,
            ["latency/await", "copy/upload", "copy/upload/expert"]
        );
        assert_eq!(selected(&[], false)?.len(), rows::all().len());
        Ok(())
    }

    #[test]
    fn twins_selects_exactly_the_expert_rows_and_their_originals() -> Result<()> {
        let originals = [
            "copy/upload",
            "copy/download",
            "batch/over-plain-graph",
            "batch/temporaries",
            "batch/decode",
            "batch/cg",
            "blas/dot-chain",
            "lapack/small-solves",
            "eltwise/benchdnn",
        ];
        let mut want = originals.map(|name| [name.into(), format!("{name}/expert")]).concat();
        assert_eq!(selected(&[], true)?, want);
        want.insert(0, "latency/await".into());
        assert_eq!(selected(&["await"], true)?, want);
        Ok(())
    }

    #[test]
    fn a_filter_that_matches_nothing_is_an_error_even_beside_one_that_does() {
        let error = selected(&["copy", "coppy"], false).unwrap_err().to_string();
        assert!(error.contains("\"coppy\"") && error.contains("copy/upload"), "{error}");
    }
}
