//! C++ for the kernels whose launch is `unsafe`: they follow addresses, and check nothing.

use super::{Emitter, Entry, entry_name};
use crate::ir::{Constant, Numeric, Op, Program, Rvalue, Stmt, Ty};

impl Program {
    /// Drops its bounds checks, and all that its loops do to look for faults.
    pub(crate) fn without_checks(mut self) -> Self {
        self.is_unchecked = true;
        for stmt in self.functions.iter_mut().flat_map(|function| &mut function.body) {
            match stmt {
                Stmt::Store(path, _)
                | Stmt::Define(_, Rvalue::Load(path) | Rvalue::Address(path)) => {
                    path.checks.clear()
                }
                Stmt::Define(_, value) => {
                    let Rvalue::Op(op, args) = value else { continue };
                    *value = match (op, &args[..]) {
                        (Op::CheckFaults | Op::CheckFaultsIfWide | Op::KeepLooping, _) => {
                            Rvalue::Constant(Constant::ZERO)
                        }
                        // A `for` loop then has one chunk.
                        (Op::Numeric(Numeric::ChunkStart), &[limit, ..])
                        | (Op::Numeric(Numeric::ChunkEnd), &[_, limit, ..]) => {
                            Rvalue::Op(Op::Identity, vec![limit])
                        }
                        _ => continue,
                    };
                }
                _ => {}
            }
        }
        self
    }

    /// Whether it can load its first operand before it waits for the kernel ahead.
    pub(crate) fn loads_early(&self) -> bool {
        self.uses(Op::WaitUnlessEarly) && self.uses(Op::WaitForInputs)
    }
}

impl Emitter<'_> {
    /// The entry point, which passes each value on as it is, and neither clears local memory nor
    /// reports faults.
    pub(super) fn unchecked_entry(&mut self, entry: &Entry<'_>) {
        // The checks of divisors and steps are inside their operations. With them, a quotient and its
        // remainder would take a division each.
        self.types.definitions.insert_str(0, "#define enq_check(cx, holds, fault) true\n");
        let program = self.program;
        let params = program.functions.last().map_or(&[][..], |body| &body.params);
        let (mut inputs, mut args) = (String::new(), String::new());
        for &param in params.iter().filter(|param| *program.ty(**param) != Ty::Group) {
            self.types.require_c_layout(program.ty(param));
            let (ty, name) = (self.types.name(program.ty(param)), self.name(param));
            inputs += &format!(", {ty} {name}");
            args += &format!(", {name}");
        }
        let threads: usize = entry.group_size.iter().flatten().product();
        self.line(format!(
            "extern \"C\" __global__ void __launch_bounds__({threads}) {}(enq_launch launch{inputs}) {{",
            entry_name(entry.name)
        ));
        // This names the part of the prelude that every kernel with a `Group` needs.
        self.line("(void)enq_own_item();");
        let places_its_wait = program.uses(Op::WaitForInputs);
        if !places_its_wait {
            self.line("enq_wait_for_inputs(launch);");
        }
        self.line("enq_context cx(launch);");
        self.line(format!("{}(cx{args});", self.function_name(program.functions.len() - 1)));
        if places_its_wait {
            // The next kernel waits only for this one, so a work-item that has skipped its wait makes up for it.
            self.line("enq_early_end(0);");
        }
        self.line("}");
    }

    /// One of the waits that a kernel places itself.
    pub(super) fn wait(&mut self, op: Op, prepared: &str) -> String {
        if !self.program.is_unchecked {
            self.problems.push(
                "it places its own wait, which nothing checks: remove that, or launch it through `enq_kit::kernel::load`".into(),
            );
        }
        if op == Op::WaitForInputs && self.program.loads_early() {
            return format!("enq_early_end({prepared})");
        }
        self.line(format!("enq_have_ready(cx.launch, {prepared});"));
        let wait = if op == Op::WaitForInputs { "enq_wait_for_inputs" } else { "enq_early_begin" };
        format!("{wait}(cx.launch)")
    }

    /// The C++ pointer to the element `index` from the `Ptr` at `first`.
    pub(super) fn follow(&mut self, first: &str, index: &str) -> String {
        if !self.program.is_unchecked {
            self.problems.push(
                "it follows a `Ptr`, which nothing checks: take a slice or `Cells`, or launch it through `enq_kit::kernel::load`".into(),
            );
        }
        format!("enq_address_at({first}, {index})")
    }
}
