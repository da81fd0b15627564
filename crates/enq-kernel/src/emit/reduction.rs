//! C++ for the forms of a kernel with `Reducer`s.
//!
//! Work-item `i` contributes to slot `i % slots`, after those with lower indices. A thread has one slot, or
//! one for each lane of a pack, and `prelude/reduction.h` combines them. The grid has a thread for each slot.

use enq_core::fusion::SizeClass;

use super::elements::{Axes, LINE, WorkItem, elements, store_pack};
use super::param::{Param, ParamForm};
use super::{Emitter, Form, RANGE_GROUP};
use crate::ir::{Program, ReductionFunctions, Structure, Ty};

/// The slots of the longest ranges.
pub(crate) const MOST_SLOTS: usize = 1 << 21;
/// The work-groups whose results one work-group combines.
const BATCH: usize = 4 * RANGE_GROUP as usize;
const MOST_GROUPS: usize = MOST_SLOTS / RANGE_GROUP as usize;
const MOST_BATCHES: usize = MOST_GROUPS / BATCH;
/// Each batch's ticket has a cache line of its own, and so has that of the batches together.
const TICKET_PITCH: usize = 128;
/// Where the scratch memory has the ticket and the marked results of `enq_reduce_marked_grid`.
const MARKED: usize = (MOST_BATCHES + 1) * TICKET_PITCH;
/// The largest partial results that go there, of one batch and of any grid. Their marks double them.
const MAX_MARKED_BYTES: usize = 64;
const MAX_MARKED_BYTES_OF_ANY_GRID: usize = 16;
/// Where it has the other results, which may leave anything behind.
const RESULTS: usize = MARKED + TICKET_PITCH + MOST_GROUPS * 2 * MAX_MARKED_BYTES_OF_ANY_GRID;
const _: () = assert!(BATCH * MAX_MARKED_BYTES <= MOST_GROUPS * MAX_MARKED_BYTES_OF_ANY_GRID);
/// The partial results of all of a kernel's reductions. Local memory holds eight sets of them.
const MAX_TOTALS_BYTES: usize = 4096;
const SCRATCH: &str = "u8* const scratch = (u8*)launch.branch->scratch;";
/// A body of more statements than this is not repeated to overlap its loads.
const SHORT_BODY: usize = 1000;

/// The `#define`s that `prelude/reduction.h` needs.
pub(super) fn definitions() -> String {
    let values = [
        ("BATCH", BATCH),
        ("TICKET_PITCH", TICKET_PITCH),
        ("MARKED", MARKED),
        ("RESULTS", RESULTS),
    ];
    values.map(|(name, value)| format!("#define ENQ_REDUCE_{name} {value}u\n")).concat()
}

/// The partial results of one reduction.
pub(super) struct Total {
    pub(super) ty: Ty,
    /// The names of its functions, which take `cx` first.
    pub(super) identity: String,
    pub(super) merge: String,
}

/// Those of all reductions of a kernel, in order.
pub(super) struct Totals(pub(super) Vec<Total>);

impl Totals {
    fn ty(&self) -> Ty {
        tuple(self.0.iter().map(|own| &own.ty))
    }

    /// How a grid whose work-groups all reach their end can combine them.
    pub(super) fn ending(&self, is_one_batch: bool) -> Ending {
        match self.ty().size() {
            ..=MAX_MARKED_BYTES if is_one_batch => Ending::Marked(1),
            ..=MAX_MARKED_BYTES_OF_ANY_GRID => Ending::Marked(MOST_BATCHES),
            _ => Ending::Fenced,
        }
    }
}

/// How the work-groups' results are combined. The bits are the same either way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// By `enq_reduce_grid`.
    Fenced,
    /// By `enq_reduce_marked_grid`, for at most so many batches.
    Marked(usize),
}

fn tuple<'a>(parts: impl Iterator<Item = &'a Ty>) -> Ty {
    let fields = parts.map(|ty| ("", ty.clone())).collect();
    Ty::Struct(Structure { name: Structure::TUPLE, align: 1, fields }.into())
}

/// The scratch memory that a GPU needs for reductions with partial results of these types.
pub(super) fn scratch_bytes<'a>(totals: impl ExactSizeIterator<Item = &'a Ty>) -> usize {
    match totals.len() {
        0 => 0,
        _ => RESULTS + (MOST_GROUPS + MOST_BATCHES) * tuple(totals).size().next_multiple_of(4),
    }
}

impl Program {
    /// The scratch memory that a launch needs on a GPU.
    pub(crate) fn scratch_bytes(&self) -> usize {
        scratch_bytes(self.reductions.iter().map(|own| &self.functions[own.identity].output))
    }
}

/// Whether every range of this class fits one batch of work-groups, with one work-item for each thread.
pub(super) fn is_one_batch(size: SizeClass) -> bool {
    size < SizeClass::of(BATCH * RANGE_GROUP as usize + 1)
}

/// Whether a body that runs these programs may be repeated, so that its loads overlap.
pub(super) fn may_repeat<'a>(mut programs: impl Iterator<Item = &'a Program> + Clone) -> bool {
    let functions = programs.clone().flat_map(|program| &program.functions);
    functions.map(|function| function.body.len()).sum::<usize>() <= SHORT_BODY
        && !programs.any(Program::may_spin)
}

