//! A fused kernel on the machine.

use std::collections::{BTreeSet, HashMap};

use super::{Machine, Value, add, require};
use crate::batch::plan::tests::sketch::{Arg, Array, Submitted, Work};
use crate::fusion::{Argument, FusedKernel, Role, Shape, Stores};

/// The values that a work-item leaves, by member and parameter.
type Outputs = HashMap<(u16, u16), Value>;

pub(super) struct Fused<'a> {
    pub(super) kernel: &'a FusedKernel,
    pub(super) commands: &'a [u32],
}

impl Fused<'_> {
    fn args<'a>(&self, machine: &Machine<'a>, member: u16) -> &'a [Arg] {
        &machine.submitted(self.commands[usize::from(member)]).args
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = u16> {
        (0..).zip(&self.kernel.members).filter(move |(_, own)| own.role == role).map(|(n, _)| n)
    }

    /// The members and parameters that name a view.
    fn users(&self, view: u16) -> impl DoubleEndedIterator<Item = (u16, usize)> {
        self.kernel.members.iter().enumerate().flat_map(move |(number, member)| {
            let arguments = member.arguments.iter().enumerate();
            arguments
                .filter(move |(_, own)| **own == Argument::Own(view))
                .map(move |(p, _)| (number as u16, p))
        })
    }

    pub(super) fn array_of(&self, machine: &Machine<'_>, view: u16) -> Array {
        let (member, parameter) = self.users(view).next().unwrap();
        self.args(machine, member)[parameter].array().unwrap()
    }

    pub(super) fn check(&self, machine: &Machine<'_>) -> Result<(), String> {
        require(self.commands.is_sorted(), "the members are out of order")?;
        let count = |member: u16| machine.submitted(self.commands[usize::from(member)]).count;
        let counts: BTreeSet<_> = self.with_role(Role::EachItem).map(count).collect();
        require(counts.len() == 1, "the members' work-items differ")?;
        let reduces = |own| self.args(machine, own).iter().any(|arg| matches!(arg, Arg::Sum(_)));
        let has_reduction = self.with_role(Role::EachItem).any(reduces);
        for (number, member) in (0..).zip(&self.kernel.members) {
            let Submitted { work, args, .. } =
                machine.submitted(self.commands[usize::from(number)]);
            let (shape, handles_faults) = match work {
                Work::Kernel(kernel) => (kernel.shape, kernel.can_fault || kernel.may_spin),
                Work::Fill | Work::Copy => (Shape::Range, false),
                _ => return Err("a call is a member".into()),
            };
            require(shape == Shape::Range, "a member has work-groups")?;
            let is_plain = |arg: &Arg| matches!(arg, Arg::Own(..) | Arg::Value | Arg::Scalar(_));
            let is_pure = !handles_faults && args.iter().all(is_plain);
            let runs_once = matches!(member.role, Role::EachItem | Role::Epilogue);
            require(runs_once || is_pure, "a repeated member is not pure")?;
            require(member.role == Role::EachItem || !reduces(number), "a folded member reduces")?;
            let is_folded = matches!(member.role, Role::Prologue | Role::Epilogue);
            require(!is_folded || count(number) == 1, "a folded member has several work-items")?;
            require(
                member.role != Role::Epilogue || has_reduction,
                "an epilogue has no reduction",
            )?;
            for (&argument, &arg) in member.arguments.iter().zip(args) {
                if let Argument::Produced { member, parameter } = argument {
                    let output = self.args(machine, member)[usize::from(parameter)].array();
                    let producer = machine.submitted(self.commands[usize::from(member)]);
                    let has_type = |work: &Work| matches!(work, Work::Kernel(_));
                    let is_same = output.zip(arg.array()).is_some_and(|(a, b)| {
                        let is_typed = has_type(work) && has_type(&producer.work);
                        a == if is_typed || a.width() != b.width() {
                            b
                        } else {
                            Array { element: a.element, ..b }
                        }
                    });
                    require(member < number && is_same, "an argument is not what is produced")?;
                    require(!matches!(arg, Arg::Slice(_, None)), "a slice is more than indexed")?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn run(&self, machine: &mut Machine<'_>) {
        let leader = self.with_role(Role::EachItem).next().unwrap();
        let count = machine.submitted(self.commands[usize::from(leader)]).count;
        let (mut outputs, mut sums) = (Outputs::new(), Outputs::new());
        for (turn, item) in machine.in_order(count).enumerate() {
            self.run_role(machine, Role::Prologue, 0, turn == 0, &mut outputs);
            self.run_role(machine, Role::EachItem, item, true, &mut outputs);
            for member in self.with_role(Role::EachItem) {
                for (parameter, arg) in (0..).zip(self.args(machine, member)) {
                    if matches!(arg, Arg::Sum(_)) {
                        let sum = sums.entry((member, parameter)).or_default();
                        *sum = add(*sum, outputs[&(member, parameter)]);
                    }
                }
            }
        }
        for (&(member, parameter), &sum) in &sums {
            machine.store(
                self.args(machine, member)[usize::from(parameter)].array().unwrap(),
                0,
                sum,
            );
        }
        outputs.extend(sums);
        self.run_role(machine, Role::Epilogue, 0, true, &mut outputs);
    }

    /// One thread loads the views of a role, runs its members, and stores the views.
    fn run_role(
        &self,
        machine: &mut Machine<'_>,
        role: Role,
        item: usize,
        stores: bool,
        outputs: &mut Outputs,
    ) {
        let mut views: HashMap<u16, (Array, Value)> = HashMap::new();
        for member in self.with_role(role) {
            let (arguments, args) =
                (&self.kernel.members[usize::from(member)].arguments, self.args(machine, member));
            for argument in arguments {
                if let Argument::Own(view) = *argument {
                    views.entry(view).or_insert_with(|| {
                        let array = self.array_of(machine, view);
                        (array, machine.load(array, item))
                    });
                }
            }
            let command = self.commands[usize::from(member)];
            let values =
                machine.work_item(command, item, &mut |machine, parameter, index| match arguments
                    [parameter]
                {
                    Argument::Own(view) => views[&view].1,
                    _ => self.input(machine, member, parameter, index, outputs),
                });
            for (parameter, value) in values.into_iter().enumerate() {
                outputs.insert((member, parameter as u16), value);
                if let (Argument::Own(view), Arg::Own(..)) = (arguments[parameter], args[parameter])
                {
                    views.entry(view).and_modify(|own| own.1 = value);
                }
            }
        }
        for (view, (array, value)) in views {
            if stores && self.kernel.views[usize::from(view)].is_stored {
                machine.store(array, item, value);
            }
        }
    }

    /// An element of an argument that is not in the thread's views.
    fn input(
        &self,
        machine: &mut Machine<'_>,
        member: u16,
        parameter: usize,
        index: usize,
        outputs: &Outputs,
    ) -> Value {
        let is_recomputed =
            |own: u16| self.kernel.members[usize::from(own)].role == Role::Recomputed;
        let (producer, output) = match self.kernel.members[usize::from(member)].arguments[parameter]
        {
            Argument::Passed | Argument::DeviceScalar => {
                return machine.load(self.args(machine, member)[parameter].array().unwrap(), index);
            }
            Argument::Produced { member, parameter } if !is_recomputed(member) => {
                return outputs[&(member, parameter)];
            }
            Argument::Produced { member, parameter } => (member, usize::from(parameter)),
            Argument::Own(view) => {
                let writes = |&(own, parameter): &(u16, usize)| {
                    let is_read =
                        matches!(self.args(machine, own)[parameter], Arg::Own(_, Stores::Never));
                    own < member && is_recomputed(own) && !is_read
                };
                match self.users(view).rfind(writes) {
                    Some(writer) => writer,
                    None => return machine.load(self.array_of(machine, view), index),
                }
            }
        };
        let command = self.commands[usize::from(producer)];
        machine.work_item(command, index, &mut |machine, parameter, index| {
            self.input(machine, producer, parameter, index, outputs)
        })[output]
    }
}
