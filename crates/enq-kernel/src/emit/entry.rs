//! C++ for a kernel's entry point: it finds each work-item's arguments, and calls the body.

use super::param::{Param, ParamForm};
use super::{Emitter, identifier};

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
    /// One axis of dense and aligned elements. A thread takes this many, with one wide access.
    Wide(usize),
    /// Any size and any strides: threads loop over what the grid does not cover.
    General,
}

pub(crate) fn entry_name(kernel: &str) -> String {
    format!("k_{}", identifier(kernel))
}

impl Entry<'_> {
    /// The `#define`s that the prelude needs.
    pub(super) fn definitions(&self) -> String {
        if self.form != Form::Groups {
            return String::new();
        }
        let size = |(axis, name): (usize, char)| match self.group_size {
            Some(size) => format!("#define ENQ_SIZE_{name} {}u\n", size[axis]),
            None => format!("#define ENQ_SIZE_{name} blockDim.{}\n", name.to_ascii_lowercase()),
        };
        let sizes: String = "XYZ".chars().enumerate().map(size).collect();
        format!("{sizes}#define ENQ_FIXED_SIZE {}\n\n", self.group_size.is_some())
    }
}

impl Emitter<'_> {
    pub(super) fn entry(&mut self, entry: &Entry<'_>) {
        let program = self.program;
        let params = self.params(entry.params);

        let threads = match entry.form {
            Form::Groups => entry.group_size.map(|size| size.iter().product()),
            _ => Some(RANGE_GROUP as usize),
        };
        // Volatile loads from a tile keep their order, so hiding their latency takes registers: the
        // compiler is told that it need not fit more than one work-group on a multiprocessor.
        let groups = if program.local_bytes > 0 { ", 1" } else { "" };
        let bounds = threads
            .map_or_else(String::new, |threads| format!("__launch_bounds__({threads}{groups}) "));
        let inputs: String = params.iter().map(Param::inputs).collect();
        self.line(format!("extern \"C\" __global__ void {bounds}{}(enq_launch launch, enq_array<u64, 3> size{inputs}) {{", entry_name(entry.name)));
        if matches!(entry.form, Form::Groups) {
            // Local memory is its own, so this can overlap the end of the kernel ahead.
            let sized_at_launch = params.iter().any(|param| param.form == ParamForm::Local);
            let bytes = if sized_at_launch {
                "launch.local_bytes".into()
            } else {
                program.local_bytes.to_string()
            };
            self.line(format!("enq_clear_local_memory({bytes});"));
        }
        self.find_own_item(entry.form, &params);
        self.line("enq_wait_for_inputs(launch);");
        self.line("enq_context cx = {launch, 0, false, false};");
        self.shared_arguments(&params);
        self.note_lengths();
        self.work_items(entry.form, &params);
        self.line("enq_report(cx);");
        self.line("}");
    }

    /// If each thread has one work-item, computes its position and offsets before the wait for the
    /// kernel ahead.
    fn find_own_item(&mut self, form: Form, params: &[Param]) {
        match form {
            Form::Groups => self.line("const enq_item item = enq_own_item();"),
            Form::Dense(1) => {
                self.line(format!("const u32 x = blockIdx.x * {RANGE_GROUP} + threadIdx.x;"));
                self.line("const enq_item item = {{x, 0, 0}, {(u32)size.e[0], 1, 1}};");
            }
            Form::Dense(_) => {
                self.line("const u32 x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;");
                self.line(
                    "const enq_item item = {{x, y, 0}, {(u32)size.e[0], (u32)size.e[1], 1}};",
                );
            }
            Form::Wide(_) | Form::General => return,
        }
        self.places(params, form != Form::Groups);
        // The size is needed first of all, to tell whether the item is in the range.
        let words: String = params.iter().map(Param::prefetch_operands).collect();
        self.line(format!("enq_have_ready(launch, item.size[0]{words});"));
    }

    fn work_items(&mut self, form: Form, params: &[Param]) {
        let mut open = 1;
        match form {
            Form::Groups => self.line("{"),
            Form::Dense(1) => self.line("if (x < (u32)size.e[0]) {"),
            Form::Dense(_) => self.line("if (x < (u32)size.e[0] && y < (u32)size.e[1]) {"),
            Form::Wide(lanes) => self.wide(lanes, params),
            Form::General => {
                for (axis, name) in "xyz".chars().enumerate().collect::<Vec<_>>().into_iter().rev()
                {
                    let (first, step) = (
                        format!("(u64)blockIdx.{name} * blockDim.{name} + threadIdx.{name}"),
                        format!("(u64)gridDim.{name} * blockDim.{name}"),
                    );
                    self.line(format!(
                        "for (u64 {name} = {first}; {name} < size.e[{axis}]; {name} += {step}) {{"
                    ));
                }
                self.line("const enq_item item = {{x, y, z}, {size.e[0], size.e[1], size.e[2]}};");
                self.places(params, false);
                open = 3;
            }
        }
        self.work_item(params);
        (0..open).for_each(|_| self.line("}"));
    }

    /// Writes the code for full vectors of work-items. It ends by opening the loop in which the last
    /// thread handles the remainder, and the caller writes that loop's body.
    fn wide(&mut self, lanes: usize, params: &[Param]) {
        let elements = || params.iter().filter(|param| param.is_element());
        self.line(format!(
            "const u64 first = ((u64)blockIdx.x * {RANGE_GROUP} + threadIdx.x) * {lanes};"
        ));
        self.line(format!("if (first + {lanes} <= size.e[0]) {{"));
        for Param { index: i, element, .. } in elements() {
            self.line(format!("enq_vector<{element}, {lanes}> pack{i} = *(enq_vector<{element}, {lanes}>*)(p{i} + first);"));
        }
        self.line("#pragma unroll");
        self.line(format!("for (u32 lane = 0; lane < {lanes}; ++lane) {{"));
        self.line("const enq_item item = {{first + lane, 0, 0}, {size.e[0], 1, 1}};");
        self.call_body(params, |i| format!("&pack{i}.e[lane]"));
        self.line("}");
        for Param { index: i, element, .. } in elements().filter(|param| param.writes()) {
            self.line(format!("*(enq_vector<{element}, {lanes}>*)(p{i} + first) = pack{i};"));
        }
        self.line("} else _Pragma(\"unroll 1\") for (u64 x = first; x < size.e[0]; ++x) {");
        self.line("const enq_item item = {{x, 0, 0}, {size.e[0], 1, 1}};");
        self.places(params, true);
    }

    /// Where the own elements of `item` lie in their buffers.
    fn places(&mut self, params: &[Param], dense: bool) {
        for Param { index: i, .. } in params.iter().filter(|param| param.is_element()) {
            let stride = if dense { String::new() } else { format!(" * strides{i}.e[0]") };
            self.line(format!("const i64 place{i} = (i64)item.id[0]{stride} + (i64)item.id[1] * strides{i}.e[1] + (i64)item.id[2] * strides{i}.e[2];"));
        }
    }

    /// Runs the body for `item`. Its own elements are copied in and out, so that the compiler knows
    /// that nothing else touches them, and drops the load of one that is only written.
    fn work_item(&mut self, params: &[Param]) {
        for param @ Param { index: i, element, .. } in params {
            let ParamForm::Element { optional, .. } = param.form else { continue };
            self.line(format!("{element}* at{i} = p{i} + place{i};"));
            if optional {
                let inside = [0, 1, 2]
                    .map(|axis| format!("item.id[{axis}] < sizes{i}.e[{axis}]"))
                    .join(" && ");
                self.line(format!("if (!({inside})) at{i} = 0;"));
            } else {
                self.line(format!("{element} own{i} = *at{i};"));
            }
        }
        self.call_body(params, |i| {
            if params[i].is_optional() { format!("at{i}") } else { format!("&own{i}") }
        });
        for Param { index: i, .. } in
            params.iter().filter(|param| param.writes() && !param.is_optional())
        {
            self.line(format!("*at{i} = own{i};"));
        }
    }
}
