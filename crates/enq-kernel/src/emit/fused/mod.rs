//! C++ for a fused step of a batch.
//!
//! The functions of each distinct kernel are printed once, as they would be alone. One more function,
//! `enq_members`, calls them in turn for one work-item. To the forms of the entry point it is a kernel's body,
//! whose own elements are the step's views.

mod block;
mod call;
mod entry;
mod fold;
mod hide;
mod layout;
mod members;
mod reciprocal;
mod recompute;
mod slices;

use enq_core::fusion::{Input, InputSource, KernelRef};

use self::call::Pass;
pub(crate) use self::layout::{Layout, Work};
use super::faults::Checks;
use super::param::Param;
use super::{Emitter, Entry, Form, entry_name, reduction};
use crate::ir::{Id, Program, Ty};

/// The code of a fused step.
pub(crate) struct Source {
    pub(crate) text: String,
    pub(crate) entry: String,
    pub(crate) inputs: Vec<Input>,
    pub(crate) input_bytes: usize,
    pub(crate) scratch_bytes: usize,
}

struct FusedEmitter<'a> {
    out: Emitter<'a>,
    layout: &'a Layout<'a>,
    block: block::Block,
    /// The distinct kernels, in the order of their first use.
    kernels: Vec<Printed<'a>>,
    /// The outputs that are recomputed, each as its member and its parameter.
    recomputed: Vec<(usize, usize)>,
    /// The types of the elements of the slices that have a tag.
    tagged_types: Vec<Ty>,
    /// Whether a member may have an approximate instruction.
    approximates: bool,
}

/// A kernel whose functions are in the source.
struct Printed<'a> {
    facts: &'a KernelRef,
    program: &'a Program,
    checks: Checks,
    params: Vec<Param>,
}

/// What the functions of a kernel must know if it is a member of a fused step.
#[derive(Default)]
pub(super) struct Membership {
    /// What their names start with.
    pub(super) prefix: String,
    pass: Pass,
    /// The types of the elements of its slices that may have a tag, each with the function that reads one.
    readers: Vec<(Ty, String)>,
    /// Whether a quick pass of the step may take the short way to [reciprocals](reciprocal).
    guesses: bool,
    /// Its constants that are 1 in f64, as far as they have been printed.
    ones: Vec<Id>,
}

/// The source of a fused step in this form, or what is wrong with it.
pub(crate) fn emit(layout: &Layout<'_>, form: Form) -> Result<Source, String> {
    let nothing = Program::default();
    let mut fused = FusedEmitter {
        out: Emitter::new(&nothing),
        layout,
        block: block::Block::default(),
        kernels: Vec::new(),
        recomputed: Vec::new(),
        tagged_types: Vec::new(),
        approximates: layout.approximates(),
    };
    fused.declare_readers();
    fused.kernels();
    fused.define_recomputed()?;
    fused.define_readers();
    fused.members()?;
    let totals = fused.define_totals();

    let names = fused.kernels.iter().take(3).map(|kernel| kernel.facts.name);
    let name = ["fused"].into_iter().chain(names).collect::<Vec<_>>().join("_");
    let entry = Entry { name: &name, form, params: &[], group_size: None };
    fused.out.enter(&nothing, Checks::default(), Some(Membership::default()));
    fused.entry(&entry, &totals)?;
    let fields = fused.step_fields();

    let FusedEmitter { mut out, block, kernels, tagged_types, .. } = fused;
    let (definition, inputs, input_bytes) = block.finish()?;
    out.types.definitions += &definition;
    out.types.definitions += &format!(
        "struct enq_step {{ const enq_launch& launch; const enq_inputs& in; mutable enq_fused_guess guess;{fields} }};\n"
    );
    let tags = if tagged_types.is_empty() { "" } else { "#define ENQ_SLICE_TAGS\n" };
    let merges_loads = |member| layout.has_produced_slice(member) && !layout.has_quick_pass(member);
    let plain =
        if (0..layout.codes.len()).any(merges_loads) { "#define ENQ_MERGES_LOADS\n" } else { "" };
    let checks = Checks::definition(kernels.iter().map(|kernel| &kernel.checks));
    let text = out.finish(entry.definitions() + &checks + tags + plain)?;
    let scratch_bytes = reduction::scratch_bytes(totals.0.iter().map(|own| &own.ty));
    Ok(Source { text, entry: entry_name(&name), inputs, input_bytes, scratch_bytes })
}

