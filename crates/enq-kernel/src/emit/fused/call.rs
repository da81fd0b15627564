//! C++ that calls the kernel of one member.
//!
//! Most instructions of a stencil's checked reads only keep the site and the index of a fault that never comes, and
//! the branches around the loads keep the compiler from merging any. So a member that has no effect but on its own
//! elements and partial results first runs in a *quick pass*: it clamps its indices, and only notes whether a check
//! has failed. If one has, its own elements are put back, and it runs again as it would alone, to report the fault.

use std::slice;

use enq_core::fusion::{Argument, InputSource, KernelRef, Parameter, Role};

use super::fold::total_name;
use super::members::{Frame, Value, variable};
use super::{FusedEmitter, Layout};
use crate::emit::elements::{Axes, WorkItem};
use crate::emit::identifier;
use crate::emit::param::{Param, ParamForm};

/// The reads of stored slices for which a quick pass is worth a second copy of the code. More mean a loop of unknown length.
const QUICK_READS: std::ops::Range<u32> = 4..1024;

/// Which of the two copies of a kernel's functions is meant.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Pass {
    #[default]
    Exact,
    Quick,
}

/// What both passes of a member are given.
struct Call<'k> {
    member: usize,
    facts: &'k KernelRef,
    params: Vec<Param>,
    /// The statements that declare its `Item` and its scalars.
    declarations: Vec<String>,
    /// The work-item's coordinates, if it has optional elements.
    position: Option<String>,
}

impl Layout<'_> {
    pub(super) fn has_quick_pass(&self, member: usize) -> bool {
        let Some((facts, _)) = self.codes[member] else { return false };
        let reads_of = |parameter: &Parameter| match parameter {
            Parameter::Slice { reads, .. } => reads.unwrap_or(u32::MAX),
            _ => 0,
        };
        let reads = facts.parameters.iter().map(reads_of).fold(0, u32::saturating_add);
        self.is_each_item(member)
            && facts.can_fault
            && !facts.parameters.iter().any(|parameter| matches!(parameter, Parameter::Other(_)))
            && (self.has_produced_slice(member) || !facts.may_spin && QUICK_READS.contains(&reads))
    }
}

