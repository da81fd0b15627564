//! What `enq solve` prints.

use std::fmt::{self, Display};

use enq::Queue;
use enq_programs::Table;
use serde::Serialize;

use super::attempt::{Number, OnDevice};
use super::compare::Timing;
use super::iterate::Iterated;
use super::method::Method;
use super::rescale::Solved;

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
    /// How the method kept the matrix: `dense` or `sparse`.
    storage: &'static str,
    method: Method,
    /// Why that method was used.
    reason: String,
    rejected: Vec<Rejected>,
    #[serde(flatten)]
    iterated: Option<Iterated>,
    condition: Option<f64>,
    singularity_checked: bool,
    /// Whether the matrix was scaled before it was factored.
    scaled: bool,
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
    pub(super) fn new<T: Number>(
        q: &Queue,
        matrix: String,
        Solved { solution, on_device, plan, scaled }: &Solved<T>,
        reason: String,
        rejected: Vec<Rejected>,
    ) -> Self {
        Self {
            device: q.device().id().to_string(),
            device_name: q.device().info().name.clone(),
            path: q.path().to_string(),
            matrix,
            field: if T::COMPLEX { "complex" } else { "real" },
            rows: on_device.rows,
            cols: on_device.cols,
            right_hand_sides: on_device.nrhs,
            storage: if let OnDevice::Dense(_) = on_device.a { "dense" } else { "sparse" },
            method: plan.method(),
            reason,
            rejected,
            iterated: solution.iterated,
            condition: solution.condition,
            singularity_checked: solution.condition.is_some(),
            scaled: scaled.is_some(),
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
        table.row(&[&"because", &self.reason]);
        table.row(&[&"storage", &self.storage]);
        if let Some(Iterated { preconditioner, iterations, residual }) = self.iterated {
            table.row(&[&"preconditioner", &preconditioner]);
            table.row(&[&"iterations", &iterations]);
            table.row(&[&"residual", &format!("{residual:.1e}")]);
            table.row(&[&"condition", &"unknown: singularity was not checked"]);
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
