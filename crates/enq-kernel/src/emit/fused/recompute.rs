//! C++ that computes an output of a member where another member reads it, instead of loading it.
//!
//! Such a slice has the type of any other, so it can go through calls, closures and variables. It carries the
//! number of its output, which is a constant once the calls are inlined, and each read tests that.
//!
//! The producer runs whether or not the index is in bounds, at index 0 if it is not. With no branch around
//! them, the compiler merges the loads and the arithmetic that several reads have in common.

use std::collections::BTreeSet;

use enq_core::fusion::{Argument, KernelRef, Parameter, Role, Stores};

use super::FusedEmitter;
use super::members::{Frame, Value, variable};
use crate::emit::Emitter;
use crate::ir::{Id, Memory, Path, Root, Ty};

/// A member and the number of its parameter.
type Output = (usize, usize);

impl FusedEmitter<'_> {
    /// Finds the outputs that are recomputed, and declares the functions that the kernels' reads call.
    pub(super) fn declare_recomputed(&mut self) -> Result<(), String> {
        let layout = self.layout;
        let is_recomputed = |member: usize| layout.kernel.members[member].role == Role::Recomputed;
        for consumer in (0..layout.codes.len()).filter(|&member| !is_recomputed(member)) {
            for (number, output) in self.produced(consumer) {
                if is_recomputed(output.0) && !self.recomputed.contains(&output) {
                    self.recomputed.push(output);
                }
                let parameter = layout.codes[consumer].map(|(facts, _)| &facts.parameters[number]);
                let Some(Parameter::Slice { reads, .. }) = parameter else { continue };
                let ty = layout.element_type(consumer, number);
                let Some(ty) = ty.filter(|_| reads.is_some() && is_recomputed(output.0)) else {
                    return Err(format!("a slice of member {consumer} cannot be recomputed"));
                };
                if !self.produced_types.contains(ty) {
                    self.produced_types.push(ty.clone());
                }
            }
        }
        for number in 0..self.produced_types.len() {
            let signature = self.signature(number);
            self.out.line(signature + ";");
        }
        Ok(())
    }

    /// Defines a function for each recomputed output, and one for each type that chooses among them.
    pub(super) fn define_recomputed(&mut self) -> Result<(), String> {
        for output in self.recomputed.clone() {
            self.define_output(output)?;
        }
        for (number, ty) in self.produced_types.clone().iter().enumerate() {
            let signature = self.signature(number);
            self.out.line(signature + " {");
            for (source, output) in (1..).zip(self.recomputed.clone()) {
                let value = self.recomputed_at(output, "index");
                if let Some(value) = value.filter(|value| value.ty.size() == ty.size()) {
                    let value = self.cast(&value, ty);
                    self.out.line(format!("if (source == {source}) return {value};"));
                }
            }
            self.out.line("return {};");
            self.out.line("}\n");
        }
        Ok(())
    }

    /// The value of a recomputed output at an index. It is `None` for any other output.
    pub(super) fn recomputed_at(&self, output: Output, index: &str) -> Option<Value> {
        let ty = self.output_type(output).filter(|_| self.recomputed.contains(&output))?;
        Some(Value { text: format!("enq_output{}_{}(step, {index})", output.0, output.1), ty })
    }

    /// The slice that stands for a recomputed output.
    pub(super) fn produced_slice(&mut self, output: Output) -> String {
        let source = self.recomputed.iter().position(|own| *own == output).map_or(0, |n| n + 1);
        format!("{{0, {}, {source}, 0}}", self.count(output.0))
    }

    /// The types of the slices of this kernel that some member recomputes, with the function for each.
    pub(super) fn produced_slices(&self, facts: &KernelRef) -> Vec<(Ty, String)> {
        let is_used = |ty: &Ty| {
            let has_it = |own: &Parameter| matches!(own, Parameter::Slice { element, reads: Some(_) } if element.bytes as usize == ty.size());
            facts.parameters.iter().any(has_it)
        };
        let types = self.produced_types.iter().enumerate().filter(|(_, ty)| is_used(ty));
        types.map(|(number, ty)| (ty.clone(), format!("enq_recompute{number}"))).collect()
    }

    fn signature(&mut self, number: usize) -> String {
        let ty = self.out.types.name(&self.produced_types[number]);
        format!("ENQ_FN {ty} enq_recompute{number}(const enq_step& step, u32 source, u64 index)")
    }

    /// The parameters of a member that take outputs of others, with those outputs.
    fn produced(&self, member: usize) -> Vec<(usize, Output)> {
        let arguments = self.layout.kernel.members[member].arguments.iter().enumerate();
        let output = |(number, argument): (usize, &Argument)| match *argument {
            Argument::Produced { member, parameter } => {
                Some((number, (member.into(), parameter.into())))
            }
            _ => None,
        };
        arguments.filter_map(output).collect()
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
        let (name, count) = (self.out.types.name(&ty), self.count(member));
        self.out.line(format!(
            "ENQ_FN {name} enq_output{member}_{parameter}(const enq_step& step, u64 wanted) {{"
        ));
        self.out.line(format!("const u64 index = wanted < {count} ? wanted : 0;"));
        let mut frame = Frame::new(Role::Recomputed);
        for producer in self.producers(member) {
            self.member(&mut frame, producer)?;
        }
        let mut value = frame.outputs.remove(&output).ok_or_else(missing)?;
        if self.layout.codes[member].is_some() {
            // Nothing is merged after this, so the way of hiding it that costs nothing will do.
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

impl Emitter<'_> {
    /// The function that recomputes elements of `slice`, if a slice of its type may be a produced one.
    pub(in crate::emit) fn recomputer(&self, slice: Id) -> Option<String> {
        let Ty::Slice(element, Memory::ReadOnly) = self.program.ty(slice) else { return None };
        let produced = &self.membership.as_ref()?.produced;
        produced.iter().find(|(ty, _)| ty == &**element).map(|(_, function)| function.clone())
    }

    /// The expression that reads `path` for the value `id`, if it may be in a produced slice. The caller
    /// checks its indices.
    pub(in crate::emit) fn produced_load(&mut self, id: Id, path: &Path) -> Option<String> {
        let Root::Element(slice, index) = path.root else { return None };
        let function = self.recomputer(slice)?;
        let (ty, whole) =
            (self.types.name(self.program.ty(slice).element()), format!("produced{}", id.0));
        let (slice, index) = (self.name(slice), self.name(index));
        self.line(format!(
            "{ty} const {whole} = {function}(enq_fused(cx).step, {slice}.source, {slice}.first + (u64){index});"
        ));
        Some(format!("({slice}.source ? {whole}{} : {})", self.steps(path), self.place(path)))
    }
}