impl FusedEmitter<'_> {
    /// Runs a member that is a kernel, and notes its outputs in `frame`.
    pub(super) fn call(
        &mut self,
        frame: &mut Frame,
        member: usize,
        facts: &KernelRef,
    ) -> Result<(), String> {
        let (layout, number) = (self.layout, self.enter(facts));
        let params = self.kernels[number].params.clone();
        self.out.line(format!("// Member {member}: {}.", identifier(facts.name)));
        // What later members may use again is declared outside this one's block.
        let (mut declarations, mut resets) = (Vec::new(), Vec::new());
        for param @ Param { index: i, element, .. } in &params {
            let name = variable((member, *i));
            if layout.stores(member, *i).is_some() {
                let mut first = "{}".into();
                if layout.needs_old_value(member, *i) {
                    let value = self.incoming(frame, (member, *i))?;
                    first = self.cast(&value, param.ty.element());
                }
                self.out.line(format!("{element} {name} = {first};"));
                resets.extend(param.writes().then(|| format!("{name} = {first};")));
            } else if matches!(param.form, ParamForm::Scalar | ParamForm::Value) {
                let value = self.scalar(frame, (member, *i), &param.ty)?;
                declarations.push(format!("{element} const a{i} = {value};"));
            } else if param.form == ParamForm::Item {
                declarations.push(format!("const enq_item item = {};", self.item(frame, member)));
            }
        }
        let position = params.iter().any(Param::is_optional).then(|| self.position(frame, member));
        let call = Call { member, facts, params, declarations, position };

        if layout.has_quick_pass(member) {
            self.quick_pass(&call)?;
            resets.iter().for_each(|reset| self.out.line(reset));
        } else {
            self.out.line("{");
        }
        self.pass(&call, Pass::Exact)?;
        if facts.can_fault {
            self.out.line("if (cx.faults) enq_report_own_faults(cx);");
        }
        self.out.line("}");

        for param in call.params.iter().filter(|param| param.writes() && !param.is_optional()) {
            let value =
                Value { text: variable((member, param.index)), ty: param.ty.element().clone() };
            let value = if frame.role == Role::Recomputed {
                self.masked(value)
            } else {
                self.hidden(value)
            };
            self.leave(frame, (member, param.index), value);
        }
        Ok(())
    }

    /// Runs the quick pass if each of its slices has 1 to 2³² − 1 elements, and opens the block of the exact one.
    fn quick_pass(&mut self, call: &Call<'_>) -> Result<(), String> {
        let (layout, member) = (self.layout, call.member);
        let slices = (0..call.params.len()).filter(|&i| layout.is_tagged((member, i), Pass::Quick));
        let fits =
            slices.map(|i| format!(" & enq_fused_is_short({})", self.slice_len((member, i))));
        let fits: String = fits.collect();
        self.out.line(format!("bool is_done{member} = true{fits};"));
        self.out.line(format!("if (is_done{member}) {{"));
        self.out.line(format!("step.guess = {{{}, false}};", layout.may_guess(member)));
        self.pass(call, Pass::Quick)?;
        self.out.line("step.guess.is_on = false;");
        self.out.line(format!("is_done{member} = (cx.faults == 0) & !step.guess.has_missed;"));
        self.out.line("}");
        self.out.line(format!("if (!is_done{member}) {{"));
        // The compiler would otherwise keep what the quick pass has loaded in registers for this one.
        self.out.line("asm volatile(\"\" ::: \"memory\");");
        Ok(())
    }

    /// Declares `cx` and the arguments, and calls the kernel's body.
    fn pass(&mut self, call: &Call<'_>, pass: Pass) -> Result<(), String> {
        let Call { member, facts, ref params, .. } = *call;
        self.enter_pass(facts, pass);
        self.context(member, facts);
        call.declarations.iter().for_each(|line| self.out.line(line));
        for param in params.iter().filter(|param| self.layout.stores(member, param.index).is_none())
        {
            self.argument(member, param, call.position.as_deref(), pass)?;
        }
        self.out.note_lengths();
        self.out.call_body(params, |i| match params[i].is_optional() {
            true => format!("at{i}"),
            false => format!("&{}", variable((member, i))),
        });
        Ok(())
    }

    /// Declares `cx`. A member that can fault or stop does so under its own command and name.
    pub(super) fn context(&mut self, member: usize, facts: &KernelRef) {
        if !facts.can_fault && !facts.may_spin {
            return self.out.line("enq_fused_context cx(step.launch, step);");
        }
        let [later, kernel] = [InputSource::CommandOffset, InputSource::KernelNumber]
            .map(|source| self.block.input(member, source, "u32", 4));
        self.out.line(format!(
            "const enq_launch launch = enq_renumbered(step.launch, {later}, {kernel});"
        ));
        self.out.line("enq_fused_context cx(launch, step);");
    }

    /// Declares an argument that is neither a scalar nor own elements of a view.
    fn argument(
        &mut self,
        member: usize,
        param: &Param,
        position: Option<&str>,
        pass: Pass,
    ) -> Result<(), String> {
        let (layout, i) = (self.layout, param.index);
        match (param.form, layout.kernel.members[member].arguments[i]) {
            (ParamForm::Item | ParamForm::Scalar | ParamForm::Value, _) => return Ok(()),
            (ParamForm::Reducer, _) => {
                self.out.line(format!("{} const a{i} = {};", param.name, total_name(member, i)));
                return Ok(());
            }
            (ParamForm::Slice, _) if self.layout.is_tagged((member, i), pass) => {
                let slice = self.tagged_slice(member, param, pass);
                self.out.line(format!("{} const a{i} = {slice};", param.name));
                return Ok(());
            }
            (_, Argument::Produced { .. }) => return Err("a produced argument has no value".into()),
            _ => {}
        }
        let inputs = param.inputs().into_iter().zip(layout.raw_sizes(member, i));
        for (number, ((ty, name), bytes)) in inputs.enumerate() {
            let value = self.raw((member, i), number, &ty, bytes);
            self.out.line(format!("{ty} {name} = {value};"));
        }
        let params = slice::from_ref(param);
        self.out.shared_arguments(params);
        if let Some(position) = position {
            let [x, y, z] = [0, 1, 2].map(|axis| format!("{position}.id[{axis}]"));
            let item = WorkItem::at("", [&x, &y, &z], None);
            self.out.places(params, Axes { dense: false, may_move: false }, &item);
            self.out.load_elements(params, &item);
        }
        Ok(())
    }
}
