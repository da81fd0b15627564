//! C++ that hides one member's outputs from the optimiser, so that the next member's code stays what it is alone.
//!
//! Empty inline assembly costs nothing, but leaves no trace in PTX. So ptxas still sees that a member has stored a
//! constant, and it evaluates an approximate instruction on a constant itself, without the hardware's error. A step
//! that may have such an instruction therefore *masks* every output: it takes an exclusive or with an unknown zero.

use super::members::Value;
use super::{FusedEmitter, Layout};
use crate::emit::large::LARGE_BYTES;
use crate::ir::Numeric::*;
use crate::ir::{FloatKind, Op, Rvalue, Stmt, Ty};

/// Hiding a larger value could take too many registers.
const LARGEST_HIDDEN: usize = 128;

impl Layout<'_> {
    /// Whether a member calls a function whose results are not rounded correctly.
    pub(super) fn approximates(&self) -> bool {
        self.codes.iter().flatten().any(|(_, code)| {
            let program = &code.program;
            program.functions.iter().flat_map(|function| &function.body).any(|stmt| {
                let Stmt::Define(id, Rvalue::Op(Op::Numeric(op), _)) = stmt else { return false };
                match op {
                    ExpApprox | LnApprox | TanhApprox | RecipApprox | RsqrtApprox | SqrtApprox => {
                        true
                    }
                    Exp2Native | Log2Native | RecipNative => true,
                    Sqrt => matches!(program.ty(*id), Ty::Complex(_)),
                    _ => op.is_library_function(),
                }
            })
        })
    }
}

impl FusedEmitter<'_> {
    /// `value`, in a variable that the optimiser cannot look through. This costs no instruction, unless the step
    /// approximates.
    pub(super) fn hidden(&mut self, value: Value) -> Value {
        match self.hiding_unit(&value.ty) {
            Some(_) if self.approximates => {
                let masked = self.masked(value.clone());
                self.out.line(format!("{} = {};", value.text, masked.text));
            }
            Some(unit) => self.out.line(format!("enq_fused_hide<{unit}>({});", value.text)),
            None => {}
        }
        value
    }

    /// `value`, which the optimiser cannot look through either. It costs an instruction, but the compiler still sees
    /// that two recomputations at one index are equal.
    pub(super) fn masked(&self, Value { text, ty }: Value) -> Value {
        let Some(unit) = self.hiding_unit(&ty) else { return Value { text, ty } };
        let unit = if matches!(ty, Ty::Float(FloatKind::F64)) { "u64" } else { unit };
        Value { text: format!("enq_fused_masked<{unit}>({text}, step.launch)"), ty }
    }

    /// The parts in which a value is hidden, if it is. Unless the step approximates, the integers of a struct are
    /// left alone, since they would have to be packed into words.
    fn hiding_unit(&self, ty: &Ty) -> Option<&'static str> {
        let is_hidden = match self.approximates {
            true => ty.size() <= LARGE_BYTES,
            false => {
                ty.size() <= LARGEST_HIDDEN && (matches!(ty, Ty::Int { .. }) || has_floats(ty))
            }
        };
        is_hidden.then(|| ["u8", "u16", "u32"][ty.size().trailing_zeros().min(2) as usize])
    }
}

fn has_floats(ty: &Ty) -> bool {
    match ty {
        Ty::Array(part, _) | Ty::Vector(part, _) => has_floats(part),
        _ => matches!(ty, Ty::Float(_)) || ty.fields().iter().any(|(_, field)| has_floats(field)),
    }
}
