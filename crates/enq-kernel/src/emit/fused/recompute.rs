//! C++ that computes an output of a member where another member reads it, instead of loading it.

use std::collections::BTreeSet;

use enq_core::fusion::{Argument, Role, Stores};

use super::FusedEmitter;
use super::members::{Frame, Value, variable};
use crate::ir::Ty;

/// A member and the number of its parameter.
type Output = (usize, usize);

impl FusedEmitter<'_> {
    /// Defines a function for each output of a recomputed member that a member of another role reads.
    pub(super) fn define_recomputed(&mut self) -> Result<(), String> {
        let members = &self.layout.kernel.members;
        for consumer in members.iter().filter(|member| member.role != Role::Recomputed) {
            for argument in &consumer.arguments {
                let &Argument::Produced { member, parameter } = argument else { continue };
                let output: Output = (member.into(), parameter.into());
                if members[output.0].role == Role::Recomputed && !self.recomputed.contains(&output)
                {
                    self.define_output(output)?;
                    self.recomputed.push(output);
                }
            }
        }
        Ok(())
    }

    /// The value of a recomputed output at an index. It is `None` for any other output.
    pub(super) fn recomputed_at(&self, output: Output, index: &str) -> Option<Value> {
        let ty = self.output_type(output).filter(|_| self.recomputed.contains(&output))?;
        Some(Value { text: format!("enq_output{}_{}(step, {index})", output.0, output.1), ty })
    }

    pub(super) fn output_type(&self, (member, parameter): Output) -> Option<Ty> {
        match (
            self.layout.element_type(member, parameter),
            self.layout.kernel.members[member].arguments[parameter],
        ) {
            (Some(ty), _) => Some(ty.clone()),
            (None, Argument::Own(view)) => Some(self.layout.views[usize::from(view)].ty.clone()),
            (None, _) => None,
        }
    }

    /// The function runs each member that the output depends on once, in their order.
    fn define_output(&mut self, output @ (member, parameter): Output) -> Result<(), String> {
        let missing = || format!("parameter {parameter} of member {member} is not an output");
        let ty = self.output_type(output).ok_or_else(missing)?;
        let name = self.out.types.name(&ty);
        self.out.line(format!(
            "ENQ_FN {name} enq_output{member}_{parameter}(const enq_step& step, u64 index) {{"
        ));
        let mut frame = Frame::new(Role::Recomputed);
        for producer in self.producers(member) {
            self.member(&mut frame, producer)?;
        }
        let mut value = frame.outputs.remove(&output).ok_or_else(missing)?;
        if self.layout.codes[member].is_some() {
            // Nothing is merged after this, so the cheaper way of hiding it will do.
            value = self.hidden(Value { text: variable(output), ty: ty.clone() });
        }
        let value = self.cast(&value, &ty);
        self.out.line(format!("return {value};"));
        self.out.line("}\n");
        Ok(())
    }

    /// A recomputed member, and those whose outputs it reads, directly or not.
    fn producers(&self, last: usize) -> BTreeSet<usize> {
        let (layout, mut needed) = (self.layout, BTreeSet::from([last]));
        let is_recomputed = |member: usize| layout.kernel.members[member].role == Role::Recomputed;
        for member in (0..=last).rev() {
            if !needed.contains(&member) {
                continue;
            }
            for (number, argument) in layout.kernel.members[member].arguments.iter().enumerate() {
                let is_writer = |&(writer, parameter): &Output| {
                    writer < member
                        && is_recomputed(writer)
                        && layout.stores(writer, parameter) != Some(Stores::Never)
                };
                let producer = match *argument {
                    _ if layout.stores(member, number) == Some(Stores::Always) => None,
                    Argument::Own(view) => {
                        layout.users(view.into()).filter(is_writer).last().map(|own| own.0)
                    }
                    Argument::Produced { member, .. } => Some(member.into()),
                    Argument::Passed | Argument::DeviceScalar => None,
                };
                needed.extend(producer.filter(|&producer| is_recomputed(producer)));
            }
        }
        needed
    }
}
