//! Whether a kernel has a check that can fail.

use crate::ir::Numeric::{CheckedStep, Div, DivCeil, DivEuclid, Rem, RemEuclid};
use crate::ir::sites::Origins;
use crate::ir::{Id, Op, Origin, Path, Program, Rvalue, Stmt, Ty};

impl Program {
    /// It may be a wrong "yes", and never a wrong "no".
    pub(super) fn can_fault(&self) -> bool {
        if self.is_unchecked {
            return false;
        }
        let origins = self.origins();
        self.functions.iter().flat_map(|function| &function.body).any(|stmt| match stmt {
            Stmt::Store(path, _) | Stmt::Define(_, Rvalue::Load(path) | Rvalue::Address(path)) => {
                !origins.is_in_bounds(path)
            }
            Stmt::Define(_, Rvalue::Op(op, args)) => match (op, &args[..]) {
                (Op::Numeric(Div | Rem | DivCeil | DivEuclid | RemEuclid), &[_, divisor]) => {
                    has_integers(self.ty(divisor)) && origins.integer(divisor).unwrap_or(0) == 0
                }
                (Op::Numeric(CheckedStep), &[step, ..]) => origins.integer(step).unwrap_or(0) <= 0,
                _ => matches!(op, Op::AtomicAt | Op::Matrix(_)),
            },
            _ => false,
        })
    }
}

fn has_integers(ty: &Ty) -> bool {
    match ty {
        Ty::Vector(part, _) | Ty::Complex(part) => has_integers(part),
        _ => !matches!(ty, Ty::Float(_)),
    }
}

impl Origins<'_> {
    /// Whether all the checks of `path` are certain to pass.
    pub(super) fn is_in_bounds(&self, path: &Path) -> bool {
        path.checks.iter().all(|check| match self.definitions.get(check) {
            Some(Rvalue::Op(Op::InBounds, args)) => {
                let [index, len] = [0, 1].map(|n| args.get(n).and_then(|id| self.integer(*id)));
                index.zip(len).is_some_and(|(index, len)| (0..len).contains(&index))
            }
            _ => false,
        })
    }

    /// The value of an integer, or of every lane of a vector, if it is a constant.
    pub(super) fn integer(&self, id: Id) -> Option<i128> {
        let exact = match (self.definitions.get(&id), self.of(id)) {
            (Some(Rvalue::Op(Op::Splat, args)), _) => return self.integer(*args.first()?),
            (Some(Rvalue::Op(Op::Cast, args)), _) => self.integer(*args.first()?)?,
            (_, Some(Origin::Constant(bits))) => bits.into(),
            _ => return None,
        };
        let &Ty::Int { bits, signed } = self.program.ty(id) else { return None };
        let high = exact << (128 - bits);
        Some(if signed {
            high >> (128 - bits)
        } else {
            (high.cast_unsigned() >> (128 - bits)).cast_signed()
        })
    }
}
