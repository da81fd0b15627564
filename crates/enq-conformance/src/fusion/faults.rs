//! A fault is the earliest command's, and spares those before it, in whatever order a plan runs them.

use enq_core::prelude::*;
use enq_core::{Result, Rewrites};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use self::Kind::{Count, LookUp, Seek, Share};
use super::RUNS_TO_PLAN;
use crate::Target;
use crate::check::{Checked, each, ensure, holds, mentions, refused, same};

cases![
    the_earliest_fault_of_a_fused_kernel_names_its_own_kernel_and_line,
    a_fault_spares_an_earlier_command_that_runs_after_it,
    the_earliest_fault_of_a_merged_launch_is_kept,
    the_earliest_fault_of_several_branches_is_kept,
    a_failure_that_is_taken_inside_a_batch_spares_the_commands_after_that,
    a_failed_input_of_a_command_before_take_error_spares_those_after_it,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![table_at::kernel(), table_share::kernel(), table_seek::kernel(), table_count::kernel()]
}

/// More than a loop makes before it first looks for a fault.
const ROUNDS: u32 = 1100;
const FIRST_LINE: u32 = line!();

#[kernel]
fn table_at(key: &u32, table: &[u32], y: &mut u32) {
    *y = table[*key];
}

#[kernel]
fn table_seek(key: &u32, table: &[u32], y: &mut u32) {
    // Past the end of the table it finds only zeros.
    while table[*key] == 0 {}
    *y = *key;
}

#[kernel]
fn table_share(key: &u32, table: &[u32], y: &mut u32) {
    *y = (table[1] | 1 << 31) / *key;
}

/// It never faults, but it spins if the command that made its table has.
#[kernel]
fn table_count(key: &u32, table: &[u32], y: &mut u32) {
    let (step, mut rounds, mut state) = (table[0].min(1), 0, *key);
    while rounds < ROUNDS {
        state = state * 3 + rounds;
        rounds += step;
    }
    *y = state | 1;
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    LookUp,
    Seek,
    Share,
    Count,
}

/// A kernel, its work-items, and the earlier command whose output is its table, if any.
type Command = (Kind, usize, Option<usize>);

const TABLE: [u32; 9] = [7, 11, 13, 17, 19, 23, 29, 31, 37];

/// The keys of command `number`. The earliest of `faulting` has one bad key, and the others have only
/// bad ones, so that they are likely to fault sooner.
fn keys(program: &[Command], number: usize, faulting: &[usize]) -> Vec<u32> {
    let (kind, len, _) = program[number];
    let mut keys: Vec<_> =
        (0..len).map(|i| 1 + ((i + number) % (TABLE.len() - 1)) as u32).collect();
    if let Some(place) = faulting.iter().position(|own| *own == number) {
        let bad = if kind == Share { 0 } else { 5000 + number as u32 };
        keys[..if place == 0 { 1 } else { len }].fill(bad);
    }
    keys
}

/// The output of each command, if none faults.
fn outputs_by_loops(program: &[Command]) -> Vec<Vec<u32>> {
    let mut outputs: Vec<Vec<u32>> = Vec::new();
    for (number, &(kind, _, source)) in program.iter().enumerate() {
        let table = source.map_or(&TABLE[..], |source| &outputs[source]);
        let step = |state: u32, round| state.wrapping_mul(3).wrapping_add(round);
        let output = keys(program, number, &[]).into_iter().map(|key| match kind {
            LookUp => table[key as usize],
            Seek => key,
            Share => (table[1] | 1 << 31) / key,
            Count => (0..ROUNDS).fold(key, step) | 1,
        });
        outputs.push(output.collect());
    }
    outputs
}

/// Submits `program` as one batch, in which the commands `faulting` have bad keys. Returns their outputs.
fn submit(q: &Queue, program: &[Command], faulting: &[usize]) -> Result<Vec<Buffer<u32>>> {
    let upload = |number| q.upload(&keys(program, number, faulting));
    let keys = (0..program.len()).map(upload).collect::<Result<Vec<_>>>()?;
    let mut outputs = program.iter().map(|own| q.zeros(own.1)).collect::<Result<Vec<_>>>()?;
    let fixed = q.upload(&TABLE)?;
    q.batch(|q| {
        for (number, (&(kind, len, source), keys)) in program.iter().zip(&keys).enumerate() {
            let (earlier, rest) = outputs.split_at_mut(number);
            let (table, y) = (source.map_or(&fixed, |source| &earlier[source]), &mut rest[0]);
            match kind {
                LookUp => q.launch(len, table_at(keys, table, y)),
                Seek => q.launch(len, table_seek(keys, table, y)),
                Share => q.launch(len, table_share(keys, table, y)),
                Count => q.launch(len, table_count(keys, table, y)),
            }?;
        }
        Ok(())
    })?;
    Ok(outputs)
}

/// Checks that the queue has failed with the fault of command `number`.
fn names(q: &Queue, program: &[Command], number: usize) -> Checked {
    let (error, (kind, _, source)) = (refused!(q.wait(), KernelFault), program[number]);
    let (name, line) = match kind {
        Share => ("table_share", None),
        LookUp => ("table_at", Some(FIRST_LINE + 4)),
        _ => ("table_seek", Some(FIRST_LINE + 10)),
    };
    same(error.command(), Some(name))?;
    let Some(line) = line else { return mentions(error, "divided by zero") };
    let (index, len) = (5000 + number, source.map_or(TABLE.len(), |source| program[source].1));
    let bounds = format!("the index {index} was out of bounds for `table`, whose length is {len}");
    mentions(error, &format!("{bounds}, at {}:{line}", file!()))
}

