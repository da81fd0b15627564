//! The planner: a pure function from commands, with their accesses, to steps and their dependences.

pub(crate) mod program;
pub(crate) mod steps;

pub(crate) use self::program::Program;
use self::program::{Command, Kind, Manner};
pub(crate) use self::steps::{Plan, Step, Unit};
use crate::fusion::{Argument, Body, FusedKernel, Member, Role, View};

/// Plans a run.
pub(crate) fn plan(program: &Program) -> Plan {
    let commands = (0..).zip(&program.commands).filter(|(_, own)| own.kind != Kind::Nothing);
    let step = |(index, command)| {
        let unit = match transfer(program, command) {
            Some(kernel) => Unit::Fused(kernel, vec![index]),
            None => Unit::Command(index),
        };
        Step { units: vec![unit], branch: 0, after: Vec::new(), loads_early: false }
    };
    Plan { steps: commands.map(step).collect(), ..Plan::default() }
}

/// A fill or a copy as a kernel.
fn transfer(program: &Program, command: &Command) -> Option<FusedKernel> {
    let (body, domain) = match command.kind {
        Kind::Fill(domain) if program.target.compiles => (Body::Fill, domain),
        Kind::Copy(domain) if program.target.compiles => (Body::Copy, domain),
        _ => return None,
    };
    let accesses = command.accesses.start as usize..command.accesses.end as usize;
    let mut accesses = program.accesses[accesses].to_vec();
    accesses.sort_by_key(|access| access.parameter);
    let (mut arguments, mut views) = (vec![Argument::Passed; 2], Vec::new());
    for access in accesses {
        let Manner::Own { element_bytes, is_dense, is_aligned, .. } = access.manner else {
            return None;
        };
        arguments[usize::from(access.parameter)] = Argument::Own(views.len() as u16);
        let is_stored = access.writes;
        views.push(View { element_bytes, is_dense, is_aligned, is_stored, loads_early: false });
    }
    let member = Member { body, role: Role::EachItem, axes: 1, same_range_as: 0, arguments };
    Some(FusedKernel { members: vec![member], views, size: domain.size })
}