impl FusedEmitter<'_> {
    /// Prints the functions of each distinct kernel.
    fn kernels(&mut self) {
        let layout = self.layout;
        for &(facts, code) in layout.codes.iter().flatten() {
            if self.kernels.iter().any(|known| known.facts == facts) {
                continue;
            }
            let (program, checks) = (&code.program, Checks::of(&code.program));
            self.kernels.push(Printed { facts, program, checks, params: Vec::new() });
            let number = self.enter(facts);
            self.kernels[number].params = self.out.params(&code.params);
            self.out.problems.extend(program.problems.iter().cloned());
            (0..program.functions.len()).for_each(|index| self.out.function(index));
            let is_it = |member: usize| layout.codes[member].is_some_and(|(own, _)| own == facts);
            if (0..layout.codes.len()).any(|member| is_it(member) && layout.has_quick_pass(member))
            {
                self.enter_pass(facts, Pass::Quick);
                (0..program.functions.len()).for_each(|index| self.out.function(index));
            }
        }
    }

    /// Makes the emitter speak of a kernel that has been printed, and returns its number.
    fn enter(&mut self, facts: &KernelRef) -> usize {
        self.enter_pass(facts, Pass::Exact)
    }

    fn enter_pass(&mut self, facts: &KernelRef, pass: Pass) -> usize {
        let number = self.kernels.iter().position(|known| known.facts == facts).unwrap_or(0);
        let (kernel, readers) = (&self.kernels[number], self.readers(facts));
        // A check that has no site only sets a bit.
        let (prefix, checks) = match pass {
            Pass::Exact => (format!("k{number}_"), kernel.checks.clone()),
            Pass::Quick => (format!("k{number}_quick_"), Checks::default()),
        };
        let guesses = self.layout.is_bound_by_latency();
        let membership = Membership { prefix, pass, readers, guesses, ones: Vec::new() };
        self.out.enter(kernel.program, checks, Some(membership));
        number
    }

    /// The raw parameter with this number among those of a member's parameter, as a value of the C++ type `ty`.
    fn raw(
        &mut self,
        (member, parameter): (usize, usize),
        number: usize,
        ty: &str,
        bytes: usize,
    ) -> String {
        let raw = self.layout.first_raw(member, parameter) + number;
        self.block.input(member, InputSource::Raw(raw as u16), ty, bytes)
    }

    /// The member's bound range.
    fn range(&mut self, member: usize) -> String {
        let first = self.layout.kernel.members[member].same_range_as.into();
        self.block.input(first, InputSource::Raw(0), "enq_range_sizes", 32)
    }

    /// The number of the member's work-items.
    fn count(&mut self, member: usize) -> String {
        let (range, axes) = (self.range(member), self.layout.kernel.members[member].axes);
        let sizes: Vec<_> = (0..axes).map(|axis| format!("{range}.e[{axis}]")).collect();
        format!("({})", sizes.join(" * "))
    }

    /// The address of a view's first element.
    fn address(&mut self, view: usize) -> String {
        let own = &self.layout.views[view];
        let pointer = self.out.types.name(&own.ty) + "*";
        self.raw(own.owner, 0, &pointer, 8)
    }

    /// The strides of a view over its owner's range.
    fn strides(&mut self, view: usize) -> String {
        self.raw(self.layout.views[view].owner, 1, "enq_array<i64, 3>", 24)
    }
}