/// Lets each command of `program` fault, alone and with all later ones, under a plan for which `count` is at
/// least `least`.
fn check(target: &Target, program: &[Command], count: fn(Rewrites) -> u64, least: u64) -> Checked {
    let (q, expected) = (target.fusing_queue()?, outputs_by_loops(program));
    for _ in 0..RUNS_TO_PLAN {
        submit(&q, program, &[])?;
    }
    q.wait_for_compilation()?;
    let may_fault: Vec<_> = (0..program.len()).filter(|&own| program[own].0 != Count).collect();
    let trials = (0..may_fault.len()).rev().flat_map(|at| [&may_fault[at..=at], &may_fault[at..]]);
    each(trials.chain([&[][..]]), |faulting| {
        let before = count(q.batch_report().rewrites);
        let outputs = submit(&q, program, faulting)?;
        let counted = count(q.batch_report().rewrites) - before;
        ensure!(counted >= least || !q.device().info().graphs, "the plan counts only {counted}");
        if let Some(&first) = faulting.first() {
            names(&q, program, first)?;
            ensure!(q.take_error().is_some(), "there is no error to take");
            refused!(q.download(&outputs[first]).and_then(|download| download.wait()), KernelFault);
            q.take_error();
        }
        let good = faulting.first().map_or(program.len(), |first| *first);
        each(0..good, |number| holds(&q, &outputs[number], &expected[number]))
    })
}

fn the_earliest_fault_of_a_fused_kernel_names_its_own_kernel_and_line(target: &Target) -> Checked {
    // Independent commands are fused only if at most one of them has a long loop.
    each([Count, Seek], |looping| {
        let program = [LookUp, looping, Share, LookUp].map(|kind| (kind, 300, None));
        check(target, &program, |rewrites| rewrites.fused, 3)
    })
}

fn a_fault_spares_an_earlier_command_that_runs_after_it(target: &Target) -> Checked {
    // The last two join the first, so the three between them run later.
    let program = [
        (LookUp, 300, None),
        (Count, 40, Some(0)),
        (Seek, 41, Some(1)),
        (Count, 42, Some(2)),
        (Share, 300, None),
        (Seek, 300, None),
    ];
    check(target, &program, |rewrites| rewrites.fused, 2)
}

fn the_earliest_fault_of_a_merged_launch_is_kept(target: &Target) -> Checked {
    let mut program: Vec<_> = (0..5).map(|unit| (Seek, 20 + 70 * unit, None)).collect();
    program.extend((0..5).map(|unit| (Count, 10 + unit, Some(unit))));
    check(target, &program, |rewrites| rewrites.merged, 8)
}

fn the_earliest_fault_of_several_branches_is_kept(target: &Target) -> Checked {
    // Three chains take turns. No two of their commands are alike, or have the same work-items.
    let command = |number: usize| {
        let kind = [LookUp, Count, Seek, Share][(number / 3 + number % 3) % 4];
        (kind, 10 + number, number.checked_sub(3))
    };
    check(target, &Vec::from_iter((0..18).map(command)), |rewrites| rewrites.branched, 1)
}

/// Takes an error between a launch that fails and a loop of the same batch, and checks the loop's output.
/// The launch either faults, or reads what an earlier fault has spoilt.
fn take_error_before_a_loop(target: &Target, has_failed_input: bool) -> Checked {
    let (q, program) = (target.fusing_queue()?, [(Count, 300, None)]);
    let (bad_keys, good_keys) = (q.filled(300, 5000)?, q.upload(&keys(&program, 0, &[]))?);
    let (table, expected) = (q.upload(&TABLE)?, outputs_by_loops(&program).remove(0));
    let fault = || -> Checked<Buffer<u32>> {
        let mut output = q.zeros(300)?;
        q.launch(300, table_at(&bad_keys, &table, &mut output))?;
        refused!(q.wait(), KernelFault);
        Ok(output)
    };
    let spoilt = fault()?;
    q.take_error();
    each(0..=RUNS_TO_PLAN, |_| {
        let (mut before, mut after) = (q.zeros(300)?, q.zeros(300)?);
        fault()?;
        q.batch(|q| {
            let keys = if has_failed_input { &spoilt } else { &bad_keys };
            q.launch(300, table_at(keys, &table, &mut before))?;
            q.take_error().ok_or("there is no error to take")?;
            Ok(q.launch(300, table_count(&good_keys, &table, &mut after))?)
        })?;
        q.wait_for_compilation()?;
        holds(&q, &after, &expected)
    })
}

fn a_failure_that_is_taken_inside_a_batch_spares_the_commands_after_that(
    target: &Target,
) -> Checked {
    take_error_before_a_loop(target, false)
}

fn a_failed_input_of_a_command_before_take_error_spares_those_after_it(target: &Target) -> Checked {
    take_error_before_a_loop(target, true)
}
