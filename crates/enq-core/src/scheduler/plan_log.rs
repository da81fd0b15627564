//! The plans that a queue's batches have had lately, for its report and its pictures.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::HeldCommand;
use crate::NotFused;
use crate::fusion::{Outline, OutlinedStep, Role};
use crate::label::Label;

/// The most plans that a report describes. A batch that is split has one for each part.
const MAX_PLANS: usize = 4;
/// The most distinct commands that a step prints.
const MAX_PRINTED_COMMANDS: usize = 8;

/// A launch or a call that a plan makes in place of some commands of a batch. It prints as a line, and
/// another if there is a reason why it is not a part of the step before.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BatchStep {
    /// The commands that it runs, in order, named as errors name them.
    pub commands: Vec<String>,
    /// The commands that it computes again where it reads their outputs.
    pub recomputed: Vec<String>,
    /// How many independent launches of one kernel were merged into it, or 1.
    pub launches: usize,
    /// The command just before one of these that is in another step, and why the two were not fused.
    pub not_fused: Option<(String, NotFused)>,
    /// How many steps of the plans are like this one.
    pub count: u64,
}

#[derive(Default)]
pub(crate) struct PlanLog {
    /// The most recent last, each with the labels of the first run that had it.
    recent: Vec<(Arc<Outline>, Vec<Label>)>,
    /// How many pictures of the queue's batches are being made.
    pictures: usize,
    /// The plans of the runs since the first of those began, each with its first command's number.
    pictured: Vec<(u64, Arc<Outline>)>,
}

impl PlanLog {
    /// Notes that `commands` have the plan of `outline`.
    pub(crate) fn note(&mut self, outline: &Arc<Outline>, commands: &[HeldCommand]) {
        match self.recent.iter().position(|(own, _)| Arc::ptr_eq(own, outline)) {
            Some(index) => self.recent[index..].rotate_left(1),
            None => {
                self.recent.drain(..self.recent.len().saturating_sub(MAX_PLANS - 1));
                let labels = commands.iter().map(|command| command.label.clone());
                self.recent.push((outline.clone(), labels.collect()));
            }
        }
        if let Some(first) = commands.first().filter(|_| self.is_pictured()) {
            self.pictured.push((first.seq, outline.clone()));
        }
    }

    /// Whether a picture is being made, so that a run should be planned even if it has not repeated.
    pub(crate) fn is_pictured(&self) -> bool {
        self.pictures > 0
    }

    pub(crate) fn begin_picture(&mut self) {
        self.pictures += 1;
    }

    pub(crate) fn pictured(&self) -> &[(u64, Arc<Outline>)] {
        &self.pictured
    }

    pub(crate) fn end_picture(&mut self) {
        self.pictures -= 1;
        if self.pictures == 0 {
            self.pictured = Vec::new();
        }
    }

    /// The distinct steps of the recent plans, by first occurrence.
    pub(super) fn steps(&self) -> Vec<BatchStep> {
        let steps = self.recent.iter().flat_map(|(outline, labels)| {
            outline.steps.iter().map(|step| BatchStep::new(step, outline, labels))
        });
        count_equal(steps).into_iter().map(|(step, count)| BatchStep { count, ..step }).collect()
    }
}

impl BatchStep {
    fn new(step: &OutlinedStep, outline: &Outline, labels: &[Label]) -> Self {
        let name = |command: u32| labels[command as usize].to_string();
        let members = |is_recomputed: bool| {
            let members = step.members.iter();
            members.filter(move |own| (own.1 == Role::Recomputed) == is_recomputed).map(|own| own.0)
        };
        let not_fused = members(false).find_map(|own| outline.commands[own as usize].not_fused);
        Self {
            commands: members(false).map(name).collect(),
            recomputed: members(true).map(name).collect(),
            not_fused: not_fused.map(|(previous, cause)| (name(previous), cause)),
            launches: step.launches,
            count: 1,
        }
    }
}

/// The distinct items by first occurrence, each with how often it occurs.
fn count_equal<T: Clone + Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> Vec<(T, u64)> {
    let (mut counted, mut places) = (Vec::new(), HashMap::new());
    for item in items {
        let place = *places.entry(item.clone()).or_insert(counted.len());
        if place == counted.len() {
            counted.push((item, 0));
        }
        counted[place].1 += 1;
    }
    counted
}

impl fmt::Display for BatchStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |commands: &[String]| {
            let counted = count_equal(commands.iter());
            let printed =
                counted.iter().take(MAX_PRINTED_COMMANDS).map(|&(name, count)| match count {
                    1 => name.clone(),
                    _ => format!("{count} × {name}"),
                });
            let rest: u64 = counted.iter().skip(MAX_PRINTED_COMMANDS).map(|own| own.1).sum();
            Vec::from_iter(printed.chain((rest > 0).then(|| format!("{rest} more")))).join(", ")
        };
        write!(f, "{} × [{}]", self.count, list(&self.commands))?;
        if !self.recomputed.is_empty() {
            write!(f, " recomputing [{}]", list(&self.recomputed))?;
        }
        if self.launches > 1 {
            write!(f, ", merged from {} launches", self.launches)?;
        }
        match &self.not_fused {
            Some((previous, cause)) => write!(f, "\n    not fused with {previous}: {cause}"),
            None => Ok(()),
        }
    }
}
