//! C++ that runs members of a fused step for one work-item.
//!
//! Each own element of each member is a variable of its own, which starts as a copy of what the members
//! before it have left. Views are loaded before the first member that reads them, and stored after the last.

use std::collections::{BTreeMap, HashMap, HashSet};

use enq_core::fusion::{Argument, Body, Role, SizeClass};

use super::FusedEmitter;
use super::fold::total_name;
use crate::ir::Ty;

/// Each takes registers from the first member on.
const MOST_SCALARS_AHEAD: usize = 8;

/// An expression that has no effect and never changes, with its type.
#[derive(Clone)]
pub(super) struct Value {
    pub(super) text: String,
    pub(super) ty: Ty,
}

/// What the members of one role have left in a function, which has declared `step` and the work-item's `index`.
pub(super) struct Frame {
    pub(super) role: Role,
    /// The present value of each view that has been loaded or written.
    views: BTreeMap<usize, Value>,
    /// By member and parameter, what each has left in its own elements.
    pub(super) outputs: HashMap<(usize, usize), Value>,
    /// The ranges in which the work-item's coordinates have been declared.
    positions: HashSet<u16>,
}

impl Frame {
    pub(super) fn new(role: Role) -> Self {
        Self { role, views: BTreeMap::new(), outputs: HashMap::new(), positions: HashSet::new() }
    }
}