impl Form {
    /// The slots of a thread.
    pub(crate) fn slots(self) -> usize {
        if let Self::ReduceWide(lanes) = self { lanes } else { 1 }
    }
}

impl Emitter<'_> {
    /// [`Form::Reduce`] and [`Form::ReduceWide`].
    pub(super) fn reduce(&mut self, params: &[Param], form: Form, axes: Axes) {
        let program = self.program;
        let total = |own: &ReductionFunctions| Total {
            ty: program.functions[own.identity].output.clone(),
            identity: self.function_name(own.identity),
            merge: self.function_name(own.merge),
        };
        let totals = Totals(program.reductions.iter().map(total).collect());
        // A work-group that a fault has stopped takes no ticket.
        let ending = if program.may_spin() { Ending::Fenced } else { totals.ending(false) };
        self.declare_totals(&totals, form, ending);
        self.run_slots(params, form, axes, may_repeat([program].into_iter()));
        self.combine_totals(form, ending);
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

    /// Declares the thread's first `slot`, the `totals` of its slots, and the function that can `merge` two.
    pub(super) fn declare_totals(&mut self, totals: &Totals, form: Form, ending: Ending) {
        let (bytes, lanes) = (totals.ty().size(), form.slots());
        if bytes > MAX_TOTALS_BYTES {
            self.problems.push(format!(
                "its reductions have {bytes} bytes in all, and the limit is {MAX_TOTALS_BYTES}: move some to another kernel"
            ));
        }
        let each = |part: &dyn Fn((usize, &Total)) -> String| {
            totals.0.iter().enumerate().map(part).collect::<Vec<_>>().join(", ")
        };
        let identity = each(&|(_, own)| format!("{}(cx)", own.identity));
        let merged = each(&|(n, own)| format!("{}(cx, a.m{n}, b.m{n})", own.merge));
        let ty = self.types.name(&totals.ty());
        self.line(format!("typedef {ty} enq_totals;"));
        self.line(format!("const auto merge = [&](const enq_totals& a, const enq_totals& b) {{ return enq_totals{{{merged}}}; }};"));
        self.line(format!(
            "enq_totals totals[{lanes}] = {{{}}};",
            vec![format!("{{{identity}}}"); lanes].join(", ")
        ));
        self.line("const u64 count = size.e[0] * size.e[1] * size.e[2];");
        self.line(format!("const u32 slots = gridDim.x * {RANGE_GROUP} * {lanes}, slot = (blockIdx.x * {RANGE_GROUP} + threadIdx.x) * {lanes};"));
        if ending == Ending::Marked(1) {
            // It arrives while the work-items run. A larger grid needs the registers more.
            self.line(SCRATCH);
        }
    }

    /// Runs the work-items of the thread's slots. Unless `may_repeat`, the source has the body only once.
    pub(super) fn run_slots(&mut self, params: &[Param], form: Form, axes: Axes, may_repeat: bool) {
        let lanes = form.slots();
        self.line("u64 index = slot;");
        if form == Form::Reduce(3) {
            self.track_coordinates();
        }
        // So many of a slot's work-items load together that a thread has 32 bytes, which keeps the memory busy.
        let rounds =
            match elements(params).map(|own| own.ty.element().size() * lanes).sum::<usize>() {
                // A kernel with packs has no slices, so this one loads nothing.
                0 if lanes > 1 => 1,
                0..16 if may_repeat => 4,
                16..=32 if may_repeat => 2,
                _ => 1,
            };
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
            self.last_pack(params, axes, lanes);
        }
    }

    /// Opens the block of the one thread that has the `total` of all slots.
    pub(super) fn combine_totals(&mut self, form: Form, ending: Ending) {
        let lanes = form.slots();
        let call = match ending {
            Ending::Fenced => "enq_reduce_grid(launch".into(),
            Ending::Marked(batches) => format!("enq_reduce_marked_grid<{batches}>(scratch"),
        };
        if matches!(ending, Ending::Marked(2..)) {
            self.line(SCRATCH);
        }
        self.line("const u32 live = count < slots ? count : slots;");
        self.line(
            "enq_totals total = enq_reduce_array(totals, enq_reduce_rest(live, slot), merge);",
        );
        self.line(format!("if ({call}, total, (live + {lanes} - 1) / {lanes}, merge)) {{"));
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
    fn last_pack(&mut self, params: &[Param], axes: Axes, lanes: usize) {
        self.line(format!("if (index < count) _Pragma(\"unroll 1\") for (u32 lane = 0; lane < {lanes}; ++lane, ++index) {{"));
        self.line("if (index < count) {");
        self.run_items(params, axes, &[WorkItem::at("", ["index", "0", "0"], LINE)], "totals[0]");
        self.line("}");
        self.line("const enq_totals done = totals[0];");
        (1..lanes).for_each(|lane| self.line(format!("totals[{}] = totals[{lane}];", lane - 1)));
        self.line(format!("totals[{}] = done;", lanes - 1));
        self.line("}");
    }
}
