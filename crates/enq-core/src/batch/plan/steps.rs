//! A plan: what the device runs in place of a [`Program`](super::Program)'s commands.

use crate::fusion::{FusedKernel, NotFused, Outline, OutlinedStep, Rewrites, Role};

#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    /// Running them one after another is valid too. A command that is in no step has no effect.
    pub(crate) steps: Vec<Step>,
    pub(crate) rewrites: Rewrites,
    /// Each command that is launched apart from the last one before it that has an effect, and why.
    pub(crate) boundaries: Vec<(u32, NotFused)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// Independent launches of one kernel, which become one launch. Most steps have one unit.
    pub(crate) units: Vec<Unit>,
    /// The step follows the earlier steps of this branch.
    pub(crate) branch: u8,
    /// The earlier steps of other branches that it follows too.
    pub(crate) after: Vec<u32>,
    /// Whether nothing that may still be running when it starts writes what its kernel loads early.
    /// The views of a fused kernel say so for themselves.
    pub(crate) loads_early: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Unit {
    /// The command with this index, as it was submitted.
    Command(u32),
    /// A fused kernel, and the index of each member's command.
    Fused(FusedKernel, Vec<u32>),
}

impl Plan {
    /// What reports show of it, if its program has so many commands.
    pub(crate) fn outline(&self, commands: usize) -> Outline {
        let members = |unit: &Unit| match unit {
            Unit::Command(command) => vec![(*command, Role::EachItem)],
            Unit::Fused(kernel, commands) => commands
                .iter()
                .zip(&kernel.members)
                .map(|(&own, member)| (own, member.role))
                .collect(),
        };
        let steps = self.steps.iter().map(|Step { units, branch, .. }| OutlinedStep {
            members: units.iter().flat_map(members).collect(),
            launches: units.len(),
            branch: *branch,
        });
        Outline::new(commands, steps.collect(), &self.boundaries)
    }
}
