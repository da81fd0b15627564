//! The calls that were made, and those that are to fail.

use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) calls: BTreeMap<&'static str, u64>,
    pub(crate) misuse: Vec<String>,
    /// Under a profiler, each range as `name(`, and its end as `)`.
    pub(crate) ranges: Option<String>,
    plans: Vec<Plan>,
}

struct Plan {
    /// `None` for a call of any name.
    name: Option<&'static str>,
    passing: u64,
    status: i32,
}

impl Ledger {
    pub(crate) fn plan(&mut self, name: Option<&'static str>, passing: u64, status: i32) {
        self.plans.push(Plan { name, passing, status });
    }

    pub(crate) fn has_plans(&self) -> bool {
        !self.plans.is_empty()
    }

    /// Counts a call, and returns the status that it is to fail with.
    pub(crate) fn begin(&mut self, name: &'static str) -> Option<i32> {
        *self.calls.entry(name).or_default() += 1;
        let index = self.plans.iter().position(|plan| plan.name.is_none_or(|own| own == name))?;
        match &mut self.plans[index].passing {
            0 => return Some(self.plans.remove(index).status),
            passing => *passing -= 1,
        }
        None
    }
}
