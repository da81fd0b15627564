//! What `enq solve` prints.

use std::fmt::{self, Display};

use enq::Queue;
use enq_programs::Table;
use serde::Serialize;

use super::attempt::Solution;
use super::compare::Timing;
use super::method::Method;
use super::system::System;
use enq_programs::dense::Value;

#[derive(Serialize)]
pub(super) struct Report {
    device: String,
    device_name: String,
    path: String,
    matrix: String,
    field: &'static str,
    rows: usize,
    cols: usize,
    right_hand_sides: usize,
    method: Method,
    rejected: Vec<Rejected>,
    #[serde(skip_serializing_if = "Option::is_none")]
    iterations: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    condition: Option<f64>,
    /// Whether the matrix was scaled before it was factored.
    pub(super) scaled: bool,
    backward_error: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    least_squares_error: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) compare: Option<Vec<Timing>>,
}

/// A method that was tried first.
#[derive(Serialize)]
pub(super) struct Rejected {
    pub(super) method: Method,
    pub(super) reason: String,
}

impl Report {
    pub(super) fn new<T: Value>(
        q: &Queue,
        matrix: String,
        system: &System<T>,
        method: Method,
        solution: &Solution<T>,
        rejected: Vec<Rejected>,
    ) -> Self {
        Self {
            device: q.device().id().to_string(),
            device_name: q.device().info().name.clone(),
            path: q.path().to_string(),
            matrix,
            field: if T::COMPLEX { "complex" } else { "real" },
            rows: system.a.rows(),
            cols: system.a.cols(),
            right_hand_sides: system.b.cols(),
            method,
            rejected,
            iterations: solution.iterations,
            condition: solution.condition,
            scaled: false,
            backward_error: solution.errors.backward,
            least_squares_error: solution.errors.least_squares,
            compare: None,
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { matrix, rows, cols, field, method, .. } = self;
        let sides = enq_programs::count(
            self.right_hand_sides as u64,
            "right-hand side",
            "right-hand sides",
        );
        let mut table = Table::default();
        table.row(&[&"device", &format!("{} ({})", self.device, self.device_name)]);
        table.row(&[&"path", &self.path]);
        table.row(&[&"matrix", &format!("{matrix}: {rows} x {cols}, {field}, {sides}")]);
        for Rejected { reason, .. } in &self.rejected {
            table.row(&[&"tried", reason]);
        }
        let aim = match rows.cmp(cols) {
            std::cmp::Ordering::Greater => ", least squares",
            std::cmp::Ordering::Less => ", minimum norm",
            std::cmp::Ordering::Equal => "",
        };
        table.row(&[&"method", &format!("{method}{aim}")]);
        if let Some(iterations) = self.iterations {
            table.row(&[&"iterations", &iterations]);
        }
        if let Some(condition) = self.condition {
            let scaled = if self.scaled { ", after scaling" } else { "" };
            table.row(&[&"condition", &format!("{condition:.1e}{scaled}")]);
        }
        table.row(&[&"backward error", &format!("{:.1e}", self.backward_error)]);
        if let Some(error) = self.least_squares_error {
            table.row(&[&"least-squares error", &format!("{error:.1e}")]);
        }
        write!(f, "{table}")?;

        let Some(timings) = &self.compare else { return Ok(()) };
        let slowest = timings.iter().map(|timing| timing.seconds).fold(0.0, f64::max);
        let mut table = Table::new(&[1, 2, 3]);
        table.row(&[&"path", &"median", &"speedup", &"runs"]);
        for Timing { path, seconds, runs } in timings {
            table.row(&[
                path,
                &enq_programs::time(*seconds),
                &format!("{:.2}", slowest / seconds),
                runs,
            ]);
        }
        write!(f, "\n\n{table}\nEvery run gave the same bits.")
    }
}
