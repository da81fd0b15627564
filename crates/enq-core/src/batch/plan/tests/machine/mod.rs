//! Runs a [`Sketch`] as it was written and under a plan. It follows the documentation of
//! `FusedKernel` and [`Step`], and shares no code with the planner.
//!
//! Every value is a hash of all that its work-item has read, so any wrong input changes it.

mod fused;

use std::collections::BTreeSet;

use self::fused::Fused;
use super::sketch::{Arg, Array, Sketch, Submitted, Work};
use crate::batch::plan::{Plan, Step, Unit};
use crate::fusion::Stores;

/// An element of one or two words.
type Value = [u64; 2];

struct Machine<'a> {
    sketch: &'a Sketch,
    memory: Vec<u64>,
    /// A sum over the checks of all work-items that can fault.
    checks: u64,
    /// Whether work-items, units and branches run last first.
    is_reversed: bool,
    step: usize,
    /// The steps that have stored each word.
    writers: Vec<Vec<usize>>,
}

/// Whether `plan` leaves the same live memory as the program, and makes the same checks.
pub(super) fn compare(sketch: &Sketch, plan: &Plan) -> Result<(), String> {
    let mut plain = Machine::new(sketch, false);
    (0..sketch.commands.len() as u32).for_each(|command| plain.command(command));
    for is_reversed in [false, true] {
        let mut planned = Machine::new(sketch, is_reversed);
        planned.plan(plan)?;
        let differs = |own: &&Array| plain.memory[own.extent()] != planned.memory[own.extent()];
        if let Some(buffer) = sketch.live.iter().find(differs) {
            return Err(format!("{buffer:?} differs (reversed: {is_reversed})"));
        }
        require(plain.checks == planned.checks, "the checks differ")?;
    }
    Ok(())
}

fn require(holds: bool, problem: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| problem.to_owned())
}

pub(super) fn mix(a: u64, b: u64) -> u64 {
    let product = (a ^ b.rotate_left(23) ^ 0x2545_f491).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}

/// The steps that a step follows directly.
fn predecessors(steps: &[Step], step: usize) -> impl Iterator<Item = usize> {
    let previous = steps[..step].iter().rposition(|own| own.branch == steps[step].branch);
    steps[step].after.iter().map(|&own| own as usize).chain(previous)
}

impl<'a> Machine<'a> {
    fn new(sketch: &'a Sketch, is_reversed: bool) -> Self {
        let memory = (0..sketch.words as u64).map(|word| mix(word, 1)).collect();
        let writers = vec![Vec::new(); sketch.words];
        Self { sketch, memory, checks: 0, is_reversed, step: 0, writers }
    }

