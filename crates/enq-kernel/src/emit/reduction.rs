//! C++ for the forms of a kernel with `Reducer`s.
//!
//! Work-item `i` contributes to slot `i % slots`, after those with lower indices. A thread has one slot, or
//! one for each lane of a pack, and `prelude/reduction.h` combines them. The grid has a thread for each slot.

use super::elements::{Axes, LINE, WorkItem, elements, store_pack};
use super::param::{Param, ParamForm};
use super::{Emitter, Form, RANGE_GROUP};
use crate::ir::{Program, Structure, Ty};

/// The slots of the longest ranges.
pub(crate) const MOST_SLOTS: usize = 1 << 21;
/// The work-groups whose results one work-group combines.
const BATCH: usize = 4 * RANGE_GROUP as usize;
const MOST_GROUPS: usize = MOST_SLOTS / RANGE_GROUP as usize;
const MOST_BATCHES: usize = MOST_GROUPS / BATCH;
/// Each batch's ticket has a cache line of its own, and so has that of the batches together.
const TICKET_PITCH: usize = 128;
const TICKET_BYTES: usize = (MOST_BATCHES + 1) * TICKET_PITCH;
/// The partial results of all of a kernel's reductions. Local memory holds eight sets of them.
const MAX_TOTALS_BYTES: usize = 4096;
/// A body of more statements than this is not repeated to overlap its loads.
const SHORT_BODY: usize = 1000;

/// The `#define`s that `prelude/reduction.h` needs.
pub(super) fn definitions() -> String {
    format!(
        "#define ENQ_REDUCE_BATCH {BATCH}u\n#define ENQ_REDUCE_TICKET_PITCH {TICKET_PITCH}\n#define ENQ_REDUCE_TICKET_BYTES {TICKET_BYTES}\n"
    )
}

impl Program {
    /// The type that holds a partial result of each reduction.
    fn totals(&self) -> Ty {
        let fields =
            self.reductions.iter().map(|own| ("", self.functions[own.identity].output.clone()));
        Ty::Struct(Structure { name: Structure::TUPLE, align: 1, fields: fields.collect() }.into())
    }

    /// The scratch memory that a launch needs on a GPU. It starts with the tickets.
    pub(crate) fn scratch_bytes(&self) -> usize {
        match self.reductions.len() {
            0 => 0,
            _ => {
                TICKET_BYTES
                    + (MOST_GROUPS + MOST_BATCHES) * self.totals().size().next_multiple_of(4)
            }
        }
    }
}

