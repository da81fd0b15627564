//! C++ for what a fused step does once: the ends of its reductions, its prologue and its epilogue.
//!
//! Every thread runs the prologue, and keeps its outputs in `step`. The one thread that is left with the
//! reductions' totals stores those outputs and the results, and then runs the epilogue.

use enq_core::fusion::{Argument, Parameter, Role, Stores};

use super::FusedEmitter;
use super::members::{Frame, Value};
use crate::emit::Form;
use crate::emit::param::{Param, ParamForm};
use crate::emit::reduction::{Ending, Total, Totals};
use crate::ir::{Program, ReductionFunctions, Ty};

/// One `Reducer` of a member.
#[derive(Clone, Copy)]
pub(super) struct Reduction<'a> {
    pub(super) member: usize,
    pub(super) parameter: usize,
    program: &'a Program,
    functions: ReductionFunctions,
}

impl Reduction<'_> {
    /// The type of its partial results.
    pub(super) fn total(&self) -> &Ty {
        &self.program.functions[self.functions.identity].output
    }
}

/// The name that `enq_members` has for the address of a member's partial result.
pub(super) fn total_name(member: usize, parameter: usize) -> String {
    format!("total{member}_{parameter}")
}

/// The field of `enq_step` that holds an output of the prologue.
fn output_name((member, parameter): (usize, usize)) -> String {
    format!("output{member}_{parameter}")
}

impl<'a> super::Layout<'a> {
    /// The reductions of all members, in order.
    pub(super) fn reductions(&self) -> Vec<Reduction<'a>> {
        let mut all = Vec::new();
        for (member, code) in self.codes.iter().enumerate() {
            let Some((facts, code)) = *code else { continue };
            let is_reducer =
                |n: &usize| matches!(facts.parameters[*n], Parameter::Reduction { .. });
            let (parameters, program) =
                ((0..facts.parameters.len()).filter(is_reducer), &code.program);
            all.extend(parameters.zip(&program.reductions).map(|(parameter, &functions)| {
                Reduction { member, parameter, program, functions }
            }));
        }
        all
    }

    /// The parameters through which members of `role` write.
    fn outputs(&self, role: Role) -> Vec<(usize, usize)> {
        let parameters = |member: usize| {
            (0..self.kernel.members[member].arguments.len()).map(move |n| (member, n))
        };
        let writes =
            |&(member, n): &_| self.stores(member, n).is_some_and(|own| own != Stores::Never);
        self.with_role(role).flat_map(parameters).filter(writes).collect()
    }

    fn argument(&self, (member, parameter): (usize, usize)) -> Argument {
        self.kernel.members[member].arguments[parameter]
    }
}

