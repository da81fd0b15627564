//! C++ for the reciprocals of f64 in the quick pass of a small step.
//!
//! NVIDIA's compiler gives each a branch for its rare operands, and moves no load across that. A stencil with four
//! reciprocals then waits for memory five times in a row, and a small step has no other work-items to run meanwhile.
//! So the quick pass takes only the common way, and counts a rare operand as a failed check.

use enq_core::fusion::{Parameter, SizeClass};

use super::Layout;
use crate::emit::Emitter;
use crate::ir::{Constant, FloatKind, Id, Numeric, Ty};

const F64: Ty = Ty::Float(FloatKind::F64);

impl Layout<'_> {
    /// Whether the step's time is that of one work-item with a quick pass, and not that of its traffic.
    pub(super) fn is_bound_by_latency(&self) -> bool {
        self.kernel.size == SizeClass::Small
            && (0..self.codes.len()).any(|member| self.has_quick_pass(member))
    }

    /// Whether the member's quick pass may get a reciprocal wrong. It must end all the same, and add nothing to a
    /// partial result, since the exact pass follows without any fault.
    pub(super) fn may_guess(&self, member: usize) -> bool {
        let reduces = |own: &Parameter| matches!(own, Parameter::Reduction { .. });
        self.is_bound_by_latency()
            && self.codes[member]
                .is_some_and(|(facts, _)| !facts.may_spin && !facts.parameters.iter().any(reduces))
    }
}

impl Emitter<'_> {
    pub(in crate::emit) fn note_constant(&mut self, id: Id, constant: &Constant) {
        if let Some(member) = self.membership.as_mut().filter(|member| member.guesses)
            && *self.program.ty(id) == F64
            && matches!(constant, &Constant::Bits(bits) if bits == 1.0_f64.to_bits())
        {
            member.ones.push(id);
        }
    }

    /// The expression for `op`, if it is a reciprocal that a quick pass may reach.
    pub(in crate::emit) fn quick_reciprocal(&self, op: Numeric, ids: &[Id]) -> Option<String> {
        let member = self.membership.as_ref().filter(|member| member.guesses)?;
        let x = match (op, ids) {
            (Numeric::Recip, &[x]) => x,
            (Numeric::Div, &[one, x]) if member.ones.contains(&one) => x,
            _ => return None,
        };
        (*self.program.ty(x) == F64)
            .then(|| format!("enq_fused_reciprocal(enq_fused(cx).step.guess, {})", self.name(x)))
    }
}
