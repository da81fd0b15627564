//! C++ for a kernel's entry point: it finds each work-item's arguments, and calls the body.

use std::slice;

use super::elements::{Axes, WorkItem, elements};
use super::param::{Param, ParamForm};
use super::{Emitter, identifier, reduction};

/// The work-items of a work-group that enq chooses for a plain range.
pub(crate) const RANGE_GROUP: u32 = 256;

pub(crate) struct Entry<'a> {
    pub(crate) name: &'a str,
    pub(crate) form: Form,
    pub(crate) params: &'a [ParamForm],
    pub(crate) group_size: Option<[usize; 3]>,
}

/// How work-items are mapped to threads. A plain range gets the leanest that fits the launch, since
/// a kernel at the memory's limit has only a few dozen instructions for each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// An nd-range.
    Groups,
    /// A thread for each work-item, on this many axes, with 32-bit positions and dense elements.
    Dense(usize),
    /// One axis of dense and aligned elements. A thread takes this many, with wide accesses.
    Wide(usize),
    /// The same on up to three axes, which may have moved, with 32-bit positions.
    WideRows(usize),
    /// Any size and any strides: threads loop over what the grid does not cover, and overlap the loads of
    /// this many work-items.
    General(usize),
    /// A kernel with `Reducer`s, on one axis or on three, with any strides.
    Reduce(usize),
    /// A kernel with `Reducer`s, over what suits [`Form::Wide`].
    ReduceWide(usize),
}

impl Form {
    /// A number above every [`Form::variant`].
    pub(crate) const VARIANTS: usize = 6;

    /// Tells the forms of one kernel apart.
    #[inline(always)]
    pub(crate) fn variant(self) -> usize {
        match self {
            Self::Groups | Self::General(_) => 0,
            Self::Dense(axes) | Self::Reduce(axes) => axes,
            Self::Wide(_) | Self::ReduceWide(_) => 4,
            Self::WideRows(_) => 5,
        }
    }

    /// Where each thread has one work-item, the condition that it is in the range, unless it always is.
    pub(super) fn guard(self) -> Option<&'static str> {
        match self {
            Self::Dense(1) => Some("x < (u32)size.e[0]"),
            Self::Dense(_) => Some("x < (u32)size.e[0] && y < (u32)size.e[1]"),
            _ => None,
        }
    }
}

pub(crate) fn entry_name(kernel: &str) -> String {
    format!("k_{}", identifier(kernel))
}

impl Entry<'_> {
    /// The `#define`s that the prelude needs.
    pub(super) fn definitions(&self) -> String {
        let line = Some([RANGE_GROUP as usize, 1, 1]);
        let (fixed, own) = match self.form {
            Form::Groups => (self.group_size, String::new()),
            Form::Wide(_) | Form::WideRows(_) => (line, String::new()),
            Form::Reduce(_) | Form::ReduceWide(_) => (line, reduction::definitions()),
            Form::Dense(_) | Form::General(_) => return String::new(),
        };
        let size = |(axis, name): (usize, char)| match fixed {
            Some(size) => format!("#define ENQ_SIZE_{name} {}u\n", size[axis]),
            None => format!("#define ENQ_SIZE_{name} blockDim.{}\n", name.to_ascii_lowercase()),
        };
        let sizes: String = "XYZ".chars().enumerate().map(size).collect();
        format!("{own}{sizes}#define ENQ_FIXED_SIZE {}\n\n", fixed.is_some())
    }
}