impl FusedEmitter<'_> {
    /// Defines `enq_members`, which does one work-item of the step.
    pub(super) fn members(&mut self) -> Result<(), String> {
        let (layout, mut frame) = (self.layout, Frame::new(Role::EachItem));
        let pointer =
            |view: usize| format!(", {}* view{view}", self.out.types.name(&layout.views[view].ty));
        let mut pointers: String = layout.elements().map(pointer).collect();
        for own in layout.reductions() {
            let ty = self.out.types.name(own.total());
            pointers += &format!(", {ty}* {}", total_name(own.member, own.parameter));
        }
        self.out.line(format!("ENQ_FN void enq_members(enq_fused_context& entry, const enq_item& position{pointers}) {{"));
        self.out.line("const enq_step& step = entry.step;");
        self.out.line("const u64 index = position.id[0] + position.size[0] * (position.id[1] + position.size[1] * position.id[2]);");
        if layout.kernel.size == SizeClass::Small {
            self.load_scalars_ahead(&mut frame)?;
        }
        for member in layout.with_role(Role::EachItem) {
            self.member(&mut frame, member)?;
        }
        self.store_views(&mut frame);
        self.out.line("}\n");
        Ok(())
    }

    /// Loads the first device scalars together with the views, where a later member would wait for memory again.
    /// No member writes them, since every work-item shares them.
    fn load_scalars_ahead(&mut self, frame: &mut Frame) -> Result<(), String> {
        let layout = self.layout;
        let scalars = layout.with_role(Role::EachItem).flat_map(|member| {
            let arguments = layout.kernel.members[member].arguments.iter().enumerate();
            let shared = arguments.filter(|(_, own)| matches!(own, Argument::DeviceScalar));
            shared.filter_map(move |(i, _)| Some(((member, i), layout.element_type(member, i)?)))
        });
        for (at, ty) in scalars.filter(|(_, ty)| ty.size() <= 16).take(MOST_SCALARS_AHEAD) {
            self.load_scalar_ahead(frame, at, ty)?;
        }
        Ok(())
    }

    pub(super) fn load_scalar_ahead(
        &mut self,
        frame: &mut Frame,
        at: (usize, usize),
        ty: &Ty,
    ) -> Result<(), String> {
        let text = self.scalar(frame, at, ty)?;
        frame.outputs.insert(at, Value { text, ty: ty.clone() });
        Ok(())
    }

    /// Stores the last value of each view that the frame has, unless it is only read or its store is dropped.
    pub(super) fn store_views(&mut self, frame: &mut Frame) {
        for (view, value) in frame.views.clone() {
            if self.layout.kernel.views[view].is_stored {
                let place = self.place(frame, view);
                let value = self.cast(&value, &self.layout.views[view].ty);
                self.out.line(format!("{place} = {value};"));
            }
        }
    }

    /// Runs one member, and notes its outputs in `frame`.
    pub(super) fn member(&mut self, frame: &mut Frame, member: usize) -> Result<(), String> {
        let own = &self.layout.kernel.members[member];
        let value = match (&own.body, own.arguments.get(1)) {
            (Body::Kernel(facts), _) => return self.call(frame, member, facts),
            (Body::Fill, Some(&Argument::Own(view))) => {
                let ty = self.layout.views[usize::from(view)].ty.clone();
                Value { text: self.scalar(frame, (member, 0), &ty)?, ty }
            }
            (Body::Fill, _) => return Err("a fill has no view".into()),
            (Body::Copy, _) => self.incoming(frame, (member, 0))?,
        };
        self.leave(frame, (member, 1), value);
        Ok(())
    }

    /// The value of a scalar of the type `ty`.
    pub(super) fn scalar(
        &mut self,
        frame: &mut Frame,
        at: (usize, usize),
        ty: &Ty,
    ) -> Result<String, String> {
        let name = self.out.types.name(ty);
        Ok(match self.layout.kernel.members[at.0].arguments[at.1] {
            Argument::Passed => self.raw(at, 1, &name, ty.size()),
            // It may have been loaded ahead.
            Argument::DeviceScalar if frame.outputs.contains_key(&at) => {
                frame.outputs[&at].text.clone()
            }
            // A fill's value must not change with memory, so this too is a variable.
            Argument::DeviceScalar => {
                let (address, text) = (self.raw(at, 0, &format!("{name}*"), 8), variable(at));
                self.out.line(format!("{name} const {text} = *{address};"));
                text
            }
            Argument::Own(_) | Argument::Produced { .. } => {
                let value = self.incoming(frame, at)?;
                self.cast(&value, ty)
            }
        })
    }

    /// What a member finds in its own element, or in a scalar that an earlier member has produced.
    pub(super) fn incoming(
        &mut self,
        frame: &mut Frame,
        at: (usize, usize),
    ) -> Result<Value, String> {
        match self.layout.kernel.members[at.0].arguments[at.1] {
            Argument::Own(view) => Ok(self.view(frame, view.into())),
            Argument::Produced { member, parameter } => {
                let output = (member.into(), parameter.into());
                let value =
                    frame.outputs.get(&output).cloned().or_else(|| self.prologue_output(output));
                value.or_else(|| self.recomputed_at(output, "index")).ok_or_else(|| {
                    format!("member {} takes a value that member {member} does not give it", at.0)
                })
            }
            Argument::Passed | Argument::DeviceScalar => Err("own elements have no view".into()),
        }
    }

    /// Notes what a member has written to its own element.
    pub(super) fn leave(&self, frame: &mut Frame, at: (usize, usize), value: Value) {
        if let Argument::Own(view) = self.layout.kernel.members[at.0].arguments[at.1] {
            frame.views.insert(view.into(), value.clone());
        }
        frame.outputs.insert(at, value);
    }

    /// The present value of a view. The first use loads it.
    pub(super) fn view(&mut self, frame: &mut Frame, view: usize) -> Value {
        if let Some(value) = frame.views.get(&view) {
            return value.clone();
        }
        let value = Value { text: format!("loaded{view}"), ty: self.layout.views[view].ty.clone() };
        let (ty, place) = (self.out.types.name(&value.ty), self.place(frame, view));
        self.out.line(format!("{ty} const {} = {place};", value.text));
        frame.views.insert(view, value.clone());
        value
    }

    /// Where the work-item's element of a view is loaded from and stored to.
    fn place(&mut self, frame: &mut Frame, view: usize) -> String {
        let own = &self.layout.views[view];
        if own.is_element && frame.role == Role::EachItem {
            return format!("*view{view}");
        }
        let address = self.address(view);
        if self.layout.kernel.views[view].is_dense {
            return format!("{address}[index]");
        }
        let (position, strides) = (self.position(frame, own.owner.0), self.strides(view));
        let terms =
            [0, 1, 2].map(|axis| format!("(i64){position}.id[{axis}] * {strides}.e[{axis}]"));
        format!("{address}[{}]", terms.join(" + "))
    }

    /// The work-item's coordinates in the member's bound range.
    pub(super) fn position(&mut self, frame: &mut Frame, member: usize) -> String {
        let (layout, own) = (self.layout, &self.layout.kernel.members[member]);
        let is_each_item = frame.role == Role::EachItem;
        if is_each_item && layout.shares_grid(member) {
            return "position".into();
        }
        let name = format!("position{}", own.same_range_as);
        if frame.positions.insert(own.same_range_as) {
            let is_narrow = is_each_item && layout.kernel.size != SizeClass::Huge;
            let (word, range) = (if is_narrow { "u32" } else { "u64" }, self.range(member));
            let axes = own.axes;
            self.out.line(format!(
                "const enq_item {name} = enq_fused_position<{axes}, {word}>(index, {range});"
            ));
        }
        name
    }

    /// The `Item` that the member would have been given alone.
    pub(super) fn item(&mut self, frame: &mut Frame, member: usize) -> String {
        if !self.layout.sees_coordinates(member) {
            return "{{index, 0, 0}, {0, 1, 1}}".into();
        }
        let at = self.position(frame, member);
        match self.layout.kernel.members[member].axes {
            3 => format!(
                "enq_range_item({at}.id[0], {at}.id[1], {at}.id[2], {})",
                self.range(member)
            ),
            _ => at,
        }
    }

    /// The bits of `value` as the type `to`.
    pub(super) fn cast(&mut self, value: &Value, to: &Ty) -> String {
        if value.ty == *to {
            return value.text.clone();
        }
        if value.ty.size() != to.size() {
            self.out
                .problems
                .push("a value is handed to a member as a type of another size".into());
        }
        format!("enq_fused_cast<{}>({})", self.out.types.name(to), value.text)
    }
}

/// The name of the variable that holds a member's own element or device scalar.
pub(super) fn variable((member, parameter): (usize, usize)) -> String {
    format!("m{member}_{parameter}")
}
