//! Tests of the planner. Each builds a little program over real addresses, lowers it, and runs both
//! the program and its plan on a machine whose values are hashes.

mod conditions;
mod machine;
mod programs;
mod random;
mod sketch;

use self::sketch::Sketch;
use super::{Plan, Unit, plan};
use crate::fusion::Role;

/// Plans `sketch`, and checks that the plan does what the program does.
#[track_caller]
fn check(sketch: &Sketch) -> Plan {
    let plan = plan(&sketch.lower());
    if let Err(problem) = machine::compare(sketch, &plan) {
        let commands =
            (0..).zip(&sketch.commands).map(|(index, own)| format!("\n{index}: {own:?}"));
        panic!("{problem}\nplan: {}{}", outline(&plan), String::from_iter(commands));
    }
    plan
}

/// The commands of each step, as in `0r 1 2e | 3 + 4`. A letter marks a role other than `EachItem`, and
/// `+` joins merged units.
fn outline(plan: &Plan) -> String {
    let unit = |unit: &Unit| match unit {
        Unit::Command(command) => command.to_string(),
        Unit::Fused(kernel, commands) => {
            let members = kernel.members.iter().zip(commands).map(|(member, command)| {
                let role = match member.role {
                    Role::EachItem => "",
                    Role::Recomputed => "r",
                    Role::Prologue => "p",
                    Role::Epilogue => "e",
                };
                format!("{command}{role}")
            });
            members.collect::<Vec<_>>().join(" ")
        }
    };
    let steps =
        plan.steps.iter().map(|step| Vec::from_iter(step.units.iter().map(unit)).join(" + "));
    steps.collect::<Vec<_>>().join(" | ")
}
