//! What a sweep found: its cases, the worst first, and the figures that sum them up.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use enq_programs::{Table, time};
use serde::{Deserialize, Serialize};

use super::arguments::Case;

/// On the CPU, a case that enq runs in less time than this is left out of the summary.
const SHORTEST_ON_CPU: f64 = 20e-6;
/// A first call may compile for this many seconds.
pub(super) const LONGEST_COMPILATION: f64 = 0.6;
/// The routines that count as products, and not as factorizations or solves.
const PRODUCTS: [&str; 2] = ["blas/gemm", "blas/trmm"];

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Peers {
    /// The seconds of each peer that took the case.
    times: BTreeMap<String, f64>,
    /// Why the others did not.
    refusals: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub(super) struct Measured {
    name: String,
    text: String,
    count: usize,
    order: Option<usize>,
    pub(super) seconds: Option<f64>,
    pub(super) peers: Peers,
    /// The best peer's time over enq's.
    speedup: Option<f64>,
    /// Why it failed, or what is wrong with its results.
    pub(super) faults: Vec<String>,
}

impl Measured {
    pub(super) fn new(case: &Case) -> Self {
        let Case { name, text, count, order, .. } = case.clone();
        let (peers, faults) = Default::default();
        Self { name, text, count, order, seconds: None, peers, speedup: None, faults }
    }

    fn best_peer(&self) -> Option<(&String, &f64)> {
        self.peers.times.iter().min_by(|a, b| a.1.total_cmp(b.1))
    }
}

/// The speedups of some cases.
#[derive(Serialize)]
struct Summary {
    of: &'static str,
    cases: usize,
    minimum: f64,
    share_at_0_9: f64,
    geometric_mean: f64,
}

impl Summary {
    fn new(of: &'static str, speedups: impl Iterator<Item = f64>) -> Option<Self> {
        let speedups: Vec<_> = speedups.collect();
        let (cases, minimum) = (speedups.len(), speedups.iter().copied().reduce(f64::min)?);
        let mean = |term: fn(&f64) -> f64| speedups.iter().map(term).sum::<f64>() / cases as f64;
        let (share_at_0_9, logarithm) = (mean(|&x| (x >= 0.9).into()), mean(|x| x.ln()));
        Some(Self { of, cases, minimum, share_at_0_9, geometric_mean: logarithm.exp() })
    }
}

#[derive(Serialize)]
pub(super) struct Report {
    seed: u64,
    device: String,
    cases: Vec<Measured>,
    summaries: Vec<Summary>,
    pub(super) failed: usize,
}

impl Report {
    pub(super) fn new(seed: u64, device: String, is_cpu: bool, mut cases: Vec<Measured>) -> Self {
        for case in &mut cases {
            case.speedup = case.best_peer().zip(case.seconds).map(|((_, peer), enq)| peer / enq);
        }
        let key = |case: &Measured| case.speedup.filter(|_| case.faults.is_empty()).unwrap_or(0.0);
        cases.sort_by(|a, b| key(a).total_cmp(&key(b)));
        let shortest = if is_cpu { SHORTEST_ON_CPU } else { 0.0 };
        let counted = || cases.iter().filter(|case| case.seconds > Some(shortest));
        let up_to = |order| counted().filter(move |case| case.order.is_some_and(|n| n <= order));
        let all = if is_cpu { "all that take over 20 µs" } else { "all" };
        let small = if is_cpu {
            let batches = up_to(8).filter(|case| case.count > 1);
            let speedups =
                batches.filter_map(|case| Some(case.peers.times.get("NumPy")? / case.seconds?));
            Summary::new("batches up to order 8, against NumPy", speedups)
        } else {
            let is_product = |case: &Measured| PRODUCTS.iter().any(|p| case.name.starts_with(p));
            let batches = up_to(32).filter(|case| case.count >= 1000 && !is_product(case));
            let of = "factorizations and solves of 1,000 or more matrices up to order 32";
            Summary::new(of, batches.filter_map(|case| case.speedup))
        };
        let summaries = [Summary::new(all, counted().filter_map(|case| case.speedup)), small];
        let failed = cases.iter().filter(|case| !case.faults.is_empty()).count();
        Self { seed, device, summaries: summaries.into_iter().flatten().collect(), cases, failed }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(&[0, 2, 3]);
        table.row(&[&"speedup", &"case", &"enq", &"peer", &"", &"arguments"]);
        for case in &self.cases {
            let speedup = case.speedup.map_or("-".into(), |speedup| format!("{speedup:.2}"));
            let (peer, seconds) = case.best_peer().map(|(name, &s)| (name.as_str(), s)).unzip();
            let [enq, seconds] = [case.seconds, seconds].map(|s| s.map_or("-".into(), time));
            let faults = case.faults.iter().map(|fault| format!(". FAILED: {fault}"));
            let text = case.text.clone() + &faults.collect::<String>();
            table.row(&[&speedup, &case.name, &enq, &seconds, &peer.unwrap_or(""), &text]);
        }
        let mut summaries = Table::new(&[1, 2, 3, 4]);
        summaries.row(&[&"", &"cases", &"minimum", &"at 0.9 or more", &"geometric mean"]);
        for Summary { of, cases, minimum, share_at_0_9, geometric_mean } in &self.summaries {
            let [minimum, mean] = [minimum, geometric_mean].map(|x| format!("{x:.2}"));
            summaries.row(&[of, cases, &minimum, &format!("{:.1}%", 100.0 * share_at_0_9), &mean]);
        }
        let Self { seed, device, failed, cases, .. } = self;
        write!(f, "{table}\n\n{summaries}\n\n")?;
        write!(f, "Seed {seed} on {device}: {failed} of {} cases failed.", cases.len())
    }
}

/// A case's first call in a new process.
#[derive(Serialize)]
pub(super) struct FirstCall {
    pub(super) name: String,
    pub(super) text: String,
    /// The seconds with an empty kernel cache.
    pub(super) cold: f64,
    /// The same with the kernels cached, if `cold` is so long that it matters.
    pub(super) warm: Option<f64>,
}

impl FirstCall {
    /// The time of loading libraries and of the work itself is in both runs.
    pub(super) fn compilation(&self) -> f64 {
        self.cold - self.warm.unwrap_or(0.0)
    }
}

/// First calls, those that compile longest first.
#[derive(Serialize)]
pub(super) struct FirstCalls(pub(super) Vec<FirstCall>);

impl Display for FirstCalls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(&[0, 2, 3]);
        table.row(&[&"compiling", &"case", &"cold", &"warm", &"arguments"]);
        let slow = || self.0.iter().filter(|call| call.compilation() > LONGEST_COMPILATION);
        for call in slow() {
            let [compiling, cold, warm] =
                [call.compilation(), call.cold, call.warm.unwrap_or(0.0)].map(time);
            table.row(&[&compiling, &call.name, &cold, &warm, &call.text]);
        }
        let (slow, all) = (slow().count(), self.0.len());
        write!(
            f,
            "{table}\n\n{slow} of {all} first calls compile for over {LONGEST_COMPILATION} s."
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measured(name: &str, count: usize, seconds: f64, peers: &[(&str, f64)]) -> Measured {
        let times = peers.iter().map(|&(name, seconds)| (name.into(), seconds)).collect();
        let (name, text, peers) = (name.into(), String::new(), Peers { times, ..Peers::default() });
        let (order, seconds) = (Some(8), Some(seconds));
        Measured { name, text, count, order, seconds, peers, speedup: None, faults: Vec::new() }
    }

    fn cases() -> Vec<Measured> {
        let mut wrong = measured("blas/axpy/1", 1, 1e-6, &[("axpy", 1e-6)]);
        wrong.faults.push("check 1 is off by 1.0e+00".into());
        vec![
            measured("lapack/solve_batch/1", 1000, 1.0, &[("NumPy", 32.0), ("gesv", 16.0)]),
            measured("blas/gemm_batch/1", 1000, 2.0, &[("gemm", 1.0)]),
            wrong,
        ]
    }

    fn figures(report: &Report) -> Vec<String> {
        let figures = |s: &Summary| {
            format!("{} {} {:.2} {:.2}", s.cases, s.minimum, s.share_at_0_9, s.geometric_mean)
        };
        report.summaries.iter().map(figures).collect()
    }

    #[test]
    fn failures_come_first_and_then_the_worst_speedups_over_the_best_peer() {
        let report = Report::new(1, "a GPU".into(), false, cases());
        let order: Vec<_> = report.cases.iter().map(|case| case.speedup).collect();
        assert_eq!((order, report.failed), (vec![Some(1.0), Some(0.5), Some(16.0)], 1));
        assert_eq!(figures(&report), ["3 0.5 0.67 2.00", "1 16 1.00 16.00"]);
    }

    #[test]
    fn the_cpu_counts_only_long_cases_and_compares_small_batches_with_numpy() {
        let report = Report::new(1, "a CPU".into(), true, cases());
        assert_eq!(figures(&report), ["2 0.5 0.50 2.83", "1 32 1.00 32.00"]);
    }
}