    fn submitted(&self, command: u32) -> &'a Submitted {
        &self.sketch.commands[command as usize]
    }

    fn load(&self, array: Array, index: usize) -> Value {
        let mut value = [0; 2];
        value[..array.width()].copy_from_slice(&self.memory[array.at(index)]);
        value
    }

    fn store(&mut self, array: Array, index: usize, value: Value) {
        self.memory[array.at(index)].copy_from_slice(&value[..array.width()]);
        self.writers[array.at(index)].iter_mut().for_each(|steps| steps.push(self.step));
    }

    fn in_order(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let is_reversed = self.is_reversed;
        (0..count).map(move |index| if is_reversed { count - 1 - index } else { index })
    }

    /// Runs one work-item, which gets elements from `input`. Returns a value for each parameter.
    fn work_item(
        &mut self,
        command: u32,
        item: usize,
        input: &mut dyn FnMut(&mut Self, usize, usize) -> Value,
    ) -> Vec<Value> {
        let Submitted { work, args, .. } = self.submitted(command);
        let mut hash = mix(command.into(), item as u64);
        let mut values = vec![[0; 2]; args.len()];
        for (parameter, &arg) in args.iter().enumerate() {
            let indices = match arg {
                Arg::Own(_, Stores::Never | Stores::Maybe) => vec![item],
                Arg::Slice(array, _) | Arg::Opaque(array, false) => {
                    [item, item + 1, 5 * item + 3].map(|index| index % array.len).into()
                }
                Arg::Scalar(_) => vec![0],
                _ => Vec::new(),
            };
            for index in indices {
                values[parameter] = input(self, parameter, index);
                hash = values[parameter].into_iter().fold(hash, mix);
            }
        }
        if matches!(work, Work::Kernel(kernel) if kernel.can_fault) {
            self.checks = self.checks.wrapping_add(hash);
        }
        for (parameter, &arg) in args.iter().enumerate() {
            let new = |array: Array| {
                [0, 1].map(|word| match word < array.width() {
                    true => mix(hash, (2 * parameter + word) as u64),
                    false => 0,
                })
            };
            match arg {
                Arg::Own(_, Stores::Maybe) if hash.is_multiple_of(4) => {}
                Arg::Own(array, Stores::Maybe | Stores::Always) | Arg::Sum(array) => {
                    values[parameter] = new(array);
                }
                // An atomic addition, which leaves the last element alone.
                Arg::Opaque(array, true) => {
                    let index = (item + 1) % (array.len - 1).max(1);
                    self.store(array, index, add(self.load(array, index), new(array)));
                }
                _ => {}
            }
        }
        values
    }

    fn command(&mut self, command: u32) {
        let Submitted { count, args, .. } = self.submitted(command);
        let mut sums = vec![[0; 2]; args.len()];
        for item in self.in_order(*count) {
            let values = self.work_item(command, item, &mut |this, parameter, index| {
                this.load(args[parameter].array().unwrap(), index)
            });
            for ((&arg, value), sum) in args.iter().zip(values).zip(&mut sums) {
                *sum = add(*sum, value);
                if let Arg::Own(array, Stores::Maybe | Stores::Always) = arg {
                    self.store(array, item, value);
                }
            }
        }
        for (&arg, sum) in args.iter().zip(sums) {
            if let Arg::Sum(array) = arg {
                self.store(array, 0, sum);
            }
        }
    }

    fn plan(&mut self, plan: &Plan) -> Result<(), String> {
        let steps = &plan.steps;
        let waits: Vec<Vec<_>> =
            (0..steps.len()).map(|own| predecessors(steps, own).collect()).collect();
        let mut has_run = vec![false; steps.len()];
        // What may still be running when a successor of each step starts.
        let mut left_running = vec![BTreeSet::new(); steps.len()];
        for _ in steps {
            let is_ready = |&own: &usize| !has_run[own] && waits[own].iter().all(|&o| has_run[o]);
            self.step =
                self.in_order(steps.len()).find(is_ready).ok_or("the steps form a cycle")?;
            let step = &steps[self.step];
            require(step.branch < self.sketch.target.branches, "too many branches")?;
            let running: BTreeSet<usize> =
                waits[self.step].iter().flat_map(|&own| left_running[own].clone()).collect();
            for index in self.in_order(step.units.len()) {
                self.check_unit(step, &step.units[index], &running)?;
                match &step.units[index] {
                    Unit::Command(command) => self.command(*command),
                    Unit::Fused(kernel, commands) => Fused { kernel, commands }.run(self),
                }
            }
            let is_call = matches!(step.units[0], Unit::Command(own)
                if matches!(self.submitted(own).work, Work::Call | Work::Barrier));
            let passed_on = running.into_iter().filter(|_| step.loads_early || is_call);
            left_running[self.step] = passed_on.chain([self.step]).collect();
            has_run[self.step] = true;
        }
        Ok(())
    }

    /// The rules that the values would not show.
    fn check_unit(
        &self,
        step: &Step,
        unit: &Unit,
        running: &BTreeSet<usize>,
    ) -> Result<(), String> {
        let (commands, early): (&[u32], Vec<Array>) = match unit {
            Unit::Command(command) => {
                let first = self.submitted(*command).args.iter().find_map(|arg| arg.array());
                (
                    std::slice::from_ref(command),
                    first.into_iter().filter(|_| step.loads_early).collect(),
                )
            }
            Unit::Fused(kernel, commands) => {
                let fused = Fused { kernel, commands };
                fused.check(self)?;
                let views = (0..).zip(&kernel.views).filter(|(_, view)| view.loads_early);
                (commands, views.map(|(view, _)| fused.array_of(self, view)).collect())
            }
        };
        let mut writers = early.iter().flat_map(|array| &self.writers[array.extent()]).flatten();
        require(!writers.any(|own| running.contains(own)), "an early load races")?;
        if step.units.len() > 1 {
            let code = |unit: &Unit| match unit {
                Unit::Command(command) => match &self.submitted(*command).work {
                    Work::Kernel(kernel) => Some((Some(kernel.clone()), None)),
                    _ => None,
                },
                Unit::Fused(kernel, _) => Some((None, Some(kernel.clone()))),
            };
            require(code(unit).is_some() && code(unit) == code(&step.units[0]), "merged code")?;
            let mut args = commands.iter().flat_map(|&own| &self.submitted(own).args);
            require(!args.any(|arg| matches!(arg, Arg::Sum(_))), "a merged reduction")?;
        }
        Ok(())
    }
}

fn add(a: Value, b: Value) -> Value {
    [a[0].wrapping_add(b[0]), a[1].wrapping_add(b[1])]
}
