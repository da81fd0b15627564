//! C++ that runs the body for work-items, with their own elements.
//!
//! Own elements are copied in and out, so that the compiler knows that nothing else touches them, and
//! drops the load of one that is only written. A thread that has several work-items loads for all of
//! them first, so that the loads overlap. Its variables then end in a tag for each.

use super::Emitter;
use super::param::{Param, ParamForm};
use crate::ir::Ty;

/// How the work-items of a form lie in the range.
#[derive(Clone, Copy)]
pub(super) struct Axes {
    /// Whether own elements are neighbours along the first axis.
    pub(super) dense: bool,
    /// Whether `size` has the word that tells where the program's axes have moved.
    pub(super) may_move: bool,
}

/// One work-item of a thread, as C++ expressions.
pub(super) struct WorkItem {
    pub(super) tag: String,
    /// Its coordinates.
    pub(super) at: [String; 3],
    /// The sizes of the range, or `None` for those of `size`.
    pub(super) sizes: Option<&'static str>,
    /// The condition under which it is in the range, unless it always is.
    pub(super) guard: Option<String>,
}

/// The sizes of a range of one axis, in a form that lets the compiler drop the others.
pub(super) const LINE: Option<&str> = Some("size.e[0], 1, 1");

impl WorkItem {
    pub(super) fn at(tag: impl ToString, at: [&str; 3], sizes: Option<&'static str>) -> Self {
        Self { tag: tag.to_string(), at: at.map(String::from), sizes, guard: None }
    }

    /// The one work-item of a thread, which has been declared as `item`.
    pub(super) fn own() -> Self {
        Self::at("", ["item.id[0]", "item.id[1]", "item.id[2]"], None)
    }

    /// The offset of its element of `param`.
    pub(super) fn place(&self, param: &Param, axes: Axes) -> String {
        let terms = self.at.iter().enumerate().filter(|(axis, at)| *axis == 0 || *at != "0");
        let terms = terms.map(|(axis, at)| match axis {
            0 if axes.dense => format!("(i64)({at})"),
            _ => format!("(i64)({at}) * strides{}.e[{axis}]", param.index),
        });
        terms.collect::<Vec<_>>().join(" + ")
    }

    /// The statement that declares it as `item`.
    pub(super) fn declaration(&self, axes: Axes) -> String {
        let (at, sizes) =
            (self.at.join(", "), self.sizes.unwrap_or("size.e[0], size.e[1], size.e[2]"));
        match axes.may_move {
            true => format!("const enq_item item = enq_range_item({at}, size);"),
            false => format!("const enq_item item = {{{{{at}}}, {{{sizes}}}}};"),
        }
    }
}

pub(super) fn elements(params: &[Param]) -> impl Iterator<Item = &Param> + Clone {
    params.iter().filter(|param| param.is_element())
}

/// Whether a pack is one of the language's vectors, which the compiler moves whole by itself.
fn is_vector(param: &Param, lanes: usize) -> bool {
    let ty = param.ty.element();
    matches!(ty, Ty::Int { .. } | Ty::Float(_)) && ty.size() * lanes <= 16
}

/// The statement that stores the pack which was loaded under `tag`.
pub(super) fn store_pack(param: &Param, lanes: usize, tag: &str) -> String {
    let n = format!("{}{tag}", param.index);
    match is_vector(param, lanes) {
        true => format!("*at{n} = pack{n};"),
        false => format!("enq_range_store(at{n}, pack{n});"),
    }
}

/// The C++ type of `lanes` neighbouring elements of `param`, which is aligned for the widest accesses.
fn pack_type(param: &Param, lanes: usize) -> String {
    let (ty, element) = (param.ty.element(), &param.element);
    if is_vector(param, lanes) {
        return format!("enq_vector<{element}, {lanes}>");
    }
    let align = pack_alignment(ty.size() * lanes).max(ty.align());
    format!("enq_range_pack<{element}, {lanes}, {align}>")
}

/// What every pack of this size is aligned to, if the first is aligned to 16 bytes.
pub(super) fn pack_alignment(bytes: usize) -> usize {
    1 << bytes.trailing_zeros().min(4)
}