impl Emitter<'_> {
    pub(super) fn entry(&mut self, entry: &Entry<'_>) {
        let (program, form) = (self.program, entry.form);
        let params = self.params(entry.params);
        let axes = Axes {
            dense: !matches!(form, Form::Groups | Form::General(_) | Form::Reduce(_)),
            // Only own elements make a launch move the axes that a kernel can see.
            may_move: matches!(form, Form::WideRows(_) | Form::General(_) | Form::Reduce(3))
                && elements(&params).next().is_some(),
        };

        let threads = match form {
            Form::Groups => entry.group_size.map(|size| size.iter().product()),
            _ => Some(RANGE_GROUP as usize),
        };
        // Volatile loads from a tile keep their order, so hiding their latency takes registers: the
        // compiler is told that it need not fit more than one work-group on a multiprocessor.
        let groups = if program.local_bytes > 0 { ", 1" } else { "" };
        let bounds = threads
            .map_or_else(String::new, |threads| format!("__launch_bounds__({threads}{groups}) "));
        let inputs: String = params
            .iter()
            .flat_map(Param::inputs)
            .map(|(ty, name)| format!(", {ty} {name}"))
            .collect();
        // A launch passes the walk's word after the sizes, and a form that ignores it leaves it out.
        let sizes = if axes.may_move { "enq_range_sizes" } else { "enq_array<u64, 3>" };
        self.line(format!(
            "extern \"C\" __global__ void {bounds}{}(enq_launch launch, {sizes} size{inputs}) {{",
            entry_name(entry.name)
        ));
        if form == Form::Groups {
            // Local memory is its own, so this can overlap the end of the kernel ahead.
            let sized_at_launch = params.iter().any(|param| param.form == ParamForm::Local);
            let bytes = if sized_at_launch {
                "launch.local_bytes".into()
            } else {
                program.local_bytes.to_string()
            };
            self.line(format!("enq_clear_local_memory({bytes});"));
        }
        if matches!(form, Form::Groups | Form::Dense(_)) {
            let words: String = params.iter().map(Param::prefetch_operands).collect();
            self.find_own_item(form, &params, axes, &words);
        }
        self.line("enq_wait_for_inputs(launch);");
        self.line("enq_context cx(launch);");
        self.shared_arguments(&params);
        self.note_lengths();
        self.run_form(form, &params, axes, &Vec::from_iter(&params));
        self.line("enq_report(cx);");
        self.line("}");
    }

    /// Runs the thread's work-items. Where it has only one, all own elements but `unloaded` have been loaded.
    pub(super) fn run_form(
        &mut self,
        form: Form,
        params: &[Param],
        axes: Axes,
        unloaded: &[&Param],
    ) {
        match form {
            Form::Groups | Form::Dense(_) => {
                self.line(form.guard().map_or("{".into(), |guard| format!("if ({guard}) {{")));
                for param in unloaded {
                    self.load_elements(slice::from_ref(param), &WorkItem::own());
                }
                self.run_loaded(params, "", "totals[0]");
                self.line("}");
            }
            Form::Wide(lanes) => self.wide(params, lanes),
            Form::WideRows(lanes) => self.wide_rows(params, lanes),
            Form::General(overlapped) => self.general(params, axes, overlapped),
            Form::Reduce(_) | Form::ReduceWide(_) => self.reduce(params, form, axes),
        }
    }

    /// Where each thread has one work-item, computes its position and offsets before the wait for the
    /// kernel ahead. `words` are the further operands of what `enq_have_ready` is given.
    pub(super) fn find_own_item(&mut self, form: Form, params: &[Param], axes: Axes, words: &str) {
        match form {
            Form::Dense(1) => {
                self.line(format!("const u32 x = blockIdx.x * {RANGE_GROUP} + threadIdx.x;"));
                self.line("const enq_item item = {{x, 0, 0}, {(u32)size.e[0], 1, 1}};");
            }
            Form::Dense(_) => {
                // A fused step has no other form to fall back on if the grid's second axis is too short.
                let is_fused = self.membership.is_some();
                let row =
                    if is_fused { "(blockIdx.z * gridDim.y + blockIdx.y)" } else { "blockIdx.y" };
                self.line(format!("const u32 x = blockIdx.x * blockDim.x + threadIdx.x, y = {row} * blockDim.y + threadIdx.y;"));
                self.line(
                    "const enq_item item = {{x, y, 0}, {(u32)size.e[0], (u32)size.e[1], 1}};",
                );
            }
            _ => self.line("const enq_item item = enq_own_item();"),
        }
        self.places(params, axes, &WorkItem::own());
        // The size is needed first of all, to tell whether the item is in the range.
        self.line(format!("enq_have_ready(launch, item.size[0]{words});"));
    }
}