impl FusedEmitter<'_> {
    /// An output of the prologue, for any function that has `step`. It is `None` for any other output.
    pub(super) fn prologue_output(&self, output: (usize, usize)) -> Option<Value> {
        self.layout.outputs(Role::Prologue).contains(&output).then_some(())?;
        Some(Value { text: format!("step.{}", output_name(output)), ty: self.output_type(output)? })
    }

    /// The fields that the prologue adds to `enq_step`.
    pub(super) fn step_fields(&mut self) -> String {
        let outputs = self.layout.outputs(Role::Prologue);
        let field = |output| {
            let ty = self.output_type(output)?;
            Some(format!(" {} {};", self.out.types.name(&ty), output_name(output)))
        };
        outputs.into_iter().filter_map(field).collect()
    }

    /// Runs the prologue's members.
    pub(super) fn prologue(&mut self) -> Result<(), String> {
        let (layout, mut frame) = (self.layout, Frame::new(Role::Prologue));
        self.out.line("{");
        self.out.line("const u64 index = 0;");
        for member in layout.with_role(Role::Prologue) {
            self.member(&mut frame, member)?;
        }
        for output in layout.outputs(Role::Prologue) {
            let (field, value) = (self.prologue_output(output), frame.outputs.get(&output));
            let (field, value) = field.zip(value).ok_or("an output of the prologue has no type")?;
            let value = self.cast(value, &field.ty);
            self.out.line(format!("{} = {value};", field.text));
        }
        self.out.line("}");
        Ok(())
    }

    /// Stores the views that the prologue has written. One thread does this.
    pub(super) fn store_prologue(&mut self) {
        let mut frame = Frame::new(Role::Prologue);
        for output in self.layout.outputs(Role::Prologue) {
            let value = self.prologue_output(output);
            value.into_iter().for_each(|value| self.leave(&mut frame, output, value));
        }
        self.out.line("{");
        self.out.line("const u64 index = 0;");
        self.store_views(&mut frame);
        self.out.line("}");
    }

    /// Defines the functions through which the forms reach each reduction's own, and lists them.
    pub(super) fn define_totals(&mut self) -> Totals {
        let reductions = self.layout.reductions();
        let define = |(number, own): (usize, Reduction<'_>)| {
            let ReductionFunctions { identity, merge, finish } = own.functions;
            let names = ["identity", "merge", "finish"].map(|name| format!("enq_{name}{number}"));
            for (name, function) in names.iter().zip([identity, merge, finish]) {
                self.define_forwarder(name, &own, function);
            }
            let [identity, merge, _] = names;
            Total { ty: own.total().clone(), identity, merge }
        };
        Totals(reductions.into_iter().enumerate().map(define).collect())
    }

    /// Defines `name`, which calls a function of a reduction as its member. An operation of the program's own
    /// may fault.
    fn define_forwarder(&mut self, name: &str, own: &Reduction<'_>, function: usize) {
        let Some((facts, _)) = self.layout.codes[own.member] else { return };
        let (program, callee) = (own.program, &own.program.functions[function]);
        self.enter(facts);
        let (mut params, mut args) = (String::new(), String::new());
        for (number, param) in callee.params.iter().enumerate() {
            params += &format!(", const {}& a{number}", self.out.types.name(program.ty(*param)));
            args += &format!(", a{number}");
        }
        let output = self.out.types.name(&callee.output);
        self.out.line(format!("ENQ_FN {output} {name}(enq_fused_context& entry{params}) {{"));
        self.out.line("const enq_step& step = entry.step;");
        self.context(own.member, facts);
        self.out.note_constant_lengths();
        let callee = self.out.function_name(function);
        self.out.line(format!("{output} const result = {callee}(cx{args});"));
        if facts.can_fault {
            self.out.line("if (cx.faults) enq_report_own_faults(cx);");
        }
        self.out.line("return result;");
        self.out.line("}\n");
    }

    /// Adds a `Reducer` for each reduction to the parameters of `enq_members`.
    pub(super) fn add_reducers(&mut self, params: &mut Vec<Param>) {
        for own in self.layout.reductions() {
            let ty = Ty::Pointer(own.total().clone().into());
            params.push(self.out.param(params.len(), ParamForm::Reducer, ty));
        }
    }

    /// Combines the threads' totals, and runs the epilogue.
    pub(super) fn end_reductions(&mut self, form: Form, ending: Ending) -> Result<(), String> {
        let mut frame = Frame::new(Role::Epilogue);
        self.out.line("{");
        self.out.line("const u64 index = 0;");
        if ending == Ending::Marked(1) {
            self.load_ahead(&mut frame)?;
        }
        self.out.combine_totals(form, ending);
        self.epilogue(frame)?;
        self.out.line("}");
        self.out.line("}");
        Ok(())
    }

    /// Loads what the epilogue only reads, so that it arrives while the totals are combined.
    fn load_ahead(&mut self, frame: &mut Frame) -> Result<(), String> {
        let layout = self.layout;
        let written = layout.outputs(Role::Epilogue);
        for member in layout.with_role(Role::Epilogue) {
            for (n, &argument) in layout.kernel.members[member].arguments.iter().enumerate() {
                match (argument, layout.element_type(member, n)) {
                    (Argument::Own(view), _)
                        if !written.iter().any(|own| layout.argument(*own) == argument) =>
                    {
                        self.view(frame, view.into());
                    }
                    (Argument::DeviceScalar, Some(ty)) => {
                        self.load_scalar_ahead(frame, (member, n), ty)?;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// What the thread with the reductions' `total` does.
    fn epilogue(&mut self, mut frame: Frame) -> Result<(), String> {
        let layout = self.layout;
        self.store_prologue();
        for (number, own) in layout.reductions().into_iter().enumerate() {
            let (at, ty) =
                ((own.member, own.parameter), &own.program.functions[own.functions.finish].output);
            let (name, text) = (self.out.types.name(ty), format!("result{number}"));
            let address = self.raw(at, 0, &format!("{name}*"), 8);
            self.out.line(format!("{name} {text} = enq_finish{number}(cx, total.m{number});"));
            self.out.line(format!("*{address} = {text};"));
            let value = self.hidden(Value { text, ty: ty.clone() });
            frame.outputs.insert(at, value);
        }
        // A view may be one of the results, as another type.
        self.out.line("asm volatile(\"\" ::: \"memory\");");
        for member in layout.with_role(Role::Epilogue) {
            self.member(&mut frame, member)?;
        }
        self.store_views(&mut frame);
        Ok(())
    }
}
