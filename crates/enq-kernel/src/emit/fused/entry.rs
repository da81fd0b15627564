//! C++ for the entry point of a fused step. It unpacks the block into the names that the forms use.

use std::slice;

use enq_core::fusion::{Role, SizeClass};

use super::FusedEmitter;
use crate::emit::elements::{Axes, WorkItem};
use crate::emit::param::{Param, ParamForm};
use crate::emit::reduction::{Ending, Totals, is_one_batch, may_repeat};
use crate::emit::{Entry, Form, RANGE_GROUP, entry_name};
use crate::ir::Ty;

impl FusedEmitter<'_> {
    pub(super) fn entry(&mut self, entry: &Entry<'_>, totals: &Totals) -> Result<(), String> {
        let (layout, is_small) = (self.layout, is_one_batch(self.layout.kernel.size));
        // A small step has no more work-items than a reduction has slots, so a thread has one of each.
        let form =
            if is_small && entry.form == Form::Reduce(1) { Form::Dense(1) } else { entry.form };
        let ending = totals.ending(is_small);
        let is_one_marked_batch = !totals.0.is_empty() && ending == Ending::Marked(1);
        // To fit more work-groups than such a step has, ptxas would spill what it loads ahead, or load it late.
        let is_one_item = matches!(form, Form::Dense(_));
        let groups = if is_one_marked_batch || is_one_item && layout.is_bound_by_latency() {
            ", 1"
        } else {
            ""
        };
        self.out.line(format!(
            "extern \"C\" __global__ void __launch_bounds__({RANGE_GROUP}{groups}) {}(enq_launch launch, enq_inputs in) {{",
            entry_name(entry.name)
        ));
        self.out.line("enq_step step = {launch, in};");
        self.declare_size();
        let mut params = vec![self.out.param(0, ParamForm::Item, Ty::Item)];
        layout.elements().for_each(|view| params.push(self.declare_view(view, params.len())));
        let places: String = (1..params.len()).map(|index| format!(" ^ place{index}")).collect();
        self.add_reducers(&mut params);

        // A dense view's strides are constants, so the other forms lose nothing by using them.
        let dense = matches!(form, Form::Wide(_) | Form::WideRows(_) | Form::ReduceWide(_));
        let axes = Axes { dense, may_move: false };
        let is_early = |param: &&Param| {
            let view = param.index.checked_sub(1).and_then(|n| layout.elements().nth(n));
            view.is_some_and(|view| {
                layout.kernel.views[view].loads_early && layout.views[view].is_loaded
            })
        };
        let (early, mut late): (Vec<_>, Vec<_>) = params.iter().partition(is_early);
        let item = WorkItem { guard: form.guard().map(String::from), ..WorkItem::own() };
        if let Form::Dense(_) = form {
            self.out.find_own_item(form, &params, axes, &(self.block.address_parts() + &places));
            early.into_iter().for_each(|own| self.out.load_elements(slice::from_ref(own), &item));
        }
        self.out.line("enq_wait_for_inputs(launch);");
        self.out.line("enq_fused_context cx(launch, step);");
        let has_prologue = layout.with_role(Role::Prologue).next().is_some();
        if has_prologue {
            if let Form::Dense(_) = form {
                // These loads then overlap the prologue's.
                late.drain(..).for_each(|own| self.out.load_elements(slice::from_ref(own), &item));
            }
            self.prologue()?;
        }
        self.out.body_name = "enq_members".into();
        if totals.0.is_empty() {
            self.out.run_form(form, &params, axes, &late);
            if has_prologue {
                self.out.line("if (enq_is_first_thread()) {");
                self.store_prologue();
                self.out.line("}");
            }
        } else {
            self.out.declare_totals(totals, form, ending);
            if let Form::Dense(_) = form {
                self.out.run_form(form, &params, axes, &late);
            } else {
                let programs = layout.codes.iter().flatten().map(|(_, code)| &code.program);
                self.out.run_slots(&params, form, axes, !is_small && may_repeat(programs));
            }
            self.end_reductions(form, ending)?;
        }
        self.out.line("enq_report(cx);");
        self.out.line("}");
        Ok(())
    }

    /// Declares the range over which the grid lies. Its axes have not moved, and no pack needs padding at a row's end.
    fn declare_size(&mut self) {
        let layout = self.layout;
        let narrow = if layout.kernel.size == SizeClass::Huge { "" } else { "(u32)" };
        let (count, range) = (self.count(layout.leader), self.range(layout.leader));
        let sizes = [0, 1, 2].map(|axis| match axis {
            _ if axis >= layout.axes => "1".into(),
            _ if layout.axes == 1 => format!("{narrow}{count}"),
            _ => format!("{narrow}{range}.e[{axis}]"),
        });
        let word = crate::launch::Walk::FLAT.word();
        self.out
            .line(format!("const enq_range_sizes size = {{{{{}, {word}}}}};", sizes.join(", ")));
    }

    /// Declares the address of a view and its strides over the grid's range, as the parameter `index`.
    fn declare_view(&mut self, view: usize, index: usize) -> Param {
        let layout = self.layout;
        let (own, facts) = (&layout.views[view], layout.kernel.views[view]);
        let form = ParamForm::Element { writes: facts.is_stored, optional: false };
        let param = self.out.param(index, form, Ty::Pointer(own.ty.clone().into()));
        let address = self.address(view);
        self.out.line(format!("{}* const p{index} = {address};", param.element));
        let along = |stride: &str| {
            format!(
                "{{{{{stride}, {stride} * (i64)size.e[0], {stride} * (i64)(size.e[0] * size.e[1])}}}}"
            )
        };
        let strides = match facts.is_dense {
            true => along("1"),
            false if layout.shares_grid(own.owner.0) => self.strides(view),
            false => along(&(self.strides(view) + ".e[0]")),
        };
        self.out.line(format!("const enq_array<i64, 3> strides{index} = {strides};"));
        param
    }
}