impl Emitter<'_> {
    /// [`Form::Reduce`] and [`Form::ReduceWide`].
    pub(super) fn reduce(&mut self, params: &[Param], form: Form, axes: Axes) {
        let (program, lanes) =
            (self.program, if let Form::ReduceWide(lanes) = form { lanes } else { 1 });
        let bytes = program.totals().size();
        if bytes > MAX_TOTALS_BYTES {
            self.problems.push(format!(
                "its reductions have {bytes} bytes in all, and the limit is {MAX_TOTALS_BYTES}: move some to another kernel"
            ));
        }
        let totals = self.types.name(&program.totals());
        let each = |part: &dyn Fn(usize) -> String| {
            (0..program.reductions.len()).map(part).collect::<Vec<_>>().join(", ")
        };
        let identity =
            each(&|n| format!("{}(cx)", self.function_name(program.reductions[n].identity)));
        let merged = each(&|n| {
            format!("{}(cx, a.m{n}, b.m{n})", self.function_name(program.reductions[n].merge))
        });
        self.line(format!("const auto merge = [&](const {totals}& a, const {totals}& b) {{ return {totals}{{{merged}}}; }};"));
        self.line(format!(
            "{totals} totals[{lanes}] = {{{}}};",
            vec![format!("{{{identity}}}"); lanes].join(", ")
        ));
        self.line("const u64 count = size.e[0] * size.e[1] * size.e[2];");
        self.line(format!("const u32 slots = gridDim.x * {RANGE_GROUP} * {lanes}, slot = (blockIdx.x * {RANGE_GROUP} + threadIdx.x) * {lanes};"));
        self.line("u64 index = slot;");
        if form == Form::Reduce(3) {
            self.track_coordinates();
        }
        let rounds = self.overlapped_rounds(params, lanes);
        for rounds in (rounds > 1).then_some(rounds).into_iter().chain([1]) {
            self.line("#pragma unroll 1");
            self.line(format!(
                "for (; index + {} * slots + {lanes} <= count; index += {rounds} * slots) {{",
                rounds - 1
            ));
            self.rounds(params, form, axes, rounds);
            self.line("}");
        }
        if lanes > 1 {
            self.last_pack(params, axes, &totals, lanes);
        }

        self.line("const u32 live = count < slots ? count : slots;");
        self.line(format!(
            "{totals} total = enq_reduce_array(totals, enq_reduce_rest(live, slot), merge);"
        ));
        self.line(format!(
            "if (enq_reduce_grid(launch, total, (live + {lanes} - 1) / {lanes}, merge)) {{"
        ));
        let outputs = params.iter().filter(|param| param.form == ParamForm::Reducer);
        for (n, (Param { index: i, .. }, own)) in outputs.zip(&program.reductions).enumerate() {
            let output = self.types.name(&program.functions[own.finish].output);
            self.line(format!(
                "*({output}*)p{i} = {}(cx, total.m{n});",
                self.function_name(own.finish)
            ));
        }
        self.line("}");
    }

    /// How many of a slot's work-items load together: enough for 32 bytes a thread, which keeps the memory busy.
    fn overlapped_rounds(&self, params: &[Param], lanes: usize) -> usize {
        let statements: usize =
            self.program.functions.iter().map(|function| function.body.len()).sum();
        match elements(params).map(|param| param.ty.element().size() * lanes).sum::<usize>() {
            _ if statements > SHORT_BODY || self.program.may_spin() => 1,
            0..16 => 4,
            16..=32 => 2,
            _ => 1,
        }
    }

    /// Declares the coordinates of the work-item at `index`, and what adds `slots` to them with no division.
    fn track_coordinates(&mut self) {
        // A slot's number is below either limit, so the quotients are those of the true sizes.
        self.line("const u32 width = size.e[0] >> 31 ? 1u << 31 : size.e[0], height = size.e[1] >> 31 ? 1u << 31 : size.e[1];");
        self.line("u64 x = slot % width, y = slot / width % height, z = slot / width / height;");
        self.line("const u32 step_x = slots % width, step_y = slots / width % height, step_z = slots / width / height;");
        self.line("const auto advance = [&] {");
        self.line("x += step_x, y += step_y, z += step_z;");
        self.line("if (x >= size.e[0]) x -= size.e[0], ++y;");
        self.line("if (y >= size.e[1]) y -= size.e[1], ++z;");
        self.line("};");
    }

    /// Runs the next `rounds` work-items of each of the thread's slots.
    fn rounds(&mut self, params: &[Param], form: Form, axes: Axes, rounds: usize) {
        let item = |round: usize, lane: &str| match form {
            Form::Reduce(3) => {
                let [x, y, z] = ["x", "y", "z"].map(|name| format!("{name}{round}"));
                WorkItem::at(format!("_{round}"), [&x, &y, &z], None)
            }
            _ => WorkItem::at(
                format!("_{round}"),
                [&format!("index + {round} * slots{lane}"), "0", "0"],
                LINE,
            ),
        };
        let Form::ReduceWide(lanes) = form else {
            for n in (0..rounds).filter(|_| form == Form::Reduce(3)) {
                self.line(format!("const u64 x{n} = x, y{n} = y, z{n} = z; advance();"));
            }
            let items: Vec<_> = (0..rounds).map(|round| item(round, "")).collect();
            return self.run_items(params, axes, &items, "totals[0]");
        };
        (0..rounds).for_each(|round| self.load_packs(params, axes, &item(round, ""), lanes));
        for round in 0..rounds {
            self.run_packs(params, axes, &item(round, " + lane"), lanes, "");
            for param in elements(params).filter(|param| param.writes()) {
                self.line(store_pack(param, lanes, &format!("_{round}")));
            }
        }
    }

    /// Runs the work-items after the last whole pack. The totals take turns in the first place, so that
    /// they stay in registers without a copy of the body for each.
    fn last_pack(&mut self, params: &[Param], axes: Axes, totals: &str, lanes: usize) {
        self.line(format!("if (index < count) _Pragma(\"unroll 1\") for (u32 lane = 0; lane < {lanes}; ++lane, ++index) {{"));
        self.line("if (index < count) {");
        self.run_items(params, axes, &[WorkItem::at("", ["index", "0", "0"], LINE)], "totals[0]");
        self.line("}");
        self.line(format!("const {totals} done = totals[0];"));
        (1..lanes).for_each(|lane| self.line(format!("totals[{}] = totals[{lane}];", lane - 1)));
        self.line(format!("totals[{}] = done;", lanes - 1));
        self.line("}");
    }
}
