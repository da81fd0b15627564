//! One run of a test program, and the reading of its report.
//!
//! The programs exit with 0 when tests fail, and a routine that the preloaded library lacks is
//! served by netlib's own. So a run passes only by its report, and by the calls that reached enq.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;
use std::{env, iter};

use anyhow::{Context, Result, ensure};

/// What a report says of a failure, in any case.
const BAD_WORDS: [&str; 6] = ["fail", "fatal", "not detected", "suspect", "abandoned", "illegal"];

/// A program, its input, and what a full pass looks like.
pub(crate) struct Program {
    /// Such as `blas/xblat2d`.
    pub(crate) name: String,
    pub(crate) executable: PathBuf,
    pub(crate) input: String,
    /// The file that it reports to. `None` is its standard output.
    pub(crate) report: Option<String>,
    /// Words, and the number of lines that have them.
    pub(crate) passes: Vec<(&'static str, usize)>,
    /// The routines whose calls must reach enq, such as `dgemm`.
    pub(crate) routines: Vec<String>,
    /// Whether the BLAS are enq's too. LAPACK's programs judge with netlib's.
    pub(crate) with_our_blas: bool,
}

/// Where programs run.
pub(crate) struct Site {
    pub(crate) libraries: PathBuf,
    pub(crate) shim: PathBuf,
    pub(crate) device: String,
    pub(crate) path: Option<String>,
}

impl Program {
    /// Runs it, and prints how that went.
    pub(crate) fn passes(&self, site: &Site) -> bool {
        let start = Instant::now();
        let outcome = self.run(site).and_then(|(report, calls)| self.judge(&report, &calls));
        let (name, seconds) = (&self.name, start.elapsed().as_secs_f64());
        match &outcome {
            Ok(calls) => println!(
                "ok      {name}: {calls} calls of {} routines, {seconds:.1} s",
                self.routines.len()
            ),
            Err(error) => println!("FAILED  {name}: {error:#}"),
        }
        outcome.is_ok()
    }

    /// Its report, and the library's list of calls.
    fn run(&self, site: &Site) -> Result<(String, String)> {
        let folder = tempfile::tempdir()?;
        let file = |name: &str| folder.path().join(name);
        fs::write(file("input"), &self.input)?;
        let own = ["blas", "lapack", ""].map(|part| site.libraries.join(part));
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let their_blas = (!self.with_our_blas).then(|| own[0].join("libblas.so.3"));
        let output = Command::new(&self.executable)
            .current_dir(folder.path())
            .stdin(File::open(file("input"))?)
            .env("LD_PRELOAD", env::join_paths(their_blas.iter().chain(iter::once(&site.shim)))?)
            .env(
                "LD_LIBRARY_PATH",
                env::join_paths(own.into_iter().chain(env::split_paths(&inherited)))?,
            )
            .env("ENQ_DEVICE", &site.device)
            .env("ENQ_NETLIB_PATH", site.path.as_deref().unwrap_or_default())
            .output()
            .with_context(|| format!("cannot start {}", self.executable.display()))?;
        ensure!(
            output.status.success(),
            "{}\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        let report = match &self.report {
            Some(name) => fs::read(file(name)).with_context(|| format!("it wrote no {name}"))?,
            None => output.stdout,
        };
        Ok((
            String::from_utf8_lossy(&report).into(),
            fs::read_to_string(file("calls")).unwrap_or_default(),
        ))
    }

    /// The calls that reached enq, if the run passed.
    fn judge(&self, report: &str, calls: &str) -> Result<u64> {
        let is_bad = |line: &str| BAD_WORDS.iter().any(|word| line.to_lowercase().contains(word));
        let from_failure = report.lines().skip_while(|line| !is_bad(line));
        let shown: Vec<_> = from_failure.filter(|line| !line.trim().is_empty()).take(60).collect();
        ensure!(shown.is_empty(), "it reports\n{}", shown.join("\n"));
        for &(words, wanted) in &self.passes {
            let found = report.lines().filter(|line| line.contains(words)).count();
            ensure!(found == wanted, "{found} lines say {words:?}, not {wanted}:\n{report}");
        }
        let counts = calls.lines().filter_map(|line| line.split_once(' '));
        let counts: BTreeMap<_, u64> =
            counts.filter_map(|(name, n)| Some((name, n.parse().ok()?))).collect();
        let missed: Vec<_> =
            self.routines.iter().filter(|name| !counts.contains_key(name.as_str())).collect();
        ensure!(missed.is_empty(), "no call of {missed:?} reached enq");
        Ok(counts.values().sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_report_of_calls_that_reached_enq_passes() {
        let program = Program {
            name: String::new(),
            executable: PathBuf::new(),
            input: String::new(),
            report: None,
            passes: vec![("PASSED", 2)],
            routines: vec!["dgemm".into(), "dsymm".into()],
            with_our_blas: true,
        };
        let (report, calls) = ("DGEMM PASSED\nDSYMM PASSED\n", "dgemm 3\ndsymm 4\n");
        assert_eq!(program.judge(report, calls).unwrap(), 7);
        assert!(program.judge("DGEMM PASSED\n", calls).is_err());
        assert!(program.judge(report, "dgemm 3\n").is_err());
        for line in
            ["DTRSM FAILED", "* FATAL ERROR *", "ILLEGAL VALUE NOT DETECTED", "1 tests failed"]
        {
            assert!(program.judge(&[report, line].concat(), calls).is_err(), "{line}");
        }
    }
}
