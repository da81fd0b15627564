//! A plan as reports, pictures and traces show it.

use std::fmt;

use super::{NotFused, Role};

/// What became of each command of a run. Commands are numbered by their places in the run.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    pub(crate) steps: Vec<OutlinedStep>,
    pub(crate) commands: Vec<Outcome>,
}

/// A launch or a call of a plan.
#[derive(Debug)]
pub(crate) struct OutlinedStep {
    pub(crate) members: Vec<(u32, Role)>,
    /// How many independent launches it stands for.
    pub(crate) launches: usize,
    pub(crate) branch: u8,
}

/// What became of a command. It prints as a phrase, with steps counted from 1.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    /// The step that runs it and stores its outputs, and its role there.
    pub(crate) step: Option<(usize, Role)>,
    pub(crate) recomputed_in: Vec<usize>,
    /// The command before it and the reason, if the two are in different steps.
    pub(crate) not_fused: Option<(u32, NotFused)>,
}

impl Outline {
    /// The outline of `steps`, for a run of `commands` commands. `boundaries` has the reason for each
    /// command that is launched apart from the last one that has a step.
    pub(crate) fn new(
        commands: usize,
        steps: Vec<OutlinedStep>,
        boundaries: &[(u32, NotFused)],
    ) -> Self {
        let mut commands = vec![Outcome::default(); commands];
        for (number, step) in steps.iter().enumerate() {
            for &(command, role) in &step.members {
                let outcome = &mut commands[command as usize];
                match role {
                    Role::Recomputed => outcome.recomputed_in.push(number),
                    _ => outcome.step = Some((number, role)),
                }
                outcome.recomputed_in.dedup();
            }
        }
        for &(command, cause) in boundaries {
            let previous = commands[..command as usize].iter().rposition(|own| own.step.is_some());
            commands[command as usize].not_fused = previous.map(|own| (own as u32, cause));
        }
        Self { steps, commands }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let own = self.step.map(|(step, role)| match role {
            Role::Prologue => format!("folded into the start of step {}", step + 1),
            Role::Epilogue => format!("folded into the end of step {}", step + 1),
            Role::EachItem | Role::Recomputed => format!("step {}", step + 1),
        });
        let recomputed =
            self.recomputed_in.iter().map(|step| format!("recomputed in step {}", step + 1));
        let places: Vec<String> = own.into_iter().chain(recomputed).collect();
        match places.is_empty() {
            true => f.write_str("left out, since nothing reads what it writes"),
            false => f.write_str(&places.join(", ")),
        }
    }
}