impl Emitter<'_> {
    /// Runs the body for each of `items`. `totals` names the partial results that they contribute to.
    pub(super) fn run_items(
        &mut self,
        params: &[Param],
        axes: Axes,
        items: &[WorkItem],
        totals: &str,
    ) {
        items.iter().for_each(|item| self.places(params, axes, item));
        self.run_placed(params, axes, items, totals);
    }

    /// [`Emitter::run_items`], once the places have been declared.
    pub(super) fn run_placed(
        &mut self,
        params: &[Param],
        axes: Axes,
        items: &[WorkItem],
        totals: &str,
    ) {
        items.iter().for_each(|item| self.load_elements(params, item));
        for item in items {
            self.line(item.guard.as_ref().map_or("{".into(), |guard| format!("if ({guard}) {{")));
            self.line(item.declaration(axes));
            self.run_loaded(params, &item.tag, totals);
            self.line("}");
        }
    }

    /// Declares where the own elements of `item` lie in their buffers.
    pub(super) fn places(&mut self, params: &[Param], axes: Axes, item: &WorkItem) {
        for param in elements(params) {
            self.line(format!(
                "const i64 place{}{} = {};",
                param.index,
                item.tag,
                item.place(param, axes)
            ));
        }
    }

    /// Loads the own elements of `item`, whose places have been declared.
    pub(super) fn load_elements(&mut self, params: &[Param], item: &WorkItem) {
        for param @ Param { index: i, element, .. } in elements(params) {
            let n = format!("{i}{}", item.tag);
            self.line(format!("{element}* at{n} = p{i} + place{n};"));
            self.line(if param.is_optional() {
                let inside =
                    [0, 1, 2].map(|axis| format!("{} < sizes{i}.e[{axis}]", item.at[axis]));
                format!("if (!({})) at{n} = 0;", inside.join(" && "))
            } else if let Some(guard) = &item.guard {
                format!("{element} own{n} = {{}}; if ({guard}) own{n} = *at{n};")
            } else {
                format!("{element} own{n} = *at{n};")
            });
        }
    }

    /// Calls the body for `item`, and stores the own elements that were loaded under `tag`.
    pub(super) fn run_loaded(&mut self, params: &[Param], tag: &str, totals: &str) {
        self.name_totals(params, totals);
        self.call_body(params, |i| match params[i].is_optional() {
            true => format!("at{i}{tag}"),
            false => format!("&own{i}{tag}"),
        });
        for Param { index: i, .. } in
            params.iter().filter(|param| param.writes() && !param.is_optional())
        {
            self.line(format!("*at{i}{tag} = own{i}{tag};"));
        }
    }

    /// Loads the own elements of `lanes` work-items from `first` on, with wide accesses.
    pub(super) fn load_packs(
        &mut self,
        params: &[Param],
        axes: Axes,
        first: &WorkItem,
        lanes: usize,
    ) {
        for param @ Param { index: i, .. } in elements(params) {
            let (pack, n) = (pack_type(param, lanes), format!("{i}{}", first.tag));
            self.line(format!(
                "{pack}* const at{n} = ({pack}*)(p{i} + {});",
                first.place(param, axes)
            ));
            let load = if is_vector(param, lanes) {
                format!("*at{n}")
            } else {
                format!("enq_range_load(at{n})")
            };
            self.line(format!("{pack} pack{n} = {load};"));
        }
    }

    /// Calls the body for each `lane` of the packs that were loaded under the tag of `each`. `advance`
    /// follows each call.
    pub(super) fn run_packs(
        &mut self,
        params: &[Param],
        axes: Axes,
        each: &WorkItem,
        lanes: usize,
        advance: &str,
    ) {
        self.line("#pragma unroll");
        self.line(format!("for (u32 lane = 0; lane < {lanes}; ++lane) {{"));
        self.line(each.declaration(axes));
        self.name_totals(params, "totals[lane]");
        self.call_body(params, |i| format!("&pack{i}{}.e[lane]", each.tag));
        if !advance.is_empty() {
            self.line(advance);
        }
        self.line("}");
    }

    /// Declares the argument of each `Reducer` as the address of its part of `totals`.
    fn name_totals(&mut self, params: &[Param], totals: &str) {
        let reducers = params.iter().filter(|param| param.form == ParamForm::Reducer);
        for (field, Param { index: i, name, .. }) in reducers.enumerate() {
            self.line(format!("{name} const a{i} = &{totals}.m{field};"));
        }
    }
}
